// Jobs and JobTracers have a watch each, so a replica can hear of their changes in either order.
import t from 'tap';
import { jobSpanIdOf } from '../../../../../lib/trace/ids.ts';
import { at, condition, JOB_UID, job, POD_SPAN_ID, pod } from '../../../lib/trace/objects.ts';
import { ownerReferences, planning, policyFor } from './planning.ts';

const admitted = { 'tracepusher/span-id': jobSpanIdOf(JOB_UID), 'tracepusher/pod-span-id': POD_SPAN_ID };

const routeIn = ({ routing: { route } }) => route.destination?.collector.url ?? route;

/** Routes a new Job by a JobTracer, lets `meanwhile` happen, and gives its route once the JobTracer is gone. */
function routeAfterDeletion({
  collectorEndpoint = 'otel.obs',
  laterMs = 0,
  isDeletionFirst = false,
  meanwhile = (_store) => {},
} = {}) {
  const it = planning();
  it.state.policy = policyFor(collectorEndpoint);
  it.store.observeJob(job());
  it.reconcile(job());
  it.state.policy = undefined;
  if (isDeletionFirst) it.reconcile(job());
  meanwhile(it.store);
  it.now += laterMs;
  return routeIn(it.reconcile(job()));
}

const withPod =
  (annotations, status = {}) =>
  (store) =>
    store.observePod(pod({ meta: { ownerReferences, annotations }, ...status }));

t.test("a Job that is heard of just before its JobTracer's deletion is not traced", async (t) => {
  t.equal(routeAfterDeletion(), 'untraced');
  t.equal(routeAfterDeletion({ laterMs: 4000, meanwhile: withPod({}) }), 'untraced', 'with a pod left untouched');
  t.equal(routeAfterDeletion({ isDeletionFirst: true, laterMs: 60_000 }), 'untraced', 'nor later');
  t.equal(routeAfterDeletion({ collectorEndpoint: 'ftp://otel' }), 'untraced', 'nor held');
});

t.test('a trace that has begun outlives its JobTracer', async (t) => {
  const beginnings = {
    'a pod was admitted': { meanwhile: withPod(admitted) },
    'that pod was heard of last': { isDeletionFirst: true, meanwhile: withPod(admitted) },
    'a pod has ended': { meanwhile: withPod({}, { phase: 'Succeeded' }) },
    "a span of the Job's was sent": {
      meanwhile: (store) => store.progress(JOB_UID, { sent: ['suspended'] }),
    },
    "a span of a pod's was sent": {
      meanwhile: (store) => {
        withPod({})(store);
        store.progress(pod().metadata.uid, { sent: ['schedule'] });
      },
    },
    'the Job is no longer new': { laterMs: 5000 },
  };
  for (const [name, beginning] of Object.entries(beginnings))
    t.equal(routeAfterDeletion(beginning), 'http://otel.obs:4318/v1/traces', name);
  t.equal(routeAfterDeletion({ collectorEndpoint: 'ftp://otel', laterMs: 5000 }), 'held');
});

t.test('for an hour, and then waits for new settings', async (t) => {
  const it = planning(at(10));
  const ended = job({ conditions: [condition('Complete', 10)] });
  // A standby sends nothing, like a leader whose collector is down.
  it.state.role = 'standby';
  it.store.observeJob(ended);
  it.reconcile(ended);
  it.now = at(7200);
  it.state.policy = undefined;
  t.has(
    it.reconcile(ended),
    { routing: { route: { isTraced: true } }, wakeAt: at(10_800) },
    'however long it had waited',
  );
  it.now = at(10_800);
  t.equal(routeIn(it.reconcile(ended)), 'held');
  it.state.policy = { ...policyFor('other.obs'), since: it.now };
  t.equal(routeIn(it.reconcile(ended)), 'http://other.obs:4318/v1/traces');
});
