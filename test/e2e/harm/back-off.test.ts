import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { api, eventsOf, ifOlderThan, podOf, sidecarOf, until, untilObject } from '../../support/index.ts';
import { mutatePods, mutateSidecars, OWN_IMAGES, requireOfPods } from './neighbours.ts';
import {
  assertUnharmed,
  breakerOf,
  core,
  isInjected,
  PARKED,
  reasonOf,
  refusalsOf,
  STATE,
  tracedNamespace,
  traceparentOf,
  untilAdmitted,
  untilEvent,
  untilSecondJobTrips,
} from './outcome.ts';

t.jobs = 4;

/** The suspicion goes after the breaker has been judged, so a trip would show by then. */
async function assertNotTripped(t, ns, job) {
  const key = `${ns.name}.${job.metadata.uid}`;
  await untilObject(STATE, 'to drop the suspicion', ({ data }) => !data?.[key]);
  t.equal(await breakerOf(ns), undefined, 'the breaker stays closed');
  t.ok(await untilAdmitted(ns.dryRun, isInjected));
}

t.test('a policy against our annotations leaves the pods untouched, and traced', async (t) => {
  const ns = await tracedNamespace(t);
  await requireOfPods(t, ns, '!has(object.metadata.annotations)');
  const { pod } = await assertUnharmed(t, await ns.run('first'));
  t.notOk(traceparentOf(pod.spec.containers[0]));
  t.equal(await untilSecondJobTrips(ns), 'patch-refused');
  const next = await ns.run('next', PARKED);
  await podOf(next);
  t.equal(await refusalsOf(next), 0);
});

t.test('a breaker expires', async (t) => {
  const ns = await tracedNamespace(t);
  const { image } = sidecarOf(await untilAdmitted(ns.dryRun));
  const store = (until) =>
    api.patch(STATE, { data: { [ns.name]: JSON.stringify({ reason: 'sidecar-refused', message: '', image, until }) } });
  await store(Date.now() + 3_600_000);
  await untilAdmitted(ns.dryRun, (pod) => reasonOf(pod) === 'sidecar-refused');
  await store(Date.now() + 500);
  t.ok(await untilAdmitted(ns.dryRun, isInjected));
  t.ok(await until('its key to be swept', async () => !(await breakerOf(ns))));
});

t.test('a full quota is not blamed on the sidecar', async (t) => {
  const ns = await tracedNamespace(t);
  const quota = await ns.create(core('ResourceQuota', 'full', { spec: { hard: { pods: '0' } } }));
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
  const job = await ns.run('queued', PARKED);
  await until('two refusals', async () => (await refusalsOf(job)) >= 2);
  await api.patch(quota, { spec: { hard: { pods: '5' } } });
  t.ok(traceparentOf((await podOf(job)).spec.containers[0]));
  await assertNotTripped(t, ns, job);
});

// On 1.30 the Events of the pods that were created use up the allowance, and no refusal is ever reported.
t.test('nor is it once its Events are dropped as spam', { skip: await ifOlderThan(34) }, async (t) => {
  const ns = await tracedNamespace(t);
  const quota = await ns.create(core('ResourceQuota', 'full', { spec: { hard: { pods: '31' } } }));
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
  // The controller's batches double, so after 31 pods a batch of 32 is refused: more than its 25 Events.
  const job = await ns.run('crowd', { ...PARKED, spec: { parallelism: 63 } });
  const untilActive = (count) => untilObject(job, `to have ${count} pods`, ({ status }) => status.active === count);
  await untilActive(31);
  await untilEvent(job, 'FailedCreate');
  await api.patch(quota, { spec: { hard: { pods: '32' } } });
  await untilActive(32);
  // Longer than the service waits for the next pod, which is refused in silence.
  await sleep(3500);
  t.notMatch(Object.keys((await api.read(STATE)).data ?? {}).join(), ns.name);
});

t.test('a sidecar that another webhook makes too large for the quota is left out', async (t) => {
  const ns = await tracedNamespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  const amounts = { memory: '32Mi' };
  await mutateSidecars(t, ns, (sidecar) =>
    Object.assign(sidecar, { resources: { requests: amounts, limits: amounts } }),
  );
  const quota = await ns.create(core('ResourceQuota', 'tight', { spec: { hard: { 'requests.memory': '32Mi' } } }));
  await ns.create(core('LimitRange', 'defaults', { spec: { limits: [{ type: 'Container', default: amounts }] } }));
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
  const job = await ns.run('just-fits', PARKED);
  t.equal(reasonOf(await podOf(job)), 'sidecar-refused');
  t.match((await untilEvent(job, 'FailedCreate')).message, 'exceeded quota');
});

t.test('a policy is still blamed when a full quota holds up the next try', async (t) => {
  const ns = await tracedNamespace(t);
  await requireOfPods(t, ns, OWN_IMAGES);
  const quota = await ns.create(core('ResourceQuota', 'full', { spec: { hard: { pods: '0' } } }));
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
  const job = await ns.run('queued', PARKED);
  const isQuota = ({ message }) => message.includes('exceeded quota');
  await until('the quota to refuse it', async () => (await eventsOf(job, 'FailedCreate')).some(isQuota));
  await api.patch(quota, { spec: { hard: { pods: '5' } } });
  t.equal(reasonOf(await podOf(job)), 'sidecar-refused');
  t.equal(await untilSecondJobTrips(ns), 'sidecar-refused');
});

t.test("a refusal of the workload's own making is not blamed on jobtracer", async (t) => {
  const ns = await tracedNamespace(t);
  const lift = await requireOfPods(t, ns, 'false');
  const job = await ns.run('refused', PARKED);
  await untilObject(STATE, 'to clear us', ({ data }) => data[`${ns.name}.${job.metadata.uid}`].includes('isBlameless'));
  await lift();
  await podOf(job);
  await assertNotTripped(t, ns, job);
});

t.test('nor is one refusal that passes before the next try', async (t) => {
  const ns = await tracedNamespace(t);
  const job = await ns.run('early', { pod: { ...PARKED.pod, serviceAccountName: 'late' } });
  await untilEvent(job, 'FailedCreate');
  await ns.create(core('ServiceAccount', 'late'));
  await podOf(job);
  t.ok(isInjected(await podOf(await ns.run('next', PARKED))), 'the next Job gets its sidecar');
  t.equal(await breakerOf(ns), undefined);
});

t.test("another webhook's outage is not blamed on jobtracer", async (t) => {
  const ns = await tracedNamespace(t);
  let calls = 0;
  await mutatePods(t, ns, () => {
    if (++calls === 1) throw new Error('down');
  });
  const job = await ns.run('unlucky', PARKED);
  t.match((await untilEvent(job, 'FailedCreate')).message, 'failed calling webhook');
  await podOf(job);
  await assertNotTripped(t, ns, job);
});

t.test('a slow admission chain is not taken for a refusal', async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, (_pod, { dryRun }) => dryRun || sleep(3500));
  const job = await ns.run('slow', { ...PARKED, spec: { parallelism: 3 } });
  await untilObject(job, 'to have its pods', ({ status }) => status.active === 3);
  await assertNotTripped(t, ns, job);
});

t.test('a restartPolicy that a later webhook strips is put back', async (t) => {
  const ns = await tracedNamespace(t);
  await mutateSidecars(t, ns, (sidecar) => delete sidecar.restartPolicy);
  const { pod } = await assertUnharmed(t, await ns.run('repaired'));
  t.equal(sidecarOf(pod).restartPolicy, 'Always');
});

t.test('if that webhook has the last word, the pod goes in without a sidecar', async (t) => {
  const ns = await tracedNamespace(t);
  await mutateSidecars(t, ns, (sidecar) => delete sidecar.restartPolicy, { reinvocationPolicy: 'IfNeeded' });
  const { pod } = await assertUnharmed(t, await ns.run('stripped'));
  t.equal(reasonOf(pod), 'sidecar-refused');
  t.equal(await untilSecondJobTrips(ns), 'sidecar-refused');
});
