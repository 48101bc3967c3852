import t from 'tap';
import { ended, endingOf, parked, podOf, sendingTo, spanNamed } from '../../support/index.ts';
import { assertUnharmed, reasonOf, tracedNamespace, untilEvent } from './outcome.ts';

t.jobs = 3;

const HUGE = 'x'.repeat(140_000);
const RESOURCE = 'resource.opentelemetry.io/';

const BAD = [
  ['tracepusher/traceparent', 'yesterday', 'InvalidTraceparent', 'is not of the form'],
  ['tracepusher/traceparent', `00-${'0'.repeat(32)}-${'1'.repeat(16)}-01`, 'InvalidTraceparent', 'all zeros'],
  ['tracepusher/traceparent', '$(X)\0', 'InvalidTraceparent', 'is not of the form'],
  ['tracepusher/traceparent', HUGE, 'InvalidTraceparent', 'is not of the form'],
  ['tracepusher/collector', 'ftp://collector', 'InvalidCollector', 'must start with'],
  ['tracepusher/collector', 'collector\0:4317', 'InvalidCollector', 'control character'],
  ['tracepusher/collector', 'http://$(X):4318', 'InvalidCollector', 'variable'],
  ['tracepusher/collector', HUGE, 'InvalidCollector', 'longer than'],
  [`${RESOURCE}team`, 'a\0b', 'InvalidResourceAttribute', 'control character'],
  [`${RESOURCE}team`, HUGE, 'InvalidResourceAttribute', 'longer than'],
];

t.test('a bad annotation blocks no pod, and an Event on the Job names it and the cause', async (t) => {
  const ns = await tracedNamespace(t);
  const check = async ([name, value, reason, cause], index) => {
    const job = await ns.run(`bad-${index}`, { annotations: { [name]: value }, ...parked() });
    t.ok(JSON.stringify(await podOf(job)).length < 20_000, 'the value is not copied to the pod');
    const { message } = await untilEvent(job, reason);
    t.ok(message.includes(name) && message.includes(cause), message);
  };
  await Promise.all(BAD.map(check));
});

t.test('with several at once the sidecar still runs, and $(X) stays text', async (t) => {
  const ns = await tracedNamespace(t);
  const text = '$(JOBTRACER_POD_NAME) $$ "quoted" \\ é';
  const annotations = {
    'tracepusher/traceparent': '$(X)\0',
    [`${RESOURCE}nul`]: 'a\0b',
    [`${RESOURCE}huge`]: HUGE,
    [`${RESOURCE}text`]: text,
  };
  const { pod, spans } = await assertUnharmed(t, await ns.run('odd', { annotations, script: 'sleep 2' }));
  const { resource } = spanNamed(spans, 'main');
  t.equal(reasonOf(pod), 'injected');
  t.has(pod.status.initContainerStatuses[0], { restartCount: 0, state: { terminated: { exitCode: 0 } } });
  t.strictSame([resource.text, resource.nul, resource.huge], [text, undefined, undefined]);
});

t.test('a Job with a bad address runs to its end', async (t) => {
  const ns = await tracedNamespace(t);
  const job = await ns.run('lost', sendingTo(`\0${HUGE}`));
  t.equal(endingOf(await ended(job)).type, 'Complete');
});
