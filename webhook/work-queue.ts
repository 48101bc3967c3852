import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../lib/backoff.ts';
import { ApiError, hasStatus } from '../lib/kube/request.ts';

interface Options<K> {
  concurrency: number;
  /** Makes the cluster match what is wanted of `key` at the time of the call. */
  reconcile: (key: K) => Promise<void>;
  onError: (error: unknown, key: K) => void;
}

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
const LONGEST_REST_MS = 2000;

const isOutage = (error: unknown): boolean => !(error instanceof ApiError) || hasStatus(error, 429, 502, 503, 504);

/** A queue of writes. Requests for one key merge, never overlap, and are retried until they succeed. */
export class WorkQueue<K> {
  readonly #options: Options<K>;
  readonly #later = new Map<K, { at: number; timer: NodeJS.Timeout }>();
  readonly #ready = new Set<K>();
  readonly #running = new Set<K>();
  readonly #failures = new Map<K, number>();
  /** Running, and not to be tried again. */
  readonly #abandoned = new Set<K>();
  #outageFailures = 0;
  #onIdle: (() => void) | undefined;

  constructor(options: Options<K>) {
    this.#options = options;
  }

  request(key: K, delayMs = 0): void {
    this.#abandoned.delete(key);
    const at = Date.now() + delayMs;
    const planned = this.#later.get(key);
    const isBackingOff = planned && this.#failures.has(key);
    if (this.#ready.has(key) || isBackingOff || (planned && planned.at <= at)) return;
    clearTimeout(planned?.timer);
    this.#later.set(key, { at, timer: setTimeout(() => this.#release(key), delayMs) });
  }

  cancel(key: K): void {
    clearTimeout(this.#later.get(key)?.timer);
    this.#later.delete(key);
    this.#ready.delete(key);
    this.#failures.delete(key);
    if (this.#running.has(key)) this.#abandoned.add(key);
  }

  cancelAll(): void {
    for (const key of [...this.#later.keys(), ...this.#ready, ...this.#running]) this.cancel(key);
  }

  /** Gives everything that is planned one try now. */
  flush(): Promise<void> {
    return new Promise((resolve) => {
      this.#onIdle = resolve;
      for (const key of [...this.#later.keys()]) this.#release(key);
      this.#pump();
    });
  }

  #release(key: K): void {
    clearTimeout(this.#later.get(key)?.timer);
    this.#later.delete(key);
    this.#ready.add(key);
    this.#pump();
  }

  #pump(): void {
    for (const key of this.#ready) {
      if (this.#running.size >= this.#options.concurrency) return;
      if (!this.#running.has(key)) void this.#run(key);
    }
    if (this.#running.size === 0) this.#onIdle?.();
  }

  async #run(key: K): Promise<void> {
    this.#ready.delete(key);
    this.#running.add(key);
    try {
      await this.#options.reconcile(key);
      this.#failures.delete(key);
      this.#outageFailures = 0;
    } catch (error) {
      this.#options.onError(error, key);
      // Each key's own back-off would still let thousands of keys fall on an API server that is in trouble.
      if (isOutage(error)) await sleep(backoffMs(++this.#outageFailures, FIRST_PAUSE_MS / 4, LONGEST_REST_MS));
      if (!this.#abandoned.has(key)) this.#retry(key);
    }
    this.#abandoned.delete(key);
    this.#running.delete(key);
    this.#pump();
  }

  #retry(key: K): void {
    const failures = (this.#failures.get(key) ?? 0) + 1;
    this.cancel(key);
    this.request(key, backoffMs(failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS));
    this.#failures.set(key, failures);
  }
}
