// What a Job or a pod adds to its workload's series, as pure functions. They read the stages that make its spans, but
// pay no heed to sampling or delivery.
import { contextOf, type JobContext } from '../../../lib/trace/context.ts';
import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import { podEnd, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { type ClosedStage, isClosed } from '../../../lib/trace/span.ts';
import { podState } from '../../../lib/trace/spans/pod-state.ts';
import { overdueAt } from '../../../lib/trace/spans/progress.ts';
import { withInheritedAnnotations } from '../../policy/inherited-annotations.ts';
import { chosenNameOf, expectedDurationOf } from '../../policy/job-annotations.ts';
import { jobSpanDueAt, SETTLE_MS, waitDueAt } from '../jobs/due.ts';
import { ROUNDING_MS } from '../jobs/progress-due.ts';
import { type JobRecord, type PodRecord, tracingOf } from '../jobs/records.ts';
import { ownStageOf, podStagesOf, waitStagesOf } from '../jobs/stages.ts';
import { labelText, reasonLabel } from './labels.ts';
import type { Increment, Run } from './workload.ts';

export interface Subject {
  record: JobRecord;
  history: JobHistory;
  context: JobContext;
  expectedMs: number | undefined;
}

/** What has been taken of a Job so far. */
export interface Taken {
  /** The root cause of its run, once that is taken. */
  countedAs: string | undefined;
  /** The end of the last of its own waits. */
  waitsUntil: number;
}

export interface Reading {
  isRunning?: boolean;
  /** What it is doing, if it has outlasted its expected duration. */
  overdue?: string | undefined;
  run?: Run | undefined;
  waits: ClosedStage[];
  /** When the reading changes even if nothing else does. */
  wakeAt?: number | undefined;
}

// A change to a pod does not wake its Job, so an overdue one is read again this often.
const OVERDUE_CHECK_MS = 15_000;
const MOST_PODS_ASKED = 100;
const NOTHING_SENT: ReadonlySet<string> = new Set();

/** Nothing, for a Job that is not traced. One whose spans wait for a setting to be corrected has series all the same. */
export function subjectOf(record: JobRecord): Subject | undefined {
  const { history, route, owners } = record;
  const tracing = tracingOf(record);
  if (history && tracing)
    return { record, history, context: tracing.context, expectedMs: tracing.expectedDuration?.ms };
  if (!history || route !== 'held') return undefined;
  const job = withInheritedAnnotations(history.job, owners);
  const context = contextOf(job, { workload: chosenNameOf(job, []), resource: {}, failureLogs: false });
  return { record, history, context, expectedMs: expectedDurationOf(job, [])?.ms };
}

/** Whether a Job that is new to this replica was an earlier leader's to count. */
export function isHistory({ record, history }: Subject): boolean {
  // A Job that is made up from its pods has no version, and nothing tells whether it was counted before it was deleted.
  if (!history.job.metadata.resourceVersion) return true;
  return record.endSeenAt !== undefined && (record.countedAs !== undefined || record.isDone || record.sent.has('job'));
}

function runOf({ record, history, context }: Subject): Run | undefined {
  const ending = jobEnding(history);
  if (!ending) return undefined;
  const { start, attributes } = ownStageOf(record, history, context, 0);
  // The mark comes first, as the pods that tell the root cause may be gone, or not listed yet.
  const cause = record.countedAs || attributes['jobtracer.cause.reason'] || attributes['error.type'];
  const reason = ending.outcome === 'Complete' ? '' : reasonLabel(String(cause));
  return { outcome: ending.outcome, reason, start, end: Math.max(start, ending.at) };
}

function activityOf({ record, history }: Subject): string {
  if (record.counts.running === 0) return history.job.status?.active ? 'Running' : 'NoPod';
  const live = record.pods.values().filter((pod) => !podHasEnded(pod.history));
  const whys = live.take(MOST_PODS_ASKED).map((pod) => podState(pod.history).why?.reason);
  return reasonLabel(whys.find(Boolean) ?? 'Running');
}

function readLiveJob(subject: Subject, now: number): Omit<Reading, 'waits'> {
  const { record, history, expectedMs } = subject;
  const isRunning = !history.job.spec.suspend;
  const at = expectedMs === undefined ? undefined : overdueAt(history, expectedMs, record.firstSeenAt);
  if (at === undefined) return { isRunning };
  if (at + ROUNDING_MS > now) return { isRunning, wakeAt: at + ROUNDING_MS };
  return { isRunning, overdue: isRunning ? activityOf(subject) : 'Suspended', wakeAt: now + OVERDUE_CHECK_MS };
}

function readEndedJob(subject: Subject, spanBudget: number, now: number): Omit<Reading, 'waits'> {
  const dueAt = jobSpanDueAt(subject.record, subject.history, spanBudget);
  return dueAt > now ? { wakeAt: dueAt } : { run: runOf(subject) };
}

/** With `now` at infinity, it waits for no more news. */
export function readJob(subject: Subject, taken: Taken, spanBudget: number, now: number): Reading {
  const { record, history } = subject;
  const hasEnded = record.endSeenAt !== undefined;
  const own = hasEnded
    ? taken.countedAs !== undefined
      ? {}
      : readEndedJob(subject, spanBudget, now)
    : readLiveJob(subject, now);
  const stages = taken.waitsUntil === Infinity ? [] : waitStagesOf({ ...record, sent: NOTHING_SENT }, history);
  const fresh = stages.filter(isClosed).filter(({ end }) => end > taken.waitsUntil);
  const waits: ClosedStage[] = [];
  for (const stage of fresh.sort((a, b) => a.end - b.end)) {
    const dueAt = waitDueAt(record, history, stage);
    if (dueAt > now) return { ...own, waits, wakeAt: Math.min(dueAt, own.wakeAt ?? dueAt) };
    waits.push(stage);
  }
  return { ...own, waits };
}

/** A pod's waits are taken together, once it has ended. Nothing is taken of one that ended before `since`. */
export function readPod(pod: PodRecord, { context }: Subject, since: number, now: number): Reading | undefined {
  const { history, changedAt } = pod;
  if (!podHasEnded(history)) return undefined;
  if ((podEnd(history) ?? 0) < since) return { waits: [] };
  if (changedAt + SETTLE_MS > now) return { waits: [], wakeAt: changedAt + SETTLE_MS };
  const stages = podStagesOf(pod, context).filter(isClosed);
  return { waits: stages.filter(({ type }) => type === 'wait') };
}

export const waitIncrement = ({ name, start, end }: ClosedStage): Increment => ({
  family: 'wait',
  labels: labelText({ wait: name }),
  amount: Math.max(0, end - start) / 1000,
});

export function runIncrements({ outcome, reason, start, end }: Run): Increment[] {
  const run: Increment = { family: 'runs', labels: labelText({ outcome, reason }), amount: 1 };
  if (outcome === 'Unknown') return [run];
  return [run, { family: 'duration', labels: labelText({ outcome }), amount: (end - start) / 1000 }];
}
