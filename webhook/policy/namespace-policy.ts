import { createdAt } from '../../lib/kube/fields.ts';
import type { Condition, KubeObject, Metadata } from '../../lib/kube/objects.ts';
import type { Protocol } from '../../lib/otlp/collector.ts';
import { type Choices, type Defaults, inherit } from './defaults.ts';
import { type Destination, isCertificate, tenantDestination } from './destination.ts';
import { labelAttributes } from './resource.ts';

export type SidecarMode = Choices['sidecar'];

export interface Namespace extends KubeObject {
  /** When it got the label that turns tracing on, if it has that. */
  labelledAt: number | undefined;
  /** When a label that decides whether the selector traces it was last set, or else when it was created. */
  relabelledAt: number;
}

export interface JobTracer {
  metadata: Metadata & { generation?: number };
  spec?: Defaults & {
    collectorEndpoint?: string;
    protocol?: Protocol;
    headersSecret?: string;
    caBundle?: string;
  };
  status?: { endpoint?: string; observedGeneration?: number; conditions?: Condition[] };
}

export interface ServicePolicy {
  defaultDestination: Destination | undefined;
  allowlist: string[];
  defaults?: Defaults | undefined;
}

/** How a traced namespace is traced. */
export interface NamespacePolicy extends Choices {
  /** The JobTracer that applies, if it is not the label alone. */
  tracer: JobTracer | undefined;
  /** Whether the namespace has the label, or counts as labelled because the selector matches it. */
  isLabelled: boolean;
  /** Jobs that ended before this are not sent. */
  since: number;
  destination: Destination | undefined;
  /** What is wrong with the JobTracer's address or CA bundle. */
  problem: string | undefined;
  /** Absent where Jobs may not name a collector of their own. */
  allowlist: string[] | undefined;
  resource: Record<string, string>;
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

/** `selectedAt` is since when the service's selector has traced the namespace, if it does. */
export function namespacePolicy(
  namespace: Namespace | undefined,
  tracers: JobTracer[],
  service: ServicePolicy,
  selectedAt?: number,
): NamespacePolicy | undefined {
  const tracer = oldest(tracers);
  const isLabelled = (namespace?.labelledAt ?? selectedAt) !== undefined;
  if (!tracer && !isLabelled) return undefined;
  const { resource, ...choices } = inherit(service.defaults, tracer?.spec);
  const own = tracer && ownDestination(tracer, service.allowlist);
  const chosen = own ?? (isLabelled ? service.defaultDestination : undefined);
  const starts = [namespace?.labelledAt, selectedAt, tracer && createdAt(tracer)];
  return {
    tracer,
    isLabelled,
    since: Math.min(...starts.filter((start) => start !== undefined)),
    destination: chosen && 'key' in chosen ? chosen : undefined,
    problem: chosen && 'problem' in chosen ? chosen.problem : undefined,
    allowlist: service.allowlist,
    resource: { ...resource, ...labelAttributes('namespace', namespace?.metadata.labels, choices.labels) },
    ...choices,
  };
}

/** For a service that runs outside the cluster, and sends all of one namespace to one collector. */
export function standalonePolicy(destination: Destination | undefined): NamespacePolicy {
  const settings = inherit({ sidecar: 'Never', propagate: false });
  const unset = { tracer: undefined, problem: undefined, allowlist: undefined };
  return { ...unset, isLabelled: false, since: 0, destination, ...settings };
}
