import t from 'tap';
import { span } from '../../../lib/otlp/spans.ts';
import { ACCEPTED, SHARED, simulated } from './exporting.ts';

const DOWN = { kind: 'retry', cause: 'unreachable', detail: 'down', afterMs: 5000 };
const named = (name) => [span({ name })];
const sent = (requests) => requests.map(({ to, spans }) => `${to}: ${spans.map(({ name }) => name)}`);
const own = (key) => ({ key, isJobsOwn: true });

t.test('keys that arrive together share a request, and are then forgotten', async (t) => {
  const { queues, add, clock, requests, closed } = simulated();
  for (const name of 'ab') add(named(name));
  add([]);
  t.equal(queues.depth, 3);
  await Promise.all([queues.drained(), clock.advance(10)]);
  t.strictSame([sent(requests), queues.depth, closed], [['shared: a,b'], 0, []]);
  await clock.advance(120_000);
  t.strictSame(closed, ['shared'], 'an unused connection is closed');
});

t.test('a key in a request is collected again only once it is settled, wherever it has moved', async (t) => {
  for (const destination of [SHARED, { key: 'other' }]) {
    const { add, clock, requests, queues } = simulated();
    add(named('a'), { key: 'job' });
    await clock.advance(1);
    add(named('b'), { key: 'job', destination });
    await clock.advance(8);
    t.strictSame([requests.length, queues.depth], [1, 1]);
    await clock.advance(20);
    t.strictSame(sent(requests), ['shared: a', `${destination.key}: b`]);
  }
});

t.test('a dead collector is tried after its pause, delays no other, and can be left', async (t) => {
  const { add, clock, requests, queues } = simulated((_, { key }) => (key === 'shared' ? DOWN : ACCEPTED));
  add(named('a'), { key: 'job' });
  await clock.advance(100);
  add(named('b'), { destination: { key: 'other' } });
  await clock.advance(5000);
  add([], { key: 'job', destination: { key: 'other' } });
  await clock.advance(60_000);
  t.strictSame(sent(requests), ['shared: a', 'other: b', 'shared: a', 'other: a']);
  t.strictSame([requests.map(({ time }) => time), queues.depth], [[0, 100, 5010, 5100], 0]);
});

t.test('after remove or clear, a request is still settled, and its key does not come back', async (t) => {
  for (const leave of [(queues) => queues.remove('job'), (queues) => queues.clear()]) {
    const { add, clock, requests, queues, outcomes, displaced } = simulated(() => DOWN);
    add(named('a'), { key: 'job' });
    await clock.advance(1);
    leave(queues);
    const answered = queues.answered().then(() => outcomes.length);
    await clock.advance(60_000);
    t.strictSame([await answered, requests.length, queues.depth, displaced], [1, 1, 0, []]);
  }
});

t.test('clear leaves no timer, and the queues work again', async (t) => {
  const { add, clock, queues, closed, requests } = simulated(() => DOWN);
  add(named('a'));
  await clock.advance(100);
  const after = t.capture(clock, 'after', clock.after);
  queues.clear();
  await clock.advance(600_000);
  t.strictSame([closed, after().length], [['shared'], 0]);
  add(named('b'));
  await clock.advance();
  t.strictSame(sent(requests), ['shared: a', 'shared: b']);
});

t.test("a namespace's dead collectors are limited, and take turns with those that wait", async (t) => {
  const { add, clock, displaced, queues } = simulated(() => DOWN);
  const to = (key, namespace = 'team') => add(named(key), { key, namespace, destination: own(key) });
  t.strictSame([to('a'), to('b'), to('c'), to('d', 'other'), queues.depth], [true, true, false, true, 3]);
  await clock.advance(31_000);
  t.strictSame([to('c'), displaced, queues.depth], [true, ['a'], 3]);
});

t.test('a throw for one key costs no other', async (t) => {
  for (const step of ['collect', 'estimate', 'settle']) {
    const { add, clock, source, delivered, queues } = simulated();
    const spans = [span(), span(step === 'estimate' ? { events: null } : {}), span()];
    const real = source[step];
    source[step] = (...given) => {
      if (JSON.stringify(given).includes('key-1')) throw new Error('odd');
      return real(...given);
    };
    for (const each of spans) add([each]);
    await clock.advance(100);
    t.strictSame([delivered, queues.depth], [[spans[0].spanId, spans[2].spanId], 0], step);
  }
});

t.test('a client that throws loses nothing', async (t) => {
  const { add, clock, delivered } = simulated(() => (clock.now() === 0 ? JSON.parse('') : ACCEPTED));
  add(named('a'));
  await clock.advance(2000);
  t.equal(delivered.length, 1);
});
