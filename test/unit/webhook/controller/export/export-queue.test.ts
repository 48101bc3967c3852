import * as fc from 'fast-check';
import t from 'tap';
import { systemClock } from '../../../../../lib/clock.ts';
import { spanSignal } from '../../../../../lib/otlp/spans.ts';
import { cuttingProxy } from '../../../../support/faulty-servers.ts';
import { startReceiver } from '../../../../support/receiver.ts';
import { connect, PROTOCOLS, span, spanOfBytes } from '../../../lib/otlp/spans.ts';
import { exporting } from './exporting.ts';

t.jobs = 8;
const KIB = 1024;
const ids = (spans) => spans.map(({ spanId }) => spanId).sort();
const many = (count, bytes) => Array.from({ length: count }, () => spanOfBytes(bytes));

async function deliver(connection, lists) {
  const { queues, add, dropped } = exporting(systemClock, () => connection);
  for (const list of lists) add(list);
  await queues.drained();
  queues.clear();
  return dropped;
}

for (const protocol of PROTOCOLS) {
  const tooLarge = protocol === 'grpc' ? { status: 8, message: 'received message larger than max' } : { status: 413 };

  t.test(`${protocol}: batches are cut by bytes, even within one object's spans`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const lists = [many(300, 16 * KIB), ...many(200, 10).map((each) => [each])];
    t.strictSame(await deliver(connect(t, protocol, receiver), lists), []);
    t.strictSame(ids(receiver.spans), ids(lists.flat()));
    t.ok(receiver.requests.every(({ bytes }) => bytes < 530 * KIB));
    t.ok(receiver.requests.length <= 12, 'and are full');
  });

  t.test(`${protocol}: only a span too large by itself is dropped, and batches grow back`, async (t) => {
    const answer = ({ bytes }) => (bytes > 64 * KIB ? tooLarge : {});
    const receiver = await startReceiver(t, { protocol, answer });
    const huge = spanOfBytes(100 * KIB);
    const rest = many(1000, 500);
    t.strictSame(await deliver(connect(t, protocol, receiver), [[rest[0], huge, ...rest.slice(1)]]), [huge.spanId]);
    t.strictSame(ids(receiver.spans), ids(rest));
    t.ok(receiver.requests.length < 60, `${receiver.requests.length} requests`);
  });

  t.test(`${protocol}: a proxy that hangs up on large requests gets smaller ones`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const spans = many(40, 10 * KIB);
    const proxy = await cuttingProxy(t, receiver, 300 * KIB);
    t.strictSame(await deliver(connect(t, protocol, proxy), [spans]), []);
    t.strictSame(ids(receiver.spans), ids(spans));
  });
}

t.test('a span is never larger than its estimate', async (t) => {
  const receiver = await startReceiver(t);
  const connection = connect(t, 'http/protobuf', receiver);
  const text = fc.string({ unit: 'binary', maxLength: 200, size: 'max' });
  const value = fc.oneof(text, fc.integer(), fc.boolean(), fc.array(text));
  const attributes = fc.dictionary(text, value, { maxKeys: 5 });
  const events = fc.array(fc.record({ name: text, time: fc.constant(1), attributes }), { maxLength: 3 });
  const fields = fc.record({ name: text, error: text, attributes, events, resource: fc.dictionary(text, text) });
  const spans = (await fc.sample(fields, { seed: 5, numRuns: 40 })).map(span);
  for (const each of spans) await connection.send([each]);
  t.strictSame(
    spans.filter((each, index) => spanSignal.estimateBytes(each) < receiver.requests[index].bytes),
    [],
  );
});
