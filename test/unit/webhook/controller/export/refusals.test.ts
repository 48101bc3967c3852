// What a refused request costs, in spans and in requests.
import * as fc from 'fast-check';
import t from 'tap';
import { span } from '../../../lib/otlp/spans.ts';
import { ACCEPTED, simulated } from './exporting.ts';

const BAD_REQUEST = { kind: 'refused', detail: 'HTTP 400', mayPass: false };
const SERVER_ERROR = { kind: 'refused', detail: 'HTTP 500', mayPass: true };
const MINUTE = 60_000;
const many = (count, name = 'good') => Array.from({ length: count }, () => span({ name }));
const isBad = ({ name }) => name === 'bad';
const picky = (refusal) => simulated((spans) => (spans.some(isBad) ? refusal : ACCEPTED));
const ids = (spans) => spans.map(({ spanId }) => spanId).sort();

for (const refusal of [BAD_REQUEST, SERVER_ERROR]) {
  const { detail } = refusal;

  t.test(`${detail}: exactly the refused spans are dropped, and the others arrive once`, async (t) => {
    const names = fc.array(fc.constantFrom('good', 'good', 'good', 'bad'), { maxLength: 5 });
    const keys = fc.array(fc.record({ names, namespace: fc.constantFrom(...'abc'), afterMs: fc.nat(30) }));
    await fc.assert(
      fc.asyncProperty(keys, async (keys) => {
        const { add, clock, delivered, dropped, queues } = picky(refusal);
        const spans = [];
        for (const { names, namespace, afterMs } of keys) {
          spans.push(...names.map((name) => span({ name })));
          add(spans.slice(spans.length - names.length), { namespace });
          await clock.advance(afterMs);
        }
        // A server error counts against a span only once the collector has accepted something since.
        await clock.advance(10 * MINUTE);
        spans.push(span());
        add(spans.slice(-1), { namespace: 'late' });
        await clock.advance(60 * MINUTE);
        const expected = [ids(spans.filter((each) => !isBad(each))), ids(spans.filter(isBad)), 0];
        return JSON.stringify([delivered.sort(), dropped.sort(), queues.depth]) === JSON.stringify(expected);
      }),
      { seed: 3, numRuns: 40 },
    );
    t.pass();
  });

  t.test(`${detail}: one bad span in 1,000 takes a request for each namespace, and 2 log n more`, async (t) => {
    for (const place of [0, 333, 999]) {
      const { add, clock, delivered, requests } = picky(refusal);
      const spans = many(1000).with(place, span({ name: 'bad' }));
      for (let at = 0; at < 1000; at += 5) add(spans.slice(at, at + 5));
      for (const namespace of 'abc') add(many(5), { namespace });
      await clock.advance(300);
      t.equal(delivered.length, 1014, 'with no pause');
      t.ok(requests.length <= 1 + 4 + 2 * 10, `${requests.length} requests`);
    }
  });

  t.test(`${detail}: a tenant with nothing but bad spans does not hold up another`, async (t) => {
    const { add, clock, delivered, requests } = picky(refusal);
    for (let second = 1; second <= 20; second++) {
      for (let count = 0; count < 20; count++) add(many(5, 'bad'), { namespace: 'bad' });
      add(many(5));
      await clock.advance(50);
      t.equal(delivered.length, second * 5);
      await clock.advance(950);
    }
    // Each accepted request is followed by 16 refusals with no pause, and at most 4 more in that second.
    t.ok(requests.length <= 20 * (1 + 16 + 4), `${requests.length} requests`);
  });
}

t.test('an hour of 500 to everything loses nothing, at four or five requests a minute', async (t) => {
  const { add, clock, delivered, dropped, requests, outcomes } = simulated(() =>
    clock.now() < 60 * MINUTE ? SERVER_ERROR : ACCEPTED,
  );
  for (let minute = 0; minute < 60; minute++) {
    for (let count = 0; count < 30; count++) add(many(5), { namespace: `team-${count % 10}` });
    await clock.advance(MINUTE);
  }
  t.ok(requests.length <= 25 + 60 * 5.4, `${requests.length} requests`);
  t.match(outcomes.at(-1), { kind: 'retry', detail: 'HTTP 500' }, 'users hear of it');
  await clock.advance(MINUTE / 2);
  t.strictSame([new Set(delivered).size, delivered.length, dropped], [9000, 9000, []]);
});

t.test('a 500 to every third request loses nothing', async (t) => {
  const { add, clock, delivered, requests } = simulated(() => (requests.length % 3 ? ACCEPTED : SERVER_ERROR));
  for (let count = 0; count < 200; count++) {
    add(many(1 + (count % 3)), { namespace: `team-${count % 4}` });
    await clock.advance(15);
  }
  await clock.advance(MINUTE);
  t.equal(delivered.length, 399);
});

t.test('a 400 to everything costs about a request and a span each second', async (t) => {
  const { add, clock, dropped, requests } = simulated(() => BAD_REQUEST);
  for (let count = 0; count < 400; count++) add(many(5));
  await clock.advance(MINUTE);
  t.ok(requests.length <= 20 + 80, `${requests.length} requests`);
  t.ok(dropped.length > 0 && dropped.length < requests.length, `${dropped.length} spans`);
});

t.test('one retry that gets through in an hour of 500 does not condemn the spans beside it', async (t) => {
  const { add, clock, delivered, dropped } = simulated(() =>
    clock.now() > (delivered.length === 0 ? 5 : 60) * MINUTE ? ACCEPTED : SERVER_ERROR,
  );
  add(many(5));
  await clock.advance(65 * MINUTE);
  t.strictSame([delivered.length, dropped], [5, []]);
});
