// The whole controller, with no cluster and no real waiting.
import assert from 'node:assert';
import t from 'tap';
import { ApiError } from '../../../../lib/kube/request.ts';
import { finalStatus } from '../../../support/recorded-status.ts';
import { finishedJob, withSidecar } from './objects.ts';
import { HOUR, MINUTE, newWorld, OWN } from './world.ts';

const LEASE = { metadata: { name: 'jobtracer', namespace: OWN } };
const STATE = { metadata: { name: 'jobtracer-state', namespace: OWN } };

const repeatsIn = ({ spans }) => spans.length - new Set(spans.map(({ spanId }) => spanId)).size;
const conditionOf = ({ api }, tracer, wanted) =>
  api.get('jobtracers', tracer.metadata).status.conditions.find(({ type }) => type === wanted).reason;

async function twoReplicas() {
  const world = newWorld();
  const tracer = world.trace('team');
  return { world, tracer, leader: await world.startReplica(), standby: await world.startReplica() };
}

t.test('a Job is sent once, is marked, and shrinks to a tombstone on both replicas', async (t) => {
  const { world, leader, standby } = await twoReplicas();
  const created = world.finish('team', 20);
  await world.clock.advance(MINUTE);
  t.strictSame(world.timesSent(created), [1]);
  t.match(world.api.get('jobs', created[0].job.metadata).metadata.annotations['tracepusher/sent'], '"done":true');
  for (const replica of [leader, standby]) t.strictSame(['jobs', 'pods', 'tombstones'].map(replica.held), [0, 0, 20]);

  await leader.stop();
  const third = await world.startReplica();
  await standby.stop();
  t.strictSame([third.metric('jobtracer_leader'), third.held('pods'), repeatsIn(world)], [1, 0, 0]);
  world.remove(created);
  await world.clock.advance(1000);
  t.strictSame(['jobs', 'pods', 'tombstones'].map(third.held), [0, 0, 0]);
});

t.test('a Job that is not traced shrinks too, and leaves nothing behind', async (t) => {
  const { world, leader } = await twoReplicas();
  const empty = leader.metric('jobtracer_cache_bytes');
  const created = world.finish('other', 20);
  await world.clock.advance(2 * MINUTE);
  t.strictSame([world.spans.length, leader.held('pods'), leader.held('tombstones')], [0, 0, 20]);
  world.remove(created);
  await world.clock.advance(1000);
  t.ok(Math.abs(leader.metric('jobtracer_cache_bytes') - empty) < 200, "but for the JobTracer's new status");
});

t.test("a deleted Job's waits are sent though its pod is heard of long after it", async (t) => {
  for (const status of [undefined, { active: 1 }]) {
    const { world } = await twoReplicas();
    await world.clock.advance(MINUTE);
    const began = world.clock.now() - 30_000;
    const { job, pod } = finishedJob({ began, ended: began + 20_000 });
    pod.metadata.creationTimestamp = new Date(began + 5000).toISOString();
    pod.status = finalStatus(pod, began + 5000, began + 10_000, {});
    world.api.delete('jobs', world.api.put('jobs', { ...job, status: status ?? job.status }));
    await world.clock.advance(10_000);
    world.api.delete('pods', world.api.put('pods', pod));
    await world.clock.advance(MINUTE);
    const [first] = world.spans.filter(({ name }) => name === 'create pod').sort((a, b) => a.start - b.start);
    t.has(first, { start: began, end: began + 5000 });
  }
});

/** An Indexed Job that ended 20 s after it began, and its pods as `[index, start, end]` in seconds. */
function indexedJob(began, succeeded, runs) {
  const { job, pod } = finishedJob({ began, ended: began + 20_000 });
  Object.assign(job.spec, { completionMode: 'Indexed', completions: succeeded });
  job.status.succeeded = succeeded;
  const pods = runs.map(([index, start, end], id) => {
    const copy = structuredClone(pod);
    Object.assign(copy.metadata, {
      name: `${pod.metadata.name}-${id}`,
      uid: crypto.randomUUID(),
      creationTimestamp: new Date(began + start * 1000).toISOString(),
      annotations: { ...pod.metadata.annotations, 'batch.kubernetes.io/job-completion-index': String(index) },
    });
    return { ...copy, status: finalStatus(copy, began + start * 1000, began + end * 1000, {}) };
  });
  return { job, pods };
}

const gapsIn = ({ spans }, began) =>
  spans
    .filter(({ name }) => ['create pod', 'finish'].includes(name))
    .sort((a, b) => a.start - b.start)
    .map(({ name, start, end }) => `${name} ${(start - began) / 1000}-${(end - began) / 1000}`);

t.test('a Job that is heard of late, and ahead of its pods, keeps its first wait', async (t) => {
  const { world } = await twoReplicas();
  await world.clock.advance(MINUTE);
  const began = Math.floor(world.clock.now() / 1000) * 1000 - 30_000;
  const { job, pods } = indexedJob(began, 3, [
    [0, 6, 6],
    [1, 7, 7],
    [2, 14, 14],
  ]);
  world.api.put('jobs', { ...job, status: {} });
  world.api.put('jobs', { ...job, status: { startTime: job.status.startTime, succeeded: 3 } });
  for (const pod of pods.slice(0, 2)) world.api.put('pods', pod);
  await world.clock.advance(20_000);
  world.api.put('pods', pods[2]);
  world.api.put('jobs', job);
  await world.clock.advance(MINUTE);
  t.strictSame(gapsIn(world, began), ['create pod 0-6', 'create pod 6-7', 'create pod 7-14', 'finish 14-20']);
});

t.test('a second pod for one index does not stand for a pod that is yet to be heard of', async (t) => {
  const { world } = await twoReplicas();
  await world.clock.advance(MINUTE);
  const began = Math.floor(world.clock.now() / 1000) * 1000 - 30_000;
  const { job, pods } = indexedJob(began, 2, [
    [0, 0, 4],
    [0, 1, 5],
    [1, 14, 18],
  ]);
  world.api.put('jobs', { ...job, status: {} });
  for (const pod of pods.slice(0, 2)) world.api.put('pods', pod);
  world.api.put('jobs', job);
  await world.clock.advance(500);
  world.api.put('pods', pods[2]);
  await world.clock.advance(MINUTE);
  t.strictSame(gapsIn(world, began), ['create pod 5-14', 'finish 18-20']);
});

t.test('a Job whose plan throws stops no other, before or after a takeover', async (t) => {
  const { world, leader, standby } = await twoReplicas();
  world.down.add('team.example');
  const [odd] = world.finish('team');
  const others = world.finish('team', 50);
  await world.clock.advance(1000);
  for (const { controller } of [leader, standby]) {
    const { history } = controller.caches.jobs.find(odd.job.metadata.uid);
    Object.defineProperty(history, 'suspensions', { get: () => assert.fail('odd') });
  }
  leader.kill();
  await world.clock.advance(11_000);
  world.down.clear();
  await world.clock.advance(MINUTE);
  t.strictSame([world.timesSent(others), world.timesSent([odd])], [[1], [0]]);
  t.ok(standby.metric('jobtracer_faults_total') > 0 && standby.metric('jobtracer_faults_total') < 20);
});

t.test('an address that is not valid in its namespace holds that Job, and says why', async (t) => {
  const { world, leader } = await twoReplicas();
  world.trace('xn--a');
  world.finish('xn--a', 1, ({ job }) =>
    Object.assign(job.metadata, { annotations: { 'tracepusher/collector': 'otel' } }),
  );
  await world.clock.advance(MINUTE);
  t.equal(leader.metric('jobtracer_faults_total'), 0);
  t.has(world.api.all('events'), [{ reason: 'InvalidCollector' }]);
});

t.test('refused marks are tried twice a minute for an hour, and nothing is sent again', async (t) => {
  const { world, leader, standby } = await twoReplicas();
  world.api.refuse = ({ resource }) => ['jobs', 'pods'].includes(resource) && new ApiError(403, 'frozen');
  const created = world.finish('team', 200);
  const marksSince = (ms) =>
    world.api.writes.filter(({ method, at }) => method === 'PATCH' && at > world.clock.now() - ms).length;
  await world.clock.advance(10 * MINUTE);
  t.ok(marksSince(5 * MINUTE) >= 8 && marksSince(5 * MINUTE) <= 15, `${marksSince(5 * MINUTE)} in five minutes`);
  await world.clock.advance(HOUR);
  t.strictSame([marksSince(5 * MINUTE), leader.held('jobs'), standby.held('jobs')], [0, 0, 0]);
  t.strictSame(world.timesSent(created), [1]);
});

t.test('no write outlives the objects of a deleted namespace', async (t) => {
  const { world, tracer } = await twoReplicas();
  const granted = world.finish('team', 1, withSidecar);
  await world.clock.advance(5000);
  t.has(world.api.all('roles'), [{ rules: [{ resourceNames: [granted[0].pod.metadata.name] }] }]);
  world.api.refuse = ({ namespace }) => namespace === 'team' && new ApiError(403, 'the namespace is being terminated');
  const refused = world.finish('team', 5, withSidecar);
  await world.clock.advance(5000);
  world.remove([...granted, ...refused]);
  world.api.delete('jobtracers', tracer);
  for (const resource of ['roles', 'rolebindings']) world.api.delete(resource, world.api.all(resource)[0]);
  await world.clock.advance(MINUTE);
  world.api.writes.length = 0;
  await world.clock.advance(15 * MINUTE);
  t.strictSame(
    world.api.writes.filter(({ namespace }) => namespace === 'team'),
    [],
  );
});

t.test("a quota on Roles gets our Role's place back at once", async (t) => {
  const { world } = await twoReplicas();
  world.finish('team', 1, withSidecar);
  await world.clock.advance(5000);
  const hard = { 'count/roles.rbac.authorization.k8s.io': '1' };
  world.api.put('resourcequotas', { metadata: { name: 'one', namespace: 'team' }, spec: { hard } });
  await world.clock.advance(1000);
  t.strictSame([world.api.all('roles'), world.api.all('rolebindings')], [[], []]);
});

t.test('a takeover revokes no grant that is still needed', async (t) => {
  const { world, leader } = await twoReplicas();
  world.finish('team', 500, withSidecar);
  await world.clock.advance(5000);
  world.api.writes.length = 0;
  await leader.stop();
  t.strictSame(
    world.api.writes.filter(({ resource }) => resource.startsWith('role')),
    [],
  );
});

t.test('spans that wait when their JobTracer is deleted are kept for an hour, and their loss is counted', async (t) => {
  const { world, tracer, leader } = await twoReplicas();
  world.down.add('team.example');
  const [kept, deleted] = [world.finish('team'), world.finish('team')];
  await world.clock.advance(MINUTE);
  world.api.delete('jobtracers', tracer);
  world.remove(deleted);
  await world.clock.advance(HOUR - 1000);
  t.equal(leader.metric('jobtracer_spans_dropped_total'), 0);
  await world.clock.advance(MINUTE);
  t.ok(leader.metric('jobtracer_spans_dropped_total', { cause: 'expired' }) >= 3, 'the job, pod and container spans');

  world.down.clear();
  await world.clock.advance(MINUTE);
  t.strictSame(world.spans, [], 'the old collector gets no more');
  world.trace('team');
  await world.clock.advance(MINUTE);
  t.strictSame(
    [world.timesSent(kept), world.timesSent(deleted)],
    [[1], [0]],
    'a Job that is still there is sent later',
  );
});

t.test('all pods of a namespace are watched only while it has a manualSelector Job', async (t) => {
  const { world } = await twoReplicas();
  const watchesOfAllPods = () =>
    [...world.api.watches].filter(({ selection }) => selection.labelSelector?.startsWith('!')).length;
  world.finish('team', 1, ({ job, pod }) => {
    job.spec.manualSelector = true;
    pod.metadata.labels = {};
  });
  await world.clock.advance(10_000);
  t.equal(watchesOfAllPods(), 2);
  await world.clock.advance(2 * MINUTE);
  t.equal(watchesOfAllPods(), 0);
  t.equal(world.spans.filter(({ name }) => name === 'pod').length, 1);
});

t.test('a deleted Lease is made again by its holder, and a takeover from a dead one is counted', async (t) => {
  const { world, leader, standby } = await twoReplicas();
  const created = world.finish('team', 5);
  await world.clock.advance(100);
  world.api.delete('leases', LEASE);
  await world.clock.advance(MINUTE);
  t.strictSame([leader.metric('jobtracer_leader'), world.timesSent(created), repeatsIn(world)], [1, [1], 0]);

  leader.kill();
  world.api.delete('leases', LEASE);
  await world.clock.advance(20_000);
  t.strictSame([standby.metric('jobtracer_leader'), standby.metric('jobtracer_abrupt_takeovers_total')], [1, 1]);
});

t.test('a deleted jobtracer-state is made again, so a Job that ends in the next outage is sent', async (t) => {
  const { world, leader, standby } = await twoReplicas();
  await world.clock.advance(MINUTE);
  world.api.delete('configmaps', STATE);
  await world.clock.advance(5000);
  t.has(world.api.get('configmaps', STATE.metadata).metadata.annotations, {
    'tracepusher/format': '1',
    'tracepusher/installed-at': '2027-01-01T00:00:00.000Z',
  });
  await standby.stop();
  await leader.stop();
  const created = world.finish('team');
  await world.clock.advance(MINUTE);
  await world.startReplica();
  await world.clock.advance(MINUTE);
  t.strictSame(world.timesSent(created), [1]);
});

t.test("a later release's reports and breakers are not guessed at", async (t) => {
  const world = newWorld();
  world.trace('team');
  const created = world.finish('team');
  const page = JSON.stringify({ [created[0].job.metadata.uid]: { sent: ['job'] } });
  const annotations = { 'tracepusher/format': '2', 'tracepusher/delivered': page };
  const breaker = { reason: 'patch-refused', message: '', image: 'sidecar', until: world.clock.now() + HOUR };
  world.api.put('leases', { metadata: { ...LEASE.metadata, annotations }, spec: {} });
  world.api.patch('configmaps', STATE, { metadata: { annotations }, data: { team: JSON.stringify(breaker) } });
  const replica = await world.startReplica();
  await world.clock.advance(MINUTE);
  t.strictSame([world.timesSent(created), replica.metric('jobtracer_breakers_open')], [[1], 0]);
});

t.test('a JobTracer says when pods keep missing admission, until one is admitted', async (t) => {
  const { world, tracer, leader } = await twoReplicas();
  async function reasonAfter(count, edit?) {
    await world.clock.advance(5000);
    world.finish('team', count, edit);
    await world.clock.advance(1000);
    return conditionOf(world, tracer, 'Injecting');
  }
  t.equal(await reasonAfter(2), 'Injecting');
  t.equal(await reasonAfter(1), 'AdmissionMissed');
  await leader.stop();
  t.equal(await reasonAfter(0), 'AdmissionMissed', 'also after a takeover');
  t.equal(await reasonAfter(1, withSidecar), 'Injecting');
});

t.test('JobTracers that are not Ready are counted', async (t) => {
  const { world, leader } = await twoReplicas();
  world.down.add('team.example');
  world.finish('team');
  await world.clock.advance(10_000);
  t.equal(leader.metric('jobtracer_jobtracers_not_ready'), 1);
  world.down.clear();
  await world.clock.advance(MINUTE);
  t.equal(leader.metric('jobtracer_jobtracers_not_ready'), 0);
});

t.test("a Job is not marked as done while its pods' watch is refused", async (t) => {
  const { world } = await twoReplicas();
  world.api.refuseRead = ({ resource }) => resource === 'pods' && new ApiError(429, 'later');
  await world.clock.advance(31_000);
  world.finish('team', 5);
  await world.clock.advance(3 * MINUTE);
  world.api.refuseRead = () => undefined;
  await world.clock.advance(2 * MINUTE);
  t.equal(world.spans.filter(({ name }) => name === 'pod').length, 5);
});

t.test('a pod whose exits were given up on does not get its grant back', async (t) => {
  const { world } = await twoReplicas();
  const [{ pod }] = world.finish('team', 1, withSidecar);
  await world.clock.advance(5000);
  world.api.patch('pods', pod, { status: { phase: 'Failed' } });
  await world.clock.advance(35_000);
  world.api.patch('pods', pod, { metadata: { labels: { touched: '' } } });
  await world.clock.advance(5000);
  t.strictSame(world.api.all('roles')[0].rules, []);
});
