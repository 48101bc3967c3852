// Every decision about a CronJob's due times, as one function with no I/O and no clock.
import type { Schedule } from '../../../lib/trace/schedules/parse.ts';
import type { Verdict } from '../../../lib/trace/schedules/verdict.ts';
import { jobFromTemplate } from '../../cache/trim-cron-job.ts';
import type { OmissionCause } from '../../metrics.ts';
import { jobTracing, type Traced } from '../../policy/job-tracing.ts';
import type { NamespacePolicy } from '../../policy/namespace-policy.ts';
import type { Settings } from '../../settings.ts';
import { RETENTION_MS } from '../jobs/routing.ts';
import { NONE, namesZone, type Position, type ScheduleRecord, scheduleOf } from './records.ts';
import { type Facts, type Step, step } from './walk.ts';

export interface State extends Pick<Facts, 'record' | 'horizon' | 'deliveredUntil'> {
  policy: NamespacePolicy | undefined;
  installedAt: number;
  isShed: boolean;
  /** Whether the runs of another CronJob in the namespace contradict the assumed time zone. */
  neighbourDoubtsZone: boolean;
}

export interface Plan {
  /** Absent if it has served its purpose. */
  record: ScheduleRecord | undefined;
  /** Those that this plan has settled. */
  verdicts: Verdict[];
  omitted: Partial<Record<OmissionCause, number>>;
  /** There is more to decide at once. */
  isUnfinished: boolean;
}

type Limits = Pick<Settings, 'stallMs' | 'scheduleTimeZone'>;

export const MOST_PENDING = 100;
// A long outage is worked off in parts, as admission shares the thread.
const MOST_STEPS = 50;

/** `held` verdicts wait for a setting to be corrected, as a Job's spans do. */
type Route = Traced | 'held' | undefined;

export function routeOf({ cronJob }: ScheduleRecord, policy: NamespacePolicy | undefined): Route {
  const tracing = jobTracing(jobFromTemplate(cronJob), [cronJob], policy);
  if (tracing.isTraced) return tracing.context.parent?.sampled === false ? undefined : tracing;
  return tracing.reason === 'bad-collector' ? 'held' : undefined;
}

const dependsOnZone = (schedule: Schedule): boolean =>
  schedule.kind === 'calendar' &&
  (schedule.hours.allows.includes(0) ||
    ![schedule.days, schedule.months, schedule.weekdays].every((each) => each.hasStar));

function doubtsZone({ record, neighbourDoubtsZone }: State, schedule: Schedule): boolean {
  if (schedule.kind === 'every') return false;
  if (record.zoneDoubtUntil !== undefined) return true;
  return neighbourDoubtsZone && record.lastRun === 0 && !namesZone(record.cronJob) && dependsOnZone(schedule);
}

function positionOf({ cursor, anchor, runs, obstacles, lateDue, lateRuns, toldSuspension }: Position): Position {
  const current = obstacles.filter(({ until }) => until === undefined || until > cursor);
  return { cursor, anchor, runs, obstacles: current.length > 0 ? current : NONE, lateDue, lateRuns, toldSuspension };
}

/** Adds to `plan`, and gives the record as it is afterwards. */
function judge(state: State, schedule: Schedule, { stallMs }: Limits, now: number, plan: Plan): ScheduleRecord {
  const { record, policy, installedAt, horizon, deliveredUntil } = state;
  const since = record.isJudged === false ? now : record.since;
  const facts = { record, schedule, horizon, deliveredUntil, stallMs, doubtsZone: doubtsZone(state, schedule) };
  let position = positionOf({ ...record, cursor: Math.max(record.cursor, since, policy?.since ?? 0, installedAt) });
  let pause: Step['pause'];
  for (let steps = 0; steps < MOST_STEPS && !pause; steps++) {
    const taken = step(facts, position);
    ({ position, pause } = taken);
    if (taken.verdict) plan.verdicts.push(taken.verdict);
    if (taken.omitted) plan.omitted[taken.omitted] = (plan.omitted[taken.omitted] ?? 0) + 1;
  }
  plan.isUnfinished = !pause;
  return { ...record, ...positionOf(position), since, isJudged: true, wakeAt: pause?.wakeAt };
}

function passOver(record: ScheduleRecord): ScheduleRecord {
  const position = positionOf({ ...record, cursor: Math.max(record.cursor, record.lastRun), runs: NONE });
  return { ...record, ...position, anchor: record.lastRun || record.anchor, isJudged: false, wakeAt: undefined };
}

/** Adds the plan's verdicts to those that wait, within their bounds. Gives nothing if the record is spent. */
function withVerdicts(record: ScheduleRecord, route: Route, deliveredUntil: number, now: number, plan: Plan) {
  const isGone = record.goneAt !== undefined;
  const owed = [...record.pending.filter(({ at }) => at > deliveredUntil), ...plan.verdicts];
  // Once the CronJob or its settings are gone, its verdicts wait no longer than a deleted Job's spans.
  const expiresAt = route && !isGone ? Number.POSITIVE_INFINITY : (owed.at(-1)?.at ?? 0) + RETENTION_MS;
  const pending = expiresAt <= now ? [] : owed.slice(-MOST_PENDING);
  if (pending.length < owed.length) plan.omitted.backlog = owed.length - pending.length;
  if (pending.length === 0) return isGone ? undefined : { ...record, pending: NONE, tracing: undefined };
  const tracing = route === 'held' ? undefined : (route ?? record.tracing);
  return { ...record, pending, tracing, wakeAt: record.wakeAt ?? expiresAt };
}

export function plan(state: State, settings: Limits, now: number): Plan {
  const { record, policy, isShed, deliveredUntil } = state;
  const result: Plan = { record: undefined, verdicts: [], omitted: {}, isUnfinished: false };
  const route = routeOf(record, policy);
  const isLive = record.goneAt === undefined && !record.cronJob.metadata.deletionTimestamp;
  const schedule = route && isLive && !isShed ? scheduleOf(record.cronJob, settings.scheduleTimeZone) : undefined;
  const judged = schedule ? judge(state, schedule, settings, now, result) : passOver(record);
  result.record = withVerdicts(judged, route, deliveredUntil, now, result);
  return result;
}
