import { createNoopMeter } from '@opentelemetry/api';
import t from 'tap';
import { sleep } from '../../../lib/clock.ts';
import { ApiError } from '../../../lib/kube/request.ts';
import { log } from '../../../webhook/log.ts';
import { createMetrics } from '../../../webhook/metrics.ts';
import { WorkQueue } from '../../../webhook/work-queue.ts';
import { writeQueue } from '../../../webhook/write-queue.ts';
import { fakeClock } from '../../support/fake-clock.ts';

log.level = 'silent';
const keys = (count, namespace = 'team') => Array.from({ length: count }, (_, index) => `${namespace}/${index}`);

/** A queue whose writes take 5 ms, and fail with whatever `errorFor` gives. */
function writing(errorFor) {
  const clock = fakeClock();
  const ended = new AbortController();
  const tries = [];
  async function write(key) {
    tries.push({ key, at: clock.now() });
    await sleep(clock, 5);
    if (errorFor(key)) throw errorFor(key);
  }
  const namespaceOf = (key) => key.split('/')[0];
  const runtime = { clock, metrics: createMetrics(createNoopMeter()) };
  const queue = writeQueue(runtime, { operation: 'test', signal: ended.signal, concurrency: 8, namespaceOf, write });
  return { clock, ended, queue, tries };
}

t.test('requests for one key merge, and one that comes during its run follows it', async (t) => {
  const { clock, queue, tries } = writing(() => undefined);
  for (const delayMs of [100, 20, 50]) queue.add('a', delayMs);
  await clock.advance(22);
  for (const _ of [1, 2]) queue.add('a');
  await clock.advance(1000);
  t.strictSame(
    tries.map(({ at }) => at),
    [20, 25],
  );
});

t.test('a key that throws is tried again ever more rarely, and costs no other key anything', async (t) => {
  const clock = fakeClock();
  const runs = [];
  function reconcile(key) {
    runs.push(key);
    if (key === 'odd') throw new Error('odd');
  }
  const queue = new WorkQueue({ clock, reconcile, onError() {} });
  for (const key of ['odd', ...keys(1000)]) queue.add(key);
  await clock.advance();
  t.equal(runs.length, 1001);
  for (let second = 0; second < 60; second++) await clock.advance(1000).then(() => queue.add('odd'));
  t.ok(runs.length > 1005 && runs.length < 1012, `${runs.length - 1001} retries in a minute`);
});

t.test('many pending writes make no storm on an API server in trouble', async (t) => {
  const { clock, queue, tries } = writing(() => new ApiError(429, 'too many requests'));
  for (const key of keys(2000)) queue.add(key);
  await clock.advance(500);
  t.ok(tries.length >= 8 && tries.length < 40, `${tries.length} tries`);
});

t.test("the server's Retry-After is obeyed", async (t) => {
  const { clock, queue, tries } = writing(() => Object.assign(new ApiError(429, 'later'), { retryAfterMs: 9000 }));
  queue.add('a');
  await clock.advance(9000);
  t.equal(tries.length, 1);
  await clock.advance(10_000);
  t.equal(tries.length, 2);
});

t.test('a namespace that refuses every write is asked twice a minute, and holds up no other', async (t) => {
  let isRefusing = true;
  const { clock, queue, tries } = writing((key) => isRefusing && key.startsWith('strict') && new ApiError(403, 'no'));
  for (const key of [...keys(500, 'strict'), ...keys(50)]) queue.add(key);
  await clock.advance(100);
  t.equal(tries.filter(({ key }) => key.startsWith('team')).length, 50);
  await clock.advance(120_000);
  const before = tries.length;
  await clock.advance(300_000);
  t.ok(tries.length - before >= 8 && tries.length - before <= 15, `${tries.length - before} tries in five minutes`);

  isRefusing = false;
  tries.length = 0;
  await clock.advance(61_000);
  t.equal(new Set(tries.map(({ key }) => key)).size, 500, 'all go through once it relents');
});

t.test('keys that are always refused hold up another in their namespace for one pause at most', async (t) => {
  const { clock, queue, tries } = writing((key) => key !== 'team/good' && new ApiError(403, 'no'));
  for (const key of keys(20)) queue.add(key);
  await clock.advance(900_000);
  queue.add('team/good');
  await clock.advance(31_000);
  t.ok(tries.some(({ key }) => key === 'team/good'));
});

t.test('a write that fails after its queue has ended is not tried again', async (t) => {
  const { clock, ended, queue, tries } = writing(() => new Error('connection refused'));
  queue.add('a');
  await clock.advance(1);
  ended.abort();
  await clock.advance(60_000);
  t.equal(tries.length, 1);
});
