import t from 'tap';
import { readUnshown, writeUnshown } from '../../../../../webhook/controller/job-metrics/unshown.ts';

const missing = (namespace, name) => ({
  namespace,
  name,
  counters: [{ family: 'missed', labels: ',reason="NotCreated"', sum: 3, shown: 1 }],
});

t.test("one namespace's many misses stay within the bound, and leave room for another's", async (t) => {
  const crowd = Array.from({ length: 2000 }, (_, index) => missing('crowded', `${'é'.repeat(200)}${index}`));
  const text = writeUnshown([...crowd, missing('team', 'backup')]);
  t.ok(Buffer.byteLength(text) <= 32 * 1024);
  t.strictSame(readUnshown(text)[1], ['team', 'backup', 'missed', 'NotCreated', 2]);
});

t.test('the stored form is read, and anything else is nothing', async (t) => {
  t.strictSame(readUnshown('[["team","backup","late","StillRunning",1]]'), [
    ['team', 'backup', 'late', 'StillRunning', 1],
  ]);
  for (const text of [undefined, '', '{}', '[["team","backup","late","x",1]]']) t.strictSame(readUnshown(text), []);
});
