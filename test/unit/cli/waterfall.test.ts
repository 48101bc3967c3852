import { stripVTControlCharacters } from 'node:util';
import * as fc from 'fast-check';
import stringWidth from 'string-width';
import t from 'tap';
import { formatDuration } from '../../../cli/text.ts';
import { waterfall } from '../../../cli/waterfall.ts';

const span = (name, parent, type, start, end, error?) => ({
  traceId: 'trace',
  spanId: name,
  parentSpanId: parent,
  name,
  start: start * 1000,
  end: end * 1000,
  error,
  attributes: { type },
  events: [],
  resource: {},
});

const draw = (spans, width = 45) => waterfall(spans, { width, colour: false }).split('\n');

const FAILED_JOB = [
  span('report', 'pod', 'container', 5, 9, 'OOMKilled'),
  span('nightly', undefined, 'job', 0, 10, 'BackoffLimitExceeded'),
  span('migrate', 'pod', 'container', 2, 5),
  span('pod', 'nightly', 'pod', 0, 9),
  span('start', 'pod', 'wait', 0, 2),
  span('schedule', 'pod', 'wait', 0, 0),
];

t.test('draws a tree in time order, with bars on one axis and errors under their spans', async (t) => {
  t.strictSame(draw(FAILED_JOB, 43), [
    'nightly          10.0s ████████████████████',
    '│ ✗ BackoffLimitExceeded',
    '└─ pod            9.0s ██████████████████',
    '   ├─ schedule     0ms ▏',
    '   ├─ start       2.0s ░░░░',
    '   ├─ migrate     3.0s     ██████',
    '   └─ report      4.0s           ████████',
    '      ✗ OOMKilled',
  ]);
});

t.test('colour changes nothing but the colour', async (t) => {
  const coloured = waterfall(FAILED_JOB, { width: 45, colour: true });
  t.match(coloured, '\x1b[31m✗ OOMKilled');
  t.strictSame(stripVTControlCharacters(coloured).split('\n'), draw(FAILED_JOB));
});

t.test('a long message wraps at spaces and is cut after four lines', async (t) => {
  t.strictSame(draw([span('a', undefined, 'job', 0, 1, 'one two three '.repeat(9))], 16), [
    'a    1.0s',
    '✗ one two three',
    '  one two three',
    '  one two three',
    '  one two three…',
  ]);
});

t.test("users' text cannot steer the terminal", async (t) => {
  const [name, message] = draw([span('a\x07\x1b[2Jb\u202e', undefined, 'job', 0, 1, 'x\ry\n\x1b]0;title\x07z\0\x9b')]);
  t.match(name, /^ab +1\.0s/);
  t.equal(message, '✗ x y z');
});

t.test('orphans, repeats and cycles are each drawn once', async (t) => {
  const orphan = span('orphan', 'missing', 'pod', 0, 1);
  const lines = draw([orphan, orphan, span('a', 'b', 'pod', 1, 2), span('b', 'a', 'pod', 2, 3)]);
  t.match(lines, [/^orphan /, /^a /, /^└─ b /]);
  t.equal(lines.length, 3);
  t.equal(waterfall([], { width: 80, colour: false }), '');
});

t.test('no line is wider than asked or holds a control character', async (t) => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.constantFrom('名', '🙂', 'é', ' ', 'x'), size: 'large' }),
  );
  const time = fc.nat(10 ** 9);
  const parts = fc.record({
    name: text,
    parent: fc.nat(9),
    start: time,
    end: time,
    error: fc.option(text, { nil: undefined }),
  });
  const property = fc.property(fc.array(parts), fc.integer({ min: 1, max: 150 }), (all, width) => {
    const spans = all.map(({ name, parent, start, end, error }, id) => ({
      ...span(String(id), String(parent), 'pod', start, end, error),
      name,
    }));
    return draw(spans, width).every((line) => stringWidth(line) <= width && !/\p{Cc}/u.test(line));
  });
  await t.resolves(async () => fc.assert(property, { seed: 1, numRuns: 100 }));
});

t.test('durations use the unit that suits them', async (t) => {
  const durations = [-5, 12, 999.6, 59_940, 59_999, 61_000, 3_599_900, 5_400_000, 90_000_000];
  t.equal(durations.map(formatDuration).join(' '), '0ms 12ms 1.0s 59.9s 1m00s 1m01s 1h00m 1h30m 1d01h');
});

t.test('a row says which pod, image or run it is, and how a pod that is still going fares', async (t) => {
  const going = (base, attributes) => ({ ...base, isOngoing: true, attributes: { ...base.attributes, ...attributes } });
  const state = { 'jobtracer.pod.state': 'waiting', reason: 'ErrImagePull', message: 'not found' };
  const image = { 'container.image.name': 'registry.example.com/team/app', 'container.image.tags': ['v2'] };
  const run = span('fetch', 'pod', 'run', 0, 2);
  const spans = [
    {
      ...going(span('pod', undefined, 'pod', 0, 4), state),
      resource: { 'k8s.pod.name': 'a-very-long-job-name-17-x7k2p' },
    },
    { ...run, attributes: { type: 'run', 'jobtracer.container.kind': 'init', 'k8s.container.restart_count': 0 } },
    going(span('pull image', 'pod', 'wait', 2, 4), image),
  ];
  t.strictSame(draw(spans, 46), [
    'pod a-very-lo…-17-x7k2p    4.0s █████████████>',
    '│ · waiting: ErrImagePull: not found',
    '├─ fetch (init, run 1)     2.0s ███████',
    '└─ pull app:v2             2.0s        ░░░░░░>',
  ]);
});

t.test("the log lines in a Job's cause keep their line breaks", async (t) => {
  t.strictSame(draw([span('job', undefined, 'job', 0, 1, 'code 1:\none\ntwo')]).slice(1), [
    '✗ code 1:',
    '  one',
    '  two',
  ]);
});

t.test("in one second, an earlier container's rows come first, and a start before its pull", async (t) => {
  const of = (container, name, type, start, end) => ({
    ...span(name, 'pod', type, start, end),
    spanId: `${container} ${name}`,
    attributes: { type, 'k8s.container.name': container },
  });
  const spans = [
    of('b', 'pull image', 'wait', 1, 1),
    of('b', 'start', 'wait', 1, 2),
    of('a', 'start', 'wait', 0, 1),
    of('a', 'a', 'container', 1, 1),
  ];
  t.match(draw(spans), [/^start a /, /^a /, /^start b /, /^pull image /]);
});

t.test('a wait comes before work of the same second', async (t) => {
  t.match(draw([span('train', 'pod', 'container', 1, 1), span('pull', 'pod', 'wait', 1, 1)]), [/^pull /, /^train /]);
});
