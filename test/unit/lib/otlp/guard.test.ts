// It replaces the resolver, so it has a process of its own.
import t from 'tap';
import { silentServer } from '../../../support/faulty-servers.ts';
import { connect, resolving, span } from './spans.ts';

t.test('gRPC says nothing to loopback when a name leads there only after it was checked', async (t) => {
  const server = await silentServer(t);
  // The first answer, an address reserved for documentation, goes to the guard and is never dialled.
  resolving(t, 'collector.test', '192.0.2.7', '127.0.0.1');
  const endpoint = `http://collector.test:${server.port}`;
  const outcome = await connect(t, 'grpc', { endpoint }, { guarded: true }).send([span()]);
  t.match(outcome, { cause: 'misconfigured', detail: /loopback/ });
  await server.untilAllClosed();
  t.strictSame(
    [...server.sockets].map(({ bytesRead }) => bytesRead),
    [0],
  );
});
