// The service's settings, read from its Deployment. No Secret is read, and no file that a setting names.
import type { KubeObject, StringMap } from '../../lib/kube/objects.ts';
import type { WireContainer } from '../../lib/kube/wire.ts';
import { type Breaker, readBreakers } from '../../webhook/back-off/breakers.ts';
import { readSettings, type Settings, variables } from '../../webhook/settings.ts';
import { type Cluster, FORBIDDEN, unlessForbidden } from '../cluster.ts';

export interface Installation {
  settings: Settings;
  /** Undefined if the user may not read them. */
  breakers: Map<string, Breaker> | undefined;
  /** Tells the user what was assumed in place of settings that could not be read. */
  assumption: string | undefined;
}

type ServiceContainer = WireContainer & { envFrom?: unknown[] };
type Deployment = KubeObject & { spec: { template: { spec: { containers: ServiceContainer[] } } } };

const NAME = 'jobtracer';
const USUAL_NAMESPACE = 'jobtracer-system';
const ENDPOINT = /^OTEL_EXPORTER_OTLP_(TRACES_)?ENDPOINT$/;
const CREDENTIAL = /^OTEL_EXPORTER_OTLP_(TRACES_)?(HEADERS|CLIENT_KEY)$/;
const TRANSPORT = /^OTEL_EXPORTER_OTLP_(TRACES_)?(ENDPOINT|PROTOCOL|INSECURE)$/;
const TLS_FILE = /^OTEL_EXPORTER_OTLP_(TRACES_)?(CERTIFICATE|CLIENT_KEY)$/;

/** Stands for a default collector whose address is not known. */
export const UNKNOWN_COLLECTOR = 'https://default-collector.invalid';
const STAND_INS = { JOBTRACER_SIDECAR_IMAGE: 'jobtracer-sidecar' };

export function assumedInstallation(why: string): Installation {
  return {
    settings: readSettings({ ...STAND_INS, OTEL_EXPORTER_OTLP_ENDPOINT: UNKNOWN_COLLECTOR }),
    breakers: new Map(),
    assumption: `jobtracer runs with its default settings, and a default collector that needs no credentials: ${why}.`,
  };
}

/** The variables that bear on the decision, and the names of those whose values are kept elsewhere. */
export function variablesOf({ env = [], envFrom }: ServiceContainer): { known: StringMap; unknown: string[] } {
  const set = env.filter(({ value, valueFrom }) => valueFrom || value?.trim());
  const has = (pattern: RegExp) => set.some(({ name }) => pattern.test(name));
  const known: StringMap = { ...STAND_INS };
  if (has(CREDENTIAL)) known.OTEL_EXPORTER_OTLP_HEADERS = 'withheld=';
  if (has(TLS_FILE)) known.OTEL_EXPORTER_OTLP_INSECURE = 'false';
  const unknown = envFrom ? ['envFrom'] : [];
  for (const { name, value } of set) {
    if (name === 'JOBTRACER_NAMESPACE' || !(name in variables.shape || TRANSPORT.test(name))) continue;
    if (value && !value.includes('$(')) known[name] = value;
    else unknown.push(name);
  }
  const mayHideEndpoint = unknown.some((name) => ENDPOINT.test(name)) || (envFrom && !has(ENDPOINT));
  return { known: mayHideEndpoint ? { ...known, OTEL_EXPORTER_OTLP_ENDPOINT: UNKNOWN_COLLECTOR } : known, unknown };
}

/** Helm can install into any namespace. For a user who may not list in all, only the usual one is tried. */
async function findDeployment(cluster: Cluster): Promise<Deployment | undefined | typeof FORBIDDEN> {
  const selection = { labelSelector: `app.kubernetes.io/name=${NAME}`, fieldSelector: `metadata.name=${NAME}` };
  const all = await cluster.list<Deployment>({ resource: 'deployments', ...selection }).catch(unlessForbidden);
  if (all !== FORBIDDEN) return all.find(({ metadata }) => metadata.namespace === USUAL_NAMESPACE) ?? all[0];
  return (await cluster.get<Deployment>('deployments', USUAL_NAMESPACE, NAME).catch(unlessForbidden)) ?? FORBIDDEN;
}

export async function readInstallation(cluster: Cluster): Promise<Installation> {
  const deployment = await findDeployment(cluster);
  if (deployment === FORBIDDEN) return assumedInstallation('you may not read its Deployment');
  const container = deployment?.spec.template.spec.containers.find(({ name }) => name === NAME);
  if (!deployment || !container) return assumedInstallation('it is not installed, so for now nothing is traced');
  const { namespace } = deployment.metadata;
  const { known, unknown } = variablesOf(container);
  const state = await cluster
    .get<{ data?: StringMap }>('configmaps', namespace, 'jobtracer-state')
    .catch(unlessForbidden);
  const hidden = `the defaults hold for what its Deployment takes from elsewhere: ${unknown.join(', ')}.`;
  return {
    settings: readSettings({ ...known, JOBTRACER_NAMESPACE: namespace }),
    breakers: state === FORBIDDEN ? undefined : readBreakers(state?.data),
    assumption: unknown.length > 0 ? `For jobtracer, ${hidden}` : undefined,
  };
}
