// Few pods of many containers pass the default budget cheaply. PODS=2000 CONTAINERS=1 is the full size.
import t from 'tap';
import {
  assertOneTree,
  container,
  indexed,
  ofType,
  podsOf,
  recordedKubelet,
  spanNamed,
  startReceiver,
  traceOf,
} from '../../support/index.ts';
import { metric, tenant } from './tenant.ts';

const PODS = Number(process.env.PODS ?? 100);
const CONTAINERS = Number(process.env.CONTAINERS ?? 25);
const timeout = Math.max(240_000, PODS * 400);
const indexOf = (pod) => Number(pod.metadata.annotations['batch.kubernetes.io/job-completion-index']);
const fails = (index) => index % 10 === 9;
t.setTimeout(timeout);

t.test('a wide Indexed Job stays under 5 MB, with all of its failed pods', { timeout }, async (t) => {
  const kubelet = await recordedKubelet(t, { plan: (pod) => ({ exitCode: Number(fails(indexOf(pod))) }) });
  const receiver = await startReceiver(t);
  const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
  const job = await ns.record('wide', {
    containers: Array.from({ length: CONTAINERS }, (_, index) => container(`part-${index}`)),
    spec: indexed(PODS, { parallelism: 100, backoffLimit: null, backoffLimitPerIndex: 0 }),
  });
  const spans = await traceOf(job, receiver, { timeout });
  const pods = ofType(spans, 'pod');
  const failed = pods
    .filter(({ status }) => status === 'ERROR')
    .map(({ attributes }) => attributes['jobtracer.pod.index']);
  const bytes = receiver.requests.reduce((sum, request) => sum + request.bytes, 0);

  assertOneTree(t, spans);
  t.ok(bytes < 5e6, `${bytes} bytes, in ${spans.length} spans of ${pods.length} pods`);
  t.strictSame(
    failed.sort((a, b) => a - b),
    [...Array(PODS).keys()].filter(fails),
  );
  t.ok(pods.length < PODS / 2);
  t.equal(spanNamed(spans, 'wide').attributes['jobtracer.pods.omitted'], PODS - pods.length);
  t.equal(ofType(spans, 'container').length, pods.length * CONTAINERS, 'a pod is there whole or not at all');
  const shown = new Set(pods.map(({ resource }) => resource['k8s.pod.uid']));
  const left = (await podsOf(job)).filter(({ metadata }) => !shown.has(metadata.uid));
  t.ok(left.every(({ metadata }) => metadata.annotations['tracepusher/sidecar'] === 'over-budget'));
  t.ok((await metric('jobtracer_spans_dropped_total{cause="budget"}')) > 0);
});
