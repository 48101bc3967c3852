import t from 'tap';
import { builtCommand } from '../../support/command.ts';
import {
  api,
  container,
  ended,
  indexed,
  isRunning,
  job,
  namespace,
  podOf,
  recordedKubelet,
  traceOf,
  until,
  untilObject,
} from '../../support/index.ts';
import { requireOfPods } from '../harm/neighbours.ts';
import { untilEvent } from '../harm/outcome.ts';
import { asTenant } from './kubeconfigs.ts';

const jobtracer = await builtCommand();
t.jobs = 7;

t.test('a failed Job has the spans that the service sent, and its root cause', async (t) => {
  const ns = await namespace(t);
  const created = await ns.run('report', {
    annotations: { 'tracepusher/traceparent': `00-${'ab'.repeat(16)}-${'cd'.repeat(8)}-01` },
    initContainers: [container('fetch')],
    script: 'printf "no \\033[2Jdisk" > /dev/termination-log; exit 3',
  });
  const sent = await traceOf(created);
  const shown = await jobtracer.json(['show', 'job/report', '-n', ns.name]);
  const essence = (spans) =>
    spans
      .map(({ spanId, parentSpanId, name, start, end, error }) => {
        return [spanId, parentSpanId, name, new Date(start), new Date(end), error || undefined];
      })
      .sort();
  t.strictSame(essence(shown.spans), essence(sent));
  t.has(shown, { state: 'Failed', traceId: 'ab'.repeat(16), traced: true, pods: { failed: 1 } });

  const text = await jobtracer(['-n', ns.name, 'show', 'job', 'report']);
  const { name } = (await podOf(created)).metadata;
  t.match(text, `Trace  ${'ab'.repeat(16)}\n`);
  t.match(text, `✗ BackoffLimitExceeded: pod ${name}: `);
  t.match(text, `├─ pod ${name} `);
  t.match(text, '─ fetch (init) ');
  t.match(text, '─ pull busybox:local ');
  t.match(text, '✗ Error (exit code 3): no disk');
  t.notMatch(text, '\x1b', 'no colour in a pipe');
});

t.test('a Job that is stuck says why, to a user with few rights', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const user = await asTenant(ns, ['jobs', 'pods'], ['get', 'list']);
  await podOf(await ns.run('stuck', { pod: { nodeSelector: { gpu: 'yes' } } }), (pod) => pod.status.conditions);
  const text = await jobtracer(['show', 'stuck'], user);
  t.match(text, /State +Waiting .*\nPods +1 waiting\n/);
  t.equal(text.split('Unschedulable').length, 2, 'the cause is given once');
  t.match(text, '· waiting: Unschedulable: ');
  t.match(text, /schedule .*>$/);
  t.match(text, '(not marked as traced)');
  t.match(text, 'You may not read Events');
  t.match(await jobtracer.failure(['show', 'stuck', '--watch'], user), /lack the right to watch jobs, watch pods$/);
  t.match(await jobtracer.failure(['show', 'stuck', '-n', 'default'], user), /cannot get resource "jobs"/);
});

t.test('a Job whose pods are refused says why', async (t) => {
  const ns = await namespace(t, { labelled: false });
  await ns.run('refused', { pod: { serviceAccountName: 'absent' } });
  await until('the refusal', async () => (await api.list('v1', 'Event', ns.name)).length);
  t.match(await jobtracer(['show', 'refused', '-n', ns.name]), /State +Waiting.*\nCause +FailedCreate: .*absent/s);
});

t.test('so does one whose later pods are refused, and it counts those that are gone', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const spec = { completions: 3 };
  const created = await ns.run('halfway', { pod: kubelet.placement, spec });
  await kubelet.untilRunning(1);
  const [first] = kubelet.running();
  await kubelet.endAll();
  await kubelet.untilRunning(1);
  await untilObject(created, 'to count it', ({ status }) => status.succeeded === 1);
  await api.delete(first);
  t.has(await jobtracer.json(['show', 'halfway', '-n', ns.name]), {
    state: 'Running',
    notes: ['The cluster no longer has 1 pod of this Job.'],
  });

  await requireOfPods(t, ns, 'false');
  await kubelet.endAll();
  await untilEvent(created, 'FailedCreate');
  await untilObject(created, 'to have no pod', ({ status }) => !status.active);
  t.match(
    await jobtracer(['show', 'halfway', '-n', ns.name]),
    /State +Waiting.*\nCause +FailedCreate: .*house\s+rules/s,
  );
});

t.test("a CronJob's newest Job, and targets that are not there", async (t) => {
  const ns = await namespace(t, { labelled: false });
  const { spec } = job('', { spec: { suspend: true } });
  const cronSpec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec } };
  await ns.create({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'nightly' }, spec: cronSpec });
  const failure = (target, where = ns.name) => jobtracer.failure(['show', target, '-n', where]);
  t.match(await failure('cronjob/nightly'), /CronJob nightly has no Job/);
  t.match(await failure('nightly'), /has no Job nightly, but a CronJob: try cronjob\/nightly$/);
  t.match(await failure('nightly', 'no-such-place'), /has no namespace no-such-place$/);
  for (const name of ['z-older', 'a-newer']) {
    const second = Math.floor(Date.now() / 1000);
    await until('the next second', () => Date.now() / 1000 >= second + 1);
    await ns.kubectl(['create', 'job', name, '--from=cronjob/nightly']);
  }
  const shown = await jobtracer.json(['show', 'cj/nightly', '-n', ns.name]);
  t.has(shown, { job: 'a-newer', cronJob: 'nightly', state: 'Suspended' });
  t.equal(shown.spans[0].end, null);
});

t.test('a large Job is folded around its failure, and --watch follows it to its end', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const spec = indexed(20, { backoffLimitPerIndex: 0, backoffLimit: 99 });
  const created = await ns.run('wide', { pod: kubelet.placement, spec });
  await kubelet.untilRunning(20);
  const watching = jobtracer.start(t, ['show', 'wide', '-n', ns.name, '--watch', '-o', 'json']);
  await until('the first state', () => watching.output.includes('\n'));
  await kubelet.endAll(({ metadata }) => ({ exitCode: metadata.name.startsWith('wide-13-') ? 7 : 0 }));
  await ended(created);
  t.equal(await watching.exitCode, 0);
  const states = watching.output.trim().split('\n').map(JSON.parse);
  t.has(states[0], { state: 'Running', pods: { running: 20 } });
  t.has(states.at(-1), { state: 'Failed', pods: { failed: 1, succeeded: 19 } });

  const text = await jobtracer(['show', 'wide', '-n', ns.name], { env: { COLUMNS: '60' } });
  t.equal(text.match(/─ pod wide-/g).length, 5);
  t.match(text, '─ pod wide-13-');
  t.match(text, /└─ 15 more pods .*\n +· succeeded; median /);
  t.ok(text.split('\n').every((line) => line.length <= 60));
});

t.test("--watch waits for exits that follow a pod's final phase", async (t) => {
  const ns = await namespace(t, { labelled: false });
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const created = await ns.run('belated', { pod: kubelet.placement });
  const pod = await podOf(created, isRunning);
  await api.patch(pod, { status: { phase: 'Failed', reason: 'Evicted' } }, 'status');
  await ended(created);
  const watching = jobtracer.start(t, ['show', 'belated', '-n', ns.name, '-w', '-o', 'json']);
  await until('the first state', () => watching.output.includes('\n'));
  await kubelet.endAll(() => ({ exitCode: 143 }));
  t.equal(await watching.exitCode, 0);
  const { spans } = JSON.parse(watching.output.trim().split('\n').at(-1));
  t.equal(spans.find(({ name }) => name === 'main').attributes.exit_code, '143');
});

t.test('--watch ends when the Job is deleted', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const created = await ns.run('doomed', { pod: kubelet.placement });
  await podOf(created, isRunning);
  const watching = jobtracer.start(t, ['show', 'doomed', '-n', ns.name, '-w']);
  await until('the first drawing', () => watching.output.includes('· running'));
  await api.delete(created);
  t.equal(await watching.exitCode, 0);
  t.match(watching.output, /State +Deleted after .*\nPods +1 failed\n/);
});
