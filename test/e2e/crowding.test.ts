// One tenant's objects, however large or many, cost the service a bounded amount and other tenants nothing.
import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import {
  api,
  assertOneTree,
  hasTypes,
  isDelivered,
  metricsOf,
  parked,
  podOf,
  recordedKubelet,
  sendingTo,
  serviceLogs,
  servicePods,
  spansUntil,
  startReceiver,
  traceOf,
  until,
  valuesIn,
} from '../support/index.ts';
import { heaviestJob, LARGE_OBJECTS } from '../support/large-objects.ts';
import { metric, tenant, untilCondition, warningsIn } from './delivery/tenant.ts';
import { refuseUpdates } from './harm/neighbours.ts';
import { reasonOf } from './harm/outcome.ts';

t.jobs = 2;
const kubelet = await recordedKubelet(t);
const receiver = await startReceiver(t);
const restarts = async () => (await servicePods()).map(({ status }) => status.containerStatuses[0].restartCount);
const createMany = (ns, count, make) =>
  Readable.from(Array(count).keys())
    .map(async (index) => void (await ns.create(make(`large-${index}`))), { concurrency: 4 })
    .toArray();
const restartsAtStart = await restarts();

// By itself, as it measures the memory that the next test fills.
await t.test('very large objects are not kept at their size', async (t) => {
  const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
  const pod = await podOf(await ns.run('subject', parked()));
  const held = async () =>
    Math.max(
      ...(await Promise.all((await servicePods()).map(metricsOf))).map(
        (page) => valuesIn(page, 'jobtracer_cache_bytes')[0],
      ),
    );
  const before = await held();
  for (const make of Object.values(LARGE_OBJECTS)) await createMany(ns, 12, (name) => make(name, pod));
  assertOneTree(t, await traceOf(await ns.record('after'), receiver));
  t.ok((await held()) - before < 4e6, '21 MB of objects add under 4 MB, with the Jobs of other tests');
});

t.test('a namespace that would fill the memory is shed, and taken up again', async (t) => {
  const [large, other] = await Promise.all([{}, receiver.tracer].map((tracer) => tenant(t, kubelet, { tracer })));
  const sheds = await metric('jobtracer_sheds_total');
  for (let round = 0; (await metric('jobtracer_namespaces_shed')) < 2; round++) {
    if (round > 12) return t.fail('800 Jobs of 300 kB did not fill the memory');
    await createMany(large, 64, (name) => heaviestJob(`${name}-${round}`));
  }
  await untilCondition(large.tracer, 'NamespaceShed');
  t.ok(
    await until('an Event', async () =>
      (await warningsIn(large.name)).some(({ reason }) => reason === 'NamespaceShed'),
    ),
  );
  t.ok((await metric('jobtracer_sheds_total')) >= sheds + 2);

  const passedOver = await large.record('passed-over', sendingTo(receiver.endpoint));
  t.equal(reasonOf(await podOf(passedOver)), 'namespace-shed');
  assertOneTree(t, await traceOf(await other.record('unaffected'), receiver));
  t.strictSame(receiver.spansOf(passedOver), []);

  const hoard = new URLSearchParams({ fieldSelector: 'metadata.name!=passed-over' });
  await api.request('DELETE', `/apis/batch/v1/namespaces/${large.name}/jobs?${hoard}`, {
    propagationPolicy: 'Background',
  });
  assertOneTree(t, await traceOf(passedOver, receiver, { timeout: 150_000 }));
  await untilCondition(large.tracer, 'NamedCollectorsOnly');
  t.strictSame(await restarts(), restartsAtStart, 'no replica has crashed');
});

t.test('refused marks are tried ever more rarely, and not after their namespace is gone', async (t) => {
  const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
  await refuseUpdates(t, ns, 'system:serviceaccount:jobtracer-system:jobtracer');
  const refusals = async () =>
    (await serviceLogs()).split('\n').filter((line) => line.includes('"operation":"mark"') && line.includes(ns.name))
      .length;
  const jobs = await Promise.all(Array.from({ length: 30 }, (_, index) => ns.record(`frozen-${index}`)));
  for (const job of jobs) await spansUntil(job, hasTypes('job', 'pod'), receiver);
  await sleep(10_000);
  const tries = await refusals();
  t.ok(tries >= 5 && tries < 30, `${tries} tries for 30 Jobs`);
  t.notOk(isDelivered(await api.read(jobs[0])));

  await api.delete(ns.object);
  await until('the namespace to go', async () => !(await api.read(ns.object)));
  const atDeletion = await refusals();
  await sleep(31_000);
  t.equal(await refusals(), atDeletion);
});
