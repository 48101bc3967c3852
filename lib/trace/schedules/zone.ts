// Time zones, from the platform's Intl.

export const DAY_MS = 86_400_000;

/** Gives how many milliseconds the zone's clocks are ahead of UTC at a time. */
export type Zone = (time: number) => number;

const MOST_REMEMBERED_DAYS = 64;
/** By lower-case name, so it can hold no more than the zones that exist. */
const zones = new Map<string, Zone>([['utc', () => 0]]);

function offsetIn(format: Intl.DateTimeFormat, time: number): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /([+-])(\d+):(\d+)(?::(\d+))?$/.exec(format.format(time)) ?? [];
  return (sign === '-' ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

/** Intl is slow, so it is asked once for each day, and again only on a day when the clocks change. */
function remembering(format: Intl.DateTimeFormat): Zone {
  const byDay = new Map<number, number>();
  function atStartOf(day: number): number {
    if (byDay.size > MOST_REMEMBERED_DAYS) byDay.clear();
    const offset = byDay.get(day) ?? offsetIn(format, day * DAY_MS);
    byDay.set(day, offset);
    return offset;
  }
  return (time) => {
    const day = Math.floor(time / DAY_MS);
    const offset = atStartOf(day);
    return offset === atStartOf(day + 1) ? offset : offsetIn(format, time);
  };
}

/** Nothing, unless the name is in the tz database. Intl also takes offsets such as +01:00, and Kubernetes does not. */
export function zoneNamed(name: string): Zone | undefined {
  const key = name.toLowerCase();
  if (zones.has(key) || !/^[a-z]/.test(key)) return zones.get(key);
  try {
    zones.set(key, remembering(new Intl.DateTimeFormat('en-US', { timeZone: name, timeZoneName: 'longOffset' })));
  } catch {
    return undefined;
  }
  return zones.get(key);
}

/** A Date whose UTC fields are what the zone's clocks show. */
export const wallClock = (zone: Zone, time: number): Date => new Date(time + zone(time));

/** When the zone's clocks show `wall`. Of a reading that is skipped or repeated, it picks the time that Go picks. */
export const timeShowing = (zone: Zone, wall: number): number => wall - zone(wall - zone(wall));
