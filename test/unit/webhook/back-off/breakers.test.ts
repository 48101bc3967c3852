import { EventEmitter } from 'node:events';
import t from 'tap';
import { Breakers } from '../../../../webhook/back-off/breakers.ts';
import { Refusals } from '../../../../webhook/back-off/refusals.ts';
import { JOB_UID, job, pod } from '../../lib/trace/objects.ts';
import { SETTINGS } from '../admission/fixtures.ts';

const unstoredBreakers = () =>
  new Breakers({
    kube: { patch: () => new Promise(() => {}) },
    metrics: { gauge() {} },
    settings: { ...SETTINGS, breakerMs: 60_000 },
  });

t.test("one namespace's many refused Jobs open no breaker, and crowd out no newer suspicion", async (t) => {
  const breakers = unstoredBreakers();
  const finding = { reason: 'sidecar-refused', message: 'refused' };
  const jobs = Array.from({ length: 1200 }, (_, index) => `job-${index}`);
  for (const uid of jobs) breakers.suspect('broken', uid, finding);
  breakers.suspect('healthy', 'slow', finding);

  t.strictSame([breakers.of('broken'), breakers.of('healthy')], [undefined, undefined]);
  t.has(breakers.of('healthy', 'slow'), finding);
  t.equal(jobs.filter((uid) => breakers.of('broken', uid)).length, 499);
});

t.test("a refusal counts at once, even if its Event comes before the Job's own watch event", async (t) => {
  const breakers = unstoredBreakers();
  const workloads = Object.assign(new EventEmitter(), { job: () => undefined });
  new Refusals(breakers, workloads).expect(job(), pod(), { result: 'injected', reason: 'injected', plan: {} });
  workloads.emit('event', JOB_UID, { reason: 'FailedCreate', message: 'against house rules', last: Date.now() });
  t.has(breakers.of('batch', JOB_UID), { reason: 'sidecar-refused', message: 'against house rules' });
});
