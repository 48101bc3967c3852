import { deletionRequestedAt, timeOf, trueCondition } from '../../kube/fields.ts';
import type { Job } from '../../kube/objects.ts';
import type { ObservedEvent } from './events.ts';

export interface Suspension {
  start: number;
  end: number | undefined;
}

/** A Job, and what the cluster has since forgotten about it. */
export interface JobHistory {
  job: Job;
  suspensions: Suspension[];
  events: ObservedEvent[];
  /** When the object left the cluster. */
  goneAt: number | undefined;
  /** Whether it left while nobody watched, so that it may have ended first. */
  wentUnseen?: boolean;
  /** Whether its CronJob deleted it for the next run. */
  wasReplaced?: boolean | undefined;
}

export interface JobEnding {
  at: number;
  outcome: 'Complete' | 'Failed' | 'Deleted' | 'Unknown';
  reason: string;
  message: string;
}

export const MOST_SUSPENSIONS = 100;

/** A Job has one Suspended condition, which each suspension and resumption overwrites, so earlier ones are kept here. */
function observeSuspensions(job: Job, before: Suspension[]): Suspension[] {
  const condition = job.status?.conditions?.find(({ type }) => type === 'Suspended');
  const at = timeOf(condition?.lastTransitionTime);
  const last = before.at(-1);
  if (at === undefined) return before;
  const isOpen = last !== undefined && last.end === undefined;
  if (condition?.status !== 'True') return isOpen ? before.with(-1, { start: last.start, end: at }) : before;
  if (isOpen) return before;
  // Times are whole seconds, and two suspensions that begin in the same one count as one.
  const earlier = last?.start === at ? before.slice(0, -1) : before.slice(1 - MOST_SUSPENSIONS);
  return [...earlier, { start: at, end: undefined }];
}

export function observeJob(job: Job, before?: JobHistory): JobHistory {
  return {
    job,
    suspensions: observeSuspensions(job, before?.suspensions ?? []),
    events: before?.events ?? [],
    goneAt: undefined,
    wasReplaced: before?.wasReplaced,
  };
}

/** Only Complete, Failed or a deletion ends a Job. Pod counts, SuccessCriteriaMet and FailureTarget do not. */
export function jobEnding({ job, goneAt, wentUnseen, wasReplaced }: JobHistory): JobEnding | undefined {
  const requested = deletionRequestedAt(job.metadata);
  for (const outcome of ['Complete', 'Failed'] as const) {
    const condition = trueCondition(job, outcome);
    const at = condition && (timeOf(condition.lastTransitionTime) ?? timeOf(job.metadata.creationTimestamp) ?? 0);
    // `goneAt` is not compared: it comes from our own clock, and a condition always precedes the object's removal.
    if (condition && at !== undefined && at <= (requested ?? at)) {
      return { at, outcome, reason: condition.reason ?? '', message: condition.message ?? '' };
    }
  }
  const deleted = requested ?? goneAt;
  if (deleted === undefined) return undefined;
  if (wentUnseen && !job.metadata.deletionTimestamp) {
    const message = 'The Job disappeared while jobtracer could not watch it, and its outcome is unknown';
    return { at: deleted, outcome: 'Unknown', reason: 'Unknown', message };
  }
  if (wasReplaced) {
    const message = 'The next run was due, and concurrencyPolicy is Replace';
    return { at: deleted, outcome: 'Deleted', reason: 'Replaced', message };
  }
  return { at: deleted, outcome: 'Deleted', reason: 'Deleted', message: 'The Job was deleted before it ended' };
}

// A Job's condition, and the deletions and Events that go with it, get their times at slightly different moments.
export const CLOCK_SLACK_MS = 2000;

/** What the Job was doing that made its controller delete a pod at this time, where that can be told. */
export function motiveAt(
  history: JobHistory,
  at: number,
): 'suspended' | 'deadline' | 'success' | 'deleted' | undefined {
  const { job, suspensions } = history;
  const hadBegun = (start: number | undefined) => start !== undefined && start <= at + CLOCK_SLACK_MS;
  const hadDecided = (why: string) =>
    job.status?.conditions?.some(
      ({ reason, lastTransitionTime }) => reason === why && hadBegun(timeOf(lastTransitionTime)),
    );
  if (suspensions.some(({ start, end = at }) => hadBegun(start) && at <= end)) return 'suspended';
  if (hadDecided('DeadlineExceeded')) return 'deadline';
  if (hadDecided('SuccessPolicy')) return 'success';
  const ending = jobEnding(history);
  return ending?.outcome === 'Deleted' && hadBegun(ending.at) ? 'deleted' : undefined;
}
