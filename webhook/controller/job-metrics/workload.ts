// What is known of one workload. Only the SeriesStore changes it.
import type { JobEnding } from '../../../lib/trace/history/job-history.ts';

/** One Job that has ended. `reason` is its root cause, and is empty if it succeeded. */
export interface Run {
  outcome: JobEnding['outcome'];
  reason: string;
  start: number;
  end: number;
}

export interface Trouble {
  at: number;
  reason: string;
}

export type CounterFamily = 'runs' | 'duration' | 'wait' | 'late' | 'missed';

/** An amount to add to one series. `labels` are those besides the namespace and the workload, as they are written. */
export interface Increment {
  family: CounterFamily;
  labels: string;
  amount: number;
}

export interface Counter {
  readonly family: CounterFamily;
  readonly labels: string;
  sum: number;
  count: number;
  /** The `sum` that a scraper was last shown. */
  shown: number;
  /** How many scrapes had begun when it was first added to. */
  readonly bornAt: number;
}

/** What a workload's CronJob says. The times are absent while it is suspended, or if its schedule never fires. */
export interface Schedule {
  nextDueAt: number | undefined;
  /** The due time by which the workload should have succeeded again. */
  successDueAt: number | undefined;
  /** Why a due time that may still get a Job is late. */
  lateReason: string | undefined;
  /** When it was last seen to be suspended, or 0. */
  suspendedAt: number;
}

export interface Workload {
  readonly namespace: string;
  readonly name: string;
  kind: 'job' | 'cronJob';
  /** The labels that all its series have, as they are written. */
  readonly labels: string;
  counters: Counter[];
  running: number;
  /** How many Jobs are overdue, by what each is doing. */
  overdue: Map<string, number> | undefined;
  lastRun: Pick<Run, 'start' | 'end'> | undefined;
  lastSuccessAt: number | undefined;
  lastFailure: Trouble | undefined;
  lastMissed: Trouble | undefined;
  schedule: Schedule | undefined;
  /** How many of its Jobs the cluster still has. */
  jobs: number;
  /** Its series stay at least until then. */
  keptUntil: number;
  /** What its namespace is charged for it. */
  bytes: number;
}

/** Times are whole seconds, and of a failure and a success in the same one, the failure is the one to tell of. */
export const lastRunFailed = ({ lastFailure, lastSuccessAt = 0 }: Workload): boolean =>
  lastFailure !== undefined && lastFailure.at >= lastSuccessAt;

/** The latest thing to go wrong since the workload last succeeded. */
export function obstacleOf({ lastFailure, lastMissed, schedule, lastSuccessAt = 0, running }: Workload): string {
  const troubles = [lastFailure, lastMissed].filter((each) => each !== undefined);
  const [latest] = troubles.filter(({ at }) => at >= lastSuccessAt).sort((a, b) => b.at - a.at);
  return schedule?.lateReason ?? latest?.reason ?? (running > 0 ? 'StillRunning' : 'Unknown');
}
