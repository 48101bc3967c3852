import t from 'tap';
import { podStages } from '../../../../lib/trace/spans/pod.ts';
import { podStall } from '../../../../lib/trace/spans/stalls.ts';
import {
  at,
  condition,
  deletedAt,
  event,
  exited,
  main,
  outline,
  pod,
  podHistory,
  podSpans,
  running,
  waiting,
} from './objects.ts';

const named = (stages, name) => stages.filter((stage) => stage.name === name);
const stagesOf = (versions, events?) => podStages(podHistory(versions, events), false);
const onFailure = (status) => pod({ ...status, spec: { restartPolicy: 'OnFailure' } });
const crash = (index) => exited(1, index * 10, index * 10 + 2, { containerID: `containerd://${index}` });
const crashing = (index, fields?) =>
  onFailure({ ...main(waiting('CrashLoopBackOff'), { restartCount: index, lastState: crash(index) }), ...fields });
const stoppedAt = (time, index) =>
  ['Running', 'Failed'].map((phase) => crashing(index, { meta: deletedAt(time), phase }));

t.test('the kubelet backs off between runs, and until the pod is told to stop', async (t) => {
  const stopped = stoppedAt(29, 2);
  const backoffs = named(stagesOf([crashing(0), crashing(1), ...stopped]), 'backoff');
  t.strictSame(backoffs.map(outline), ['backoff 2-10', 'backoff 12-20', 'backoff 22-29']);
  t.hasStrict(backoffs[0].attributes, { reason: 'Error', message: 'container main exited with code 1' });
  const late = named(stagesOf(stopped, [event('Started', 0, '', 'main')]), 'backoff');
  t.hasStrict(late[0], { key: backoffs[1].key, start: at(0), attributes: { reason: 'RunsOmitted' } });
});

t.test('one wait stands for all the runs past the limit', async (t) => {
  const versions = Array.from({ length: 150 }, (_, index) => crashing(index));
  const closed = (all) => named(stagesOf(all), 'backoff').filter(({ end }) => end);
  t.equal(closed(versions).length, 98);
  const stopped = stoppedAt(1499, 149);
  t.strictSame(
    closed([...versions, ...stopped])
      .slice(98)
      .map(outline),
    ['backoff 982-1490', 'backoff 1492-1499'],
  );
});

t.test('the small gaps before a later container and before a late deletion are waits', async (t) => {
  const spec = { initContainers: [{ name: 'init' }] };
  const initContainerStatuses = [{ name: 'init', restartCount: 0, state: exited(0, 0, 2) }];
  const done = { spec, initContainerStatuses, ...main(exited(0, 3, 5)) };
  const deleted = { ...done, meta: deletedAt(7) };
  const stages = stagesOf([pod(deleted), pod({ ...deleted, phase: 'Succeeded' })]);
  t.strictSame([...named(stages, 'start'), ...named(stages, 'terminate')].map(outline), [
    'start 0-0',
    'start 2-3',
    'terminate 5-7',
  ]);
});

const OURS = { initContainers: [{ name: 'jobtracer', env: [{ name: 'JOBTRACER_CONTEXT' }] }] };
const withSidecar = (state, status) =>
  pod({ spec: OURS, initContainerStatuses: [{ name: 'jobtracer', restartCount: 0, state }], ...status });

t.test('what our own sidecar costs is shown', async (t) => {
  const stages = stagesOf(withSidecar(exited(0, 2, 11), { phase: 'Succeeded', ...main(exited(0, 4, 9)) }), [
    event('Pulling', 1, '', 'jobtracer'),
    event('Pulled', 3, '', 'main'),
  ]);
  const seconds = (name) => named(stages, name)[0].attributes['jobtracer.sidecar.seconds'];
  t.strictSame([seconds('start'), seconds('pod')], [2, 4]);
  const stuck = withSidecar(waiting('ErrImagePull'), main(waiting('PodInitializing')));
  t.hasStrict(named(stagesOf(stuck, [event('Failed', 1, 'Failed to pull image "x"', 'jobtracer')]), 'start'), [
    { attributes: { reason: 'SidecarNotStarted', message: `jobtracer's sidecar: Failed to pull image "x"` } },
  ]);
});

const pulled = (image, time, container?) => {
  const message = `Successfully pulled image "${image}" in 1.2s (2.35s including waiting). Image size: 4096 bytes.`;
  return event('Pulled', time, message, container);
};

t.test("a pull has the kubelet's milliseconds and the image's size", async (t) => {
  const events = [event('Pulling', 5, 'Pulling image "app:1"', 'main'), pulled('app:1', 8, 'main')];
  t.hasStrict(named(stagesOf(pod(main(running(9))), events), 'pull image'), [
    {
      start: at(5.65),
      end: at(8),
      attributes: { 'jobtracer.image.pull_ms': 2350, 'jobtracer.image.size_bytes': 4096 },
    },
  ]);
});

t.test("an image volume's pull is not taken for the container's", async (t) => {
  const pulls = (status, events) =>
    named(stagesOf(pod(main(status)), events), 'pull image').map(({ attributes }) =>
      ['container.image.name', 'jobtracer.image.cached', 'reason'].map((name) => attributes[name]).join(' '),
    );
  const cached = event('Pulled', 9, 'Container image "app:1" already present on machine', 'main');
  t.strictSame(pulls(running(9), [pulled('model:7', 8), cached]), ['model false ', 'app true ']);
  const failures = [
    event('Failed', 1, 'Failed to pull image "model:7": no'),
    event('Failed', 1, 'Error: ErrImagePull', 'main'),
  ];
  t.strictSame(pulls(waiting('ErrImagePull', 'no'), failures), ['model  ErrImagePull']);
});

t.test('a scheduling gate is a wait by design', async (t) => {
  const unscheduled = (reason, spec?) =>
    pod({
      spec: { nodeName: undefined, ...spec },
      conditions: [condition('PodScheduled', 0, { status: 'False', reason })],
    });
  const gated = unscheduled('SchedulingGated', { schedulingGates: [{ name: 'example.com/approval' }] });
  const scheduled = pod({ conditions: [condition('PodScheduled', 5000)] });
  const stallsAt = (versions, events?) => podStall(podHistory(versions, events), 300_000)?.end;
  t.equal(stallsAt(gated), undefined);
  t.equal(stallsAt([gated, scheduled]), at(5300), 'the time counts from when it was let go');
  t.equal(stallsAt(scheduled), at(5300), 'also for a replica that never saw the gate');
  t.equal(stallsAt([gated, unscheduled('Unschedulable')], [event('FailedScheduling', 5000)]), at(5300));
  t.hasStrict(named(stagesOf([gated, scheduled]), 'schedule'), [
    { error: undefined, attributes: { message: 'Held by the scheduling gate example.com/approval' } },
  ]);
});

t.test('a container that the kubelet lost keeps its time, for one who sees only the last status', async (t) => {
  const lost = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
  const conditions = [condition('Ready', 40, { status: 'False' })];
  const last = pod({
    phase: 'Failed',
    reason: 'Evicted',
    conditions,
    ...main(lost, { lastState: lost, restartCount: 1 }),
  });
  const watched = podSpans(podHistory([pod(main(running(3))), last])).at(-1);
  t.equal(outline(watched), 'main 3-40');
  t.strictSame(podSpans(podHistory(last, [event('Started', 3, '', 'main')])).at(-1), watched);
});
