import t from 'tap';
import { fold } from '../../../cli/show/fold.ts';

const span = (spanId, parentSpanId, end, attributes, error?) => ({
  spanId,
  parentSpanId,
  name: spanId,
  start: 0,
  end,
  attributes,
  resource: {},
  error,
});
const pod = (name, end, state, reason?) => [
  {
    ...span(name, 'job', end, { type: 'pod', 'jobtracer.pod.state': state, reason }, reason),
    resource: { 'k8s.pod.name': name },
  },
  span(`${name}/main`, name, end, { type: 'container' }),
];
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index)).flat();
const job = span('job', undefined, 1, { type: 'job', 'jobtracer.cause.pod': 'error-0' });
const names = (spans) => spans.map(({ name }) => name).filter((name) => !name.includes('/'));

t.test('the root cause, each kind of trouble and the slowest are drawn, and the rest are counted', async (t) => {
  const spans = [
    job,
    ...many(1500, (index) => pod(`good-${index}`, index * 1000, 'succeeded')),
    ...many(400, (index) => pod(`error-${index}`, index, 'failed', 'Error')),
    ...pod('rare', 1, 'failed', 'OOMKilled'),
  ];
  const folded = fold(job, spans, 4);
  t.strictSame(names(folded), ['job', 'good-1499', 'error-0', 'error-399', 'rare', '398 more pods', '1,499 more pods']);
  t.equal(folded.length, 11, 'a drawn pod keeps its container');
  t.equal(folded.at(-1).attributes.message, 'succeeded; median 12m29s, longest 24m58s');
  t.equal(fold(job, spans, Infinity), spans);
});

t.test("a crash loop's runs are folded after the first two", async (t) => {
  const runs = many(9, (index) => ({ ...span(`run-${index}`, 'one', 1, { type: 'run' }, 'Error'), name: 'main' }));
  t.strictSame(names(fold(job, [job, ...pod('one', 1, 'running'), ...runs], 5)), [
    'job',
    'one',
    'main',
    'main',
    '7 more runs',
  ]);
});

t.test('the waits between many pods are folded too', async (t) => {
  const job = span('job', undefined, 100, { type: 'job' });
  const waits = Array.from({ length: 20 }, (_, index) => ({
    ...span(`wait ${index}`, 'job', 1, { type: 'wait' }),
    name: 'create pod',
  }));
  t.strictSame(
    fold(job, [job, ...waits], 2).map(({ name }) => name),
    ['job', 'create pod', 'create pod', '18 more waits'],
  );
});
