import { backoffMs } from '../lib/backoff.ts';
import type { Clock, Timer } from '../lib/clock.ts';
import { retryAfterMsOf } from '../lib/kube/request.ts';

interface Options {
  clock: Clock;
  /** Ends the queue for good. */
  signal?: AbortSignal | undefined;
  /** How many promises from `reconcile` may be pending. */
  concurrency?: number;
  /** Brings one key to the state that is wanted at the time of the call. */
  reconcile(key: string): Promise<void> | void;
  onError(error: unknown, key: string): void;
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
// Longer delays end on a common beat, so that the process wakes once for many keys.
const SLOT_MS = 200;
// Admission shares the thread, and must not wait for a long queue.
const KEYS_PER_TURN = 200;

/** Reconciles keys in order. Requests for one key merge and never overlap, and a key that fails is tried again later. */
export class WorkQueue {
  readonly #options: Options;
  readonly #later = new Map<string, { at: number; timer: Timer }>();
  readonly #ready = new Set<string>();
  /** With what is to follow for each: another run, nothing at all, or a retry if it fails. */
  readonly #running = new Map<string, 'again' | 'cancelled' | undefined>();
  readonly #failures = new Map<string, number>();
  /** A new iterator for each key would first pass over the places of all those taken before. */
  #next: SetIterator<string> | undefined;
  #turn: Timer | undefined;
  #idle: PromiseWithResolvers<void> | undefined;

  constructor(options: Options) {
    this.#options = options;
    options.signal?.addEventListener('abort', () => {
      for (const key of [...this.#later.keys(), ...this.#ready, ...this.#running.keys()]) this.cancel(key);
      this.#idle?.resolve();
    });
  }

  /** Of two delays the shorter holds, but a key that has failed waits out its pause. */
  add(key: string, delayMs = 0): void {
    const { clock, signal } = this.#options;
    const planned = this.#later.get(key);
    if (signal?.aborted || (planned && this.#failures.has(key))) return;
    if (this.#running.get(key) === 'cancelled') this.#running.set(key, undefined);
    const now = clock.monotonic();
    const at = delayMs < SLOT_MS ? now + delayMs : Math.ceil((now + delayMs) / SLOT_MS) * SLOT_MS;
    if (delayMs <= 0) this.#release(key);
    else if (!planned || at < planned.at) {
      planned?.timer.cancel();
      this.#later.set(key, { at, timer: clock.after(at - now, () => this.#release(key)) });
    }
  }

  cancel(key: string): void {
    this.#unplan(key);
    this.#ready.delete(key);
    this.#failures.delete(key);
    if (this.#running.has(key)) this.#running.set(key, 'cancelled');
  }

  /** Resolves when no key is running or due. */
  idle(): Promise<void> {
    this.#idle ??= Promise.withResolvers();
    this.#schedule();
    return this.#idle.promise;
  }

  /** Gives every delayed key a try now. */
  flush(): Promise<void> {
    for (const key of [...this.#later.keys()]) this.#release(key);
    return this.idle();
  }

  #unplan(key: string): void {
    this.#later.get(key)?.timer.cancel();
    this.#later.delete(key);
  }

  #release(key: string): void {
    this.#unplan(key);
    if (this.#running.has(key)) this.#running.set(key, 'again');
    else this.#ready.add(key);
    this.#schedule();
  }

  #schedule(): void {
    this.#turn ??= this.#options.clock.after(0, () => this.#takeTurn());
  }

  #takeTurn(): void {
    const { concurrency = 1 } = this.#options;
    const canRun = () => this.#ready.size > 0 && this.#running.size < concurrency;
    for (let taken = 0; taken < KEYS_PER_TURN && canRun(); taken++) {
      this.#next ??= this.#ready.values();
      this.#run(this.#next.next().value as string);
    }
    this.#turn = undefined;
    if (canRun()) this.#schedule();
    if (this.#ready.size > 0) return;
    this.#next = undefined;
    if (this.#running.size > 0) return;
    this.#idle?.resolve();
    this.#idle = undefined;
  }

  #run(key: string): void {
    this.#ready.delete(key);
    this.#running.set(key, undefined);
    try {
      const running = this.#options.reconcile(key);
      if (running)
        running.then(
          () => this.#succeed(key),
          (error) => this.#fail(key, error),
        );
      else this.#succeed(key);
    } catch (error) {
      this.#fail(key, error);
    }
  }

  #succeed(key: string): void {
    if (this.#running.get(key) === 'again') this.#ready.add(key);
    this.#running.delete(key);
    this.#failures.delete(key);
    this.#schedule();
  }

  #fail(key: string, error: unknown): void {
    const wasCancelled = this.#running.get(key) === 'cancelled';
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.#running.delete(key);
    this.cancel(key);
    this.#schedule();
    if (!wasCancelled) {
      this.add(key, Math.max(backoffMs(failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS), retryAfterMsOf(error)));
      this.#failures.set(key, failures);
    }
    this.#options.onError(error, key);
  }
}
