import { workloadContainers } from '../../lib/kube/fields.ts';
import { CONTEXT, POD_SPAN_ID, SIDECAR, SPAN_ID, TRACE_ID, TRACED_LABEL } from '../../lib/kube/names.ts';
import type { Job, StringMap } from '../../lib/kube/objects.ts';
import type { WireContainer, WirePod } from '../../lib/kube/wire.ts';
import { isSampled, sampledShare } from '../../lib/trace/budget.ts';
import { jobSpanIdIn, type PodContext, traceIdIn } from '../../lib/trace/context.ts';
import { admittedSpanId } from '../../lib/trace/spans/assemble.ts';
import type { Breaker } from '../back-off/breakers.ts';
import type { UnfitNodes } from '../cache/nodes.ts';
import { isLocal } from '../policy/allowlist.ts';
import { isIgnored } from '../policy/job-annotations.ts';
import type { Traced, Tracing } from '../policy/job-tracing.ts';
import type { Settings } from '../settings.ts';
import { type OtelEnv, otelEnvFor } from './otel-env.ts';
import { predict, type Surroundings } from './predict.ts';
import { firstOf, isNoSidecarReason, isObstacle, type NoSidecarReason, type UntouchedReason } from './reasons.ts';
import { sidecarFor } from './sidecar.ts';

export interface Facts extends Surroundings {
  pod: WirePod;
  job: Job;
  tracing: Tracing;
  unfitNodes: UnfitNodes;
  /** The reasons of the namespace's breaker, of the suspicion about this Job, and of a namespace that is shed. */
  backOff: (Breaker['reason'] | 'namespace-shed' | undefined)[];
  /** The pod's span ID, unless it has one from an earlier pass through admission. */
  newSpanId: string;
  settings: Pick<Settings, 'sidecar' | 'spanBudget'>;
}

/** What a traced pod is to have. */
export interface Plan {
  traceId: string;
  podSpanId: string;
  /** Whether this very pod has been through admission already. */
  isRepeat: boolean;
  annotations: StringMap;
  labels: StringMap;
  traceparent: 'sampled' | 'unsampled' | undefined;
  failureLogs: boolean;
  otelEnv: OtelEnv | undefined;
  sidecar: WireContainer | undefined;
  pullSecrets: string[];
}

export type Decision =
  | { result: 'skipped'; reason: UntouchedReason; plan?: undefined }
  | { result: 'traced'; reason: NoSidecarReason; plan: Plan }
  | { result: 'injected'; reason: 'injected'; plan: Plan };

const ANNOTATIONS_LIMIT_BYTES = 256 * 1024;
const ROOM_FOR_MARK_BYTES = 4096;
// The context reaches the sidecar as one environment variable, and Linux refuses those at 128 KiB.
const CONTEXT_LIMIT_BYTES = 32 * 1024;

/** What every pod of a Job carries: its IDs, and its context with and without the collector's address. */
interface Carried {
  traceId: string;
  jobSpanId: string;
  withSidecar: string;
  withoutSidecar: string;
  obstacle: NoSidecarReason | undefined;
}

// Sibling pods arrive in bursts, and the IDs and context are the same for each, so they are computed once.
const carriedByTracing = new WeakMap<Traced, Carried>();

function carriedBy(tracing: Traced): Carried {
  const known = carriedByTracing.get(tracing);
  if (known) return known;
  const { collector, credentials } = tracing.destination;
  const context: PodContext = { ...tracing.context, namedCollector: tracing.namedCollector };
  const withSidecar = JSON.stringify({ ...context, collector });
  const isLarge = Buffer.byteLength(withSidecar) > CONTEXT_LIMIT_BYTES;
  const carried: Carried = {
    traceId: traceIdIn(context),
    jobSpanId: jobSpanIdIn(context),
    withSidecar,
    withoutSidecar: JSON.stringify(isLarge ? { ...context, resource: {} } : context),
    obstacle:
      (credentials && 'credentials') ??
      (isLocal(collector.url) ? 'local-collector' : isLarge ? 'large-settings' : undefined),
  };
  carriedByTracing.set(tracing, carried);
  return carried;
}

function whyUntouched({ pod, backOff }: Facts, { ignoresPods }: Traced): UntouchedReason | undefined {
  if (ignoresPods || isIgnored(pod.metadata.annotations)) return 'pods-ignored';
  return backOff.includes('patch-refused') ? 'patch-refused' : undefined;
}

function whyUnsampled(
  { pod, job, settings }: Facts,
  { context }: Traced,
  podSpanId: string,
): NoSidecarReason | undefined {
  if (context.parent?.sampled === false) return 'not-sampled';
  return isSampled(podSpanId, sampledShare(job, pod, settings.spanBudget)) ? undefined : 'over-budget';
}

function whyNoSidecar(
  facts: Facts,
  workload: WireContainer[],
  { policy }: Traced,
  carried: Carried,
  isRepeat: boolean,
): NoSidecarReason | undefined {
  const { pod, job, unfitNodes, backOff } = facts;
  if (policy.sidecar === 'Never') return 'never';
  // An earlier pass's reason stands, because its cause may have been a change to a sidecar that is now removed.
  const earlier = isRepeat ? pod.metadata.annotations?.[SIDECAR] : undefined;
  if (isNoSidecarReason(earlier)) return earlier;
  const reason = firstOf(
    carried.obstacle,
    predict(pod, { spec: pod.spec, workload, job, unfitNodes }, facts, isRepeat),
  );
  if (reason && (policy.sidecar === 'Auto' || isObstacle(reason))) return reason;
  return backOff.find((each) => each !== undefined && each !== 'patch-refused');
}

/** A label that the Job's selector excludes would make its controller create pods without end. */
function labelsFor(pod: WirePod, job: Job): StringMap {
  const isSelectedOn = job.spec.selector?.matchExpressions?.some(({ key }) => key === TRACED_LABEL);
  return isSelectedOn || pod.metadata.labels?.[TRACED_LABEL] !== undefined ? {} : { [TRACED_LABEL]: 'true' };
}

function fitsAnnotations({ metadata: { annotations } }: WirePod, ours: StringMap): boolean {
  // Our own annotations always fit, as the context has a limit of its own.
  if (!annotations) return true;
  const all = { ...annotations, ...ours };
  let bytes = ROOM_FOR_MARK_BYTES;
  for (const name in all) bytes += name.length + Buffer.byteLength(all[name] ?? '');
  return bytes <= ANNOTATIONS_LIMIT_BYTES;
}

/** Decides what a pod gets. It does no I/O. */
export function decide(facts: Facts): Decision {
  const { pod, job, tracing, settings } = facts;
  if (!tracing.isTraced) return { result: 'skipped', reason: tracing.reason };
  const admittedAs = admittedSpanId(pod, job.metadata.uid);
  const isRepeat = admittedAs !== undefined;
  // A pod that an earlier pass gave a sidecar is never skipped, since the sidecar may have to be removed now.
  const maySkip = !isRepeat || pod.metadata.annotations?.[SIDECAR] !== 'injected';
  const untouched = maySkip ? whyUntouched(facts, tracing) : undefined;
  if (untouched) return { result: 'skipped', reason: untouched };

  const carried = carriedBy(tracing);
  const workload = workloadContainers(pod.spec);
  const podSpanId = admittedAs ?? facts.newSpanId;
  const unsampled = whyUnsampled(facts, tracing, podSpanId);
  const reason = unsampled ?? whyNoSidecar(facts, workload, tracing, carried, isRepeat);
  const annotations = {
    [TRACE_ID]: carried.traceId,
    [SPAN_ID]: carried.jobSpanId,
    [POD_SPAN_ID]: podSpanId,
    [SIDECAR]: reason ?? 'injected',
    [CONTEXT]: reason ? carried.withoutSidecar : carried.withSidecar,
  };
  if (maySkip && !fitsAnnotations(pod, annotations)) return { result: 'skipped', reason: 'annotations-full' };

  const { propagate, failureLogs, sidecar: mode } = tracing.policy;
  const sampling = unsampled ? 'unsampled' : 'sampled';
  const plan: Plan = {
    traceId: carried.traceId,
    podSpanId,
    isRepeat,
    annotations,
    labels: labelsFor(pod, job),
    traceparent: propagate ? sampling : undefined,
    failureLogs,
    otelEnv: otelEnvFor(tracing, pod),
    sidecar: reason ? undefined : sidecarFor(pod, workload, podSpanId, mode, settings.sidecar),
    pullSecrets: reason ? [] : settings.sidecar.pullSecrets,
  };
  return reason ? { result: 'traced', reason, plan } : { result: 'injected', reason: 'injected', plan };
}
