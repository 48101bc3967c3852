// Reads a schedule as Kubernetes does, which is with robfig/cron v3. The npm parsers differ from it on some schedules.
import { type Zone, zoneNamed } from './zone.ts';

export interface Calendar {
  kind: 'calendar';
  minutes: Field;
  hours: Field;
  days: Field;
  months: Field;
  weekdays: Field;
  zone: Zone;
}

export interface Field {
  /** 1 at each value that the field allows. */
  allows: Uint8Array;
  /** Whether it has a `*` or `?` with no step above 1, which decides how the two day fields combine. */
  hasStar: boolean;
}

export type Schedule = Calendar | { kind: 'every'; intervalMs: number };

interface Bounds {
  what: string;
  least: number;
  most: number;
  /** Of the values from `least` on. */
  names?: string[];
}

const MINUTE: Bounds = { what: 'minute', least: 0, most: 59 };
const HOUR: Bounds = { what: 'hour', least: 0, most: 23 };
const DAY: Bounds = { what: 'day of the month', least: 1, most: 31 };
const MONTH: Bounds = {
  what: 'month',
  least: 1,
  most: 12,
  names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' '),
};
const WEEKDAY: Bounds = { what: 'day of the week', least: 0, most: 6, names: 'sun mon tue wed thu fri sat'.split(' ') };

const DESCRIPTORS = new Map([
  ['@yearly', '0 0 1 1 *'],
  ['@annually', '0 0 1 1 *'],
  ['@monthly', '0 0 1 * *'],
  ['@weekly', '0 0 * * 0'],
  ['@daily', '0 0 * * *'],
  ['@midnight', '0 0 * * *'],
  ['@hourly', '0 * * * *'],
]);
const EVERY = '@every ';
const UNIT_NS = { ns: 1, us: 1e3, µs: 1e3, μs: 1e3, ms: 1e6, s: 1e9, m: 60e9, h: 3600e9 };
const DURATION_PART = /(\d+(?:\.\d*)?|\.\d+)(ns|[uµμm]s|[smh])/gy;
const GO_INTEGER_LIMIT = 2 ** 63;
const ZONE_PREFIX = /^(?:CRON_)?TZ=([^ ]*) (.*)$/s;

function wholeNumber(text: string, what: string): number {
  if (!/^\+?\d+$/.test(text) || Number(text) >= GO_INTEGER_LIMIT) throw new Error(`"${text}" is not a ${what}`);
  return Number(text);
}

function numberOrName(text: string, { what, least, most, names = [] }: Bounds): number {
  const index = names.indexOf(text.toLowerCase());
  const value = index >= 0 ? least + index : wholeNumber(text, `valid ${what}`);
  if (value < least || value > most) throw new Error(`the ${what} must be from ${least} to ${most}, not ${text}`);
  return value;
}

function addRange(field: Field, text: string, bounds: Bounds): void {
  const [range = '', stepText, ...moreSteps] = text.split('/');
  const [from = '', to, ...moreEnds] = range.split('-');
  // Whatever follows a star and a hyphen is not read.
  const isStar = from === '*' || from === '?';
  if (moreSteps.length > 0 || (!isStar && moreEnds.length > 0)) throw new Error(`"${text}" is not a range`);
  const step = stepText === undefined ? 1 : wholeNumber(stepText, 'step');
  const first = isStar ? bounds.least : numberOrName(from, bounds);
  const isOpen = isStar || (to === undefined && stepText !== undefined);
  const last = isOpen ? bounds.most : numberOrName(to ?? from, bounds);
  if (step === 0) throw new Error(`the step of "${text}" is zero`);
  if (first > last) throw new Error(`"${text}" ends before it begins`);
  for (let value = first; value <= last; value += step) field.allows[value] = 1;
  field.hasStar ||= isStar && step === 1;
}

function parseField(text: string | undefined, bounds: Bounds): Field {
  const field = { allows: new Uint8Array(bounds.most + 1), hasStar: false };
  for (const range of text?.split(',') ?? []) if (range) addRange(field, range, bounds);
  return field;
}

/** A Go duration, cut to whole seconds and raised to at least one. */
function parseInterval(text: string): number {
  const unsigned = text.replace(/^[+-]/, '');
  let read = 0;
  let nanoseconds = 0;
  for (const [part, amount, unit] of unsigned.matchAll(DURATION_PART)) {
    read += part.length;
    nanoseconds += Math.round(Number(amount) * UNIT_NS[unit as keyof typeof UNIT_NS]);
  }
  const isWhole = unsigned === '0' || (read > 0 && read === unsigned.length);
  if (!isWhole || nanoseconds >= GO_INTEGER_LIMIT) throw new Error(`"${text}" is not a duration such as 1h30m`);
  return 1000 * (text.startsWith('-') ? 1 : Math.max(1, Math.floor(nanoseconds / 1e9)));
}

/** The zone that a schedule names in itself, as old CronJobs may. `Local` is the controller manager's. */
export function zoneIn(schedule: string): string | undefined {
  const name = ZONE_PREFIX.exec(schedule)?.[1];
  return name === 'Local' ? undefined : name === '' ? 'UTC' : name;
}

/** `zoneName` applies unless the schedule names a zone itself. Throws, saying why, if Kubernetes would refuse it. */
export function parseSchedule(schedule: string, zoneName: string): Schedule {
  const name = zoneIn(schedule) ?? zoneName;
  const zone = zoneNamed(name);
  if (!zone) throw new Error(`there is no time zone "${name}"`);
  const text = ZONE_PREFIX.exec(schedule)?.[2]?.trim() ?? schedule;
  if (text.startsWith(EVERY)) return { kind: 'every', intervalMs: parseInterval(text.slice(EVERY.length)) };
  if (text.startsWith('@') && !DESCRIPTORS.has(text)) throw new Error(`there is no descriptor "${text}"`);
  const fields = (DESCRIPTORS.get(text) ?? text).match(/\P{White_Space}+/gu) ?? [];
  if (fields.length !== 5) throw new Error(`a schedule has 5 fields, not ${fields.length}`);
  return {
    kind: 'calendar',
    minutes: parseField(fields[0], MINUTE),
    hours: parseField(fields[1], HOUR),
    days: parseField(fields[2], DAY),
    months: parseField(fields[3], MONTH),
    weekdays: parseField(fields[4], WEEKDAY),
    zone,
  };
}
