import { createdAt } from '../../lib/kube/fields.ts';
import type { Condition, KubeObject, Metadata } from '../../lib/kube/objects.ts';
import type { Protocol } from '../../lib/otlp/collector.ts';
import { type Destination, isCertificate, tenantDestination } from './destination.ts';

export type SidecarMode = 'Auto' | 'Always' | 'Never';

export interface Namespace extends KubeObject {
  /** When it got the label that turns tracing on, if it has that. */
  labelledAt: number | undefined;
}

export interface JobTracer {
  metadata: Metadata & { generation?: number };
  spec?: {
    collectorEndpoint?: string;
    protocol?: Protocol;
    headersSecret?: string;
    caBundle?: string;
    serviceName?: string;
    attributes?: Record<string, string>;
    sidecar?: SidecarMode;
    propagate?: boolean;
    failureLogs?: boolean;
    otelEnv?: boolean;
  };
  status?: { endpoint?: string; observedGeneration?: number; conditions?: Condition[] };
}

export interface ServicePolicy {
  defaultDestination: Destination | undefined;
  allowlist: string[];
}

/** How a traced namespace is traced. */
export interface NamespacePolicy {
  /** The JobTracer that applies, if it is not the label alone. */
  tracer: JobTracer | undefined;
  /** Jobs that ended before this are not sent. */
  since: number;
  destination: Destination | undefined;
  /** What is wrong with the JobTracer's address or CA bundle. */
  problem: string | undefined;
  /** Absent where Jobs may not name a collector of their own. */
  allowlist: string[] | undefined;
  resource: Record<string, string>;
  sidecar: SidecarMode;
  propagate: boolean;
  failureLogs: boolean;
  otelEnv: boolean;
}

/** The webhook is never called for these, and they are not traced without it either. */
export const isExempt = (namespace: string, ownNamespace: string): boolean =>
  namespace === 'kube-system' || namespace === ownNamespace;

const isOlder = (a: JobTracer, b: JobTracer): boolean =>
  (createdAt(a) - createdAt(b) || (a.metadata.name < b.metadata.name ? -1 : 1)) < 0;

/** The one that applies. */
export function oldest(tracers: JobTracer[]): JobTracer | undefined {
  const live = tracers.filter(({ metadata }) => !metadata.deletionTimestamp);
  return live.reduce((best, next) => (best && isOlder(best, next) ? best : next), live[0]);
}

function ownDestination({ metadata, spec = {} }: JobTracer, allowlist: string[]) {
  const { collectorEndpoint: address, protocol, caBundle: ca, headersSecret: secret } = spec;
  if (!address?.trim()) return undefined;
  if (ca && !isCertificate(ca))
    return { problem: 'spec.caBundle is not a PEM certificate; were its lines joined or cut?' };
  const own = tenantDestination({ namespace: metadata.namespace, address, protocol, ca, secret }, allowlist);
  return 'problem' in own ? { problem: `spec.collectorEndpoint ${own.problem}` } : own;
}

export function namespacePolicy(
  namespace: Namespace | undefined,
  tracers: JobTracer[],
  service: ServicePolicy,
): NamespacePolicy | undefined {
  const tracer = oldest(tracers);
  const labelled = namespace?.labelledAt;
  if (!tracer && labelled === undefined) return undefined;
  const { serviceName, attributes, sidecar = 'Auto', propagate = true, failureLogs = false } = tracer?.spec ?? {};
  const own = tracer && ownDestination(tracer, service.allowlist);
  const chosen = own ?? (labelled === undefined ? undefined : service.defaultDestination);
  const never = Number.POSITIVE_INFINITY;
  return {
    tracer,
    since: Math.min(labelled ?? never, tracer ? createdAt(tracer) : never),
    destination: chosen && 'key' in chosen ? chosen : undefined,
    problem: chosen && 'problem' in chosen ? chosen.problem : undefined,
    allowlist: service.allowlist,
    resource: { 'service.name': 'k8s', ...attributes, ...(serviceName && { 'service.name': serviceName }) },
    sidecar,
    propagate,
    failureLogs,
    otelEnv: tracer?.spec?.otelEnv ?? false,
  };
}

/** For a service that runs outside the cluster, and sends all of one namespace to one collector. */
export function standalonePolicy(destination: Destination | undefined): NamespacePolicy {
  const pods = { sidecar: 'Never', propagate: false, failureLogs: false, otelEnv: false } as const;
  const resource = { 'service.name': 'k8s' };
  return { tracer: undefined, since: 0, destination, problem: undefined, allowlist: undefined, resource, ...pods };
}
