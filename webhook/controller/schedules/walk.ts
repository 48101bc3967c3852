// Goes through a CronJob's due times in order, and gives each its outcome: a run, a verdict, or a reason for neither.
import { lastDue, nextDue } from '../../../lib/trace/schedules/due-times.ts';
import type { Schedule } from '../../../lib/trace/schedules/parse.ts';
import type { Verdict } from '../../../lib/trace/schedules/verdict.ts';
import type { OmissionCause } from '../../metrics.ts';
import { obstacleAt, reasonFor } from './reasons.ts';
import { NONE, type Position, type Run, type ScheduleRecord } from './records.ts';

export interface Facts {
  record: ScheduleRecord;
  schedule: Schedule;
  /** Every Job that was made for a time up to here has been heard of. */
  horizon: number;
  /** Verdicts up to here have been delivered, by this replica or another. */
  deliveredUntil: number;
  doubtsZone: boolean;
  stallMs: number;
}

export interface Step {
  position: Position;
  verdict?: Verdict | undefined;
  omitted?: OmissionCause | undefined;
  /** Present if nothing more can be decided for now. */
  pause?: { wakeAt: number };
}

const NEVER = Number.POSITIVE_INFINITY;
const MOST_LATE_RUNS = 4;
/** Of the due times of a faster `@every`, one in this long gets verdicts. */
const SHORTEST_SPACING_MS = 5000;

const startOf = ({ createdAt, seenAt }: Run): number => createdAt ?? seenAt;

const pastRun = (position: Position, { due }: Run): Position => ({
  ...position,
  cursor: Math.max(position.cursor, due),
  anchor: due,
  runs: position.runs.length > 1 ? position.runs.slice(1) : NONE,
});

/** Under a deadline, a delayed run of `@every` is given a time of its own, within an interval before its start. */
function answers({ schedule }: Facts, run: Run, due: number, next: number): boolean {
  if (run.due === due) return true;
  return schedule.kind === 'every' && run.due < next && startOf(run) >= due && (run.due < due || startOf(run) < next);
}

function omissionOf({ record, schedule, doubtsZone }: Facts, due: number): OmissionCause | undefined {
  if (doubtsZone) return 'zone';
  if (due < record.listedRun) return 'unwatched';
  return schedule.kind === 'every' && due % SHORTEST_SPACING_MS >= schedule.intervalMs ? 'frequent' : undefined;
}

function verdictOn(facts: Facts, { obstacles, anchor }: Position, type: Verdict['type'], due: number, at: number) {
  if (at <= facts.deliveredUntil) return undefined;
  const { cronJob, lastRun } = facts.record;
  const known = { cronJob, schedule: facts.schedule, obstacles, lastRun: lastRun > 0 ? anchor : undefined };
  return { type, due, at, ...reasonFor(known, due, at) };
}

/** The time up to which no due time can get a verdict: all is delivered, or a suspension has had its one. */
function quietUntil({ horizon, deliveredUntil }: Facts, { obstacles, toldSuspension = -1 }: Position, due: number) {
  const suspensions = obstacles.filter(({ reason, until = NEVER }) => reason === 'Suspended' && until > due);
  const [first] = suspensions;
  if (first?.from === toldSuspension) return Math.min(horizon, first.until ?? horizon);
  return Math.min(horizon, deliveredUntil, first?.from ?? NEVER);
}

const wasSuspended = ({ obstacles }: Position, from: number, to: number): boolean =>
  obstacles.some((each) => each.reason === 'Suspended' && each.from < to && (each.until ?? to) > from);

function stepOverLoss(facts: Facts, position: Position, due: number, lostAt: number): Step {
  const suspension = obstacleAt(position.obstacles, 'Suspended', lostAt);
  const isTold = suspension !== undefined && suspension.from === position.toldSuspension;
  if (isTold && suspension.until === undefined) return { position, pause: { wakeAt: NEVER } };
  if (lostAt > facts.horizon) return { position, pause: { wakeAt: lostAt } };
  const passed = { ...position, cursor: due };
  if (isTold) return { position: passed };
  const omitted = omissionOf(facts, due);
  if (omitted) return { position: passed, omitted: lostAt > facts.deliveredUntil ? omitted : undefined };
  const verdict = verdictOn(facts, position, 'missed', due, lostAt);
  return { position: { ...passed, toldSuspension: suspension?.from ?? position.toldSuspension }, verdict };
}

function stepOverRun(position: Position, run: Run, due: number): Step {
  const { lateDue, lateRuns } = position;
  const late = lateDue === due ? [...lateRuns, { run: run.due, due }].slice(-MOST_LATE_RUNS) : lateRuns;
  return { position: { ...pastRun(position, run), lateRuns: late } };
}

/** Judges a due time that has come. `next` is the one after it. */
function stepOverDue(facts: Facts, position: Position, due: number, next: number, run: Run | undefined): Step {
  const { record, horizon, stallMs } = facts;
  const { startingDeadlineSeconds = NEVER } = record.cronJob;
  const lostAt = Math.min(next, Math.max(due + startingDeadlineSeconds * 1000, record.deadlineSince));
  const lateAt = due + stallMs;
  // What delayed a run that was not watched is not known.
  const isOnTime = run !== undefined && (due <= record.listedRun || (run.createdAt ?? 0) <= lateAt);
  const mayBeLate = lateAt < lostAt && position.lateDue !== due && !isOnTime && !wasSuspended(position, due, lateAt);
  if (mayBeLate && lateAt > horizon) return { position, pause: { wakeAt: lateAt } };
  if (mayBeLate && !omissionOf(facts, due))
    return { position: { ...position, lateDue: due }, verdict: verdictOn(facts, position, 'late', due, lateAt) };
  return run ? stepOverRun(position, run, due) : stepOverLoss(facts, position, due, lostAt);
}

/** One step. Each moves the position, or pauses. */
export function step(facts: Facts, position: Position): Step {
  const { schedule, horizon } = facts;
  const { cursor, anchor, runs } = position;
  const [run] = runs;
  if (run && run.due <= cursor) return { position: pastRun(position, run) };
  const due = nextDue(schedule, cursor, anchor) ?? NEVER;
  const next = due > horizon ? NEVER : (nextDue(schedule, due, anchor) ?? NEVER);
  const isAnswered = run !== undefined && answers(facts, run, due, next);
  if (run && !isAnswered && run.due < due) return { position: pastRun(position, run) };
  if (due > horizon) return { position, pause: { wakeAt: due } };
  if (isAnswered) return stepOverDue(facts, position, due, next, run);
  const quiet = Math.min(quietUntil(facts, position, due), run?.due ?? NEVER);
  if (next > quiet) return stepOverDue(facts, position, due, next, undefined);
  return { position: { ...position, cursor: (lastDue(schedule, due, quiet, anchor) ?? next) - 1 } };
}
