// When a refused item is given up, and how fast refusals may follow each other.
import { backoffMs } from '../../../lib/backoff.ts';
import type { Due } from './source.ts';

// Halving finds one bad item among the 2,000 of a full request in 11 refusals.
const REFUSALS_WITHOUT_PAUSE = 16;
const FIRST_PAUSE_MS = 250;
// A collector that blames the data is healthy, and one that blames itself needs rest.
const LONGEST_PAUSE_MS = { data: 1000, collector: 15_000 };
// Eight tries take a minute or two. If a collector fails half of all requests at random, 1 lone item in 500 fails them all.
const MOST_STRIKES = 8;
const FIRST_DOUBT_PAUSE_MS = 500;

/** The pause for isolated namespaces, after `inRow` refusals with nothing accepted between them. */
export function refusalPauseMs(inRow: number, mayPass: boolean): number {
  if (inRow <= REFUSALS_WITHOUT_PAUSE) return 0;
  return backoffMs(inRow - REFUSALS_WITHOUT_PAUSE, FIRST_PAUSE_MS, LONGEST_PAUSE_MS[mayPass ? 'collector' : 'data']);
}

/** An item that got a server error when it was sent alone. Either it or the collector may be at fault. */
export interface Doubt {
  /** How many requests of items in no doubt the collector had accepted when this doubt arose. */
  readonly acceptedBefore: number;
  readonly failures: number;
  /** The failures since the collector showed that it works, by accepting something else. */
  readonly strikes: number;
  readonly retryAt: number;
}

/** The doubt after one more failure, or nothing if the item is to be dropped. */
export function nextDoubt(doubt: Doubt | undefined, accepted: number, now: number): Doubt | undefined {
  const { acceptedBefore = accepted, failures = 0, strikes = 0 } = doubt ?? {};
  const next = { acceptedBefore, failures: failures + 1, strikes: strikes + Number(accepted > acceptedBefore) };
  if (next.strikes >= MOST_STRIKES) return undefined;
  return { ...next, retryAt: now + backoffMs(next.failures, FIRST_DOUBT_PAUSE_MS, LONGEST_PAUSE_MS.collector) };
}

/** The items in no doubt. If there are none, the one to try again first, with the time for that. */
export function sendable<T>(due: Due<T>, doubts: ReadonlyMap<string, Doubt>): Due<T> & { aloneAt?: number } {
  const times = due.ids.map((id) => doubts.get(id)?.retryAt ?? Number.NEGATIVE_INFINITY);
  const earliest = times.reduce((least, time) => Math.min(least, time));
  const isDoubted = Number.isFinite(earliest);
  const only = times.indexOf(earliest);
  const isChosen = (_: unknown, index: number) => (isDoubted ? index === only : times[index] === earliest);
  return { items: due.items.filter(isChosen), ids: due.ids.filter(isChosen), ...(isDoubted && { aloneAt: earliest }) };
}
