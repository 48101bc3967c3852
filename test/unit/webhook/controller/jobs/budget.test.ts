// A 2,000-pod Job at full size, from the store to a receiver. test/e2e/delivery/budget.test.ts does it on the cluster.
import { hash } from 'node:crypto';
import t from 'tap';
import { isSampled, sampledShare } from '../../../../../lib/trace/budget.ts';
import { jobSpanIdOf } from '../../../../../lib/trace/ids.ts';
import { toSpan } from '../../../../../lib/trace/spans/assemble.ts';
import { tracingOf } from '../../../../../webhook/controller/jobs/records.ts';
import { scopeOf } from '../../../../../webhook/controller/jobs/stages.ts';
import { startReceiver } from '../../../../support/receiver.ts';
import { finalStatus, runningStatus } from '../../../../support/recorded-status.ts';
import { connect } from '../../../lib/otlp/spans.ts';
import { planning, SETTINGS } from './planning.ts';

const PODS = 2000;
const START = Date.parse('2026-01-01T00:00:00Z');
const stamp = (seconds) => new Date(START + seconds * 1000).toISOString();
const uidOf = (name) => hash('md5', name).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
const name = 'nightly-customer-report-29453760';
const metadataOf = (own) => ({
  name: own,
  namespace: 'billing-production',
  uid: uidOf(own),
  creationTimestamp: stamp(0),
});
const containers = [{ name: 'report', image: 'registry.example/billing/customer-report:2026.01.01' }];
const spec = { restartPolicy: 'Never', nodeName: 'ip-10-120-33-207.eu-central-1.compute.internal', containers };
const job = { metadata: metadataOf(name), spec: { completions: PODS, parallelism: 100, template: { spec } } };

/** As admission leaves it: pods in the sample have a sidecar, so nothing can keep them out of the trace. */
function podAt(index) {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: job.metadata.uid, controller: true }];
  const id = hash('md5', `${index}`).slice(0, 16);
  const annotations = {
    'batch.kubernetes.io/job-completion-index': `${index}`,
    'tracepusher/span-id': jobSpanIdOf(job.metadata.uid),
    'tracepusher/pod-span-id': id,
    'tracepusher/sidecar': isSampled(id, sampledShare(job, { spec }, SETTINGS.spanBudget)) ? 'injected' : 'over-budget',
  };
  return { metadata: { ...metadataOf(`${name}-${index}-x7k2p`), ownerReferences, annotations }, spec };
}

async function traceOf(t, outcomeAt) {
  const it = planning(START);
  const spans = [];
  function send(object) {
    const record = it.store.find(object.metadata.uid);
    it.now += 10_000;
    for (const stage of it.reconcile(object).send)
      spans.push(toSpan(stage, scopeOf(record, tracingOf(record).context)));
  }
  it.store.observeJob(job);
  send(job);
  for (let index = 0; index < PODS; index++) {
    const pod = podAt(index);
    for (const status of [
      runningStatus(pod, START + 5000),
      finalStatus(pod, START + 5000, START + 9000, outcomeAt(index)),
    ]) {
      it.store.observePod({ ...pod, status });
      send(pod);
    }
  }
  const conditions = [{ type: 'Failed', status: 'True', reason: 'FailedIndexes', lastTransitionTime: stamp(10) }];
  it.store.observeJob({ ...job, status: { conditions } });
  send(job);

  const receiver = await startReceiver(t);
  await connect(t, 'http/protobuf', receiver).send(spans);
  const pods = receiver.spans.filter(({ attributes }) => attributes.type === 'pod');
  const failed = pods.filter(({ status }) => status === 'ERROR').length;
  const [{ bytes }] = receiver.requests;
  t.ok(bytes < 5e6, `${bytes} bytes, ${spans.length} spans, ${pods.length} pods, ${failed} of them failed`);
  t.ok(spans.length <= SETTINGS.spanBudget);
  t.equal(
    spans.find(({ attributes }) => attributes.type === 'job').attributes['jobtracer.pods.omitted'],
    PODS - pods.length,
    'the job span counts the rest',
  );
  return { failed, succeeded: pods.length - failed };
}

t.test('every failed pod is there, and a sample of the others, even if the failures come last', async (t) => {
  const { failed, succeeded } = await traceOf(t, (index) => ({ exitCode: Number(index >= PODS - 500) }));
  t.equal(failed, 500);
  t.ok(succeeded > 100);
});

t.test('when every pod fails, hundreds are there', async (t) => {
  t.ok((await traceOf(t, () => ({ exitCode: 1 }))).failed > 600);
});

t.test('the longest termination messages do not burst the budget', async (t) => {
  t.ok((await traceOf(t, () => ({ exitCode: 1, message: 'x'.repeat(4096) }))).failed > 300);
});
