import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { assertNothingLost } from '../chaos/verdict.ts';
import { planJob, QUICK_SHAPES, startWorkload } from '../chaos/workload.ts';
import { restartWatchers } from '../cluster/components.ts';
import { apiConnectionsOf, countAttempts, metricOf, refuse, replicas, silence } from '../support/faults.ts';
import {
  api,
  container,
  isRunning,
  killApiServer,
  namespace,
  podOf,
  podsOf,
  recordedKubelet,
  spanNamed,
  spansUntil,
  startApiServer,
  startReceiver,
  until,
} from '../support/index.ts';

const OUTAGE_MS = 4000;
const fleeting = (index) => index < 5 && { ...planJob('api', index, QUICK_SHAPES), isFleeting: true, seconds: 0 };

/** A real pod whose sidecar is watching, and whose containers each end when the test connects to them. */
async function watchedPod(t, receiver) {
  const ns = await namespace(t, { tracer: { ...receiver.tracer, sidecar: 'Always' } });
  const ports = { first: 9001, second: 9002, last: 9003 };
  const containers = Object.entries(ports).map(([name, port]) => container(name, `nc -l -p ${port}; true`));
  const job = await ns.run('watched', { containers, pod: { terminationGracePeriodSeconds: 5 } });
  const pod = await podOf(job, isRunning);
  const has = (name) => (spans) => spans.some((span) => span.name === name);
  async function end(name) {
    // The container may not be listening yet.
    await until(`${name} to listen`, async () => {
      const socket = connect(ports[name], pod.status.podIP);
      await once(socket, 'connect');
      return socket.end().resume();
    });
    return spanNamed(await spansUntil(job, has(name), receiver), name);
  }
  await end('first');
  return { pod, end };
}

t.test('connections go silent', async (t) => {
  const [receiver, own] = [await startReceiver(t), await startReceiver(t)];
  const workload = await startWorkload(t, receiver.tracer);
  const { pod, end } = await watchedPod(t, own);
  const { leader, all } = await replicas();
  const attempts = await countAttempts(t, leader);
  const began = Date.now();
  const silenced = await Promise.all([pod, ...all].map((each) => silence(t, each)));
  t.ok(silenced.every((ports) => ports.length > 0));

  const [span] = await Promise.all([end('second'), workload.stream(0, fleeting)]);
  t.equal(span.attributes['jobtracer.emitter'], 'sidecar', 'the sidecar watches again');
  t.equal((await assertNothingLost(t, workload, receiver.spans)).repeats, 0);
  t.comment(`recovered in ${Date.now() - began} ms, with ${await attempts()} new connections`);
  t.ok((await attempts()) < 60, 'with no storm');
  t.equal((await replicas()).leader.metadata.name, leader.metadata.name, 'and the same leader');
});

t.test('the API server restarts, and so every watch expires', async (t) => {
  t.teardown(startApiServer);
  const [receiver, own] = [await startReceiver(t), await startReceiver(t)];
  const workload = await startWorkload(t, receiver.tracer);
  const { pod, end } = await watchedPod(t, own);
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
  const doomed = await (await namespace(t, { tracer: own.tracer })).run('doomed', { pod: kubelet.placement });
  await until('the leader to know the Job', async () => (await api.read(doomed)).metadata.annotations);
  const { leader, all } = await replicas();
  const counters = () =>
    Promise.all(['objects_vanished', 'watch_gaps'].map((name) => metricOf(leader, `jobtracer_${name}_total`)));
  const before = await counters();

  // The replicas miss both a deletion before the restart, which nothing remembers, and whole Jobs after it.
  const mend = await refuse(t, all);
  await api.delete(doomed);
  await until('its pod to go', async () => (await podsOf(doomed)).length === 0);
  await killApiServer();
  const attempts = await Promise.all([leader, pod].map((each) => countAttempts(t, each)));
  await sleep(OUTAGE_MS);
  const [ofService, ofSidecar] = await Promise.all(attempts.map((count) => count()));
  t.ok(ofService < 120, `the service backs off: ${ofService} tries`);
  t.ok(ofSidecar > 0 && ofSidecar < 8, `and so does the sidecar: ${ofSidecar}`);

  await startApiServer();
  await restartWatchers();
  await workload.stream(0, fleeting);
  await workload.untilEnded();
  await until('the Jobs to go', async () => (await api.list('v1', 'Pod', workload.ns.name)).length === 0);
  t.strictSame(await apiConnectionsOf(leader), [], 'all of it unwatched');
  await mend();

  t.equal((await end('second')).attributes['jobtracer.emitter'], 'sidecar', 'the sidecar watches again');
  await assertNothingLost(t, workload, receiver.spans);
  const spans = await spansUntil(doomed, (found) => found.some(({ name }) => name === 'doomed'), own);
  t.equal(spanNamed(spans, 'doomed').attributes['jobtracer.job.outcome'], 'Unknown');
  const [vanished, gaps] = (await counters()).map((count, index) => count - before[index]);
  t.ok(vanished >= 1 && gaps >= 2, `${vanished} vanished objects and ${gaps} gaps are counted`);
});
