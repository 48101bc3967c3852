import { backoffMs } from '../backoff.ts';
import { type Clock, systemClock } from '../clock.ts';
import { type Collector, type Credentials, timeoutOf } from './collector.ts';
import { faultIn } from './faults.ts';
import { connectionFailure, misconfigured, type Outcome, unreachable } from './outcome.ts';
import type { Signal, Transport } from './signal.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 10 * 60_000;

function failureToOpen(error: NodeJS.ErrnoException): Outcome {
  const isKnown = error.syscall || faultIn(String(error.code));
  return isKnown ? connectionFailure(error) : misconfigured('a header or certificate is not valid');
}

/** Exports to one collector, one request at a time. It never throws, and it tells its caller how long to pause. */
export class Connection<T> {
  readonly #signal: Signal<T>;
  readonly #collector: Collector;
  readonly #credentials: Credentials;
  readonly #clock: Clock;
  #transport: Promise<Transport<T>> | undefined;
  #failures = 0;

  constructor(signal: Signal<T>, collector: Collector, credentials: Credentials = {}, clock = systemClock) {
    this.#signal = signal;
    this.#collector = collector;
    this.#credentials = credentials;
    this.#clock = clock;
  }

  /** `isTooLate` is asked once the code is loaded, which on a busy node takes most of the time. */
  async send(items: T[], isTooLate = () => false): Promise<Outcome> {
    const collector = this.#collector;
    this.#transport ??= this.#signal.load(collector.protocol).then((open) => open(collector, this.#credentials));
    const opening = this.#transport;
    const { promise, resolve } = Promise.withResolvers<Outcome>();
    const timeoutMs = timeoutOf(collector);
    const giveUp = () => resolve(unreachable(`no answer in ${timeoutMs / 1000} s`));
    const timer = timeoutMs > 0 ? this.#clock.after(timeoutMs, giveUp) : undefined;
    // Once closed, the items have been reported as not sent, and sending them now would repeat them.
    const mayGo = () => opening === this.#transport && !isTooLate();
    opening
      .then((transport) => (mayGo() ? transport.send(items) : unreachable('not tried')))
      .then(resolve, (error) => resolve(failureToOpen(error)));
    const outcome = await promise;
    timer?.cancel();
    this.#failures = outcome.kind === 'retry' ? this.#failures + 1 : 0;
    if (outcome.kind !== 'retry') return outcome;
    this.close();
    const pause = backoffMs(this.#failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    return { ...outcome, afterMs: Math.max(pause, Math.min(outcome.afterMs ?? 0, LONGEST_RETRY_AFTER_MS)) };
  }

  close(): void {
    this.#transport?.then((transport) => transport.close()).catch(() => {});
    this.#transport = undefined;
  }
}

/** The gRPC exporter reads these whatever collector it is for, and one collector's key must not reach another. */
export function takeExporterVariables(env: NodeJS.ProcessEnv): Record<string, string | undefined> {
  const taken = Object.entries(env).filter(([name]) => name.startsWith('OTEL_EXPORTER_OTLP_'));
  for (const [name] of taken) delete env[name];
  return Object.fromEntries(taken);
}
