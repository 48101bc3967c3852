// When a schedule is due. The search moves as Kubernetes' does, by months, days, hours and then minutes, because
// where clocks change by half an hour or at midnight, the way decides which times are found.
import type { Calendar, Schedule } from './parse.ts';
import { DAY_MS, timeShowing, wallClock, type Zone } from './zone.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const YEARS_SEARCHED = 5;

type Unit = 'month' | 'day' | 'hour' | 'minute';
const UNITS: Unit[] = ['month', 'day', 'hour', 'minute'];

const floorTo = (time: number, unitMs: number): number => Math.floor(time / unitMs) * unitMs;

function allowsDay({ days, weekdays }: Calendar, wall: Date): boolean {
  const byDate = days.allows[wall.getUTCDate()] === 1;
  const byWeekday = weekdays.allows[wall.getUTCDay()] === 1;
  return days.hasStar || weekdays.hasStar ? byDate && byWeekday : byDate || byWeekday;
}

/** Where midnight is skipped, a day begins at the nearest whole hour that exists. */
function nextDay(zone: Zone, time: number, wall: Date): number {
  const next = timeShowing(zone, wall.getTime() + DAY_MS);
  const hour = wallClock(zone, next).getUTCHours();
  const start = next + (hour > 12 ? 24 - hour : -hour) * HOUR_MS;
  // A zone that moves across the date line skips a whole day.
  return start > time ? start : time + DAY_MS;
}

interface Stepper {
  allows(calendar: Calendar, wall: Date): boolean;
  start(zone: Zone, time: number, wall: Date): number;
  next(zone: Zone, time: number, wall: Date): number;
  /** Whether a larger unit has just changed, and must be checked again. */
  hasWrapped(wall: Date): boolean;
}

const STEPPERS: Record<Unit, Stepper> = {
  month: {
    allows: ({ months }, wall) => months.allows[wall.getUTCMonth() + 1] === 1,
    start: (zone, _, wall) => timeShowing(zone, Date.UTC(wall.getUTCFullYear(), wall.getUTCMonth())),
    next: (zone, _, wall) => timeShowing(zone, new Date(wall).setUTCMonth(wall.getUTCMonth() + 1)),
    hasWrapped: (wall) => wall.getUTCMonth() === 0,
  },
  day: {
    allows: allowsDay,
    start: (zone, _, wall) => timeShowing(zone, floorTo(wall.getTime(), DAY_MS)),
    next: nextDay,
    hasWrapped: (wall) => wall.getUTCDate() === 1,
  },
  hour: {
    allows: ({ hours }, wall) => hours.allows[wall.getUTCHours()] === 1,
    start: (zone, _, wall) => timeShowing(zone, floorTo(wall.getTime(), HOUR_MS)),
    next: (_, time) => time + HOUR_MS,
    hasWrapped: (wall) => wall.getUTCHours() === 0,
  },
  minute: {
    allows: ({ minutes }, wall) => minutes.allows[wall.getUTCMinutes()] === 1,
    start: (_, time) => floorTo(time, MINUTE_MS),
    next: (_, time) => time + MINUTE_MS,
    hasWrapped: (wall) => wall.getUTCMinutes() === 0,
  },
};

function nextInCalendar(calendar: Calendar, after: number): number | undefined {
  const { zone, minutes, hours } = calendar;
  if (!minutes.allows.includes(1) || !hours.allows.includes(1)) return undefined;
  let time = floorTo(after, 1000) + 1000;
  let wall = wallClock(zone, time);
  const lastYear = wall.getUTCFullYear() + YEARS_SEARCHED;
  let hasMoved = false;
  const moveTo = (next: number) => {
    time = next;
    wall = wallClock(zone, next);
  };
  /** Gives false if it wrapped before it found an allowed value. */
  const seek = (unit: Unit): boolean => {
    const { allows, start, next, hasWrapped } = STEPPERS[unit];
    while (!allows(calendar, wall)) {
      if (!hasMoved) moveTo(start(zone, time, wall));
      hasMoved = true;
      moveTo(next(zone, time, wall));
      if (hasWrapped(wall)) return false;
    }
    return true;
  };
  while (wall.getUTCFullYear() <= lastYear) {
    if (!UNITS.every(seek)) continue;
    if (wall.getUTCSeconds() === 0) return time;
    hasMoved = true;
    moveTo(time + (60 - wall.getUTCSeconds()) * 1000);
  }
  return undefined;
}

/**
 * The first due time later than `after`, or nothing if there is none within five years.
 * `@every` counts from `anchor`: the CronJob's last run, or else its creation.
 */
export function nextDue(schedule: Schedule, after: number, anchor = after): number | undefined {
  if (schedule.kind === 'calendar') return nextInCalendar(schedule, after);
  const start = floorTo(anchor, 1000);
  return start + floorTo(Math.max(0, after - start), schedule.intervalMs) + schedule.intervalMs;
}

export function nextDues(schedule: Schedule, count: number, after: number, anchor = after): number[] {
  const first = count > 0 ? nextDue(schedule, after, anchor) : undefined;
  return first === undefined ? [] : [first, ...nextDues(schedule, count - 1, first, anchor)];
}

/** The last due time in (`after`, `until`]. It looks back from `until`, so a long stretch costs little. */
export function lastDue(schedule: Schedule, after: number, until: number, anchor: number): number | undefined {
  for (let backMs = 1000; ; backMs *= 2) {
    const from = Math.max(after, until - backMs);
    let last: number | undefined;
    for (
      let due = nextDue(schedule, from, anchor);
      due !== undefined && due <= until;
      due = nextDue(schedule, due, anchor)
    )
      last = due;
    if (last !== undefined || from === after) return last;
  }
}

/** A time as Kubernetes writes it, such as `2027-01-31T03:00:00Z`. */
export const timestamp = (time: number): string => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
