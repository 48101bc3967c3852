// Delivery knows nothing of spans: log records go through the same queues and transport.
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { ProtobufLogsSerializer } from '@opentelemetry/otlp-transformer';
import root from 'otlp-definitions/build/src/generated/root.js';
import t from 'tap';
import { systemClock } from '../../../../../lib/clock.ts';
import { Connection } from '../../../../../lib/otlp/connection.ts';
import { overHttp } from '../../../../../lib/otlp/http.ts';
import { ExportQueues } from '../../../../../webhook/controller/export/export-queues.ts';
import { closedPort, listening } from '../../../../support/faulty-servers.ts';

const { ExportLogsServiceRequest, ExportLogsServiceResponse } = root.opentelemetry.proto.collector.logs.v1;
const shared = { resource: { attributes: {} }, instrumentationScope: { name: 'test' }, hrTimeObserved: [1, 0] };

const lineSignal = {
  estimateBytes: (line) => 64 + line.length,
  load: async () =>
    overHttp({
      httpPath: '/v1/logs',
      toRecords: (lines) => lines.map((body) => ({ ...shared, hrTime: [1, 0], body })),
      serializer: ProtobufLogsSerializer,
      rejected: (response) => response.partialSuccess?.rejectedLogRecords,
    }),
};

t.test('log records are delivered beside traces, narrowed when refused, and counted when rejected', async (t) => {
  const received = [];
  const server = createServer(async (request, response) => {
    const { resourceLogs } = ExportLogsServiceRequest.decode(await buffer(request));
    const lines = resourceLogs[0].scopeLogs[0].logRecords.map(({ body }) => body.stringValue);
    if (lines.includes('bad')) return response.writeHead(400).end();
    received.push(`${request.url} ${lines}`);
    response.end(ExportLogsServiceResponse.encode({ partialSuccess: { rejectedLogRecords: 1 } }).finish());
  });
  const url = `${(await listening(t, server)).endpoint}/otlp/v1/traces`;
  const due = new Set(['one', 'two', 'bad']);
  const fates = [];
  const queues = new ExportQueues({ clock: systemClock }, lineSignal, {
    collect: () => ({ items: [...due], ids: [...due] }),
    settle(_destination, [{ ids }], outcome, isFinal) {
      if (isFinal) fates.push([ids.filter((id) => due.delete(id)), outcome.kind, outcome.rejected]);
    },
  });
  t.teardown(() => queues.clear());
  queues.add('pod', 'team', { key: 'default', collector: { url, protocol: 'http/protobuf' } });
  await queues.drained();
  t.strictSame(received, ['/otlp/v1/logs one,two']);
  t.strictSame(fates, [
    [['one', 'two'], 'accepted', 1],
    [['bad'], 'refused', undefined],
  ]);
});

t.test('an address that is for traces alone gets nothing else', async (t) => {
  const collector = { url: `${(await closedPort(t)).endpoint}/in`, protocol: 'http/protobuf' };
  t.match(await new Connection(lineSignal, collector).send(['one']), {
    cause: 'misconfigured',
    detail: /traces alone/,
  });
});
