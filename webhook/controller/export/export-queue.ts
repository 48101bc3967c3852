import type { Clock, Timer } from '../../../lib/clock.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Signal } from '../../../lib/otlp/signal.ts';
import { messageOf } from '../../../lib/text.ts';
import { log } from '../../log.ts';
import { Backlog, type Entry, type Lane, type Place } from './backlog.ts';
import { BATCH_BYTES, Batch, nextBatchBytes } from './batch.ts';
import { nextDoubt, refusalPauseMs, sendable } from './refusals.ts';
import type { Client, Due, Taken } from './source.ts';

/** A key is the owner's from `release` to the next `add`, and the queue's from then on. */
export interface QueueOwner<T, E> {
  collect(entry: E): Due<T> | undefined;
  settle(taken: Taken<T>[], outcome: Outcome, isFinal: boolean): void;
  /** Follows each `collect`. Gives whether the key is to wait in this queue again. */
  release(entry: E, hasMore: boolean): boolean;
}

type Refusal = Extract<Outcome, { kind: 'refused' }>;

const KEYS_PER_TURN = 500;
const FAULT_PAUSE_MS = 1000;

/**
 * The queue of one collector. It holds the keys that may have items, not the items, so it is never larger than
 * the cache, and a key can move to another collector for as long as it waits.
 */
export class ExportQueue<T, E extends Entry> {
  /** Since when every request has had to be retried, on the monotonic clock. */
  failingSince: number | undefined;
  readonly #clock: Clock;
  readonly #signal: Signal<T>;
  readonly #client: Client<T>;
  readonly #owner: QueueOwner<T, E>;
  readonly #backlog = new Backlog<E>();
  #batchBytes = BATCH_BYTES;
  #accepted = 0;
  #refusalsInRow = 0;
  #pausedUntil = Number.NEGATIVE_INFINITY;
  #isolatedPausedUntil = Number.NEGATIVE_INFINITY;
  #next: { at: number; timer: Timer } | undefined;
  #request: PromiseWithResolvers<void> | undefined;

  constructor(clock: Clock, signal: Signal<T>, client: Client<T>, owner: QueueOwner<T, E>) {
    this.#clock = clock;
    this.#signal = signal;
    this.#client = client;
    this.#owner = owner;
  }

  get isIdle(): boolean {
    return !this.#request && this.#backlog.isEmpty;
  }

  add(entry: E): void {
    this.#backlog.add(entry);
    this.#schedule();
  }

  remove(entry: E): void {
    this.#backlog.remove(entry);
  }

  /** Resolves once the request under way, if any, is settled. */
  async answered(): Promise<void> {
    await this.#request?.promise;
  }

  /** Gives the keys that were waiting. A request under way is not cut off, which might repeat its items. */
  close(): E[] {
    this.#next?.timer.cancel();
    this.#pausedUntil = Number.POSITIVE_INFINITY;
    void this.answered().then(() => this.#client.close());
    return this.#backlog.clear();
  }

  /** Even with no pause the request waits for a timer, so that whatever arrives in this turn goes with it. */
  #schedule(): void {
    const hasShared = this.#backlog.shared.size > 0;
    if (this.#request || !(hasShared || this.#backlog.hasIsolated)) return;
    const at = hasShared ? this.#pausedUntil : Math.max(this.#pausedUntil, this.#isolatedPausedUntil);
    if (at >= (this.#next?.at ?? Number.POSITIVE_INFINITY)) return;
    this.#next?.timer.cancel();
    const timer = this.#clock.after(Math.max(0, at - this.#clock.monotonic()), () => void this.#export(at));
    this.#next = { at, timer };
  }

  /** A timer may fire a little early, so the time for which it was set counts as reached. */
  async #export(dueAt: number): Promise<void> {
    this.#next = undefined;
    const request = Promise.withResolvers<void>();
    this.#request = request;
    const now = Math.max(dueAt, this.#clock.monotonic());
    const lane = this.#backlog.nextLane(now >= this.#isolatedPausedUntil);
    const batch = this.#fill(lane, now);
    if (batch.parts.length > 0) this.#settle(lane, batch, await this.#send(batch.items));
    this.#request = undefined;
    request.resolve();
    this.#schedule();
  }

  #fill(lane: Lane<E>, now: number): Batch<T, E> {
    const batch = new Batch<T, E>(this.#batchBytes, lane.mostItems, this.#signal.estimateBytes);
    let looked = 0;
    for (const entry of this.#backlog.drain(lane)) {
      try {
        if (!this.#take(entry, batch, now)) break;
      } catch (error) {
        log.error({ namespace: entry.namespace, key: entry.key, error: messageOf(error) }, 'nothing could be exported');
        this.#release(entry, false);
      }
      if (batch.isFull || ++looked >= KEYS_PER_TURN) break;
    }
    return batch;
  }

  /** Gives whether other keys may join the request. */
  #take(entry: E, batch: Batch<T, E>, now: number): boolean {
    const due = this.#owner.collect(entry);
    if (!due?.items.length) {
      this.#release(entry, false);
      return true;
    }
    const chosen: ReturnType<typeof sendable<T>> = entry.doubts ? sendable(due, entry.doubts) : due;
    const { aloneAt } = chosen;
    if (aloneAt !== undefined && aloneAt > now) {
      const wake = () => this.add(entry);
      if (this.#owner.release(entry, true)) this.#backlog.park(entry, this.#clock.after(aloneAt - now, wake));
      return true;
    }
    if (aloneAt !== undefined && batch.parts.length > 0) this.#release(entry, true, 'first');
    else batch.take(entry, chosen, due.items.length);
    return aloneAt === undefined;
  }

  #release(entry: E, hasMore: boolean, place?: Place): void {
    if (this.#owner.release(entry, hasMore)) this.#backlog.add(entry, place);
  }

  async #send(items: T[]): Promise<Outcome> {
    try {
      return await this.#client.send(items);
    } catch (error) {
      log.error({ error: messageOf(error) }, 'an export could not be completed');
      return { kind: 'retry', cause: 'unreachable', detail: 'the request could not be made', afterMs: FAULT_PAUSE_MS };
    }
  }

  #settle(lane: Lane<E>, batch: Batch<T, E>, answer: Outcome): void {
    const now = this.#clock.monotonic();
    const isAlone = batch.items.length === 1;
    const outcome = answer.kind === 'refused' ? this.#narrow(batch, answer, now) : answer;
    const isFinal = outcome.kind === 'accepted' || (outcome.kind !== 'retry' && isAlone);
    this.#adapt(lane, batch, answer, now);
    this.failingSince = outcome.kind === 'retry' ? (this.failingSince ?? now) : undefined;
    const taken = batch.parts.map((part) => part.taken);
    this.#owner.settle(taken, outcome, isFinal);
    // A key that is known to hold a refused item lets the rest of its namespace go first.
    const isBehind = lane.suspects === 0 && (isFinal || (isAlone && answer.kind === 'refused'));
    for (const { entry, hasMore } of isBehind ? batch.parts : batch.parts.toReversed())
      this.#release(entry, hasMore || !isFinal, isBehind ? 'last' : 'first');
    for (const { entry } of batch.parts) this.#backlog.rejoinIfEmpty(entry.namespace);
  }

  /** Sets the size and the time of the next request. */
  #adapt(lane: Lane<E>, batch: Batch<T, E>, answer: Outcome, now: number): void {
    this.#batchBytes = nextBatchBytes(this.#batchBytes, batch.bytes, answer);
    if (answer.kind === 'retry') this.#pausedUntil = Math.max(this.#pausedUntil, now + (answer.afterMs ?? 0));
    if (answer.kind !== 'accepted') return;
    // An item that failed alone and now passes shows that the collector was at fault, so it counts against no other.
    if (!batch.parts.some(({ entry, taken }) => entry.doubts?.has(taken.ids[0] ?? ''))) this.#accepted++;
    this.#refusalsInRow = 0;
    this.#isolatedPausedUntil = Number.NEGATIVE_INFINITY;
    lane.accepted(batch.items.length);
  }

  /** Makes the next requests smaller: first one for each namespace, then halves. Gives the outcome to report. */
  #narrow({ parts, items }: Batch<T, E>, refusal: Refusal, now: number): Outcome {
    const { detail, mayPass = false } = refusal;
    this.#isolatedPausedUntil = now + refusalPauseMs(++this.#refusalsInRow, mayPass);
    const [lane, otherLane] = new Set(parts.map(({ entry }) => this.#backlog.isolate(entry.namespace)));
    const [part] = parts;
    if (otherLane || !lane || !part) return refusal;
    lane.refused(items.length);
    if (!mayPass) return refusal;
    if (items.length === 1) {
      const [id = ''] = part.taken.ids;
      const doubt = nextDoubt(part.entry.doubts?.get(id), this.#accepted, now);
      if (!doubt) return refusal;
      part.entry.doubts = (part.entry.doubts ?? new Map()).set(id, doubt);
    }
    return { kind: 'retry', cause: 'busy', detail };
  }
}
