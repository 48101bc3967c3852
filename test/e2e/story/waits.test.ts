import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import {
  api,
  container,
  eventsOf,
  ifOlderThan,
  namespace,
  ofType,
  podOf,
  spanNamed,
  spansUntil,
  until,
  untilStopped,
} from '../../support/index.ts';
import { NODE, sharedFolder, startRegistry } from './node.ts';
import { causeOf, recordedNamespace, shown } from './record.ts';
import { startSecondService } from './second-service.ts';

const STALL_MS = 6000;
const IMPATIENT = { JOBTRACER_STALL_SECONDS: String(STALL_MS / 1000) };
const REGISTRY_PORT = 5077;

t.jobs = 15;
const ns = await recordedNamespace(t);
const registry = await startRegistry(t, REGISTRY_PORT);
const impatient = await startSecondService(t, ns.name, IMPATIENT);

/** Waits for an Event whose `reason: message` matches. */
const eventOf = (object, pattern) =>
  until(`an Event like ${pattern}`, async () =>
    (await eventsOf(object)).find(({ reason, message }) => pattern.test(`${reason}: ${message}`)),
  );

const stallOf = async (job) =>
  spanNamed(await spansUntil(job, (spans) => spans.some(({ name }) => name === 'stalled'), impatient), 'stalled');

const stallsOf = async (job) => (await impatient.spansOf(job)).filter(({ name }) => name === 'stalled');

/** Runs a Job until an Event shows its pod to be stuck, and then lets its deadline pass. */
async function stuck(t, name, options, pattern) {
  const job = await ns.run(name, options);
  const event = await eventOf(await podOf(job), pattern);
  await api.patch(job, { spec: { activeDeadlineSeconds: 1 } });
  const story = await ns.story(t, job);
  t.strictSame(ofType(story.spans, 'container'), [], 'a container that was never tried has no span');
  return { ...story, event };
}

const withImage = (image, imagePullPolicy?) => ({
  containers: [container('main', 'true', { image, imagePullPolicy })],
});

t.test('a pod without a node stalls at once, and its wait keeps the reason after its Events are gone', async (t) => {
  const label = `example.com/${ns.name}`;
  const job = await ns.run('picky', { pod: { nodeSelector: { [label]: 'yes' } } });
  const pod = await podOf(job);
  const { message } = await eventOf(pod, /^FailedScheduling/);
  const stall = await stallOf(job);
  const start = Date.parse(pod.metadata.creationTimestamp);
  const parentSpanId = pod.metadata.annotations['tracepusher/pod-span-id'];
  t.hasStrict(stall, { start, end: start + STALL_MS, parentSpanId, status: 'ERROR' });
  t.match(stall.error, "didn't match Pod's node affinity/selector");

  for (const event of await eventsOf(pod)) await api.delete(event);
  await api.patch(NODE, { metadata: { labels: { [label]: 'yes' } } });
  t.teardown(() => api.patch(NODE, { metadata: { labels: { [label]: null } } }));
  const { spans, pods } = await ns.story(t, job);
  const end = Date.parse(pods[0].status.conditions.find(({ type }) => type === 'PodScheduled').lastTransitionTime);
  t.hasStrict(spanNamed(spans, 'schedule'), { start, end, status: 'OK', attributes: { reason: 'FailedScheduling' } });
  t.equal(spanNamed(spans, 'schedule').events[0].attributes.message, message);
  t.hasStrict(spanNamed(spans, 'start'), { start: end, end: spanNamed(spans, 'main').start });
  t.hasStrict(spanNamed(spans, 'pull image').attributes, {
    'container.image.name': 'localhost/busybox',
    'container.image.tags': ['local'],
    'jobtracer.image.cached': true,
  });
  const all = await spansUntil(job, (spans) => ofType(spans, 'job').length, impatient);
  t.equal(all.filter(({ name }) => name === 'stalled').length, 1, 'it stalls once');
});

t.test('waits are sent as they end, so a Job that outlives its Events keeps them', async (t) => {
  const shared = sharedFolder(t);
  const containers = [shared.waiter('main')];
  const job = await ns.run('long', { containers, pod: shared.pod });
  const ofPod = (spans) => ofType(spans, 'wait').filter(({ resource }) => resource['k8s.pod.uid']);
  const early = ofPod(await spansUntil(job, (spans) => ofPod(spans).length === 3));
  t.strictSame(early.map(({ name }) => name).sort(), ['pull image', 'schedule', 'start']);
  for (const event of await eventsOf(await podOf(job))) await api.delete(event);
  shared.touch('go');
  t.strictSame(ofPod((await ns.story(t, job)).spans), early);
});

t.test('a pod that never gets a node is the cause at the deadline', async (t) => {
  const containers = [container('main', 'true', { resources: { requests: { cpu: '9000' } } })];
  const { spans, root } = await stuck(t, 'huge', { containers }, /^FailedScheduling/);
  t.match(spanNamed(spans, 'schedule').error, /^FailedScheduling: .*Insufficient cpu/);
  t.match(root.error, /^DeadlineExceeded: pod huge-\w+: FailedScheduling: .*Insufficient cpu/);
});

t.test('a scheduling gate is no stall, and a Job that is deleted behind one says so', async (t) => {
  const job = await ns.run('given-up', { pod: { schedulingGates: [{ name: 'example.com/approval' }] } });
  await sleep(STALL_MS + 2000);
  t.match(await shown(job), '· waiting: SchedulingGated: Held by the scheduling gate example.com/approval');
  t.strictSame(await stallsOf(job), []);
  await api.delete(job);
  t.match((await ns.story(t, job)).root.error, /^Deleted: pod given-up-\w+: SchedulingGated: /);
});

t.test('a Job that another controller manages is no stall', { skip: await ifOlderThan(32) }, async (t) => {
  const job = await ns.run('remote', { spec: { managedBy: 'example.com/far' } });
  await sleep(STALL_MS + 2000);
  t.match(await shown(job), /─ create pod .*>\n.*· ManagedBy: The Job is run by example.com\/far/);
  t.strictSame(await stallsOf(job), []);
  await api.delete(job);
  t.hasStrict(spanNamed((await ns.story(t, job)).spans, 'create pod'), {
    status: 'OK',
    attributes: { reason: 'ManagedBy' },
  });
});

t.test('a pull that fails and then succeeds is one wait, with its errors', async (t) => {
  const name = `${ns.name}:v1`;
  const job = await ns.run('late-image', withImage(`${registry.host}/${name}`));
  const pod = await podOf(job);
  await eventOf(pod, /^BackOff: Back-off pulling/);
  await registry.push(name);
  const { spans } = await ns.story(t, job);
  const [pulling, pulled] = [await eventOf(pod, /^Pulling/), await eventOf(pod, /^Pulled: Successfully/)];
  const pull = spanNamed(spans, 'pull image');
  t.hasStrict(pull, {
    start: Date.parse(pulling.firstTimestamp),
    end: Date.parse(pulled.firstTimestamp),
    status: 'OK',
    attributes: { reason: 'ErrImagePull', 'jobtracer.image.cached': false, 'container.image.tags': ['v1'] },
  });
  t.match(pull.events.map(({ attributes }) => attributes.message).join(), /ImagePullBackOff/);
});

t.test('a slow pull shows its time, and is no stall', async (t) => {
  await registry.push('slow:v1');
  const gate = Promise.withResolvers();
  const proxy = createServer(async (socket) => {
    await gate.promise;
    pipeline(socket, connect(REGISTRY_PORT, '127.0.0.1'), socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1').unref(), 'listening');
  proxy.on('connection', (socket) => socket.unref());
  const job = await ns.run('slow-pull', withImage(`127.0.0.1:${proxy.address().port}/slow:v1`, 'Always'));
  await eventOf(await podOf(job), /^Pulling/);
  const knownAt = Date.now() + 1000;
  await sleep(STALL_MS + 1000);
  gate.resolve();
  const pull = spanNamed((await ns.story(t, job)).spans, 'pull image');
  t.ok(pull.end - pull.start > STALL_MS);
  const { 'jobtracer.image.pull_ms': ms, 'jobtracer.image.size_bytes': bytes } = pull.attributes;
  const { message } = await eventOf(await podOf(job), /^Pulled: Successfully/);
  t.match(message, `(${ms / 1000}s including waiting). Image size: ${bytes} bytes`);
  t.match(await shown(job), /─ pull slow:v1 .*\n.*· [\d.]+ [kM]B in [\d.]+s/);
  const spans = await spansUntil(job, (spans) => ofType(spans, 'job').length, impatient);
  t.strictSame(
    spans.filter(({ name, end }) => name === 'stalled' && end > knownAt && end < pull.end + STALL_MS),
    [],
  );
});

for (const [reason, options, event, words] of [
  ['ErrImagePull', withImage(`${registry.host}/absent:v1`), /^BackOff/, /absent:v1.*not found/],
  ['ErrImageNeverPull', withImage('localhost/absent:v1', 'Never'), /^ErrImageNeverPull/, /not present/],
  ['InvalidImageName', withImage('localhost/Absent:v1'), /^InspectFailed/, /lowercase/],
]) {
  t.test(`${reason} fails the pull, and is the cause`, async (t) => {
    const { spans, root } = await stuck(t, reason.toLowerCase(), options, event);
    t.match(spanNamed(spans, 'pull image'), { status: 'ERROR', attributes: { reason, message: words } });
    t.match(causeOf(root), { container: 'main', reason, message: words });
    t.match(root.error, words);
  });
}

const envFrom = [{ secretRef: { name: 'db' } }];
const volume = { volumes: [{ name: 'scratch', configMap: { name: 'settings' } }] };
const mounts = { volumeMounts: [{ name: 'scratch', mountPath: '/settings' }] };
const sysctls = [{ name: 'net.ipv4.ip_local_port_range', value: 'wide' }];

for (const [reason, options, event, words] of [
  [
    'FailedMount',
    { containers: [container('main', 'true', mounts)], pod: volume },
    /"settings" not found/,
    /configmap "settings" not found/,
  ],
  [
    'CreateContainerConfigError',
    { containers: [container('main', 'true', { envFrom })] },
    /"db" not found/,
    /secret "db" not found/,
  ],
  [
    'FailedCreatePodSandBox',
    { pod: { securityContext: { sysctls } } },
    /^FailedCreatePodSandBox/,
    /ip_local_port_range/,
  ],
]) {
  t.test(`${reason} fails the start, and is the cause`, async (t) => {
    const { spans, root } = await stuck(t, reason.toLowerCase(), options, event);
    t.match(spanNamed(spans, 'start'), { status: 'ERROR', attributes: { message: words } });
    t.match(causeOf(root), { container: 'main', message: words });
    t.match(root.error, words);
  });
}

t.test('a sidecar whose startup probe fails is named as what holds up the next container', async (t) => {
  const shared = sharedFolder(t);
  const startupProbe = {
    exec: { command: ['ls', '/shared/go'] },
    periodSeconds: 1,
    failureThreshold: 600,
    timeoutSeconds: 20,
  };
  const proxy = container('proxy', untilStopped(), { restartPolicy: 'Always', startupProbe, ...shared.container });
  const job = await ns.run('held', { initContainers: [proxy], pod: shared.pod });
  await eventOf(await podOf(job), /Startup probe failed/);
  await stallOf(job);
  shared.touch('go');
  const { spans } = await ns.story(t, job);
  const start = spans.find(({ name, attributes }) => name === 'start' && attributes['k8s.container.name'] === 'main');
  t.match(start, {
    start: spanNamed(spans, 'proxy').start,
    end: spanNamed(spans, 'main').start,
    attributes: { message: /^Startup probe failed/ },
  });
});

t.test('a Job whose pods a quota refuses stalls, and has the refusals as one event', async (t) => {
  // The scope keeps the quota from the other Jobs here.
  const spec = { hard: { pods: '0' }, scopes: ['Terminating'] };
  const quota = await ns.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'full' }, spec });
  await until('the quota', async () => (await api.read(quota)).status.used);
  const job = await ns.run('refused', { pod: { activeDeadlineSeconds: 600 } });
  t.match((await stallOf(job)).error, /^FailedCreate: .*exceeded quota: full/);
  await until(
    'two refusals',
    async () => (await eventsOf(job)).filter(({ reason }) => reason === 'FailedCreate').length > 1,
  );
  await api.patch(job, { spec: { activeDeadlineSeconds: 1 } });
  const { root, spans } = await ns.story(t, job);
  t.match(spanNamed(spans, 'create pod'), { start: root.start, end: root.end, error: /exceeded quota: full/ });
  t.match(root.error, /^DeadlineExceeded: FailedCreate: .*exceeded quota: full/);
  t.strictSame(
    root.events.map(({ name }) => name),
    ['FailedCreate'],
  );
  t.ok(root.events[0].attributes['jobtracer.count'] > 1);
});

t.test('a Job stalls when a quota refuses its second pod', async (t) => {
  const own = await namespace(t, { labelled: false });
  const receiver = await startSecondService(t, own.name, IMPATIENT);
  // This count includes pods that have ended.
  const spec = { hard: { 'count/pods': '1' } };
  const quota = await own.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'one' }, spec });
  await until('the quota', async () => (await api.read(quota)).status.used);
  const job = await own.run('halfway', { spec: { completions: 2 } });
  const isJobsStall = ({ name, resource }) => name === 'stalled' && !resource['k8s.pod.uid'];
  const spans = await spansUntil(job, (all) => all.some(isJobsStall), receiver);
  t.match(spans.find(isJobsStall).error, /^FailedCreate: .*exceeded quota: one/);
  t.ok(spans.find(isJobsStall).start >= spanNamed(spans, 'pod').end);
});
