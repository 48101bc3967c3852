// Which of a Job's pods its trace has room for.
import { SIDECAR } from '../../../lib/kube/names.ts';
import type { Job, Pod } from '../../../lib/kube/objects.ts';
import { costOf, isSampled, reserved, sampledShare } from '../../../lib/trace/budget.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { admittedSpanId, podSpanIdOf } from '../../../lib/trace/spans/assemble.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import type { Budget, JobRecord, PodRecord } from './records.ts';

/** A `stalled` pod is outside the sample, and is shown because it is stuck. */
export type Admission = 'shown' | 'stalled' | 'omitted';

export function charged({ spans, omitted, stalled }: Budget, pod: Pod, admission: Admission): Budget {
  if (admission === 'omitted') return { spans, omitted: omitted + 1, stalled };
  return { spans: spans + costOf(pod), omitted, stalled: stalled + Number(admission === 'stalled') };
}

/** Nothing, for a pod outside the sample that has not ended, as it may yet fail. */
export function admissionOf(record: PodRecord, job: Job, taken: Budget, limit: number): Admission | undefined {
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
  const kept = inSample ? 0 : reserved(job, pod, limit, counts.running + counts.ended);
  const fits = taken.spans + costOf(pod) + kept <= limit;
  return fits && (inSample || podFailure(history) !== undefined) ? 'shown' : 'omitted';
}

/** How many pods are left out, with those that will be once their own plans have run. */
export function omittedPods(record: JobRecord, job: Job, limit: number): number {
  let taken = record.budget;
  for (const pod of record.pods) {
    const admission = pod.isDone || pod.isInTrace !== undefined ? undefined : admissionOf(pod, job, taken, limit);
    if (admission) taken = charged(taken, pod.history.pod, admission);
  }
  return taken.omitted;
}
