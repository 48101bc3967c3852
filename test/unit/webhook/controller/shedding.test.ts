// The whole controller, with more objects than its memory may hold.
import t from 'tap';
import { ApiError } from '../../../../lib/kube/request.ts';
import { withSidecar } from './objects.ts';
import { MINUTE, newWorld } from './world.ts';

const cacheBytes = 2 * 1024 * 1024;
const withoutPod = (objects) => Object.assign(objects, { pod: undefined });
const suspended = (objects) =>
  Object.assign(withoutPod(objects).job, { spec: { suspend: true, template: {} }, status: {} });
const readyOf = ({ api }, tracer) => api.get('jobtracers', tracer.metadata).status.conditions[0].reason;

/** A namespace whose deleted Jobs wait for their collector, and so exist in memory alone. */
async function withWaitingTenant(settings = { cacheBytes }) {
  const world = newWorld();
  const tracers = { small: world.trace('small'), large: world.trace('large') };
  const replica = await world.startReplica(settings);
  world.down.add('small.example');
  const waiting = world.finish('small', 5);
  world.remove(waiting);
  await world.clock.advance(1000);
  async function assertNothingLost(t) {
    world.down.delete('small.example');
    await world.clock.advance(MINUTE);
    t.strictSame(
      [world.timesSent(waiting), readyOf(world, tracers.small)],
      [[1], 'Tracing'],
      'the other tenant loses nothing',
    );
  }
  return { world, tracers, replica, assertNothingLost };
}

t.test("deleting 21,000 untraced Jobs does not evict another tenant's trace", async (t) => {
  const { world, replica, assertNothingLost } = await withWaitingTenant({});
  world.remove(world.finish('untraced', 21_000, withoutPod));
  await world.clock.advance(1000);
  await assertNothingLost(t);
  await world.clock.advance(MINUTE);
  t.strictSame([replica.held('jobs'), replica.metric('jobtracer_spans_dropped_total')], [0, 0]);
});

t.test('the namespace that holds the most is shed, is told so, and is taken up again', async (t) => {
  const { world, tracers, replica, assertNothingLost } = await withWaitingTenant();
  const hoard = world.finish('large', 2000, suspended);
  await world.clock.advance(5000);
  t.ok(replica.metric('jobtracer_cache_bytes') <= cacheBytes);
  t.strictSame([replica.metric('jobtracer_sheds_total'), replica.metric('jobtracer_namespaces_shed')], [1, 1]);
  t.equal(readyOf(world, tracers.large), 'NamespaceShed');
  t.has(world.api.all('events'), [{ reason: 'NamespaceShed', involvedObject: { kind: 'Namespace', name: 'large' } }]);

  const passedOver = world.finish('large');
  await assertNothingLost(t);
  t.strictSame(world.timesSent(passedOver), [0]);
  world.remove(hoard);
  await world.clock.advance(3 * MINUTE);
  t.strictSame([world.timesSent(passedOver), readyOf(world, tracers.large)], [[1], 'Tracing']);
});

t.test('a backlog that is larger than memory is sent a part at a time, each Job once', async (t) => {
  const { world, replica, assertNothingLost } = await withWaitingTenant();
  world.down.add('large.example');
  const backlog = world.finish('large', 600);
  await world.clock.advance(MINUTE);
  t.ok(replica.held('jobs') < 600);
  world.down.delete('large.example');
  // The first list of its pods fails, after its Jobs have been listed.
  const failures = [new ApiError(429, 'later'), new ApiError(429, 'later')];
  world.api.refuseRead = ({ resource, namespace }) => resource === 'pods' && namespace && failures.pop();
  await world.clock.advance(10 * MINUTE);
  t.strictSame(world.timesSent(backlog), [1]);
  t.equal(world.spans.filter(({ name }) => name === 'pod').length, 600);
  await assertNothingLost(t);
});

t.test('pods that are stuck on the sidecar are rescued, though their namespace is shed', async (t) => {
  const { world, replica } = await withWaitingTenant();
  const stuck = world.finish(
    'large',
    400,
    (objects) => withSidecar(objects) ?? Object.assign(objects.pod, { status: { phase: 'Pending' } }),
  );
  await world.clock.advance(1000);
  t.ok(replica.held('pods') < 400);
  const initContainerStatuses = [
    { name: 'jobtracer', restartCount: 0, state: { waiting: { reason: 'ErrImagePull' } } },
  ];
  for (const { pod } of stuck) world.api.patch('pods', pod, { status: { initContainerStatuses } });
  await world.clock.advance(5000);
  t.equal(replica.metric('jobtracer_rescues_total'), 400);
});

t.test('deleted Jobs that a shed namespace gives up are counted', async (t) => {
  const { world, replica, assertNothingLost } = await withWaitingTenant();
  world.down.add('large.example');
  for (let round = 0; round < 10; round++) {
    world.remove(world.finish('large', 50));
    await world.clock.advance(10_000);
  }
  t.ok(replica.metric('jobtracer_spans_dropped_total', { cause: 'shed' }) > 0);
  await assertNothingLost(t);
});

for (const resource of ['limitranges', 'jobtracers', 'cronjobs', 'resourcequotas']) {
  t.test(`any number of ${resource} stays within the limit`, async (t) => {
    const { world, tracers, replica, assertNothingLost } = await withWaitingTenant();
    for (let count = 0; count < 8000; count++)
      world.api.put(resource, { metadata: { name: `x-${count}`, namespace: 'large' }, spec: {} });
    await world.clock.advance(5000);
    t.ok(replica.metric('jobtracer_cache_bytes') <= cacheBytes && replica.held(resource) < 8000);
    t.equal(readyOf(world, tracers.large), 'NamespaceShed', 'and the JobTracer that applies stays');
    await assertNothingLost(t);
  });
}
