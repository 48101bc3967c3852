import { isDeepStrictEqual } from 'node:util';
import type { Kube } from '../../../lib/kube/client.ts';
import type { Credentials } from '../../../lib/otlp/collector.ts';
import { Connection } from '../../../lib/otlp/connection.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Span } from '../../../lib/trace/span.ts';
import type { Destination } from '../../policy/destination.ts';
import { CredentialsError, readCredentials } from './credentials.ts';

const CREDENTIALS_FRESH_MS = 30_000;
const UNREADABLE_PAUSE_MS = 5000;

/** A connection whose credentials follow their source, so that a rotated key is picked up. */
export class CollectorClient {
  readonly #kube: Kube;
  readonly #destination: Destination;
  #open: { connection: Connection; credentials: Credentials } | undefined;
  #freshUntil = 0;

  constructor(kube: Kube, destination: Destination) {
    this.#kube = kube;
    this.#destination = destination;
  }

  async send(spans: Span[]): Promise<Outcome> {
    const problem = this.#freshUntil < Date.now() ? await this.#refresh() : undefined;
    if (!this.#open) {
      return {
        kind: 'retry',
        cause: 'misconfigured',
        detail: problem ?? 'no credentials',
        afterMs: UNREADABLE_PAUSE_MS,
      };
    }
    const outcome = await this.#open.connection.send(spans);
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
      const credentials = await readCredentials(this.#kube, this.#destination.credentials);
      if (!isDeepStrictEqual(credentials, this.#open?.credentials)) {
        this.close();
        this.#open = { connection: new Connection(this.#destination.collector, credentials), credentials };
      }
      this.#freshUntil = Date.now() + CREDENTIALS_FRESH_MS;
      return undefined;
    } catch (error) {
      // A key that was withdrawn is dropped. One that merely cannot be read just now stays in use.
      if (!(error instanceof CredentialsError)) return 'the credentials could not be read';
      this.close();
      return error.message;
    }
  }
}
