import { Agent, type IncomingMessage, type RequestOptions, request } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls, createSecureContext, type SecureContext } from 'node:tls';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { type Collector, type Credentials, TRACES_PATH } from './collector.ts';
import { faultWith } from './faults.ts';
import { guardedLookup } from './guard.ts';
import { connectionFailure, httpFailure, type Outcome } from './outcome.ts';
import { Route } from './route.ts';
import { accepted, type Encoding, type OpenTransport, UNENCODABLE } from './signal.ts';

const IDLE_MS = 30_000;
const MOST_ANSWER_BYTES = 1024 * 1024;

/** Keeps a connection open between requests. Node documents `createConnection` as the way to supply one. */
class RouteAgent extends Agent {
  readonly #route: Route;
  readonly #isGuarded: boolean;
  readonly #secureContext: SecureContext | undefined;

  constructor(route: Route, { url, ca, guarded }: Collector, { cert, key }: Credentials) {
    super({ keepAlive: true, timeout: IDLE_MS });
    this.#route = route;
    this.#isGuarded = guarded;
    this.#secureContext = url.startsWith('https:') ? createSecureContext({ ca, cert, key }) : undefined;
  }

  override createConnection(_options: unknown, done?: (error: Error | null, socket: Duplex) => void): undefined {
    const { firstHop, proxy, host } = this.#route;
    const socket = connect({ ...firstHop, noDelay: true, ...(this.#isGuarded && !proxy && { lookup: guardedLookup }) });
    const failing = new Promise<never>((_, reject) => socket.once('error', reject));
    const secureContext = this.#secureContext;
    const secure = (): Socket =>
      secureContext ? connectTls({ socket, secureContext, host, ...(!isIP(host) && { servername: host }) }) : socket;
    Promise.race([this.#route.adopt(socket), failing])
      .then(secure)
      .then(
        (ready) => done?.(null, ready),
        (error) => done?.(error, socket),
      );
  }
}

/** A collector's address is that of its traces, and other signals go beside them. */
function pathFor(url: string, httpPath: string): string {
  const { pathname } = new URL(url);
  if (httpPath === TRACES_PATH) return pathname;
  if (!pathname.endsWith(TRACES_PATH)) throw faultWith('ERR_TRACES_ONLY');
  return pathname.slice(0, -TRACES_PATH.length) + httpPath;
}

/** Once the status is in, it stands, even if the body is then cut off or too long. */
function post(options: RequestOptions, body: Uint8Array): Promise<{ answer: IncomingMessage; body?: Buffer }> {
  return new Promise((resolve, reject) => {
    let onError = reject;
    const sending = request(options, (answer) => {
      const chunks: Buffer[] = [];
      let bytes = 0;
      onError = () => resolve({ answer });
      answer.on('error', onError).on('end', () => resolve({ answer, body: Buffer.concat(chunks) }));
      answer.on('data', (chunk: Buffer) => {
        bytes += chunk.length;
        if (bytes <= MOST_ANSWER_BYTES) chunks.push(chunk);
        else answer.destroy(new Error('too long'));
      });
    });
    sending.on('error', (error) => onError(error)).end(body);
  });
}

export const overHttp =
  <T, R, S>(encoding: Encoding<T, R, S>): OpenTransport<T> =>
  (collector, credentials) => {
    const route = new Route(collector);
    const agent = new RouteAgent(route, collector, credentials);
    const isSecure = collector.url.startsWith('https:');
    const headers = {
      host: new URL(collector.url).host,
      'user-agent': 'jobtracer',
      ...credentials.headers,
      'content-type': 'application/x-protobuf',
      ...(collector.gzip && { 'content-encoding': 'gzip' }),
    };
    const options = { agent, method: 'POST', path: pathFor(collector.url, encoding.httpPath), headers };

    function encode(items: T[]): Uint8Array | undefined {
      try {
        return encoding.serializer.serializeRequest(encoding.toRecords(items));
      } catch {
        return undefined;
      }
    }

    return {
      async send(items): Promise<Outcome> {
        const message = encode(items);
        if (!message) return UNENCODABLE;
        try {
          const { answer, body } = await post(options, collector.gzip ? await promisify(gzip)(message) : message);
          return httpFailure(answer, isSecure, Date.now()) ?? accepted(encoding, body, items.length);
        } catch (error) {
          return route.explain(connectionFailure(error as Error));
        }
      },
      close() {
        route.close();
        agent.destroy();
      },
    };
  };
