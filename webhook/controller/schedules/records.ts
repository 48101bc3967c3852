// What is known of each CronJob's due times. Records are never changed in place: the ScheduleStore replaces them.
import { BoundedMap } from '../../../lib/bounded-map.ts';
import { parseSchedule, type Schedule, zoneIn } from '../../../lib/trace/schedules/parse.ts';
import type { Verdict, VerdictReason } from '../../../lib/trace/schedules/verdict.ts';
import type { CronJob } from '../../cache/trim-cron-job.ts';
import type { Traced } from '../../policy/job-tracing.ts';

/** A due time for which the controller made a Job. */
export interface Run {
  due: number;
  /** Absent while only the CronJob's status has told of it. */
  createdAt: number | undefined;
  seenAt: number;
}

/** A stretch of time in which no Job could start. */
export interface Obstacle {
  reason: Exclude<VerdictReason, 'NotCreated'>;
  from: number;
  /** Absent while it lasts. */
  until?: number | undefined;
  blocker?: Verdict['blocker'];
  refusal?: { message: string; at: number };
}

/** How far the plan has got with a CronJob's due times. */
export interface Position {
  /** Every due time up to here has had its outcome. */
  readonly cursor: number;
  /** The last run up to the cursor, or else the creation. `@every` counts from it. */
  readonly anchor: number;
  /** The runs after the cursor, in order. */
  readonly runs: readonly Run[];
  readonly obstacles: readonly Obstacle[];
  /** The due time that was last found late. */
  readonly lateDue: number | undefined;
  /** The latest runs that were late. A late run of `@every` may be given another time than the one that was due. */
  readonly lateRuns: readonly { run: number; due: number }[];
  /** When the last suspension began that has had its verdict. */
  readonly toldSuspension: number | undefined;
}

export interface ScheduleRecord extends Position {
  readonly cronJob: CronJob;
  /** Due times up to here get no verdict: the schedule was another, or the CronJob was not traced. */
  readonly since: number;
  /** When `startingDeadlineSeconds` was last seen to change. */
  readonly deadlineSince: number;
  /** The due time of the latest run, or 0. */
  readonly lastRun: number;
  /** The latest run that a list has shown. What became of earlier due times may not have been seen. */
  readonly listedRun: number;
  /** Runs have contradicted the time zone. That holds until one after this time fits it. */
  readonly zoneDoubtUntil: number | undefined;
  /** Whether its due times were judged at the last plan. Absent before the first. */
  readonly isJudged: boolean | undefined;
  /** The next time at which the plan changes by itself. */
  readonly wakeAt: number | undefined;
  /** The verdicts that are not known to be delivered, in order. */
  readonly pending: readonly Verdict[];
  /** Where they go. It is kept only while there are any, so that they outlast the namespace's settings. */
  readonly tracing: Traced | undefined;
  readonly goneAt: number | undefined;
  /** The unfinished Job that was last deleted, for as long as a new run may show that it was replaced. */
  readonly lastDeleted: { uid: string; at: number } | undefined;
}

export const NONE: readonly never[] = [];

export const verdictKey = ({ type, due }: Verdict): string => `${type}/${due}`;

export const namesZone = ({ timeZone, schedule = '' }: CronJob): boolean => Boolean(zoneIn(schedule) ?? timeZone);

const PARSED_BYTES = 2048;
/** Most schedules are common ones, so records share their parsed form and keep none of their own. */
const parsed = new BoundedMap<{ schedule?: Schedule }>(2 * 1024 * 1024, () => PARSED_BYTES);

/** Nothing, if the controller could not read it either. */
export function scheduleOf({ schedule = '', timeZone }: CronJob, assumedZone: string): Schedule | undefined {
  const zone = timeZone ?? assumedZone;
  const key = `${zone}\n${schedule}`;
  let entry = parsed.get(key);
  if (entry) return entry.schedule;
  try {
    entry = { schedule: parseSchedule(schedule, zone) };
  } catch {
    entry = {};
  }
  parsed.set(key, entry);
  return entry.schedule;
}
