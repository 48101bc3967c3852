// How news of a CronJob, its Jobs and its Events changes its record. Each function gives a new record.
import { createdAt } from '../../../lib/kube/fields.ts';
import type { ObservedEvent } from '../../../lib/trace/history/events.ts';
import { nextDue } from '../../../lib/trace/schedules/due-times.ts';
import { DAY_MS } from '../../../lib/trace/schedules/zone.ts';
import type { CronJob } from '../../cache/trim-cron-job.ts';
import { NONE, namesZone, type Obstacle, type Run, type ScheduleRecord, scheduleOf } from './records.ts';

export interface Moment {
  now: number;
  /** Every change before this time has been heard of already. */
  horizon: number;
  /** The news comes from a list, so there may have been other changes in between. */
  isListed: boolean;
  assumedZone: string;
}

const MOST_RUNS = 64;
const MOST_OBSTACLES = 16;
// Under another zone some runs may fit by chance, so a whole week of them must.
const ZONE_DOUBT_MS = 8 * DAY_MS;
// The controller waits up to 1,000 s between tries, and after 25 Events it reports one in 5 minutes.
const REFUSAL_HOLDS_MS = 1_300_000;

function zoneDoubtAfter(record: ScheduleRecord, due: number, { assumedZone }: Moment): number | undefined {
  const { cronJob, since, listedRun, zoneDoubtUntil } = record;
  const schedule = scheduleOf(cronJob, assumedZone);
  if (schedule?.kind !== 'calendar') return zoneDoubtUntil;
  if (nextDue(schedule, due - 1000) === due) return due > (zoneDoubtUntil ?? 0) ? undefined : zoneDoubtUntil;
  if (due > since) return Math.max(zoneDoubtUntil ?? 0, due + ZONE_DOUBT_MS);
  // An edit that was not watched may explain it, or may have been to another field. The next run tells.
  const isUnclear = due === listedRun && record.isJudged === undefined && !namesZone(cronJob);
  return isUnclear ? Math.max(zoneDoubtUntil ?? 0, due) : zoneDoubtUntil;
}

export function withRun(record: ScheduleRecord, run: Run, moment: Moment): ScheduleRecord {
  const { due } = run;
  const known = record.runs.find((each) => each.due === due);
  if (known)
    return { ...record, runs: record.runs.map((each) => (each === known ? { ...run, ...defined(each) } : each)) };
  const zoneDoubtUntil = zoneDoubtAfter(record, due, moment);
  if (due <= record.anchor) return { ...record, zoneDoubtUntil };
  const runs = [...record.runs, run].sort((a, b) => a.due - b.due);
  const forgotten = runs.length > MOST_RUNS ? runs.shift() : undefined;
  const endsRefusal = (obstacle: Obstacle): Obstacle =>
    obstacle.refusal && due > record.lastRun
      ? { ...obstacle, until: Math.min(obstacle.until ?? 0, moment.now) }
      : obstacle;
  return {
    ...record,
    runs,
    zoneDoubtUntil,
    lastRun: Math.max(record.lastRun, due),
    listedRun: Math.max(record.listedRun, forgotten ? forgotten.due + 1 : 0),
    obstacles: record.obstacles.map(endsRefusal),
  };
}

const defined = ({ createdAt, ...rest }: Run) => (createdAt === undefined ? rest : { ...rest, createdAt });

/** Ends the obstacle of this kind that still lasts, and begins the next one, if there is one. */
function withObstacle(
  record: ScheduleRecord,
  reason: Obstacle['reason'],
  now: number,
  next?: Omit<Obstacle, 'reason'>,
) {
  const ended = record.obstacles.map((each) => (each.reason === reason ? { ...each, until: each.until ?? now } : each));
  return { ...record, obstacles: next ? [...ended, { reason, ...next }].slice(-MOST_OBSTACLES) : ended };
}

function newRecord(cronJob: CronJob, now: number): ScheduleRecord {
  return {
    cronJob,
    since: cronJob.editedAt ?? now,
    deadlineSince: 0,
    cursor: cronJob.lastScheduleTime ?? 0,
    anchor: createdAt(cronJob),
    runs: NONE,
    lastRun: 0,
    listedRun: cronJob.lastScheduleTime ?? 0,
    obstacles: NONE,
    lateDue: undefined,
    lateRuns: NONE,
    toldSuspension: undefined,
    zoneDoubtUntil: undefined,
    isJudged: undefined,
    wakeAt: undefined,
    pending: NONE,
    tracing: undefined,
    goneAt: undefined,
    lastDeleted: undefined,
  };
}

function withEdits(record: ScheduleRecord, cronJob: CronJob, { now, isListed }: Moment): ScheduleRecord {
  const before = record.cronJob;
  const hasNewZone = before.timeZone !== cronJob.timeZone;
  const wasEditedUnseen = isListed && before.generation !== cronJob.generation;
  return {
    ...record,
    cronJob,
    since: hasNewZone || wasEditedUnseen || before.schedule !== cronJob.schedule ? now : record.since,
    deadlineSince: before.startingDeadlineSeconds === cronJob.startingDeadlineSeconds ? record.deadlineSince : now,
    zoneDoubtUntil: hasNewZone ? undefined : record.zoneDoubtUntil,
  };
}

export function withCronJob(known: ScheduleRecord | undefined, cronJob: CronJob, moment: Moment): ScheduleRecord {
  const { now, horizon, isListed } = moment;
  const { suspend, blocker, lastScheduleTime, editedAt = now } = cronJob;
  const before = known?.cronJob;
  let record = known ? withEdits(known, cronJob, moment) : newRecord(cronJob, now);
  if (lastScheduleTime !== undefined && lastScheduleTime !== before?.lastScheduleTime) {
    if (isListed) record = { ...record, listedRun: lastScheduleTime };
    record = withRun(record, { due: lastScheduleTime, createdAt: undefined, seenAt: now }, moment);
  }
  if (Boolean(suspend) !== Boolean(before?.suspend)) {
    // After a silent watch, the change may be much older than the news of it.
    const from = Math.min(now, known ? Math.max(editedAt, horizon) : editedAt);
    record = withObstacle(record, 'Suspended', now, suspend ? { from } : undefined);
  }
  if (blocker?.uid === before?.blocker?.uid) return record;
  return withObstacle(record, 'StillRunning', now, blocker && { from: lastScheduleTime ?? 0, blocker });
}

export function withRefusal(record: ScheduleRecord, { first, last, message }: ObservedEvent): ScheduleRecord {
  const { obstacles, lastRun } = record;
  const latest = obstacles.findLast(({ refusal }) => refusal);
  if (last < Math.max(lastRun, latest?.refusal?.at ?? 0)) return record;
  const goesOn = latest?.refusal && latest.until === latest.refusal.at + REFUSAL_HOLDS_MS && last <= latest.until;
  const next = {
    from: goesOn ? latest.from : Math.max(first, lastRun),
    until: last + REFUSAL_HOLDS_MS,
    refusal: { message: message.replace(/^Error creating job: /, ''), at: last },
  };
  const others = goesOn ? obstacles.filter((each) => each !== latest) : obstacles;
  return withObstacle({ ...record, obstacles: others }, 'CreateRefused', last, next);
}
