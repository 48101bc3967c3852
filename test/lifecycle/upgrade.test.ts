// From the real last release to this checkout. One story, since each step needs what the one before leaves.
// It judges by spans, objects and public metrics alone, which every release must agree on.
import t from 'tap';
import { importImage } from '../cluster/import-image.ts';
import { applyManifests, install } from '../cluster/install.ts';
import { buildRelease, releaseObstacle } from '../cluster/release.ts';
import { untilCondition } from '../e2e/delivery/tenant.ts';
import { requireOfPods } from '../e2e/harm/neighbours.ts';
import { isInjected, PARKED, reasonOf, tracedNamespace, traceparentOf, untilBreaker } from '../e2e/harm/outcome.ts';
import { metricOf, replicas } from '../support/faults.ts';
import {
  api,
  assertOneTree,
  DEPLOYMENT,
  ended,
  hasTypes,
  indexed,
  isDelivered,
  isReady,
  jobTracer,
  metricsOf,
  ofType,
  podOf,
  portOf,
  recordedKubelet,
  ref,
  SYSTEM_NAMESPACE,
  servicePods,
  sidecarOf,
  spanNamed,
  spansUntil,
  startReceiver,
  traceOf,
  until,
  untilObject,
} from '../support/index.ts';
import { runningJob, startWithNoInstall } from './steps.ts';

const obstacle = releaseObstacle();
if (obstacle && process.env.CI) throw new Error(obstacle);

const scale = (count) => api.patch(DEPLOYMENT, { spec: { replicas: count } });
const pause = (paused) => api.patch(DEPLOYMENT, { spec: { paused } });
const untilLeader = (isWanted) =>
  until('the next leader', async () => {
    const { leader } = await replicas();
    return isWanted(leader) && leader;
  });

/** What the release leaves behind: Jobs at each stage of delivery, JobTracers, and an open breaker. */
async function storeUnderRelease(t) {
  const [receiver, down] = await Promise.all([startReceiver(t), startReceiver(t, { answer: () => ({ status: 503 }) })]);
  const tuned = await startReceiver(t, { protocol: 'grpc', tls: true });
  const plan = ({ metadata }) => ({ runMs: /^(halfway-1|fleeting)/.test(metadata.name) ? Infinity : 0 });
  const kubelet = await recordedKubelet(t, { plan });
  const settings = { sidecar: 'Never', propagate: false, serviceName: 'billing', attributes: { team: 'money' } };
  const [ns, waiting, billing, broken] = await Promise.all(
    [receiver.tracer, down.tracer, { ...tuned.tracer, ...settings }, receiver.tracer].map((tracer) =>
      tracedNamespace(t, { tracer }),
    ),
  );
  const record = (where, name, spec?) => where.run(name, { pod: kubelet.placement, spec });

  async function openBreaker() {
    const lift = await requireOfPods(t, broken, '!has(object.metadata.annotations)');
    await broken.run('refused', PARKED);
    await untilBreaker(broken);
    await lift();
  }
  const [delivered, undelivered, halfway, billed, across] = await Promise.all([
    record(ns, 'delivered'),
    record(waiting, 'undelivered'),
    record(ns, 'halfway', indexed(2)),
    record(billing, 'before'),
    runningJob(t, ns, 'across'),
    openBreaker(),
  ]);
  await Promise.all([traceOf(delivered, receiver), traceOf(billed, tuned), ended(undelivered)]);
  await spansUntil(halfway, hasTypes('pod'), receiver);
  await until('a refused export', () => down.requests.length > 0);
  const younger = await billing.create(jobTracer(receiver.tracer, 'younger'));
  const jobs = { delivered, undelivered, halfway, billed, across };
  return { receiver, down, tuned, kubelet, ns, billing, broken, record, younger, ...jobs };
}

/** A replica of the Deployment's new template. */
async function startNewReplica(t) {
  const { metadata, spec } = (await api.read(DEPLOYMENT)).spec.template;
  const pod = await api.create({
    ...ref('v1', 'Pod'),
    metadata: { ...metadata, name: 'new', namespace: SYSTEM_NAMESPACE },
    spec,
  });
  t.teardown(() => api.delete(pod));
  return untilObject(pod, 'to be ready', isReady);
}

/** A Job that is deleted while it runs can take no mark, so only the Lease tells the standby that it was sent. */
async function assertHandsOver(t, { receiver, ns, record }, name, handOver) {
  const fleeting = await record(ns, `fleeting-${name}`);
  await podOf(fleeting, ({ status }) => status.phase === 'Running');
  await api.delete(fleeting);
  await spansUntil(fleeting, hasTypes('job', 'pod', 'container'), receiver);
  const leader = await handOver();
  const next = await record(ns, `after-${name}`);
  assertOneTree(t, await traceOf(next, receiver));
  t.ok((await metricOf(leader, 'jobtracer_spans_sent_total')) > 0, 'the next leader sends');
  assertOneTree(t, receiver.spansOf(fleeting));
}

t.test('an upgrade from the last release', { skip: obstacle }, async (t) => {
  const [release, images] = await Promise.all([buildRelease(), startWithNoInstall(t)]);
  await Promise.all(Object.values(release.images).map(importImage));
  await install(release.images, release.root);
  const stored = await storeUnderRelease(t);
  const { receiver, down, tuned, kubelet, ns, billing, broken, record } = stored;
  const runs = (image) => (pod) => pod.spec.containers[0].image === image;
  const [isOld, isNew] = [runs(release.images.webhook), runs(images.webhook)];

  // The pause holds the rollout where old and new replicas run side by side, under the new manifests.
  await pause(true);
  t.teardown(() => pause(false));
  await applyManifests(images);
  const newReplica = await startNewReplica(t);

  await t.test("a new replica takes over, and reads the old leader's reports", async (t) => {
    await untilLeader(isOld);
    await assertHandsOver(t, stored, 'old', () => scale(0).then(() => untilLeader(isNew)));
  });

  await t.test('a breaker stays open', async (t) => {
    await until('the old replicas to go', async () => !(await servicePods()).some(isOld));
    t.equal(reasonOf(await broken.dryRun()), undefined);
    t.match(await metricsOf(newReplica), /^jobtracer_admissions_total.*"patch-refused"/m);
    t.equal(await metricOf(newReplica, 'jobtracer_breakers_open'), 1);
  });

  await t.test("an old replica takes over, and reads the new leader's reports", async (t) => {
    await scale(2);
    await until('two old replicas', async () => (await servicePods()).filter(isOld).filter(isReady).length === 2);
    await assertHandsOver(t, stored, 'new', () => api.delete(newReplica).then(() => untilLeader(isOld)));
  });

  await t.test('no pod misses admission while the rollout moves the port', async (t) => {
    const ports = new Set();
    const admitted = [];
    await pause(false);
    await until('the old replicas to go', async () => {
      admitted.push(await ns.dryRun());
      const pods = await servicePods();
      for (const pod of pods.filter(isReady)) ports.add(portOf(pod, 'webhook'));
      return pods.every(isNew);
    });
    t.strictSame(ports, new Set([8443, 10250]));
    t.equal(admitted.filter(isInjected).length, admitted.length, `all ${admitted.length} pods got the sidecar`);
    t.equal(sidecarOf(admitted.at(-1)).image, images.sidecar);
  });

  t.notOk(isDelivered(await api.read(stored.undelivered)), 'one Job is still undelivered');
  down.answer = undefined;
  stored.across.release();
  await kubelet.endAll();

  await t.test('JobTracers keep their meaning', async (t) => {
    const pod = await billing.dryRun();
    t.strictSame([sidecarOf(pod), traceparentOf(pod.spec.containers[0])], [undefined, undefined]);
    const after = spanNamed(await traceOf(await record(billing, 'after'), tuned), 'after');
    for (const { resource } of [spanNamed(tuned.spans, 'before'), after])
      t.has(resource, { 'service.name': 'billing', team: 'money' });
    await Promise.all([untilCondition(billing.tracer, 'Tracing'), untilCondition(stored.younger, 'Superseded')]);
  });

  await t.test("an old sidecar's receipt is read", async (t) => {
    const spans = await traceOf(stored.across.job, receiver);
    t.equal(sidecarOf(await podOf(stored.across.job)).image, release.images.sidecar);
    t.strictSame(
      ofType(spans, 'container').map(({ attributes }) => attributes['jobtracer.emitter']),
      ['sidecar'],
    );
    assertOneTree(t, spans);
  });

  await t.test('what was undelivered is sent once, and what was delivered is not sent again', async (t) => {
    const expected = [
      [stored.undelivered, down, 1],
      [stored.halfway, receiver, 2],
      [stored.delivered, receiver, 1],
      [stored.billed, tuned, 1],
    ];
    for (const [job, collector, containers] of expected) {
      const spans = await traceOf(job, collector);
      assertOneTree(t, spans);
      t.equal(ofType(spans, 'container').length, containers, job.metadata.name);
    }
  });
});
