// Which of a Job's pods explains its ending.

import { latest } from '../history/events.ts';
import { type JobEnding, type JobHistory, motiveAt } from '../history/job-history.ts';
import type { Attributes } from '../span.ts';
import { causeAttributes } from './causes.ts';
import type { PodFailure } from './pod-failure.ts';

export type RootCause = Omit<PodFailure, 'pod' | 'at'> & { pod?: string };

export function rootCauseAttributes(cause: RootCause | undefined, failureLogs: boolean): Attributes {
  const { message } = causeAttributes(cause);
  return {
    'jobtracer.cause.pod': cause?.pod,
    'jobtracer.cause.container': cause?.container,
    'jobtracer.cause.reason': cause?.reason,
    'jobtracer.cause.message': failureLogs && cause?.logs ? `${message}:\n${cause.logs}` : message,
    'jobtracer.cause.exit_code': cause?.exitCode,
  };
}

/** Indexes are listed as in `1,3-5`. */
const isListed = (index: number, list: string): boolean =>
  list.split(',').some((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return first <= index && index <= last;
  });

/** Of the pods that the deadline stopped, one that was stuck or crashing says more than one that was at work. */
function lateAtDeadline(history: JobHistory, failures: PodFailure[]): RootCause | undefined {
  const stopped = failures.filter(({ deletedAt }) => deletedAt && motiveAt(history, deletedAt) === 'deadline');
  const cause = stopped.find(({ reason }) => reason !== 'Deleted') ?? stopped[0];
  if (cause?.reason !== 'Deleted') return cause;
  const what = cause.container ? `container ${cause.container} was still running` : 'it had not started';
  return { ...cause, reason: 'DeadlineExceeded', message: `${what} at the Job's deadline` };
}

function failedPod({ job }: JobHistory, ending: JobEnding, failures: PodFailure[]): RootCause | undefined {
  const { failedIndexes } = job.status ?? {};
  // An index that failed and then succeeded is not to blame.
  const suspects = failures.filter(({ index }) => !failedIndexes || isListed(index ?? -1, failedIndexes));
  // A failure policy names its pod.
  const named = failures.find(({ pod }) => ending.message.includes(`/${pod} `));
  return named ?? suspects.find(({ wasCutShort }) => !wasCutShort) ?? suspects[0];
}

export function rootCause(history: JobHistory, ending: JobEnding, failures: PodFailure[]): RootCause | undefined {
  if (ending.outcome === 'Unknown') return undefined;
  const newestFirst = failures.toSorted((a, b) => b.at - a.at);
  const event = latest(history.events.filter(({ reason }) => reason === 'FailedCreate'));
  // A refusal counts only if no pod has been created since.
  const isCurrent = event && !history.job.status?.active && event.last >= (newestFirst[0]?.at ?? 0);
  const refusal = isCurrent ? event : undefined;
  if (ending.outcome === 'Deleted') return refusal ?? newestFirst.find(({ reason }) => reason !== 'Deleted');
  if (ending.reason === 'DeadlineExceeded') return lateAtDeadline(history, newestFirst) ?? refusal ?? newestFirst[0];
  return failedPod(history, ending, newestFirst) ?? refusal;
}
