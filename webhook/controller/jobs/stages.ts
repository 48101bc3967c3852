// A record's stages, open ones too. The service sends them as they close, and `jobtracer show` draws them all.
import { createdAt, endedPodCount, otherManager } from '../../../lib/kube/fields.ts';
import { SIDECAR } from '../../../lib/kube/names.ts';
import type { Job, Pod } from '../../../lib/kube/objects.ts';
import { contextOnPod, type JobContext } from '../../../lib/trace/context.ts';
import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import { type PodHistory, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { sentUntil } from '../../../lib/trace/sent.ts';
import type { ClosedStage, Stage } from '../../../lib/trace/span.ts';
import { jobScope, podScope, podSpanIdOf, type Scope } from '../../../lib/trace/spans/assemble.ts';
import { gapStages } from '../../../lib/trace/spans/gaps.ts';
import { jobStage } from '../../../lib/trace/spans/job.ts';
import { podStages } from '../../../lib/trace/spans/pod.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import { jobStall } from '../../../lib/trace/spans/stalls.ts';
import { suspensionStages } from '../../../lib/trace/spans/suspensions.ts';
import type { PodsSeen } from '../../../lib/trace/spans/timeline.ts';
import type { AnyRecord, JobRecord, PodRecord } from './records.ts';

export const hasSeenAllPods = ({ counts }: JobRecord, job: Job): boolean =>
  counts.ended - counts.surplus >= endedPodCount(job);

export function ownStageOf(record: JobRecord, history: JobHistory, context: JobContext, omitted: number): Stage {
  const ending = jobEnding(history);
  // A deleted Job's pods are deleted later, if at all. One that is stuck or crashing tells why it never ended.
  const deletion = ending?.outcome === 'Deleted' ? { at: ending.at, graceSeconds: 0 } : undefined;
  const cutShort = (pod: PodHistory) => (podHasEnded(pod) || pod.deletion ? pod : { ...pod, deletion });
  const failures = [...record.pods].flatMap((pod) => podFailure(cutShort(pod.history)) ?? []);
  return jobStage(history, { failures: [...record.pastFailures, ...failures], omitted }, context);
}

/** The pods of a Job that another controller manages may run in another cluster, and are then not missing. */
export const missesPods = (record: JobRecord, job: Job): boolean => !hasSeenAllPods(record, job) && !otherManager(job);

export function podsSeenBy(record: JobRecord, job: Job): PodsSeen {
  const { timeline, liveByCreation, pods, firstSeenAt } = record;
  return {
    stretches: timeline.stretches,
    latestFailure: timeline.latestFailure,
    liveSince: liveByCreation.size > 0 ? liveByCreation.keys().reduce((a, b) => Math.min(a, b)) : undefined,
    live: () => [...pods].map(({ history }) => history).filter((history) => !podHasEnded(history)),
    hasMissing: missesPods(record, job),
    watchedSince: record.wasSeenNew ? createdAt(job) : firstSeenAt,
  };
}

/** The waits directly under the job span. */
export const waitStagesOf = (record: JobRecord, history: JobHistory): Stage[] => [
  ...suspensionStages(history),
  ...gapStages(history, podsSeenBy(record, history.job), sentUntil(record.sent, 'gap')),
];

/** The stage that is due at its `end`, unless the Job has a pod by then. */
export function stallOf(record: JobRecord, history: JobHistory, afterMs: number): ClosedStage | undefined {
  const { counts, timeline, firstSeenAt } = record;
  if (counts.running > 0) return undefined;
  const lastPodEnd = timeline.stretches.at(-1)?.end;
  // Pods that were gone before this replica started may have run until then.
  return jobStall(
    history,
    afterMs,
    hasSeenAllPods(record, history.job) ? lastPodEnd : Math.max(lastPodEnd ?? 0, firstSeenAt),
  );
}

export const podStagesOf = ({ history, job }: PodRecord, { failureLogs }: JobContext, mostRuns?: number): Stage[] =>
  podStages(history, failureLogs, job.history, mostRuns);

/** A sidecar has its resource from admission, so its pod's spans keep that, however labels and settings change. */
function contextFor(pod: Pod, context: JobContext): JobContext {
  const carried = pod.metadata.annotations?.[SIDECAR] === 'injected' ? contextOnPod(pod) : undefined;
  return carried?.job.uid === context.job.uid ? { ...context, resource: carried.resource } : context;
}

export function scopeOf(record: AnyRecord, context: JobContext): Scope {
  if (record.kind === 'job') return jobScope(context);
  const { pod } = record.history;
  return podScope(contextFor(pod, context), pod, podSpanIdOf(pod, context.job.uid), 'service');
}
