import type { Timer } from '../../../lib/clock.ts';
import type { Doubt } from './refusals.ts';

/** A key that waits or is in a request. */
export interface Entry {
  readonly key: string;
  readonly namespace: string;
  /** By the item's ID. */
  doubts?: Map<string, Doubt> | undefined;
}

export type Place = 'first' | 'last';

/** Keys that may share a request. */
export class Lane<E> {
  /** Lowered by refusals, until the item at fault is alone. */
  mostItems = Number.POSITIVE_INFINITY;
  /** How many items at the front are known to include a refused one. */
  suspects = 0;
  /** A stack. The keys of a request that failed go first, so that a smaller request is a part of the one before. */
  readonly #first: E[] = [];
  readonly #rest = new Set<E>();

  get size(): number {
    return this.#first.length + this.#rest.size;
  }

  has(entry: E): boolean {
    return this.#rest.has(entry) || this.#first.includes(entry);
  }

  add(entry: E, place: Place): void {
    if (this.has(entry)) return;
    if (place === 'first') this.#first.push(entry);
    else this.#rest.add(entry);
  }

  delete(entry: E): boolean {
    const index = this.#first.indexOf(entry);
    if (index >= 0) this.#first.splice(index, 1);
    return index >= 0 || this.#rest.delete(entry);
  }

  /** Takes keys out for as long as the caller reads on. */
  *drain(): Generator<E> {
    for (let entry = this.#first.pop(); entry; entry = this.#first.pop()) yield entry;
    for (const entry of this.#rest) {
      this.#rest.delete(entry);
      yield entry;
    }
  }

  refused(items: number): void {
    this.suspects = items > 1 ? items : 0;
    this.mostItems = Math.ceil(items / 2);
  }

  accepted(items: number): void {
    this.suspects = Math.max(0, this.suspects - items);
    this.mostItems = this.suspects > 0 ? Math.ceil(this.suspects / 2) : this.mostItems * 2;
  }
}

/**
 * The keys that wait for one collector. Namespaces share one lane. One that was in a refused request has its own
 * until that is empty, so that what it sends is neither mixed with others' items nor ahead of them.
 */
export class Backlog<E extends Entry> {
  readonly shared = new Lane<E>();
  readonly #isolated = new Map<string, Lane<E>>();
  readonly #parked = new Map<E, Timer>();
  #wasShared = false;

  get hasIsolated(): boolean {
    return this.#isolated.size > 0;
  }

  get isEmpty(): boolean {
    return this.shared.size + this.#isolated.size + this.#parked.size === 0;
  }

  add(entry: E, place: Place = 'last'): void {
    this.#unpark(entry);
    if (this.shared.has(entry)) return;
    const lane = entry.doubts ? this.isolate(entry.namespace) : (this.#isolated.get(entry.namespace) ?? this.shared);
    lane.add(entry, place);
  }

  /** Keeps a key out of the lanes until it is added again, which the timer is expected to do. */
  park(entry: E, timer: Timer): void {
    this.#parked.set(entry, timer);
  }

  remove(entry: E): void {
    this.#unpark(entry);
    if (this.shared.delete(entry)) return;
    this.#isolated.get(entry.namespace)?.delete(entry);
    this.rejoinIfEmpty(entry.namespace);
  }

  /** Empties the backlog, and gives what it held. */
  clear(): E[] {
    const lanes = [this.shared, ...this.#isolated.values()];
    const entries = [...lanes.flatMap((lane) => [...lane.drain()]), ...this.#parked.keys()];
    for (const entry of entries) this.remove(entry);
    return entries;
  }

  isolate(namespace: string): Lane<E> {
    const lane = this.#isolated.get(namespace) ?? new Lane<E>();
    this.#isolated.set(namespace, lane);
    return lane;
  }

  rejoinIfEmpty(namespace: string): void {
    if (this.#isolated.get(namespace)?.size === 0) this.#isolated.delete(namespace);
  }

  /** The shared lane has every other turn, and the isolated ones take the rest in rotation. */
  nextLane(mayBeIsolated: boolean): Lane<E> {
    const [next] = mayBeIsolated && (this.#wasShared || this.shared.size === 0) ? this.#isolated : [];
    this.#wasShared = !next;
    if (!next) return this.shared;
    const [namespace, lane] = next;
    this.#isolated.delete(namespace);
    if (lane.size > 0) this.#isolated.set(namespace, lane);
    return lane;
  }

  /** Takes keys out of a lane for as long as the caller reads on. */
  *drain(lane: Lane<E>): Generator<E> {
    for (const entry of lane.drain()) {
      if (lane === this.shared && this.#isolated.has(entry.namespace)) this.add(entry);
      else yield entry;
    }
  }

  #unpark(entry: E): void {
    this.#parked.get(entry)?.cancel();
    this.#parked.delete(entry);
  }
}
