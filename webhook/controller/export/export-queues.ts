import type { Timer } from '../../../lib/clock.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Signal } from '../../../lib/otlp/signal.ts';
import { messageOf } from '../../../lib/text.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import type { Entry } from './backlog.ts';
import { CollectorClient } from './collector-client.ts';
import { ExportQueue } from './export-queue.ts';
import type { Client, ExportSource, Taken } from './source.ts';

export type { Client, Due, ExportSource, Taken } from './source.ts';

interface Open<T> {
  destination: Destination;
  queue: ExportQueue<T, Placed<T>>;
  /** The namespace that it counts against, if a Job chose it. */
  chargedTo: string | undefined;
  usedAt: number;
}

interface Placed<T> extends Entry {
  /** Where the key waits, or is to wait after its request. Nowhere, if it was removed during the request. */
  open: Open<T> | undefined;
  isInRequest: boolean;
  wasAddedInRequest: boolean;
}

const IDLE_MS = 60_000;
// Dead collectors take turns with those that wait, or a few old mistakes would block a namespace for good.
const TURN_MS = 30_000;

/** One queue for each collector, so that a dead one delays no other. `add` and `remove` never export by themselves. */
export class ExportQueues<T> {
  readonly #runtime: Runtime;
  readonly #signal: Signal<T>;
  readonly #source: ExportSource<T>;
  readonly #connect: (destination: Destination) => Client<T>;
  readonly #open = new Map<string, Open<T>>();
  /** Closed queues whose last request is not yet answered. */
  readonly #closing = new Set<Open<T>>();
  readonly #placed = new Map<string, Placed<T>>();
  #drained: PromiseWithResolvers<void> | undefined;
  #idleCheck: Timer | undefined;

  constructor(
    runtime: Runtime,
    signal: Signal<T>,
    source: ExportSource<T>,
    connect = (destination: Destination): Client<T> => new CollectorClient(runtime, signal, destination),
  ) {
    this.#runtime = runtime;
    this.#signal = signal;
    this.#source = source;
    this.#connect = connect;
  }

  /** How many keys wait or are in a request. */
  get depth(): number {
    return this.#placed.size;
  }

  /**
   * Has the key collected soon, or, if it is in a request, once that is settled. A key that waits for another
   * collector moves. False, and the key is removed, if its namespace keeps as many collectors busy as it may.
   */
  add(key: string, namespace: string, destination: Destination): boolean {
    const open = this.#open.get(destination.key) ?? this.#create(destination, namespace);
    if (!open || this.#placed.get(key)?.open !== open) this.#leave(key);
    if (!open) {
      this.remove(key);
      return false;
    }
    open.usedAt = this.#runtime.clock.monotonic();
    const entry = this.#placed.get(key) ?? { key, namespace, open, isInRequest: false, wasAddedInRequest: false };
    this.#placed.set(key, entry);
    entry.open = open;
    if (entry.isInRequest) entry.wasAddedInRequest = true;
    else open.queue.add(entry);
    return true;
  }

  /** A request that holds the key is still settled. */
  remove(key: string): void {
    if (!this.#leave(key)?.isInRequest) this.#forget(key);
  }

  /** Removes every key, closes every connection and leaves no timer. Keys can be added again afterwards. */
  clear(): void {
    for (const key of this.#placed.keys()) this.remove(key);
    for (const open of this.#open.values()) this.#close(open);
    this.#idleCheck?.cancel();
    this.#idleCheck = undefined;
  }

  /** Resolves when `depth` is 0, which with a dead collector takes a `clear`. */
  async drained(): Promise<void> {
    if (this.depth === 0) return;
    this.#drained ??= Promise.withResolvers();
    await this.#drained.promise;
  }

  /** Resolves once the requests that are under way now are settled. */
  async answered(): Promise<void> {
    await Promise.all([...this.#open.values(), ...this.#closing].map(({ queue }) => queue.answered()));
  }

  #leave(key: string): Placed<T> | undefined {
    const entry = this.#placed.get(key);
    entry?.open?.queue.remove(entry);
    return entry && Object.assign(entry, { open: undefined, doubts: undefined });
  }

  #forget(key: string): void {
    this.#placed.delete(key);
    if (this.depth > 0) return;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  #create(destination: Destination, namespace: string): Open<T> | undefined {
    const { clock } = this.#runtime;
    const chargedTo = destination.isJobsOwn ? namespace : undefined;
    if (chargedTo && !this.#makeRoom(chargedTo)) return undefined;
    const queue = new ExportQueue<T, Placed<T>>(clock, this.#signal, this.#connect(destination), {
      collect: (entry) => {
        entry.isInRequest = true;
        return this.#source.collect(entry.key);
      },
      settle: (taken, outcome, isFinal) => this.#settle(destination, taken, outcome, isFinal),
      release: (entry, hasMore) => this.#release(entry, hasMore, open),
    });
    const open: Open<T> = { destination, queue, chargedTo, usedAt: clock.monotonic() };
    this.#open.set(destination.key, open);
    this.#idleCheck ??= clock.after(IDLE_MS, () => this.#closeUnused());
    return open;
  }

  #settle(destination: Destination, taken: Taken<T>[], outcome: Outcome, isFinal: boolean): void {
    try {
      this.#source.settle(destination, taken, outcome, isFinal);
    } catch (error) {
      if (taken.length > 1) for (const one of taken) this.#settle(destination, [one], outcome, isFinal);
      else for (const { key } of taken) this.#fail(key, error);
    }
  }

  /** The key leaves, since with nothing recorded it would be sent again without end. */
  #fail(key: string, error: unknown): void {
    log.error({ key, error: messageOf(error) }, 'an export could not be recorded');
    this.remove(key);
  }

  #release(entry: Placed<T>, hasMore: boolean, from: Open<T>): boolean {
    const { key, open, wasAddedInRequest } = entry;
    entry.isInRequest = entry.wasAddedInRequest = false;
    if (!open || !(hasMore || wasAddedInRequest)) this.#forget(key);
    else if (this.#open.get(open.destination.key) !== open) this.#displace(key);
    else if (open === from) return true;
    else open.queue.add(entry);
    return false;
  }

  #displace(key: string): void {
    this.#forget(key);
    try {
      this.#source.displaced(key);
    } catch (error) {
      this.#fail(key, error);
    }
  }

  #makeRoom(namespace: string): boolean {
    const charged = [...this.#open.values()].filter(({ chargedTo }) => chargedTo === namespace);
    if (charged.length < this.#runtime.settings.collectorsPerNamespace) return true;
    const now = this.#runtime.clock.monotonic();
    const spare =
      charged.find(({ queue }) => queue.isIdle) ??
      charged.find(({ queue }) => now - (queue.failingSince ?? now) > TURN_MS);
    if (spare) this.#close(spare);
    return spare !== undefined;
  }

  #closeUnused(): void {
    const { clock } = this.#runtime;
    for (const open of this.#open.values())
      if (open.queue.isIdle && open.usedAt <= clock.monotonic() - IDLE_MS) this.#close(open);
    this.#idleCheck = this.#open.size > 0 ? clock.after(IDLE_MS, () => this.#closeUnused()) : undefined;
  }

  #close(open: Open<T>): void {
    this.#open.delete(open.destination.key);
    this.#closing.add(open);
    void open.queue.answered().then(() => this.#closing.delete(open));
    for (const { key } of open.queue.close()) this.#displace(key);
  }
}
