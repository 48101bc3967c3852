import { Agent, type RequestOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import type { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import type { Clock } from '../clock.ts';
import { messageOf } from '../text.ts';

const CREDENTIALS_FRESH_MS = 10_000;

/** The kubeconfig's user could not be turned into credentials. */
export class LoginError extends Error {}

function failLogin(error: unknown): never {
  // A parser's message would quote the plugin's output, which may be a token.
  const cause = error instanceof SyntaxError ? 'the credential plugin did not answer in JSON' : messageOf(error);
  throw new LoginError(cause.trim().split('\n').at(-1) || 'the credential plugin failed');
}

/** The options that every request to the API server shares: credentials that follow their source, and connections. */
export class Login {
  readonly #config: KubeConfig;
  readonly #clock: Clock;
  #current: { options: Promise<RequestOptions>; until: number } | undefined;
  #pool: { agent: Agent; certificates: object } | undefined;

  constructor(config: KubeConfig, clock: Clock) {
    this.#config = config;
    this.#clock = clock;
  }

  options(): Promise<RequestOptions> {
    const now = this.#clock.monotonic();
    if (!this.#current || this.#current.until < now)
      this.#current = { options: this.#authenticate(), until: now + CREDENTIALS_FRESH_MS };
    return this.#current.options;
  }

  closeIdle(): void {
    for (const socket of Object.values(this.#pool?.agent.freeSockets ?? {}).flat()) socket?.destroy();
  }

  async #authenticate(): Promise<RequestOptions> {
    const cluster = this.#config.getCurrentCluster();
    const options: RequestOptions = { headers: { 'user-agent': 'jobtracer' } };
    if (cluster?.server.startsWith('http:')) return options;
    await this.#config.applyToHTTPSOptions(options).catch(failLogin);
    if (cluster?.proxyUrl) return options;
    // Node names a pool by the text of the certificates, at each request. A ready context spares it that.
    const { ca, cert, key, ...rest } = options;
    const certificates = { ca, cert, key };
    if (!this.#pool || !isDeepStrictEqual(certificates, this.#pool.certificates)) {
      const agent = new Agent({ keepAlive: true, secureContext: createSecureContext(certificates) });
      // Connections with the old certificates close as they fall idle.
      if (this.#pool) this.#pool.agent.maxFreeSockets = 0;
      this.closeIdle();
      this.#pool = { agent, certificates };
    }
    return { ...rest, agent: this.#pool.agent };
  }
}
