// Which of a Job's pods its trace has room for.
import { createdAt } from '../../../lib/kube/fields.ts';
import { SIDECAR } from '../../../lib/kube/names.ts';
import type { Job, Pod } from '../../../lib/kube/objects.ts';
import { costOf, isSampled, JOB_SPANS, reserved, sampledShare } from '../../../lib/trace/budget.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { sentUntil } from '../../../lib/trace/sent.ts';
import { admittedSpanId, podSpanIdOf } from '../../../lib/trace/spans/assemble.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import { tickAt } from '../../../lib/trace/spans/progress.ts';
import type { Settings } from '../../settings.ts';
import type { Budget, JobRecord, PodRecord } from './records.ts';

/** A `stalled` pod is outside the sample, and is shown because it is stuck. */
export type Admission = 'shown' | 'stalled' | 'omitted';

export function charged({ spans, omitted, stalled }: Budget, pod: Pod, admission: Admission): Budget {
  if (admission === 'omitted') return { spans, omitted: omitted + 1, stalled };
  return { spans: spans + costOf(pod), omitted, stalled: stalled + Number(admission === 'stalled') };
}

type Limits = Pick<Settings, 'spanBudget' | 'progressMs'>;

// By default 100 spans, which last four days. Failing pods cannot take this room.
const KEPT_FOR_RUNNING = 0.02;

const runningSpansBy = (job: Job, time: number, { progressMs }: Limits): number =>
  progressMs > 0 ? tickAt(createdAt(job), progressMs, time).number : 0;

/** What the Job's own spans have taken, or are kept room for. */
function ownSpans(record: JobRecord, job: Job, limits: Limits): number {
  const kept = limits.progressMs > 0 ? limits.spanBudget * KEPT_FOR_RUNNING : 0;
  return JOB_SPANS + Math.max(Math.floor(kept), runningSpansBy(job, sentUntil(record.sent, 'running'), limits));
}

/** Whether the Job's pods, present and to come, leave room for the `running` span that is due at `time`. */
export function hasRoomForRunning(record: JobRecord, job: Job, limits: Limits, time: number): boolean {
  const { budget, counts, pods } = record;
  const [any] = pods;
  const kept = any ? reserved(job, any.history.pod, limits.spanBudget, counts.running + counts.ended) : 0;
  return budget.spans + kept + JOB_SPANS + runningSpansBy(job, time, limits) <= limits.spanBudget;
}

/** Nothing, for a pod outside the sample that has not ended, as it may yet fail. */
export function admissionOf(record: PodRecord, job: Job, taken: Budget, limits: Limits): Admission | undefined {
  const limit = limits.spanBudget;
  const { history } = record;
  const { pod } = history;
  const { uid, counts } = record.job;
  const admittedAs = admittedSpanId(pod, uid) && pod.metadata.annotations?.[SIDECAR];
  // A sidecar sends its spans whatever we decide, and they need their parent.
  if (admittedAs === 'injected') return 'shown';
  const inSample = admittedAs
    ? admittedAs !== 'over-budget'
    : isSampled(podSpanIdOf(pod, uid), sampledShare(job, pod, limit));
  if (!inSample && !podHasEnded(history)) return undefined;
  const kept = inSample
    ? 0
    : reserved(job, pod, limit, counts.running + counts.ended) + ownSpans(record.job, job, limits);
  const fits = taken.spans + costOf(pod) + kept <= limit;
  return fits && (inSample || podFailure(history) !== undefined) ? 'shown' : 'omitted';
}

/** How many pods are left out, with those that will be once their own plans have run. */
export function omittedPods(record: JobRecord, job: Job, limits: Limits): number {
  let taken = record.budget;
  for (const pod of record.pods) {
    const admission = pod.isDone || pod.isInTrace !== undefined ? undefined : admissionOf(pod, job, taken, limits);
    if (admission) taken = charged(taken, pod.history.pod, admission);
  }
  return taken.omitted;
}
