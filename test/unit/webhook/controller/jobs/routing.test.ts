// Jobs and JobTracers have a watch each, so a replica can hear of their changes in either order.
import t from 'tap';
import { jobSpanIdOf } from '../../../../../lib/trace/ids.ts';
import { JobStore } from '../../../../../webhook/controller/jobs/job-store.ts';
import { routeJob } from '../../../../../webhook/controller/jobs/routing.ts';
import { namespacePolicy } from '../../../../../webhook/policy/namespace-policy.ts';
import { JOB_UID, job, POD_SPAN_ID, pod, stamp } from '../../../lib/trace/objects.ts';

const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'report', uid: JOB_UID, controller: true }];
const admitted = { 'tracepusher/span-id': jobSpanIdOf(JOB_UID), 'tracepusher/pod-span-id': POD_SPAN_ID };

/** Routes a new Job by a JobTracer, lets `meanwhile` happen, and gives its route once the JobTracer is gone. */
function routeAfterDeletion({
  collectorEndpoint = 'otel.obs',
  laterMs = 0,
  isDeletionFirst = false,
  meanwhile = (_ledger) => {},
} = {}) {
  const metadata = { name: 'tracer', namespace: 'batch', creationTimestamp: stamp(0) };
  const policy = namespacePolicy(undefined, [{ metadata, spec: { collectorEndpoint } }], { allowlist: [] });
  const ledger = new JobStore(true);
  ledger.observeJob(job());
  const entry = ledger.find(JOB_UID);
  entry.route = routeJob(entry, policy, 0, entry.firstSeenAt).route;
  entry.lastPolicy = policy;
  if (isDeletionFirst) entry.route = routeJob(entry, undefined, 0, entry.firstSeenAt).route;
  meanwhile(ledger);
  const { route } = routeJob(entry, undefined, 0, entry.firstSeenAt + laterMs);
  return route.destination?.collector.url ?? route;
}

const withPod =
  (annotations, status = {}) =>
  (ledger) =>
    ledger.observePod(pod({ meta: { ownerReferences, annotations }, ...status }));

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
      meanwhile: (ledger) => ledger.observeReport(JOB_UID, { sent: ['suspended'] }),
    },
    "a span of a pod's was sent": {
      meanwhile: (ledger) => {
        withPod({})(ledger);
        ledger.observeReport(pod().metadata.uid, { sent: ['schedule'] });
      },
    },
    'the Job is no longer new': { laterMs: 5000 },
  };
  for (const [name, beginning] of Object.entries(beginnings))
    t.equal(routeAfterDeletion(beginning), 'http://otel.obs:4318/v1/traces', name);
  t.equal(routeAfterDeletion({ collectorEndpoint: 'ftp://otel', laterMs: 5000 }), 'held');
});
