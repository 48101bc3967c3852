// These time whole Jobs, so they run on a quiet machine.
import t from 'tap';
import { mutatePods, mutateSidecars } from '../e2e/harm/neighbours.ts';
import {
  assertUnharmed,
  PARKED,
  reasonOf,
  sidecarStatusOf,
  tracedNamespace,
  untilBreaker,
} from '../e2e/harm/outcome.ts';
import {
  ended,
  endingOf,
  IMAGES,
  isReady,
  podOf,
  release,
  run,
  sidecarOf,
  spanNamed,
  UNTIL_RELEASED,
} from '../support/index.ts';

t.jobs = 6;

async function assertBackedOff(t, ns) {
  t.equal(await untilBreaker(ns), 'sidecar-failed');
  const next = await ns.run('next', PARKED);
  t.equal(reasonOf(await podOf(next)), 'sidecar-failed', 'the next Job is not held up');
}

async function assertRescued(t, ns, job, image = IMAGES.pause) {
  const { pod, spans } = await assertUnharmed(t, job);
  const took = Date.parse(endingOf(await ended(job)).lastTransitionTime) - Date.parse(job.metadata.creationTimestamp);
  t.ok(took <= 30_000, `the Job took ${took} ms`);
  t.equal(sidecarOf(pod).image, image);
  t.equal(spanNamed(spans, 'main').attributes['jobtracer.emitter'], 'service');
  await assertBackedOff(t, ns);
  return pod;
}

t.test('a pod whose sidecar image is absent', async (t) => {
  const ns = await tracedNamespace(t);
  await mutateSidecars(t, ns, (sidecar) => Object.assign(sidecar, { image: 'localhost/absent:local' }));
  await assertRescued(t, ns, await ns.run('absent', { pod: { securityContext: { runAsUser: 0, fsGroup: 0 } } }));
});

t.test('a pod whose images another webhook moves to a mirror that lacks the sidecar', async (t) => {
  const ns = await tracedNamespace(t);
  const mirrored = (image) => (image.startsWith('localhost/mirror/') ? image : `localhost/mirror/${image}`);
  await run('ctr', ['--namespace=k8s.io', 'images', 'tag', '--force', IMAGES.pause, mirrored(IMAGES.pause)]);
  const move = (sidecar) => Object.assign(sidecar, { image: mirrored(sidecar.image) });
  await mutateSidecars(t, ns, move, { operations: ['CREATE', 'UPDATE'] });
  await assertRescued(t, ns, await ns.run('mirrored'), mirrored(IMAGES.pause));
});

t.test('a pod whose sidecar crashes at start, where restarts count toward backoffLimit', async (t) => {
  const ns = await tracedNamespace(t);
  await mutateSidecars(t, ns, (sidecar) => sidecar.env.push({ name: 'NODE_OPTIONS', value: '--no-such-option' }));
  const job = await ns.run('crashing', {
    script: UNTIL_RELEASED,
    pod: { restartPolicy: 'OnFailure' },
    spec: { backoffLimit: 6 },
  });
  await release(ns, await podOf(job, (pod) => sidecarStatusOf(pod).image.includes('pause') && isReady(pod)));
  const pod = await assertRescued(t, ns, job);
  t.ok(sidecarStatusOf(pod).restartCount <= 3, 'a rescue costs no more restarts than admission allows for');
});

t.test('a pod whose sidecar image the kubelet will not run', async (t) => {
  const ns = await tracedNamespace(t);
  await mutateSidecars(t, ns, (sidecar) => Object.assign(sidecar, { image: IMAGES.busybox }));
  await assertRescued(t, ns, await ns.run('root-image'));
});

t.test('a sidecar that was made a plain init container steps aside', async (t) => {
  const ns = await tracedNamespace(t);
  const demote = (sidecar) => Object.assign(sidecar, { restartPolicy: undefined, lifecycle: undefined });
  await mutateSidecars(t, ns, demote, { reinvocationPolicy: 'IfNeeded' });
  const { pod } = await assertUnharmed(t, await ns.run('demoted'));
  t.equal(sidecarOf(pod).restartPolicy, undefined);
  await assertBackedOff(t, ns);
});

t.test('a pod that a later webhook makes root still starts its sidecar', async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, ({ spec }) => Object.assign(spec.securityContext, { runAsUser: 0, fsGroup: 0 }));
  const { pod } = await assertUnharmed(t, await ns.run('root'));
  t.has(sidecarStatusOf(pod), { restartCount: 0, state: { terminated: { exitCode: 0 } } });
});
