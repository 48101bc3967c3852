import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import {
  api,
  container,
  ended,
  isRunning,
  ofType,
  podOf,
  recordedKubelet,
  spanNamed,
  spansUntil,
  until,
  untilObject,
  untilStopped,
} from '../../support/index.ts';
import { addResource, sharedFolder } from './node.ts';
import { causeOf, recordedNamespace, shown } from './record.ts';

t.jobs = 12;
const ns = await recordedNamespace(t);

async function running(name, options?) {
  const job = await ns.run(name, { script: untilStopped(), ...options });
  return { job, pod: await podOf(job, isRunning) };
}

t.test('a Job that is deleted at work is an error, and one made under its name is another trace', async (t) => {
  const { job } = await running('twice');
  await api.delete(job);
  const [first, second] = await Promise.all([ns.story(t, job), ns.story(t, await ns.run('twice'))]);
  t.hasStrict(first.root, {
    error: 'Deleted: The Job was deleted before it ended',
    attributes: { job_reason: 'Deleted' },
  });
  t.equal(spanNamed(first.spans, 'pod').error, 'Deleted: The pod was deleted with its Job');
  t.equal(spanNamed(first.spans, 'main').attributes.exit_code, '143');
  t.hasStrict(spanNamed(first.spans, 'terminate'), {
    status: 'OK',
    attributes: { 'jobtracer.grace_period.seconds': 30, 'jobtracer.grace_period.overran': false },
  });
  t.not(second.root.traceId, first.root.traceId);
  t.equal(second.root.status, 'OK');
});

t.test('a Job that is deleted in the foreground ends when it is deleted', async (t) => {
  const { job } = await running('foreground');
  const { metadata } = await api.delete(job, { propagationPolicy: 'Foreground' });
  const { root } = await ns.story(t, job);
  t.hasStrict(root, { end: Date.parse(metadata.deletionTimestamp), attributes: { job_reason: 'Deleted' } });
});

t.test('an orphan runs on, in the trace of its deleted Job', async (t) => {
  const shared = sharedFolder(t);
  const containers = [shared.waiter('main')];
  const { job } = await running('orphaned', { containers, pod: shared.pod });
  await api.delete(job, { propagationPolicy: 'Orphan' });
  await spansUntil(job, (spans) => ofType(spans, 'job').length);
  shared.touch('go');
  const { spans, root, pods } = await ns.story(t, job);
  t.equal(pods[0].metadata.ownerReferences, undefined);
  t.equal(root.attributes.job_reason, 'Deleted');
  t.equal(spanNamed(spans, 'main').status, 'OK');
});

t.test("the Job's deadline names the container that was still running, even if that then exits 0", async (t) => {
  const script = `trap 'exit 0' TERM; touch /tmp/ready; sleep 600 & wait`;
  const readinessProbe = { exec: { command: ['ls', '/tmp/ready'] }, periodSeconds: 1 };
  const { job } = await running('slow', { containers: [container('main', script, { readinessProbe })] });
  const pod = await podOf(job, ({ status }) => status.containerStatuses[0].ready);
  await api.patch(job, { spec: { activeDeadlineSeconds: 1 } });
  const { spans, root } = await ns.story(t, job);
  t.equal(
    root.error,
    `DeadlineExceeded: pod ${pod.metadata.name}: container main was still running at the Job's deadline`,
  );
  t.equal(spanNamed(spans, 'pod').attributes.message, "The pod was deleted at its Job's deadline");
});

t.test("the pod's own deadline is the cause, not the exit code that follows", async (t) => {
  const { job, pod } = await running('overdue');
  const activeDeadlineSeconds = Math.ceil((Date.now() - Date.parse(pod.status.startTime)) / 1000) + 1;
  await api.patch(pod, { spec: { activeDeadlineSeconds } });
  const { spans, root } = await ns.story(t, job);
  t.hasStrict(causeOf(root), { pod: pod.metadata.name, container: 'main', reason: 'DeadlineExceeded', exit_code: 143 });
  t.equal(spanNamed(spans, 'terminate').start, Date.parse(pod.status.startTime) + activeDeadlineSeconds * 1000);
});

// The real kubelet does this now and then at a pod's deadline, and cannot be made to.
t.test('exits that are reported after the final phase are waited for', async (t) => {
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const { job, pod } = await running('belated', { pod: kubelet.placement });
  await kubelet.untilRunning(1);
  await api.patch(pod, { status: { phase: 'Failed', reason: 'Evicted', message: 'The node was short' } }, 'status');
  await ended(job);
  await sleep(3000);
  await kubelet.endAll(() => ({ exitCode: 143 }));
  const { root } = await ns.story(t, job);
  t.hasStrict(causeOf(root), { container: 'main', reason: 'Evicted', exit_code: 143 });
});

t.test('the sidecar does not report a container that runs on after the final phase', async (t) => {
  const shared = sharedFolder(t);
  const containers = [container('first'), shared.waiter('main')];
  const job = await ns.run('outlived', { containers, pod: shared.pod });
  // That span shows that the sidecar is watching.
  await spansUntil(job, (found) => ofType(found, 'container').length);
  const pod = await podOf(job);
  await api.patch(pod, { status: { phase: 'Failed', reason: 'Evicted' } }, 'status');
  await sleep(2000);
  shared.touch('go');
  const spans = await spansUntil(job, (found) => ofType(found, 'container').length > 1);
  t.equal(spanNamed(spans, 'main').attributes.exit_code, '0');
});

t.test('an eviction through the API is named', async (t) => {
  const { job, pod } = await running('drained');
  const { name } = pod.metadata;
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
  await api.request('POST', `/api/v1/namespaces/${ns.name}/pods/${name}/eviction`, eviction);
  const { spans, root } = await ns.story(t, job);
  t.equal(spanNamed(spans, 'pod').attributes['error.type'], 'EvictionByEvictionAPI');
  t.hasStrict(causeOf(root), { pod: name, container: 'main', reason: 'EvictionByEvictionAPI' });
});

t.test('an eviction by the kubelet is named', async (t) => {
  const resources = { limits: { 'ephemeral-storage': '1Mi' } };
  const containers = [container('main', `head -c 4000000 /dev/zero > /tmp/big; ${untilStopped()}`, { resources })];
  const { root, pods, spans, job } = await ns.story(t, await ns.run('bloated', { containers }));
  t.hasStrict(causeOf(root), { container: 'main', reason: 'Evicted', message: pods[0].status.message.trim() });
  t.match(root.error, /ephemeral/);
  // The kubelet often loses the container here, and its status then has no times.
  const { start, end } = spanNamed(spans, 'main');
  t.ok(end > start);
  t.match(await shown(job), /─ main +[1-9][\d.]*s /);
});

t.test('a pod that is evicted and exits 0 says that it was evicted', async (t) => {
  // Without the sidecar, the kubelet is less likely to lose the exit code.
  const bare = await recordedNamespace(t, { labelled: true, tracer: { sidecar: 'Never' } });
  await untilObject(bare.tracer, 'to be seen', ({ status }) => status?.conditions);
  const resources = { limits: { 'ephemeral-storage': '1Mi' } };
  const containers = [container('main', `head -c 4000000 /dev/zero > /tmp/big; ${untilStopped(0)}`, { resources })];
  const { spans, job } = await bare.story(t, await bare.run('polite', { containers }));
  t.match(spanNamed(spans, 'pod').attributes, { reason: 'Evicted', message: /ephemeral/ });
  t.match(await shown(job), /─ pod polite.*\n.*Evicted: .*ephemeral/);
});

t.test('a preemption is named', async (t) => {
  const scarce = await addResource(t, `example.com/${ns.name}`);
  const priority = await api.create({
    apiVersion: 'scheduling.k8s.io/v1',
    kind: 'PriorityClass',
    metadata: { name: ns.name },
    value: 1000,
  });
  t.teardown(() => api.delete(priority));
  const { job } = await running('humble', { containers: [container('main', untilStopped(), scarce)] });
  const urgent = await ns.run('urgent', {
    containers: [container('main', 'true', scarce)],
    pod: { priorityClassName: ns.name },
  });
  const [victim, winner] = await Promise.all([ns.story(t, job), ns.story(t, urgent)]);
  t.match(causeOf(victim.root), { reason: 'PreemptionByScheduler', message: /higher priority/ });
  t.match(spanNamed(winner.spans, 'schedule'), {
    status: 'OK',
    attributes: { message: `Insufficient example.com/${ns.name}` },
  });
});

t.test('a container that is running at a force deletion ends there, outcome unknown', async (t) => {
  const { job, pod } = await running('forced');
  // With the Job's finalizer gone, the kubelet has no time to report.
  await api.patch(pod, { metadata: { finalizers: null } });
  const before = Math.floor(Date.now() / 1000) * 1000;
  await api.delete(pod, { gracePeriodSeconds: 0 });
  await until('the pod to go', async () => !(await api.read(pod)));
  await api.delete(job);
  const { spans } = await ns.story(t, job);
  const main = spans.find(({ name, resource }) => name === 'main' && resource['k8s.pod.uid'] === pod.metadata.uid);
  t.hasStrict(main, {
    start: Date.parse(pod.status.containerStatuses[0].state.running.startedAt),
    status: 'ERROR',
    attributes: { reason: 'Unknown', exit_code: '' },
  });
  t.ok(main.end >= before);
});

t.test('a force-deleted pod is the cause of its Job failing', async (t) => {
  const { job, pod } = await running('removed');
  await api.delete(pod, { gracePeriodSeconds: 0 });
  const { root } = await ns.story(t, job);
  t.equal(root.error, `BackoffLimitExceeded: pod ${pod.metadata.name}: Deleted: The pod was deleted before it ended`);
});

t.test('a container that ignores SIGTERM overruns its grace period', async (t) => {
  const { job, pod } = await running('deaf', { script: 'exec sleep 600' });
  const { metadata } = await api.delete(pod, { gracePeriodSeconds: 3 });
  const { spans } = await ns.story(t, job);
  t.hasStrict(spanNamed(spans, 'terminate'), {
    start: Date.parse(metadata.deletionTimestamp) - 3000,
    end: spanNamed(spans, 'main').end,
    error: 'GracePeriodExceeded: Container main was killed, as it had not stopped after 3 s',
    attributes: { 'jobtracer.grace_period.seconds': 3, 'jobtracer.grace_period.overran': true },
  });
});
