// Old sidecars and old marks outlive an upgrade. A change that fails here would split their traces or repeat their spans.
import t from 'tap';
import { contextOf, contextOnPod } from '../../../../lib/trace/context.ts';
import { jobSpanIdOf, traceIdOf } from '../../../../lib/trace/ids.ts';
import { formatReceipt, receiptOf } from '../../../../lib/trace/receipt.ts';
import { podSpanIdOf } from '../../../../lib/trace/spans/assemble.ts';
import { gapStages } from '../../../../lib/trace/spans/gaps.ts';
import { overdueStage, runningStage, runningTick } from '../../../../lib/trace/spans/progress.ts';
import { restartStages } from '../../../../lib/trace/spans/restarts.ts';
import { jobStall } from '../../../../lib/trace/spans/stalls.ts';
import { suspensionStages } from '../../../../lib/trace/spans/suspensions.ts';
import { markOn } from '../../../../webhook/controller/progress/mark.ts';
import {
  at,
  condition,
  deletedAt,
  event,
  exited,
  JOB_UID,
  job,
  jobHistory,
  jobSpans,
  main,
  pod,
  podHistory,
  podSpans,
  podsSeen,
  stamp,
} from './objects.ts';

// Each is the start of `printf %s SEED/KEY | sha256sum`.
t.test('IDs', async (t) => {
  t.equal(traceIdOf(JOB_UID), '5d1c2a7e90b44c1f8a360e7f4b9d2c58');
  t.equal(jobSpanIdOf(JOB_UID), 'b4e46c686ed9ce13');
  t.equal(podSpanIdOf(pod(), JOB_UID), 'ddf0fa69af3c7386');

  const status = main(exited(143, 3, 4), { restartCount: 1, lastState: exited(1, 1, 2) });
  const history = podHistory(pod({ meta: deletedAt(4), phase: 'Failed', ...status }), [event('Pulled', 0, '', 'main')]);
  t.strictSame(
    podSpans(history).map(({ name, spanId }) => `${name} ${spanId}`),
    [
      'pod 00f067aa0ba902b7',
      'schedule 25e1906af8a6082e',
      'start d0a6fe19ebb9185e',
      'pull image ba300090a38c14de',
      'terminate c308ace6a1eff3ae',
      'main 39c19b2df230bd35',
      'main 6868522a19963977',
    ],
  );

  const turns = [condition('Suspended', 0), condition('Suspended', 9, { status: 'False' })];
  const resumed = jobHistory(turns.map((turn) => job({ conditions: [turn] })));
  t.strictSame(
    jobSpans([...suspensionStages(resumed), jobStall(resumed, 1000)]).map(({ spanId }) => spanId),
    ['ee942ddc01997966', '7c30a3742aa3d1a6'],
  );
});

t.test('the keys from which later IDs are derived', async (t) => {
  const status = main(exited(0, 5, 6), { restartCount: 1, lastState: exited(1, 2, 3) });
  const spec = { restartPolicy: 'OnFailure' };
  const history = podHistory(pod({ meta: { creationTimestamp: stamp(1) }, spec, phase: 'Succeeded', ...status }));
  const [going, seen] = [jobHistory(job()), podsSeen([history])];
  const stages = [
    ...restartStages(history, 99),
    ...gapStages(going, seen),
    runningStage(going, seen, runningTick(going, 5000, at(9)), at(9)),
    overdueStage(going, seen, { text: '1s', ms: 1000 }, at(1)),
  ];
  t.strictSame(
    stages.map(({ key }) => key),
    ['backoff/main/1', 'gap/1767225601', 'finish', 'running/1767225605', 'overdue'],
  );
});

t.test('the receipt', async (t) => {
  const sidecar = { name: 'jobtracer', env: [{ name: 'JOBTRACER_CONTEXT' }] };
  const spec = { initContainers: [sidecar, { name: 'init' }], containers: [{ name: 'a' }, { name: 'b' }] };
  const read = (message) =>
    receiptOf(pod({ spec, initContainerStatuses: [{ name: 'jobtracer', state: exited(0, 0, 1, { message }) }] }));
  t.equal(formatReceipt(pod({ spec }), new Set(['init', 'b'])), 'jobtracer/1 sent=101;');
  t.strictSame(read('jobtracer/1 sent=101;'), new Set(['init', 'b']));
  t.strictSame(read('jobtracer/1 sent=10'), new Set(), 'one that was cut off lists nothing');
  t.strictSame(read('jobtracer/2 sent=101;'), new Set(), 'nor does one of an unknown version');
});

const CONTEXT =
  '{"v":1,"namespace":"batch","job":{"name":"report","uid":"5d1c2a7e-90b4-4c1f-8a36-0e7f4b9d2c58","created":1767225600000},' +
  '"cronJob":{"name":"nightly","uid":"c1"},' +
  '"parent":{"traceId":"0af7651916cd43dd8448eb211c80319c","spanId":"b7ad6b7169203331","sampled":true},' +
  '"resource":{"service.name":"k8s"},"failureLogs":false}';

const readContext = (text) => contextOnPod(pod({ meta: { annotations: { 'tracepusher/context': text } } }));

t.test("the pod's context", async (t) => {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name: 'nightly', uid: 'c1' }];
  const { parent, resource, failureLogs } = JSON.parse(CONTEXT);
  t.equal(JSON.stringify(contextOf(job({ meta: { ownerReferences } }), { parent, resource, failureLogs })), CONTEXT);
  t.strictSame(readContext(CONTEXT), JSON.parse(CONTEXT));
});

t.test('a context that was edited out of shape is no context', async (t) => {
  const whole = JSON.parse(CONTEXT);
  for (const change of [
    { v: 2 },
    { namespace: 'other' },
    { job: null },
    { job: { ...whole.job, created: 9e15 } },
    { job: { ...whole.job, uid: [JOB_UID] } },
    { cronJob: 'nightly' },
    { parent: { traceId: { toString: 1 } } },
    { resource: { team: { toString: 1 } } },
    { namedCollector: {} },
  ]) {
    t.equal(readContext(JSON.stringify({ ...whole, ...change })), undefined, JSON.stringify(change));
  }
});

t.test('the mark', async (t) => {
  const read = (text) => markOn(job({ meta: { annotations: { 'tracepusher/sent': text } } }));
  for (const text of [
    '{"v":1,"uid":"5d1c2a7e-90b4-4c1f-8a36-0e7f4b9d2c58","done":true}',
    '{"v":1,"uid":"5d1c2a7e-90b4-4c1f-8a36-0e7f4b9d2c58","parent":"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01","sent":["job","stalled"]}',
  ]) {
    t.strictSame(read(text), JSON.parse(text));
  }
  t.equal(read('{"v":1,"uid":"another","done":true}'), undefined);
});
