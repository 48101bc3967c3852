// When a record has served its purpose, so that the store does not grow with the cluster's history.
import { spansPerPod } from '../../../lib/trace/budget.ts';
import { jobEnding } from '../../../lib/trace/history/job-history.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { due, LATE_EVENT_MS, type Limits } from './due.ts';
import { type AnyRecord, isGone, isOwed, type JobRecord, type PodRecord, tracingOf } from './records.ts';
import { RETENTION_MS, WATCH_LAG_MS } from './routing.ts';
import { missesPods } from './stages.ts';

// A pod's watch can be behind its Job's, and after a fault the Job controller can make one more pod for an ended Job.
const JOB_LINGERS_MS = 30_000;
// The settings that would trace a deleted pod can be heard of after it.
const UNTRACED_POD_LINGERS_MS = 2000;
const JOB_OVERDUE_MS = 10_000;
const POD_AWAITS_JOB_MS = 60_000;
const SILENCE_CHECK_MS = 5000;

/** `at`, unless a watch may have been silent since `since`. That nothing more was heard of then means nothing. */
const onceHeard = (at: number, since: number, heardUntil: number, now: number): number =>
  since <= heardUntil || at > now ? at : now + SILENCE_CHECK_MS;

/** When to ask the API server for a Job that is known only from its pods. */
export const lookUpAt = ({ history, firstSeenAt }: JobRecord, heardUntil: number, now: number): number | undefined =>
  history ? undefined : onceHeard(firstSeenAt + JOB_OVERDUE_MS, firstSeenAt, heardUntil, now);

/** A Job that is done takes no more pods, so it does not give up on any while their watch may be behind. */
export function podsHeardAt(record: JobRecord, heardUntil: number, now: number): number | undefined {
  const isBehind = heardUntil < (record.endSeenAt ?? 0);
  return isBehind && record.history && missesPods(record, record.history.job) ? now + SILENCE_CHECK_MS : undefined;
}

/** When to give up on the spans of an object that has left the cluster. */
export const expiresAt = (record: AnyRecord): number | undefined =>
  isGone(record) && isOwed(record) ? record.changedAt + RETENTION_MS : undefined;

function forgetPodAt(record: PodRecord, heardUntil: number, now: number): number | undefined {
  const { job, history, changedAt, isDone } = record;
  if (!job.history)
    return podHasEnded(history) ? onceHeard(changedAt + POD_AWAITS_JOB_MS, changedAt, heardUntil, now) : undefined;
  if (!isGone(record) || isOwed(record) || !job.route) return undefined;
  return isDone ? now : changedAt + UNTRACED_POD_LINGERS_MS;
}

/** When an ended Job that is still in the cluster, and whose pods need nothing more, becomes a tombstone. */
function shrinkAt(record: JobRecord, endedAt: number, writesMarks: boolean): number | undefined {
  const { route, endSeenAt = endedAt, progressedAt, isDone } = record;
  // Until then, settings that are heard of late may yet trace it.
  if (route === 'untraced') return Math.min(endedAt, endSeenAt) + WATCH_LAG_MS;
  if (record.isMarkedDone || (isDone && !writesMarks)) return progressedAt + JOB_LINGERS_MS;
  // Its mark is being refused, and is tried for this long.
  return isDone || record.sent.has('job') ? progressedAt + RETENTION_MS : undefined;
}

function forgetJobAt(record: JobRecord, writesMarks: boolean, heardUntil: number, now: number): number | undefined {
  const { history, counts, endSeenAt, changedAt, progressedAt, route } = record;
  if (!history) return record.pods.size === 0 ? now : undefined;
  if (endSeenAt === undefined) return undefined;
  if (record.coversPods) return now;
  if (counts.running > 0 || (route !== 'untraced' && counts.undone > 0)) return undefined;
  if (!isGone(record)) return shrinkAt(record, jobEnding(history)?.at ?? endSeenAt, writesMarks);
  const lingersUntil = Math.max(changedAt, progressedAt) + JOB_LINGERS_MS;
  return isOwed(record) ? undefined : onceHeard(lingersUntil, changedAt, heardUntil, now);
}

export const forgetAt = (
  record: AnyRecord,
  writesMarks: boolean,
  heardUntil: number,
  now: number,
): number | undefined =>
  record.kind === 'job' ? forgetJobAt(record, writesMarks, heardUntil, now) : forgetPodAt(record, heardUntil, now);

/** How many spans are lost if the record is dropped now. */
export function unsentSpans(record: AnyRecord, limits: Limits, now: number): number {
  const tracing = tracingOf(record);
  if (tracing) return due(record, tracing, limits, now + LATE_EVENT_MS).stages.length;
  return record.kind === 'pod' ? spansPerPod(record.history.pod) : Number(!record.sent.has('job'));
}
