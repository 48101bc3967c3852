import { backoffMs } from '../backoff.ts';
import type { Span } from '../trace/span.ts';
import { type Collector, type Credentials, hostOf } from './collector.ts';
import type { Transport } from './exporting.ts';
import { FORBIDDEN_ADDRESS_CODE, ForbiddenAddress, isForbiddenAddress } from './guard.ts';
import { connectionFailure, misconfigured, type Outcome, unreachable } from './outcome.ts';
import type { Signal } from './signal.ts';

const DEFAULT_TIMEOUT_MS = 10_000;
// The exporter's own timeout comes second, or silence would be reported in one of two ways.
const EXPORTER_LAG_MS = 100;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 15_000;
const LONGEST_RETRY_AFTER_MS = 10 * 60_000;

/** Each protocol's code is loaded on first use, so a sidecar holds none of it while it waits. */
async function open(collector: Collector, credentials: Credentials, timeoutMs: number): Promise<Transport> {
  // An IP address is never looked up, which is where the guard stands.
  if (collector.guarded && isForbiddenAddress(hostOf(collector.url))) throw new ForbiddenAddress();
  if (collector.protocol === 'grpc') return (await import('./grpc.ts')).openGrpc(collector, credentials, timeoutMs);
  return (await import('./http.ts')).openHttp(collector, credentials, timeoutMs);
}

function failureToOpen(error: NodeJS.ErrnoException): Outcome {
  const isNetworks = error.syscall || error.code === FORBIDDEN_ADDRESS_CODE;
  return isNetworks ? connectionFailure(error) : misconfigured('a header or certificate is not valid');
}

/** Exports to one collector, one request at a time. It never throws, and it tells its caller how long to pause. */
export class Connection<T> {
  readonly #collector: Collector;
  readonly #credentials: Credentials;
  #transport: Promise<Transport> | undefined;
  #failures = 0;

  /** The exporters add any OTEL_EXPORTER_OTLP_* credentials to every request, so the caller has removed those. */
  constructor(_signal: Signal<T>, collector: Collector, credentials: Credentials = {}) {
    this.#collector = collector;
    this.#credentials = credentials;
  }

  /** `isTooLate` is asked once the code is loaded, which on a busy node takes most of the time. */
  async send(spans: T[], isTooLate = () => false): Promise<Outcome> {
    const timeoutMs = this.#collector.timeoutMs ?? DEFAULT_TIMEOUT_MS;
    this.#transport ??= open(this.#collector, this.#credentials, timeoutMs + EXPORTER_LAG_MS);
    const opening = this.#transport;
    const { promise, resolve } = Promise.withResolvers<Outcome>();
    const timer = setTimeout(resolve, timeoutMs, unreachable(`no answer in ${timeoutMs / 1000} s`));
    // Once closed, the spans have been reported as not sent, and sending them now would repeat them.
    opening
      .then((transport) =>
        isTooLate() || opening !== this.#transport ? unreachable('not tried') : transport.send(spans as Span[]),
      )
      .catch(failureToOpen)
      .then(resolve);
    const outcome = await promise;
    clearTimeout(timer);
    if (outcome.kind !== 'accepted') this.close();
    this.#failures = outcome.kind === 'retry' ? this.#failures + 1 : 0;
    if (outcome.kind !== 'retry') return outcome;
    const pause = backoffMs(this.#failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    return { ...outcome, afterMs: Math.max(pause, Math.min(outcome.afterMs ?? 0, LONGEST_RETRY_AFTER_MS)) };
  }

  close(): void {
    this.#transport?.then((transport) => transport.close()).catch(() => {});
    this.#transport = undefined;
  }
}

/** Exporters read these whatever address they are given, which would send one collector's key to another. */
export function takeExporterVariables(env: NodeJS.ProcessEnv): Record<string, string | undefined> {
  const taken = Object.entries(env).filter(([name]) => name.startsWith('OTEL_EXPORTER_OTLP_'));
  for (const [name] of taken) delete env[name];
  return Object.fromEntries(taken);
}
