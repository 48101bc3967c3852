import t from 'tap';
import {
  api,
  container,
  defaultCollector,
  ended,
  endingOf,
  isFromSidecar,
  ofType,
  podOf,
  release,
  spanNamed,
  startReceiver,
  UNTIL_RELEASED,
  until,
  untilObject,
} from '../../support/index.ts';
import { assertUnharmed, isWorking, sidecarStatusOf, tracedNamespace, untilAdmitted } from './outcome.ts';

t.jobs = 4;

const CLEAN_EXIT = { restartCount: 0, state: { terminated: { exitCode: 0 } } };

for (const protocol of ['http/protobuf', 'grpc']) {
  t.test(`pods that end at once send no span twice over ${protocol}`, async (t) => {
    const collector = await startReceiver(t, { protocol });
    const ns = await tracedNamespace(t, { tracer: collector.tracer });
    const pods = 4;
    const job = await ns.run('burst', {
      script: 'sleep $((RANDOM % 5))',
      spec: { parallelism: pods, completions: pods },
    });
    const outcome = await assertUnharmed(t, job, { pods, collector });
    for (const pod of outcome.pods) t.has(sidecarStatusOf(pod), CLEAN_EXIT);
    t.comment(`sidecars sent ${collector.requests.filter(isFromSidecar).length} of ${pods}`);
  });
}

t.test('a sidecar whose traffic is blocked at first tries again, and blocks nothing', async (t) => {
  let tries = 0;
  const answer = (request) => (isFromSidecar(request) && ++tries <= 2 ? { status: 503 } : undefined);
  const collector = await startReceiver(t, { answer });
  const ns = await tracedNamespace(t, { tracer: collector.tracer });
  const job = await ns.run('meshed', { initContainers: [container('early')], script: UNTIL_RELEASED });
  const pod = await podOf(job, isWorking);
  await until('the early span', () => spanNamed(collector.spans, 'early'));
  await release(ns, pod);
  const { spans } = await assertUnharmed(t, job, { collector });
  t.equal(spanNamed(spans, 'early').attributes['jobtracer.emitter'], 'sidecar');
});

const STOPS = {
  'is deleted': (pod) => api.delete(pod),
  'passes its own deadline': (pod) => api.patch(pod, { spec: { activeDeadlineSeconds: 1 } }),
};

for (const [what, stop] of Object.entries(STOPS)) {
  t.test(`the sidecar of a pod that ${what} does not wait for a final status`, async (t) => {
    const ns = await tracedNamespace(t);
    const template = { finalizers: ['example.com/keep'] };
    const job = await ns.run('stopped', { script: 'trap "exit 1" TERM; sleep 600 & wait', template });
    const running = await podOf(job, isWorking);
    t.teardown(() => api.patch(running, { metadata: { finalizers: null } }).catch(() => {}));
    await stop(running);
    await untilObject(running, 'to lose its sidecar', (pod) => sidecarStatusOf(pod).state.terminated);
    const { pod } = await assertUnharmed(t, job, { ending: 'Failed' });
    t.has(sidecarStatusOf(pod), CLEAN_EXIT);
  });
}

t.test("a copied sidecar that admission never saw adds nothing to the original's trace", async (t) => {
  const ns = await tracedNamespace(t);
  await ns.kubectl(['create', 'role', 'wide', '--verb=watch', '--resource=pods']);
  await ns.kubectl(['create', 'rolebinding', 'wide', '--role=wide', `--serviceaccount=${ns.name}:default`]);
  const { metadata, spec } = await untilAdmitted(ns.dryRun);
  const pod = { ...spec, containers: [container('main', 'sleep 3'), container('other', 'sleep 4')] };
  const job = await ns.run('copy', {
    annotations: { 'tracepusher/ignore': 'true' },
    template: { annotations: metadata.annotations },
    pod,
  });
  t.equal(endingOf(await ended(job)).type, 'Complete');
  t.strictSame(
    ofType(await defaultCollector.find({ traceId: metadata.annotations['tracepusher/trace-id'] }), 'container'),
    [],
  );
});
