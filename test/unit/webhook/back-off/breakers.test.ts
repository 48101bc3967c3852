import t from 'tap';
import { jobSpanIdOf } from '../../../../lib/trace/ids.ts';
import { Breakers, isInForce } from '../../../../webhook/back-off/breakers.ts';
import { Refusals } from '../../../../webhook/back-off/refusals.ts';
import { log } from '../../../../webhook/log.ts';
import { fakeClock } from '../../../support/fake-clock.ts';
import { at, JOB_UID, job, POD_SPAN_ID, pod } from '../../lib/trace/objects.ts';
import { SETTINGS } from '../admission/fixtures.ts';

log.level = 'silent';

function unstored() {
  const clock = fakeClock(at(0));
  const state = { attach() {}, save() {} };
  const settings = { ...SETTINGS, namespace: 'own', breakerMs: 3_600_000 };
  const breakers = new Breakers({ clock, metrics: { gauge() {} }, settings }, state, () => {});
  const refusals = new Refusals(clock, breakers, () => false);
  function refuse(uid) {
    refusals.expect(job({ meta: { uid } }), pod(), { result: 'injected', reason: 'injected', plan: {} });
    refusals.observeEvent(uid, { reason: 'FailedCreate', message: 'against house rules', last: clock.now() });
  }
  function admitWithoutSidecar(uid) {
    const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name: 'report', uid, controller: true }];
    const annotations = {
      'tracepusher/span-id': jobSpanIdOf(uid),
      'tracepusher/pod-span-id': POD_SPAN_ID,
      'tracepusher/sidecar': 'sidecar-refused',
    };
    const creationTimestamp = new Date(clock.now()).toISOString();
    refusals.podAppeared(pod({ meta: { ownerReferences, annotations, creationTimestamp } }));
  }
  return { clock, breakers, refusals, refuse, admitWithoutSidecar };
}

t.test("one namespace's many refused Jobs open no breaker, and crowd out no newer suspicion", async (t) => {
  const { breakers } = unstored();
  const finding = { reason: 'sidecar-refused', message: 'refused' };
  const jobs = Array.from({ length: 1200 }, (_, index) => `job-${index}`);
  for (const uid of jobs) breakers.suspect('broken', uid, finding);
  breakers.suspect('healthy', 'slow', finding);

  t.strictSame([breakers.of('broken'), breakers.of('healthy')], [undefined, undefined]);
  t.has(breakers.of('healthy', 'slow'), finding);
  t.equal(jobs.filter((uid) => breakers.of('broken', uid)).length, 499);
});

t.test("a refusal counts at once, even if its Event comes before the Job's own watch event", async (t) => {
  const { breakers, refuse } = unstored();
  refuse(JOB_UID);
  t.has(breakers.of('batch', JOB_UID), { reason: 'sidecar-refused', message: 'against house rules' });
});

t.test('one refusal that passes opens no breaker, however many Jobs it has hit', async (t) => {
  const { clock, breakers, refuse, admitWithoutSidecar } = unstored();
  for (const uid of ['a', 'b', 'c']) refuse(uid);
  await clock.advance(1000);
  for (const uid of ['a', 'b', 'c']) admitWithoutSidecar(uid);
  t.equal(breakers.of('batch'), undefined);
  t.has(breakers.of('batch', 'a'), { reason: 'sidecar-refused' }, "but each Job's next pods are spared");
});

async function breakerAfter(pauseMs) {
  const { clock, breakers, refusals, refuse, admitWithoutSidecar } = unstored();
  for (const uid of ['first', 'second']) {
    refuse(uid);
    await clock.advance(1000);
    admitWithoutSidecar(uid);
    refusals.jobLeft(job({ meta: { uid } }));
    if (uid === 'first') await clock.advance(pauseMs);
  }
  return breakers.of('batch')?.reason;
}

t.test('a second Job that is refused within the hour opens it, even if the first is gone', async (t) => {
  t.equal(await breakerAfter(59 * 60_000), 'sidecar-refused');
  t.equal(await breakerAfter(61 * 60_000), undefined);
});

t.test('an upgrade leaves a breaker open, unless the new image could make a difference', async (t) => {
  const openWith = (image) =>
    ['sidecar-failed', 'sidecar-refused', 'patch-refused'].filter((reason) =>
      isInForce({ reason, image: 'registry.example:5000/sidecar:1', until: 2 }, image, 1),
    );
  t.strictSame(openWith('registry.example:5000/sidecar:1'), ['sidecar-failed', 'sidecar-refused', 'patch-refused']);
  t.strictSame(openWith('registry.example:5000/sidecar:2@sha256:0a'), ['sidecar-refused', 'patch-refused']);
  t.strictSame(openWith('registry.example:5001/sidecar:1'), ['patch-refused']);
});
