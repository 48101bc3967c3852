// What an address can lead to, other than a working collector.
import net from 'node:net';
import { listenOn } from './listen.ts';
import { DEFAULT_HOST } from './receiver.ts';

/** Listens until the test `t` ends or `close` is called, which also cuts its connections. */
export async function listening(t, server, port = 0) {
  const bound = await listenOn(server, { host: DEFAULT_HOST, port });
  t.teardown(bound.close);
  return { ...bound, endpoint: `http://${DEFAULT_HOST}:${bound.port}` };
}

/** Takes connections and never answers. */
export const silentServer = (t) => listening(t, net.createServer());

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
