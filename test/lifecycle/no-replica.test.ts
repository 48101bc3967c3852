import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { untilCondition } from '../e2e/delivery/tenant.ts';
import { STATE } from '../e2e/harm/outcome.ts';
import {
  api,
  assertOneTree,
  ended,
  endingOf,
  indexed,
  isDelivered,
  jobTracer,
  leaseIn,
  namespace,
  ofType,
  podOf,
  recordedKubelet,
  restoreServiceAfter,
  scaleService,
  sidecarOf,
  spanNamed,
  startReceiver,
  traceOf,
  until,
} from '../support/index.ts';
import { CRD, deleteDefinition } from './operator.ts';

await restoreServiceAfter(t);
const receiver = await startReceiver(t);
const kubelet = await recordedKubelet(t, {
  plan: ({ metadata }) => ({ runMs: metadata.name.startsWith('halfway-1') ? Infinity : 0 }),
});
const ns = await namespace(t, { tracer: receiver.tracer });
const recorded = (name, spec?) => ns.run(name, { pod: kubelet.placement, spec });

t.test('a replica that returns sends what happened without it, and nothing twice', async (t) => {
  const old = await recorded('old');
  const halfway = await recorded('halfway', indexed(2));
  const oldSpans = await traceOf(old, receiver);
  await until('the first pod of two', () => ofType(receiver.spansOf(halfway), 'pod').length === 1);
  await api.delete(STATE);
  await until('jobtracer-state to be made again', () => api.read(STATE));

  await scaleService(0);
  await kubelet.endAll();
  const unseen = await ended(await ns.run('unseen', { script: 'exit 4' }));
  t.equal(sidecarOf(await podOf(unseen)), undefined, 'its pod was admitted as it was');
  await scaleService(1);

  const spans = await traceOf(unseen, receiver);
  assertOneTree(t, spans);
  t.has(spanNamed(spans, 'main'), { status: 'ERROR', attributes: { exit_code: '4' } });
  t.equal(spanNamed(spans, 'unseen').end, Date.parse(endingOf(unseen).lastTransitionTime));
  const halves = await traceOf(halfway, receiver);
  assertOneTree(t, halves);
  t.equal(ofType(halves, 'container').length, 2);
  t.equal(receiver.spansOf(old).length, oldSpans.length, 'the old Job is not sent again');
});

t.test('a first install sends the Jobs that still run, and no history', async (t) => {
  await scaleService(0);
  const history = await ended(await recorded('history'));
  const running = await recorded('halfway-1');
  await kubelet.untilRunning(1);
  // The cluster's times are whole seconds.
  await sleep(Math.max(0, Date.parse(endingOf(history).lastTransitionTime) + 1100 - Date.now()));
  await api.delete(STATE);
  await api.delete(leaseIn());
  await api.create(STATE);
  await scaleService(2);
  await kubelet.endAll();

  assertOneTree(t, await traceOf(running, receiver));
  t.strictSame(receiver.spansOf(history), []);
  t.notOk(isDelivered(await api.read(history)), 'nor is it written to');
});

t.test('JobTracers are seen again as soon as their CRD is restored', async (t) => {
  const { spec } = await api.read(CRD);
  await deleteDefinition();
  // Long enough for a watch that takes this for a refusal to pause for 10 s or more.
  await sleep(14_000);
  await api.create({ ...CRD, spec });
  const tracer = await until('the CRD to be served', () => ns.create(jobTracer(receiver.tracer)));
  const began = Date.now();
  await untilCondition(tracer, 'Tracing');
  t.ok(Date.now() - began < 6000, `${Date.now() - began} ms`);
});
