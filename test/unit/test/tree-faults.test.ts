// Most cluster tests rest on this check, so it must be able to fail.
import t from 'tap';
import { treeFaults } from '../../support/traces.ts';

const now = Date.now();
const id = (digit) => digit?.repeat(16);
const span = (name, parent?, fields?) => ({
  traceId: 'a'.repeat(32),
  spanId: id(name),
  parentSpanId: id(parent),
  name,
  start: now - 10,
  end: now,
  ...fields,
});

const CASES = [
  [[span('1'), span('2', '1')], []],
  [[], ['there are 0 roots']],
  [[span('1'), span('2')], ['there are 2 roots']],
  [[span('1'), span('2', '3')], ['2 is an orphan']],
  [[span('1'), span('2', '1'), span('2', '1')], ['2 came twice']],
  [[span('1'), span('2', '1', { traceId: 'b'.repeat(32) })], ['there are 2 trace IDs']],
  [[span('0')], ['0 has a malformed ID']],
  [[span('1', undefined, { start: 0 })], ['1 starts long ago']],
  [[span('1', undefined, { end: now - 20 })], ['1 ends before it starts']],
  [[span('1', undefined, { end: now * 2 })], ['1 ends in the future']],
  [[span('1'), span('2', '1', { start: now - 20 })], ['2 starts before its parent']],
];

t.test('each way of not being one tree is named', async (t) => {
  for (const [spans, faults] of CASES) t.strictSame(treeFaults(spans), faults);
});
