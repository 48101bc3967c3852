// A 2,000-pod Job at full size, from the ledger to a receiver. test/e2e/delivery/budget.test.ts does it on the cluster.
import { hash } from 'node:crypto';
import t from 'tap';
import { isSampled, sampledShare } from '../../../../../lib/trace/budget.ts';
import { jobSpanIdOf } from '../../../../../lib/trace/ids.ts';
import { jobScope, podScope, podSpanIdOf, toSpan } from '../../../../../lib/trace/spans/assemble.ts';
import { due } from '../../../../../webhook/controller/jobs/due.ts';
import { JobStore } from '../../../../../webhook/controller/jobs/job-store.ts';
import { jobTracing } from '../../../../../webhook/policy/job-tracing.ts';
import { standalonePolicy } from '../../../../../webhook/policy/namespace-policy.ts';
import { readSettings } from '../../../../../webhook/settings.ts';
import { startReceiver } from '../../../../support/receiver.ts';
import { finalStatus, runningStatus } from '../../../../support/recorded-status.ts';
import { connect } from '../../../lib/otlp/spans.ts';

const PODS = 2000;
const START = Date.parse('2026-01-01T00:00:00Z');
const stamp = (seconds) => new Date(START + seconds * 1000).toISOString();
const uidOf = (name) => hash('md5', name).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
const settings = readSettings({ JOBTRACER_SIDECAR_IMAGE: 'sidecar', OTEL_EXPORTER_OTLP_ENDPOINT: 'otel' });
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
    'tracepusher/sidecar': isSampled(id, sampledShare(job, { spec }, settings.spanBudget)) ? 'injected' : 'over-budget',
  };
  return { metadata: { ...metadataOf(`${name}-${index}-x7k2p`), ownerReferences, annotations }, spec };
}

async function traceOf(t, outcomeAt) {
  const tracing = jobTracing(job, undefined, standalonePolicy(settings.defaultDestination));
  const ledger = new JobStore(true);
  const spans = [];
  const send = ({ metadata }, scope) => {
    const entry = ledger.find(metadata.uid);
    for (const stage of due(entry, tracing, settings, Date.now() + 60_000).stages) {
      entry.sent.add(stage.key);
      spans.push(toSpan(stage, scope));
    }
  };
  ledger.observeJob(job);
  for (let index = 0; index < PODS; index++) {
    const pod = podAt(index);
    for (const status of [
      runningStatus(pod, START + 5000),
      finalStatus(pod, START + 5000, START + 9000, outcomeAt(index)),
    ]) {
      ledger.observePod({ ...pod, status });
      send(pod, podScope(tracing.context, pod, podSpanIdOf(pod, job.metadata.uid), 'service'));
    }
  }
  const conditions = [{ type: 'Failed', status: 'True', reason: 'FailedIndexes', lastTransitionTime: stamp(10) }];
  ledger.observeJob({ ...job, status: { conditions } });
  send(job, jobScope(tracing.context));

  const receiver = await startReceiver(t);
  await connect(t, 'http/protobuf', receiver).send(spans);
  const pods = receiver.spans.filter(({ attributes }) => attributes.type === 'pod');
  const failed = pods.filter(({ status }) => status === 'ERROR').length;
  const [{ bytes }] = receiver.requests;
  t.ok(bytes < 5e6, `${bytes} bytes, ${spans.length} spans, ${pods.length} pods, ${failed} of them failed`);
  t.ok(spans.length <= settings.spanBudget);
  t.equal(spans.at(-1).attributes['jobtracer.pods.omitted'], PODS - pods.length, 'the job span counts the rest');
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
