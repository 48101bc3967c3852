import t from 'tap';
import { foldIntoEvents, observeEvent } from '../../../../lib/trace/history/events.ts';
import { describe } from '../../../../lib/trace/spans/causes.ts';
import { jobStage } from '../../../../lib/trace/spans/job.ts';
import { podFailure } from '../../../../lib/trace/spans/pod-failure.ts';
import { podState } from '../../../../lib/trace/spans/pod-state.ts';
import { jobStall, podStall } from '../../../../lib/trace/spans/stalls.ts';
import { suspensionStages } from '../../../../lib/trace/spans/suspensions.ts';
import {
  at,
  condition,
  contextFor,
  deletedAt,
  event,
  exited,
  job,
  jobHistory,
  main,
  pod,
  podHistory,
  podSpans,
  running,
  stamp,
  waiting,
} from './objects.ts';

const FIVE_MINUTES = 300_000;
const creating = pod(main(waiting('ContainerCreating')));
const pulling = event('Pulling', 5, 'Pulling image "app:1"', 'main');
const afterInit = (state) =>
  pod({
    spec: { initContainers: [{ name: 'init' }] },
    initContainerStatuses: [{ name: 'init', restartCount: 0, state }],
  });

t.test('when a pod stalls', async (t) => {
  const stall = (...args) => {
    const stage = podStall(podHistory(...args), FIVE_MINUTES);
    return stage && `${stage.attributes.reason} at ${(stage.end - at(0)) / 1000}`;
  };
  const mount = event('FailedMount', 1, 'timed out');
  t.equal(stall(creating), 'NotStarted at 300');
  t.equal(stall(creating, [mount]), 'FailedMount at 300');
  t.equal(stall(creating, [pulling]), 'Pulling at 900', 'a pull gets 10 minutes more');
  t.equal(stall(creating, [mount, pulling]), 'Pulling at 900', 'a mount that has since worked is no cause');
  t.equal(stall(creating, [pulling, event('Failed', 9, 'Failed to pull image', 'main')]), 'ErrImagePull at 300');
  t.equal(stall(creating, [pulling, event('Pulled', 480, '', 'main')]), 'NotStarted at 780', 'not as a slow pull ends');
  t.equal(stall(pod({ spec: { containers: [{ name: 'main' }, { name: 'next' }] } }), [pulling]), 'Pulling at 900');
  t.equal(stall(afterInit(running(1))), undefined, 'a long init container is at work');
  t.equal(stall(afterInit(exited(0, 1, 1000))), 'NotStarted at 1300');
  t.equal(stall(pod(main(running(1)))), undefined);
});

t.test('when a Job stalls', async (t) => {
  const stall = (fields) => jobStall(jobHistory(job(fields)), FIVE_MINUTES);
  t.hasStrict(stall({}), { end: at(300), error: 'NoPods: No pod has been created for this Job' });
  t.equal(stall({ startTime: stamp(1000) }).end, at(1300), 'it counts from a resumption');
  const resuming = { spec: { suspend: false }, conditions: [condition('Suspended', 0)] };
  for (const fields of [{ spec: { suspend: true } }, { spec: { parallelism: 0 } }, { active: 1 }, resuming])
    t.equal(stall(fields), undefined);
});

t.test('a Job that has had pods stalls only while its next one is refused', async (t) => {
  const stall = (events, lastPodEnd) => jobStall(jobHistory(job({ failed: 1 }), events), FIVE_MINUTES, at(lastPodEnd));
  const refusal = { ...event('FailedCreate', 60, 'exceeded quota'), lastTimestamp: stamp(200) };
  t.hasStrict(stall([refusal], 50), { start: at(60), end: at(360), error: 'FailedCreate: exceeded quota' });
  t.equal(stall([refusal], 100).start, at(100), 'it counts from when the last pod ended');
  const retries = [11, 13, 17, 250].map((time) => event('FailedCreate', time, `pod ${time} exceeded quota`));
  t.hasStrict(stall(retries, 12), { start: at(13), error: 'FailedCreate: pod 250 exceeded quota' });
  t.equal(stall([refusal], 300), undefined, 'a pod has run since');
  t.equal(stall([], 50), undefined, 'the pause before a retry is no stall');
});

t.test("a pod's state in plain words", async (t) => {
  for (const [words, object, events] of [
    ['waiting Unscheduled', pod({ spec: { nodeName: undefined } })],
    ['waiting CreateContainerConfigError', pod(main(waiting('CreateContainerConfigError')))],
    ['starting', creating],
    ['starting Pulling', creating, [pulling]],
    ['starting', afterInit(exited(0, 1, 2))],
    ['running', afterInit(running(1))],
    ['running', pod(main(running(1), { ready: true }))],
    ['not ready Unhealthy', pod(main(running(1))), [event('Unhealthy', 2, 'Readiness probe failed', 'main')]],
    ['not ready CrashLoopBackOff', pod(main(waiting('CrashLoopBackOff'), { lastState: exited(1, 1, 2) }))],
    ['terminating', pod({ meta: deletedAt(5), ...main(running(1)) })],
    ['succeeded', pod({ phase: 'Succeeded', ...main(exited(0, 1, 2)) })],
    ['failed Error', pod({ phase: 'Failed', ...main(exited(1, 1, 2)) })],
    ['failed OutOfcpu', pod({ phase: 'Failed', reason: 'OutOfcpu' })],
  ]) {
    const { state, why } = podState(podHistory(object, events));
    t.equal(`${state} ${why?.reason ?? ''}`.trim(), words, words);
  }
});

t.test('the root cause', async (t) => {
  const cause = (fields, pods, events?) => {
    const failures = pods.flatMap((each) => podFailure(podHistory(each)) ?? []);
    return jobStage(jobHistory(job(fields), events), { failures, omitted: 0 }, contextFor(job())).error;
  };
  const failed = (reason) => ({ conditions: [condition('Failed', 100, { reason })] });
  const [backoff, deadline] = [failed('BackoffLimitExceeded'), failed('DeadlineExceeded')];
  const stopped = (name, status) => pod({ name, meta: deletedAt(100), phase: 'Failed', ...status });
  const crashed = pod({ name: 'crashed', phase: 'Failed', ...main(exited(3, 1, 50)) });
  const stuck = stopped('stuck', main(waiting('ErrImagePull', 'no such image')));
  const busy = stopped('busy', main(exited(1, 1, 100)));
  const restarted = (time) =>
    stopped('again', main(exited(143, time, 101), { restartCount: 1, lastState: exited(9, 1, 2) }));

  t.match(cause(backoff, [stuck, busy, crashed]), 'pod crashed: Error', 'not the pods that its failure stopped');
  t.match(cause(backoff, [restarted(99)]), 'exited with code 9');
  t.match(cause(deadline, [crashed, busy, stuck]), 'pod stuck: ErrImagePull: no such image');
  t.match(cause(deadline, [crashed, busy]), 'pod busy: container main was still running');
  t.match(cause(deadline, [restarted(3)]), 'still running', 'not a failure that it had long got over');
  t.match(cause(deadline, [crashed], [event('FailedCreate', 60, 'quota')]), 'FailedCreate: quota');
  t.match(cause(deadline, [crashed], [event('FailedCreate', 0, 'quota')]), 'pod crashed');
  t.equal(
    cause({ meta: { deletionTimestamp: stamp(100) }, active: 1 }, [], [event('FailedCreate', 0, 'quota')]),
    'Deleted: The Job was deleted before it ended',
  );
  const evicted = { conditions: [condition('DisruptionTarget', 100, { reason: 'EvictionByEvictionAPI' })] };
  const polite = stopped('polite', { phase: 'Succeeded', ...evicted, ...main(exited(0, 1, 101)) });
  t.match(cause(backoff, [polite]), 'pod polite: EvictionByEvictionAPI', 'though it then exited 0');
  const overdue = pod({
    phase: 'Failed',
    reason: 'DeadlineExceeded',
    message: 'Too long',
    ...main(waiting('ErrImagePull', 'gone')),
  });
  t.match(cause(backoff, [overdue]), 'DeadlineExceeded: Too long, and was waiting: ErrImagePull: gone');
});

const containerSpan = (status) => podSpans(podHistory(pod({ phase: 'Failed', ...status }))).at(-1);

t.test('a malformed container ID drops its attributes, not the span', async (t) => {
  for (const containerID of ['', 'abc', 'containerd://', '://abc', 'containerd://../../etc/passwd']) {
    const { name, attributes } = containerSpan(main(exited(1, 1, 2), { containerID }));
    const kept = ['container.id', 'container.runtime.name'].filter((key) => key in attributes);
    t.strictSame([name, kept], ['main', []], containerID);
  }
});

t.test("a node's clock gives no impossible time", async (t) => {
  t.hasStrict(containerSpan(main(exited(1, -5, 2))), { start: at(0), end: at(2) });
  t.hasStrict(containerSpan(main(exited(1, 5, 2))), { start: at(5), end: at(5) });
  t.hasStrict(containerSpan(main(exited(128, 0, 2, { startedAt: '1970-01-01T00:00:00Z' }))), { start: at(2) });
});

t.test('a pull that outlasts its pod ends with it', async (t) => {
  const history = podHistory(pod({ meta: deletedAt(7), phase: 'Failed' }), [pulling, event('Pulled', 20, '', 'main')]);
  t.hasStrict(
    podSpans(history).find(({ name }) => name === 'pull image'),
    { start: at(5), end: at(7) },
  );
});

t.test('what a deletion makes fail does not hide why the pod was stuck', async (t) => {
  const events = [
    [7, 'not found'],
    [7, 'not registered'],
    [9, 'unmounted'],
  ].map(([time, message], uid) => ({
    ...event('FailedMount', time, message),
    metadata: { uid },
  }));
  t.equal(podFailure(podHistory(pod({ meta: deletedAt(7), phase: 'Failed' }), events)).message, 'not found');
});

t.test('a suspension that nobody watched is found from its Event', async (t) => {
  const resumed = job({ conditions: [condition('Suspended', 9, { status: 'False' })] });
  t.hasStrict(suspensionStages(jobHistory(resumed, [event('Suspended', 2)])), [{ start: at(2), end: at(9) }]);
});

t.test('repeats fold though an ID in them differs, and other messages do not', async (t) => {
  const events = ['a', 'b'].flatMap((letter, time) => [
    event('FailedCreatePodSandBox', time, `no network for sandbox "${letter.repeat(64)}"`),
    event('FailedMount', time, `volume "${letter}"`),
  ]);
  t.strictSame(
    foldIntoEvents(events.map(observeEvent)).map(({ attributes }) => attributes['jobtracer.count']),
    [2, 1, 1],
  );
});

t.test('a long status keeps both its ends', async (t) => {
  const status = describe({ reason: 'Failed', message: `${'😀'.repeat(500)}: no space left` });
  t.match(status, /^Failed: .*….*: no space left$/);
  t.ok(status.length <= 300 && status.isWellFormed());
});

t.test("the scheduler's giving up on a deleted pod is no news", async (t) => {
  t.ok(observeEvent(event('FailedScheduling', 1, '0/1 nodes are available: 1 Insufficient cpu.')));
  t.notOk(observeEvent(event('FailedScheduling', 2, 'skip schedule deleting pod: batch/report-a')));
});
