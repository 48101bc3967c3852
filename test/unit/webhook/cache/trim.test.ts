// The sidecar reads its pod whole and the service reads it trimmed, and both must make the same spans.
import * as fc from 'fast-check';
import t from 'tap';
import { trimPod } from '../../../../webhook/cache/trim.ts';
import {
  condition,
  deletedAt,
  exited,
  main,
  pod,
  podHistory,
  podSpans,
  running,
  waiting,
} from '../../lib/trace/objects.ts';

const second = fc.integer({ min: 1, max: 100 });
const TYPES = [
  'PodScheduled',
  'Ready',
  'ContainersReady',
  'Initialized',
  'PodReadyToStartContainers',
  'DisruptionTarget',
  'example.com/gate',
];
const conditions = fc
  .uniqueArray(fc.tuple(fc.constantFrom(...TYPES), second, fc.constantFrom('True', 'False')), {
    selector: ([type]) => type,
  })
  .map((all) =>
    all.map(([type, time, status]) => condition(type, time, { status, reason: 'Because', message: 'words' })),
  );
const state = fc.oneof(
  second.map(running),
  fc.constantFrom('ContainerCreating', 'ImagePullBackOff').map((reason) => waiting(reason, 'words')),
  fc
    .tuple(fc.constantFrom(0, 1, 137), second)
    .map(([code, at]) => exited(code, at, at + 1, { message: 'last words', containerID: 'containerd://a' })),
  fc.constant({ terminated: { exitCode: 137, reason: 'ContainerStatusUnknown', startedAt: null, finishedAt: null } }),
);
const version = fc
  .record({
    conditions,
    state,
    phase: fc.constantFrom('Running', 'Failed', 'Succeeded'),
    meta: fc.option(second.map(deletedAt), { nil: undefined }),
  })
  .map(({ state, ...fields }) => pod({ ...fields, ...main(state, { containerID: 'containerd://a' }) }));

t.test('trimming changes no span', async (t) => {
  for (const versions of await fc.sample(fc.array(version, { minLength: 1, maxLength: 3 }), {
    seed: 3,
    numRuns: 300,
  })) {
    const [whole, trimmed] = [versions, versions.map(trimPod)].map((each) =>
      podSpans({ ...podHistory(each), awaitsExits: false }),
    );
    if (JSON.stringify(whole) !== JSON.stringify(trimmed)) return t.strictSame(trimmed, whole);
  }
  t.pass('in 300 histories');
});
