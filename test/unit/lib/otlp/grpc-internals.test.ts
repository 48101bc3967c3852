// Each test fails if an upgrade of @grpc/grpc-js or of the exporter moves what lib/otlp/grpc-internals.ts relies on.
import { ChannelCredentials, Client, Metadata } from '@grpc/grpc-js';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import t from 'tap';
import { interceptSockets, useClient } from '../../../../lib/otlp/grpc-internals.ts';
import { closedPort } from '../../../support/faulty-servers.ts';
import { startReceiver } from '../../../support/receiver.ts';

function becomesReady(t, { port }, credentials, waitMs) {
  const client = new Client(`127.0.0.1:${port}`, credentials, {
    'grpc.enable_http_proxy': 0,
    'grpc.use_local_subchannel_pool': 1,
  });
  t.teardown(() => client.close());
  return new Promise((resolve) => client.waitForReady(Date.now() + waitMs, (error) => resolve(!error)));
}

t.test('interceptSockets sees each socket before a byte is written, and can hold it back', async (t) => {
  const receiver = await startReceiver(t, { protocol: 'grpc' });
  for (const isAllowed of [true, false]) {
    const credentials = ChannelCredentials.createInsecure();
    const seen = [];
    interceptSockets(credentials, 'collector.test:1', async ({ remotePort, bytesWritten }) => {
      seen.push({ remotePort, bytesWritten });
      if (!isAllowed) throw new Error('held back');
    });
    t.equal(await becomesReady(t, receiver, credentials, isAllowed ? 10_000 : 500), isAllowed);
    t.strictSame(seen[0], { remotePort: receiver.port, bytesWritten: 0 });
  }
});

t.test('interceptSockets has TLS checked against the name that it is given, not the one dialled', async (t) => {
  const receiver = await startReceiver(t, { protocol: 'grpc', tls: true, names: ['collector.test'] });
  for (const name of ['collector.test', 'other.test']) {
    const credentials = ChannelCredentials.createSsl(Buffer.from(receiver.ca));
    interceptSockets(credentials, `${name}:443`, async () => {});
    const isRight = name === 'collector.test';
    t.equal(await becomesReady(t, receiver, credentials, isRight ? 10_000 : 500), isRight, name);
  }
});

t.test("useClient has the exporter call our client with our metadata, and pass on the client's error", async (t) => {
  const exporter = new OTLPTraceExporter({ url: (await closedPort(t)).endpoint });
  const [metadata, error, calls] = [new Metadata(), new Error('ours'), []];
  const client = { export: (message, given, _options, done) => calls.push([message.length, given]) && done(error) };
  useClient(exporter, client, metadata);
  const result = await new Promise((resolve) => exporter.export([], resolve));
  t.equal(result.error, error);
  t.ok(calls.length === 1 && calls[0][0] === 0 && calls[0][1] === metadata);
  t.throws(() => useClient({ _delegate: { _transport: {} } }, client, metadata), /exporter has changed/);
});
