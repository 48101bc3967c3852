// Cases that need a second clock, a reboot or thousands of pods.
import t from 'tap';
import { observeEvent } from '../../../../../lib/trace/history/events.ts';
import { jobEnding } from '../../../../../lib/trace/history/job-history.ts';
import { jobSpanIdOf } from '../../../../../lib/trace/ids.ts';
import {
  at,
  condition,
  event,
  exited,
  JOB_UID,
  job,
  jobHistory,
  main,
  POD_SPAN_ID,
  pod,
  running,
  waiting,
} from '../../../lib/trace/objects.ts';
import { ownerReferences, planning } from './planning.ts';

/** Gives a function that observes a pod's version and Events, and plans for it at `now`. */
function storeWith(owner) {
  const it = planning();
  it.store.observeJob(owner);
  it.reconcile(owner);
  return (version, now, events = []) => {
    it.now = now;
    it.store.observePod(version);
    for (const each of events) it.store.observeEvent(version.metadata.uid, observeEvent(each), 'batch');
    const { send, wakeAt, finish } = it.reconcile(version);
    return { stages: send, wakeAt, isComplete: finish };
  };
}

t.test('the first few stuck pods outside the sample of a large Job are reported', async (t) => {
  const take = storeWith(job({ spec: { completions: 2000 } }));
  const annotations = {
    'tracepusher/span-id': jobSpanIdOf(JOB_UID),
    'tracepusher/pod-span-id': POD_SPAN_ID,
    'tracepusher/sidecar': 'over-budget',
  };
  const stuck = (index) =>
    pod({ name: `stuck-${index}`, meta: { ownerReferences, annotations }, ...main(waiting('ImagePullBackOff')) });
  t.strictSame(take(stuck(0), at(299)), { stages: [], wakeAt: at(300), isComplete: false });
  const stalls = Array.from({ length: 20 }, (_, index) => take(stuck(index), at(300)).stages)
    .flat()
    .filter(({ key }) => key === 'stalled');
  t.strictSame(
    stalls.map(({ error }) => error),
    Array(5).fill('ImagePullBackOff'),
  );
});

t.test('an init container that runs again after a reboot has one span for each run', async (t) => {
  const take = storeWith(job());
  const spec = { restartPolicy: 'OnFailure', initContainers: [{ name: 'setup', image: 'app:1' }] };
  const runsAt = (status) =>
    take(pod({ meta: { ownerReferences }, spec, initContainerStatuses: [{ name: 'setup', ...status }] }), at(100))
      .stages.filter(({ name }) => name === 'setup')
      .map(({ key, start }) => [key, start]);
  const first = exited(0, 1, 2, { containerID: 'containerd://a' });
  const second = exited(0, 50, 51, { containerID: 'containerd://b' });
  t.strictSame(runsAt({ restartCount: 0, state: first }), [['container/setup', at(1)]]);
  t.strictSame(runsAt({ restartCount: 1, state: second, lastState: first }), [['run/setup/1', at(50)]]);
});

t.test("a pull is told whole, though the kubelet's Events trail the pod's end", async (t) => {
  const conditions = [condition('PodScheduled', 0)];
  const over = pod({ meta: { ownerReferences }, phase: 'Succeeded', conditions, ...main(exited(0, 3, 4)) });
  const [pulling, pulled] = [event('Pulling', 1, '', 'main'), event('Pulled', 2, 'Successfully pulled', 'main')];
  const pullsIn = ({ stages }) => stages.filter(({ name }) => name === 'pull image');

  const take = storeWith(job());
  t.ok(
    take(over, at(6)).stages.some(({ key }) => key === 'pod'),
    'the other spans do not wait',
  );
  t.strictSame(take(over, at(7)), { stages: [], wakeAt: at(12), isComplete: false });
  t.strictSame(pullsIn(take(over, at(8), [pulling])), []);
  t.has(pullsIn(take(over, at(9), [pulled])), [
    { start: at(1), end: at(2), attributes: { 'jobtracer.image.cached': false } },
  ]);
  t.ok(take(over, at(9)).isComplete);

  const unreported = storeWith(job());
  unreported(over, at(6));
  t.ok(unreported(over, at(12)).isComplete, 'Events that were dropped are not awaited for ever');
});

t.test('exits that never follow a final phase hold the pod and its Job for 30 s, or until it is gone', async (t) => {
  const owner = job({ failed: 1, conditions: [condition('Failed', 5)] });
  const stale = pod({ meta: { ownerReferences }, phase: 'Failed', ...main(running(1)) });
  function typesAfter(ms, departure?) {
    const it = planning(at(5));
    it.store.observeJob(owner);
    it.store.observePod(stale, departure);
    it.state.role = 'standby';
    it.reconcile(owner);
    it.state.role = 'leader';
    it.now += ms;
    const stages = [stale, owner].flatMap((object) => it.reconcile(object).send);
    return stages.flatMap(({ type }) => (type === 'wait' ? [] : type));
  }
  t.strictSame(typesAfter(29_000), []);
  t.strictSame(typesAfter(31_000), ['pod', 'container', 'job']);
  t.strictSame(typesAfter(2000, 'seen'), ['pod', 'container', 'job']);
});

t.test('a healthy Job is not reported as stalled', async (t) => {
  function stallsOf(owner, laterMs, events = []) {
    const it = planning(at(86_400));
    it.store.observeJob(owner);
    for (const each of events) it.store.observeEvent(JOB_UID, observeEvent(each), 'batch');
    it.now += laterMs;
    return it.reconcile(owner).send.filter(({ key }) => key === 'stalled').length;
  }
  t.equal(stallsOf(job(), 5000), 0, 'when its parallelism has just been raised from zero');
  t.equal(stallsOf(job(), 30_000), 1, 'unless no pod follows');
  const longAgo = [event('FailedCreate', 1, 'exceeded quota')];
  t.equal(stallsOf(job({ failed: 1 }), 3_600_000, longAgo), 0, 'for a refusal from before a pod that is gone');
});

t.test("a Job that ended and was deleted keeps its outcome, though the service's clock is behind", async (t) => {
  const history = jobHistory(job({ conditions: [condition('Complete', 10)] }));
  t.has(jobEnding({ ...history, goneAt: at(9) }), { outcome: 'Complete', at: at(10) });
});
