// What a CronJob's record tells of its Jobs.
import { createdAt, dueTimeOf } from '../../../lib/kube/fields.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { nextDue } from '../../../lib/trace/schedules/due-times.ts';
import { verdictIds } from '../../../lib/trace/schedules/verdict.ts';
import type { Link } from '../../../lib/trace/span.ts';
import type { Settings } from '../../settings.ts';
import { REACTION_MS } from './reasons.ts';
import { type ScheduleRecord, scheduleOf } from './records.ts';

/** Whether `Replace` explains that the Job is deleted now: a later run exists, or is due. */
export function isReplacement(record: ScheduleRecord, job: Job, assumedZone: string, now: number): boolean {
  const { cronJob, lastRun, goneAt, zoneDoubtUntil } = record;
  const own = dueTimeOf(job);
  if (own === undefined || cronJob.concurrencyPolicy !== 'Replace' || goneAt !== undefined) return false;
  if (lastRun > own) return true;
  if (cronJob.suspend || cronJob.metadata.deletionTimestamp || zoneDoubtUntil !== undefined) return false;
  const schedule = scheduleOf(cronJob, assumedZone);
  const next = schedule && nextDue(schedule, own);
  return next !== undefined && next <= now;
}

/** The `late` span of a Job that came late. */
export function lateLink(record: ScheduleRecord, job: Job, { stallMs }: Pick<Settings, 'stallMs'>): Link | undefined {
  const { cronJob, lateRuns, listedRun, since, cursor, obstacles, zoneDoubtUntil } = record;
  const run = dueTimeOf(job);
  if (run === undefined) return undefined;
  const wasSuspended = obstacles.some(({ reason, until = run }) => reason === 'Suspended' && until > run - REACTION_MS);
  // The Job may end before its due time is judged, or have been judged by a replica that is gone.
  const isUnjudged = (run > cursor || run <= listedRun) && run > since && !wasSuspended && zoneDoubtUntil === undefined;
  const due = lateRuns.find((each) => each.run === run)?.due ?? (isUnjudged && createdAt(job) > run + stallMs && run);
  return due ? verdictIds(cronJob.metadata.uid, due, 'late') : undefined;
}
