// Receipts of pods so large that the kubelet cuts their termination messages.
import * as fc from 'fast-check';
import t from 'tap';
import { formatReceipt, receiptOf } from '../../../../lib/trace/receipt.ts';
import { exited, pod } from './objects.ts';

const sidecar = { name: 'jobtracer', env: [{ name: 'JOBTRACER_CONTEXT' }] };
const specOf = (sent) => ({ initContainers: [sidecar], containers: sent.map((_, index) => ({ name: `${index}` })) });
const namesIn = (sent) => sent.flatMap((isSent, index) => (isSent ? [`${index}`] : []));
const write = (sent) => formatReceipt(pod({ spec: specOf(sent) }), new Set(namesIn(sent)));
const cutByKubelet = (message, sent) => message.slice(0, Math.floor((12 * 1024) / (sent.length + 1)));
const allBut = (length, ...unsent) => Array.from({ length }, (_, index) => !unsent.includes(index));

function read(message, sent) {
  const initContainerStatuses = [{ name: 'jobtracer', state: exited(0, 0, 1, { message }) }];
  return [...receiptOf(pod({ spec: specOf(sent), initContainerStatuses }))];
}

const isReadWhole = (sent) => `${read(cutByKubelet(write(sent), sent), sent)}` === `${namesIn(sent)}`;
const patterns = (maxLength) => fc.array(fc.boolean(), { maxLength, size: 'max' });
const holds = (t, ...property) => t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 7, numRuns: 200 }));

t.test('up to 210 containers, any receipt is read whole', async (t) => {
  holds(t, patterns(210), isReadWhole);
  t.ok(isReadWhole(allBut(210).map((_, index) => index % 7 < 3)));
});

t.test('up to 500, so is one that lists them all, and up to 350, all but any two', async (t) => {
  t.ok(isReadWhole(allBut(500)));
  holds(t, fc.nat(349), fc.nat(349), (one, other) => isReadWhole(allBut(350, one, other)));
});

t.test('wherever a receipt is cut, it lists no container that was not sent', async (t) => {
  const runs = fc.array(fc.tuple(fc.boolean(), fc.nat(90)), { maxLength: 12 });
  const long = runs.map((each) => each.flatMap(([isSent, length]) => Array(length).fill(isSent)));
  holds(t, fc.oneof(long, patterns(400)), fc.nat(100), (sent, length) =>
    read(write(sent).slice(0, length), sent).every((name) => sent[name]),
  );
});

t.test('0.1.0 reads all of 100 containers, and most of 120', async (t) => {
  const readByOld = (sent) => /^jobtracer\/1 sent=([01]*);/.exec(cutByKubelet(write(sent), sent))[1];
  t.equal(readByOld(allBut(100, 1)), `10${'1'.repeat(98)}`);
  t.equal(readByOld(allBut(120, 1)), `10${'1'.repeat(75)}`);
});

t.test('the stored forms', async (t) => {
  const sent = allBut(120, 0, 118);
  const stored = `jobtracer/1 sent=0${'1'.repeat(75)};_(7)f`;
  t.equal(write(sent), stored);
  t.strictSame(read(stored, sent), namesIn(sent));
  const old = cutByKubelet(`jobtracer/1 sent=${'1'.repeat(120)};`, sent);
  t.equal(read(old, sent).length, 84, 'what the kubelet leaves of a 0.1.0 receipt is read');
});
