import { isDeepStrictEqual } from 'node:util';
import type { Credentials } from '../../../lib/otlp/collector.ts';
import { Connection } from '../../../lib/otlp/connection.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Signal } from '../../../lib/otlp/signal.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import { CredentialsError, readCredentials } from './credentials.ts';

const CREDENTIALS_FRESH_MS = 30_000;
const UNREADABLE_PAUSE_MS = 5000;

/** A connection whose credentials follow their source, so that a rotated key is picked up. */
export class CollectorClient<T> {
  readonly #runtime: Pick<Runtime, 'clock' | 'kube'>;
  readonly #signal: Signal<T>;
  readonly #destination: Destination;
  #open: { connection: Connection<T>; credentials: Credentials } | undefined;
  #freshUntil = 0;

  constructor(runtime: Pick<Runtime, 'clock' | 'kube'>, signal: Signal<T>, destination: Destination) {
    this.#runtime = runtime;
    this.#signal = signal;
    this.#destination = destination;
  }

  async send(items: T[]): Promise<Outcome> {
    const problem = this.#freshUntil <= this.#runtime.clock.monotonic() ? await this.#refresh() : undefined;
    if (!this.#open) {
      return {
        kind: 'retry',
        cause: 'misconfigured',
        detail: problem ?? 'no credentials',
        afterMs: UNREADABLE_PAUSE_MS,
      };
    }
    const outcome = await this.#open.connection.send(items);
    if (outcome.kind === 'retry') this.#freshUntil = 0;
    return outcome;
  }

  close(): void {
    this.#open?.connection.close();
    this.#open = undefined;
    this.#freshUntil = 0;
  }

  async #refresh(): Promise<string | undefined> {
    try {
      const credentials = await readCredentials(this.#runtime.kube, this.#destination.credentials);
      if (!isDeepStrictEqual(credentials, this.#open?.credentials)) {
        this.close();
        this.#open = {
          connection: new Connection(this.#signal, this.#destination.collector, credentials, this.#runtime.clock),
          credentials,
        };
      }
      this.#freshUntil = this.#runtime.clock.monotonic() + CREDENTIALS_FRESH_MS;
      return undefined;
    } catch (error) {
      // A key that was withdrawn is dropped. One that merely cannot be read just now stays in use.
      if (!(error instanceof CredentialsError)) return 'the credentials could not be read';
      this.close();
      return error.message;
    }
  }
}
