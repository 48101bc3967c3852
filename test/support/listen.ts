import { once } from 'node:events';
import type { Socket } from 'node:net';

/**
 * Starts a server whose `close` destroys every connection at once. A server's own ways to close can wait for the peer:
 * gRPC's `forceShutdown` does, and `closeAllConnections` passes over TLS handshakes. A pod that was deleted behind a
 * firewall rule never answers, so its socket would keep the test's process alive.
 */
export async function listenOn(server, { host, port = 0 }) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(port, host), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { port: server.address().port, sockets, close };
}
