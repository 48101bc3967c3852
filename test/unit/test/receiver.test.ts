// Fault tests rest on the receiver's scripted answers.
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { connect } from 'node:net';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { Client, compressionAlgorithms, credentials, status } from '@grpc/grpc-js';
import root from 'otlp-definitions/build/src/generated/root.js';
import t from 'tap';
import { startReceiver } from '../../support/receiver.ts';
import { until } from '../../support/until.ts';

const { ExportTraceServiceRequest, ExportTraceServiceResponse } = root.opentelemetry.proto.collector.trace.v1;
const SPANS = [
  { name: 'kept', kind: 1, status: { code: 2, message: 'why' }, startTimeUnixNano: '1798866781116000000' },
  { name: 'rejected' },
];
const MESSAGE = ExportTraceServiceRequest.encode({ resourceSpans: [{ scopeSpans: [{ spans: SPANS }] }] }).finish();
const KEPT = { name: 'kept', kind: 'INTERNAL', status: 'ERROR', error: 'why', start: 1798866781116 };

const failOnce = (code) => (_request, count) => (count === 1 ? { status: code, retryAfter: 7 } : { rejected: 1 });

function assertPartialSuccess(t, receiver, response) {
  t.equal(Number(ExportTraceServiceResponse.decode(response).partialSuccess.rejectedSpans), 1);
  t.equal(receiver.spans.length, 1);
  t.hasStrict(receiver.spans[0], KEPT);
  t.has(receiver.requests, [{ bytes: MESSAGE.length }, { bytes: MESSAGE.length }]);
}

t.test('over HTTP, with gzip', async (t) => {
  const receiver = await startReceiver(t, { answer: failOnce(429) });
  const headers = { 'content-type': 'application/x-protobuf', 'content-encoding': 'gzip' };
  const send = () => fetch(`${receiver.endpoint}/v1/traces`, { method: 'POST', headers, body: gzipSync(MESSAGE) });
  const refusal = await send();
  t.strictSame([refusal.status, refusal.headers.get('retry-after')], [429, '7']);
  assertPartialSuccess(t, receiver, await (await send()).bytes());
});

t.test('over gRPC and TLS, with gzip', async (t) => {
  const options = { protocol: 'grpc', tls: true, names: ['localhost'], host: '127.0.0.1' };
  const receiver = await startReceiver(t, { ...options, answer: failOnce(status.RESOURCE_EXHAUSTED) });
  const client = new Client(`localhost:${receiver.port}`, credentials.createSsl(Buffer.from(receiver.ca)), {
    'grpc.default_compression_algorithm': compressionAlgorithms.gzip,
  });
  t.teardown(() => client.close());
  const path = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
  const send = () => promisify(client.makeUnaryRequest).call(client, path, Buffer.from, Buffer.from, MESSAGE);
  const refusal = await send().catch((error) => error);
  t.equal(refusal.code, status.RESOURCE_EXHAUSTED);
  // The last four bytes are RetryInfo { retry_delay { seconds: 7 } }.
  t.match(refusal.metadata.get('grpc-status-details-bin')[0].toString('hex'), /0a020807$/);
  assertPartialSuccess(t, receiver, await send());
});

for (const protocol of ['grpc', 'http/protobuf']) {
  for (const tls of [false, true]) {
    t.test(`closing does not wait for a peer that has gone silent: ${protocol}${tls ? ' with TLS' : ''}`, async (t) => {
      const receiver = await startReceiver(t, { protocol, tls, host: '127.0.0.1' });
      const accepted = Promise.withResolvers();
      const onAccept = ({ socket }) => accepted.resolve(socket);
      subscribe('net.server.socket', onAccept);
      t.teardown(() => unsubscribe('net.server.socket', onAccept));
      const peer = connect({ host: '127.0.0.1', port: receiver.port, allowHalfOpen: true }).on('error', () => {});
      t.teardown(() => peer.destroy());
      const socket = await accepted.promise;
      receiver.close();
      t.ok(await until('its socket to be destroyed', () => socket.destroyed, { timeout: 3000, interval: 10 }));
    });
  }
}
