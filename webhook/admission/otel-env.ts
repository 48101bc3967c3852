// The OTEL_* variables that lead a workload's own SDK to the Job's collector. Where the SDK has a choice, the variable
// of lowest precedence is used, so that a more specific one from the image or the program still wins.
import { hash } from 'node:crypto';
import { workloadContainers } from '../../lib/kube/fields.ts';
import type { WireContainer, WirePod } from '../../lib/kube/wire.ts';
import { authorityOf, type Collector, hostOf, portOf, TRACES_PATH } from '../../lib/otlp/collector.ts';
import type { JobContext } from '../../lib/trace/context.ts';
import { jobIdentity } from '../../lib/trace/spans/assemble.ts';
import { isLocal } from '../policy/allowlist.ts';
import type { Traced } from '../policy/job-tracing.ts';

type Variable = NonNullable<WireContainer['env']>[number];

/** What a pod's containers are offered. */
export interface OtelEnv {
  collector: Collector;
  serviceName: string | undefined;
  /** The Job's resource, encoded for OTEL_RESOURCE_ATTRIBUTES. */
  attributes: string;
}

/** Lists a digest of each variable that we gave. A copy of the spec keeps it, so we can tell ours from the user's. */
const GIVEN = 'JOBTRACER_OTEL_ENV';
const OTLP = 'OTEL_EXPORTER_OTLP_';
const ATTRIBUTES = 'OTEL_RESOURCE_ATTRIBUTES';
const SERVICE_NAME = 'OTEL_SERVICE_NAME';
/** These belong to a collector of the user's choice. Given our address, the SDK would send their credentials to it. */
const OWN_COLLECTOR = /^OTEL_EXPORTER_OTLP_(TRACES_)?(ENDPOINT|HEADERS|INSECURE|CERTIFICATE|CLIENT_)/;
const OTHER_SIGNAL = /^OTEL_EXPORTER_OTLP_(METRICS|LOGS)_/;
const OPERATOR_ANNOTATION = /^(instrumentation|sidecar)\.opentelemetry\.io\/inject/;

/** The pod has none of these yet, so the kubelet fills them in. */
const POD_FIELDS = [
  { attribute: 'k8s.pod.name', name: 'JOBTRACER_POD_NAME', fieldPath: 'metadata.name' },
  { attribute: 'k8s.pod.uid', name: 'JOBTRACER_POD_UID', fieldPath: 'metadata.uid' },
  { attribute: 'k8s.node.name', name: 'JOBTRACER_NODE_NAME', fieldPath: 'spec.nodeName' },
];

// Node's SDK discards the whole variable if one key or value is longer.
const LONGEST_TEXT = 255;
// Each container has a copy, and the pod must stay far below etcd's limit of 1.5 MiB.
const ATTRIBUTES_LIMIT_BYTES = 4096;
const MOST_CONTAINERS = 32;

/** It encodes `$` too, so nothing is expanded. A slash stays, as label keys have one and Python decodes no keys. */
const encoded = (text: string): string => encodeURIComponent(text.toWellFormed()).replaceAll('%2F', '/');

/** The kubelet expands `$(NAME)` in a value, and reads `$$` as one `$`. */
const literal = (name: string, text: string): Variable => ({ name, value: text.split('$').join('$$') });

function attributesOf(context: JobContext): string {
  const first = jobIdentity(context);
  let text = '';
  // `first` is spread twice, to come first within the limit and to win over the user's attributes.
  for (const [key, value] of Object.entries({ ...first, ...context.resource, ...first })) {
    if (!key || Math.max(key.length, value.length) > LONGEST_TEXT) continue;
    const pair = `${text && ','}${encoded(key)}=${encoded(value)}`;
    if (text.length + pair.length <= ATTRIBUTES_LIMIT_BYTES) text += pair;
  }
  return text;
}

/** Why no container of the pod gets any variable. */
function obstacleInPod({ destination: { collector, credentials } }: Traced, pod: WirePod): string | undefined {
  if (credentials) return 'the collector needs credentials, which never enter a pod';
  if (collector.ca) return 'the collector has a private CA, which an SDK reads only from a file';
  if (isLocal(collector.url)) return "the collector's address is local to jobtracer's own pod";
  const annotations = Object.entries(pod.metadata.annotations ?? {});
  // The Operator sets only the variables that are missing, so ours would displace its own.
  if (annotations.some(([name, value]) => OPERATOR_ANNOTATION.test(name) && value !== 'false'))
    return 'the OpenTelemetry Operator sets up this pod';
  const isCrowded = workloadContainers(pod.spec).length > MOST_CONTAINERS;
  return isCrowded ? `the pod has more than ${MOST_CONTAINERS} containers` : undefined;
}

export function otelEnvFor(tracing: Traced, pod: WirePod): OtelEnv | undefined {
  if (!tracing.policy.otelEnv || obstacleInPod(tracing, pod)) return undefined;
  const { destination, context } = tracing;
  const serviceName = context.resource['service.name'];
  return { collector: destination.collector, serviceName, attributes: attributesOf(context) };
}

/** Admission cannot see into `envFrom`, and an entry in `env` would override what it holds. */
const mayInherit = ({ envFrom }: WireContainer): boolean =>
  Boolean(envFrom?.some(({ prefix = '' }) => 'OTEL_'.startsWith(prefix) || prefix.startsWith('OTEL_')));

/** The last entry of a name wins. */
const named = (env: Variable[], name: string) => env.findLast((each) => each.name === name);

const protocolIn = (env: Variable[]) => named(env, `${OTLP}TRACES_PROTOCOL`) ?? named(env, `${OTLP}PROTOCOL`);

/** The variable of the user's that our address would not go with. */
function conflictIn(own: Variable[], { protocol }: Collector): Variable | undefined {
  const chosen = protocolIn(own);
  return own.find(({ name }) => OWN_COLLECTOR.test(name)) ?? (chosen?.value === protocol ? undefined : chosen);
}

function exporterVariables(own: Variable[], collector: Collector): Variable[] {
  if (conflictIn(own, collector)) return [];
  const { url, protocol } = collector;
  const isGrpc = protocol === 'grpc';
  // The general variables would change the user's other signals too, and an SDK adds the usual path to that address.
  const isGeneral = !own.some(({ name }) => OTHER_SIGNAL.test(name)) && (isGrpc || url.endsWith(TRACES_PATH));
  const prefix = isGeneral ? OTLP : `${OTLP}TRACES_`;
  const overHttp = isGeneral ? url.slice(0, -TRACES_PATH.length) : url;
  // gRPC takes a missing port for 443, whatever the scheme.
  const address = isGrpc ? `${new URL(url).protocol}//${authorityOf(hostOf(url), portOf(url))}` : overHttp;
  return [literal(`${prefix}ENDPOINT`, address), ...(protocolIn(own) ? [] : [literal(`${prefix}PROTOCOL`, protocol)])];
}

function resourceVariables(own: Variable[], container: string, { attributes, serviceName }: OtelEnv): Variable[] {
  const fields = POD_FIELDS.filter(({ name }) => !named(own, name));
  const fromPod = (used: typeof fields) =>
    used.map(({ name, fieldPath }) => ({ name, valueFrom: { fieldRef: { fieldPath } } }));
  const present = named(own, ATTRIBUTES);
  if (!present) {
    const ofPod = fields.map(({ attribute, name }) => `${attribute}=$(${name})`);
    const value = [attributes, ...ofPod, `k8s.container.name=${encoded(container)}`].join();
    return [...fromPod(fields), { name: ATTRIBUTES, value }];
  }
  const { value = '', valueFrom } = present;
  // Someone may have added to our value, which makes it theirs but leaves its references.
  const referred = fromPod(fields.filter(({ name }) => value.includes(`$(${name})`)));
  const mayBeNamed = valueFrom || /service\.name|\$\(/.test(value) || named(own, SERVICE_NAME);
  return mayBeNamed || !serviceName ? referred : [...referred, literal(SERVICE_NAME, serviceName)];
}

/** It leaves `valueFrom` out, as the API server adds defaults to that. */
const digestOf = ({ name, value = '' }: Variable): string => hash('sha256', `${name}=${value}`).slice(0, 8);

/** The variables that we did not give, or that someone has changed since. It is `env` itself if we gave none. */
export function ownVariables(env: Variable[]): Variable[] {
  let index = env.length - 1;
  // Every container passes here, and a plain loop is faster than `findLast` on a long list.
  while (index >= 0 && env[index]?.name !== GIVEN) index--;
  if (index < 0) return env;
  const digests = new Set(env[index]?.value?.split(','));
  const isOurs = (each: Variable) => /^(OTEL|JOBTRACER)_/.test(each.name) && digests.has(digestOf(each));
  return env.filter((each) => each.name !== GIVEN && !isOurs(each));
}

function wantedBy(container: WireContainer, own: Variable[], offer: OtelEnv | undefined): Variable[] {
  if (!offer || mayInherit(container)) return [];
  const wanted = [...exporterVariables(own, offer.collector), ...resourceVariables(own, container.name, offer)];
  return wanted.length > 0 ? [...wanted, { name: GIVEN, value: wanted.map(digestOf).join() }] : [];
}

/** The entries of the container's `env` that are ours and outdated, and those to append. Undefined if it has neither. */
export function otelEnvChange(container: WireContainer, offer: OtelEnv | undefined) {
  const { env } = container;
  const own = env && ownVariables(env);
  if (!offer && own === env) return undefined;
  const wanted = wantedBy(container, own ?? [], offer);
  const ours = new Set(env).difference(new Set(own));
  const isIn = (list: Variable[]) => (one: Variable) =>
    list.some(({ name, value }) => name === one.name && value === one.value);
  const isWanted = isIn(wanted);
  const kept = [...ours].filter(isWanted);
  const isKept = isIn(kept);
  return { stale: ours.difference(new Set(kept)), missing: wanted.filter((each) => !isKept(each)) };
}

/** Why `otelEnv` does not lead a pod's containers to the collector, in sentences for `explain`. */
export function otelEnvWarnings(tracing: Traced, pod: WirePod): string[] {
  if (!tracing.policy.otelEnv) return [];
  const obstacle = obstacleInPod(tracing, pod);
  if (obstacle) return [`otelEnv sets nothing, as ${obstacle}`];
  return workloadContainers(pod.spec).flatMap((container) => {
    if (mayInherit(container))
      return `otelEnv sets nothing in container ${container.name}, as its envFrom may hold OTEL_* variables`;
    const conflict = conflictIn(ownVariables(container.env ?? []), tracing.destination.collector);
    return conflict ? `otelEnv gives container ${container.name} no endpoint, as it sets ${conflict.name}` : [];
  });
}
