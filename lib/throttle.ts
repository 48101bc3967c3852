import type { Clock, Timer } from './clock.ts';

/**
 * Runs work at once after a quiet spell, and otherwise at most once in `intervalMs`. A process that wakes for each small
 * piece of work finds the processor's caches cold, and spends a multiple of what the same pieces take together.
 */
export class Throttle {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  #ranAt = Number.NEGATIVE_INFINITY;
  #pending: { work: () => void; timer: Timer } | undefined;

  constructor(clock: Clock, intervalMs: number) {
    this.#clock = clock;
    this.#intervalMs = intervalMs;
  }

  /** While work is pending, further requests are taken to be for the same. */
  request(work: () => void): void {
    if (this.#pending) return;
    const waitMs = this.#ranAt + this.#intervalMs - this.#clock.monotonic();
    if (waitMs > 0) this.#pending = { work, timer: this.#clock.after(waitMs, () => this.flush()) };
    else this.#run(work);
  }

  /** Runs the pending work now. */
  flush(): void {
    const pending = this.#pending;
    this.#pending = undefined;
    pending?.timer.cancel();
    if (pending) this.#run(pending.work);
  }

  #run(work: () => void): void {
    this.#ranAt = this.#clock.monotonic();
    work();
  }
}
