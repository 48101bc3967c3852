// What an address can lead to, other than a working collector.
import http from 'node:http';
import net from 'node:net';
import { listenOn } from './listen.ts';
import { DEFAULT_HOST } from './receiver.ts';
import { until } from './until.ts';

/** Listens until the test `t` ends or `close` is called, which also cuts its connections. */
export async function listening(t, server, port = 0) {
  const bound = await listenOn(server, { host: DEFAULT_HOST, port });
  t.teardown(bound.close);
  return { ...bound, endpoint: `http://${DEFAULT_HOST}:${bound.port}` };
}

/** Takes connections and never answers. */
export async function silentServer(t) {
  const server = await listening(
    t,
    net.createServer((socket) => socket.resume()),
  );
  const areClosed = () => server.sockets.size > 0 && [...server.sockets].every(({ destroyed }) => destroyed);
  return {
    ...server,
    untilAllClosed: () => until('every connection to close', areClosed, { timeout: 5000, interval: 20 }),
  };
}

/** A port that refuses connections, until the test puts a receiver on it. */
export async function closedPort(t) {
  const server = await silentServer(t);
  server.close();
  return server;
}

/** Passes connections on to a receiver, and resets each once its client has sent more than `bytes`. */
export function cuttingProxy(t, receiver, bytes) {
  const relay = (client) => {
    const upstream = net.connect(receiver.port, DEFAULT_HOST).on('error', () => {});
    client.on('data', (chunk) => (client.bytesRead > bytes ? client.resetAndDestroy() : upstream.write(chunk)));
    client.on('close', () => upstream.destroy());
    upstream.pipe(client);
  };
  return listening(t, net.createServer(relay));
}

/** An HTTP proxy that notes each CONNECT and leads it to `receiver`, whatever it names, unless given a `status`. */
export async function connectProxy(t, receiver, status = 200) {
  const tunnels = [];
  const server = http.createServer().on('connect', ({ url, headers }, client) => {
    tunnels.push({ target: url, authorization: headers['proxy-authorization'] });
    client.write(`HTTP/1.1 ${status} Scripted\r\n\r\n`);
    if (status !== 200) return client.end();
    const upstream = net.connect(receiver.port, DEFAULT_HOST).on('error', () => {});
    client.on('close', () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  });
  return { ...(await listening(t, server)), tunnels };
}
