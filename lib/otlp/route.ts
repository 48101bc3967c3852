// How a connection reaches a collector, for both protocols: directly or through a proxy, and past the address guard.
import { request } from 'node:http';
import type { Socket } from 'node:net';
import { authorityOf, type Collector, hostOf, portOf } from './collector.ts';
import { faultWith } from './faults.ts';
import { checkedAddresses, isForbiddenAddress } from './guard.ts';
import type { Outcome } from './outcome.ts';
import { type ProxyServer, proxyFor } from './proxy.ts';

const KEEP_ALIVE_MS = 30_000;

function tunnel(socket: Socket, target: string, { authorization }: ProxyServer): Promise<void> {
  const headers = { host: target, ...(authorization && { 'proxy-authorization': authorization }) };
  return new Promise((resolve, reject) => {
    request({ method: 'CONNECT', path: target, headers, createConnection: () => socket })
      .on('connect', ({ statusCode = 0 }, _, head) => {
        if (statusCode >= 300) return reject(faultWith(statusCode < 500 ? 'ERR_PROXY_DENIED' : 'ERR_PROXY_FAILED'));
        // A gRPC server speaks first, and its words may have come with the proxy's.
        if (head.length > 0) socket.unshift(head);
        resolve();
      })
      .on('error', reject)
      .end();
  });
}

/** It owns every socket that it is shown, so that none outlives `close`, whatever state its handshake is in. */
export class Route {
  readonly host: string;
  readonly port: number;
  readonly proxy: ProxyServer | undefined;
  readonly #isGuarded: boolean;
  readonly #sockets = new Set<Socket>();
  #isClosed = false;

  constructor({ url, guarded }: Collector) {
    this.host = hostOf(url);
    this.port = portOf(url);
    this.#isGuarded = guarded;
    if (guarded && isForbiddenAddress(this.host)) throw faultWith('ERR_FORBIDDEN_ADDRESS');
    this.proxy = proxyFor(url, process.env);
  }

  /** Where the TCP connection goes. */
  get firstHop(): { host: string; port: number } {
    return { host: this.proxy?.host ?? this.host, port: this.proxy?.port ?? this.port };
  }

  /** Takes a socket to the first hop, and resolves when what is written to it goes to the collector. */
  async adopt(socket: Socket): Promise<void> {
    this.#sockets.add(socket.once('close', () => this.#sockets.delete(socket)));
    // An error reaches whoever uses the socket at the time. This keeps one between two users from ending the process.
    socket.on('error', () => {}).setKeepAlive(true, KEEP_ALIVE_MS);
    try {
      if (this.#isClosed) throw faultWith('ECONNRESET');
      if (this.proxy) await tunnel(socket, await this.#target(), this.proxy);
      // gRPC resolves the name by itself, and may get another answer than the one that was checked.
      else if (this.#isGuarded && isForbiddenAddress(socket.remoteAddress ?? ''))
        throw faultWith('ERR_FORBIDDEN_ADDRESS');
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  /** A fault of the network may be the proxy's. */
  explain(outcome: Outcome): Outcome {
    const isInDoubt = this.proxy && outcome.kind === 'retry' && outcome.cause === 'unreachable';
    return isInDoubt ? { ...outcome, detail: `through the proxy, ${outcome.detail}` } : outcome;
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  /** A tenant's name is not left to the proxy, which would resolve it with no guard. */
  async #target(): Promise<string> {
    const [address = this.host] = this.#isGuarded ? await checkedAddresses(this.host) : [];
    return authorityOf(address, this.port);
  }
}
