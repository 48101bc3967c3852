import { mock } from 'node:test';
import t from 'tap';
import { JobStore } from '../../../../../webhook/controller/jobs/job-store.ts';
import { finish } from '../../../../../webhook/controller/jobs/records.ts';
import { Sweeper } from '../../../../../webhook/controller/jobs/sweeper.ts';
import { LeaseFeed, readPage } from '../../../../../webhook/controller/progress/lease-feed.ts';
import { finishedJob } from '../objects.ts';

function observe(ledger, { job, pod }, departure?) {
  ledger.observeJob(job, departure);
  ledger.observePod(pod, departure);
  return { job: ledger.find(job.metadata.uid), pod: ledger.find(pod.metadata.uid) };
}

const pageOf = async (bulletin) => readPage(await bulletin.publish(async (page) => page));

t.test('a standby learns of partial progress, even before it has seen the object', async (t) => {
  const objects = finishedJob();
  const ours = observe(new JobStore(true), objects);
  const bulletin = new LeaseFeed();
  ours.job.sent.add('job');
  ours.pod.sent.add('container/main');
  for (const entry of [ours.job, ours.pod]) bulletin.post(entry);
  await t.rejects(bulletin.publish(() => Promise.reject(new Error('conflict'))));

  const standby = new JobStore(true);
  for (const [uid, report] of await pageOf(bulletin)) standby.observeReport(uid, report);
  const theirs = observe(standby, objects, 'seen');
  t.strictSame([theirs.job.sent, theirs.pod.sent], [ours.job.sent, ours.pod.sent]);
  t.notOk(theirs.pod.isDone);
  bulletin.post(ours.pod);
  t.strictSame(await pageOf(bulletin), [], 'and is told only once');
});

t.test("a replica that never saw a deleted Job learns from its pod that the Job's span is sent", async (t) => {
  const objects = finishedJob();
  const ours = observe(new JobStore(true), objects, 'seen');
  ours.job.sent.add('job');
  finish(ours.pod);
  const bulletin = new LeaseFeed();
  bulletin.post(ours.pod);

  const late = new JobStore(true);
  late.observePod(objects.pod, 'seen');
  for (const [uid, report] of await pageOf(bulletin)) late.observeReport(uid, report);
  t.strictSame([...late.find(ours.job.uid).sent], ['job']);
});

t.test('a standby counts a pod that the budget left out, once', async (t) => {
  const standby = new JobStore(true);
  const { job, pod } = observe(standby, finishedJob());
  for (const _ of [1, 2]) standby.observeReport(pod.uid, { done: true, inTrace: false });
  t.has(job.tally, { omitted: 1, undone: 0, spans: 0 });
});

t.test('a page that someone has edited reports nothing', async (t) => {
  for (const text of [undefined, '', 'null', '[1]', '{"a":{"sent":1}}']) t.strictSame(readPage(text), []);
});

t.test('what was deleted is forgotten, but not while a watch may be silent', async (t) => {
  mock.timers.enable({ apis: ['setInterval', 'Date'], now: 1000 });
  t.teardown(() => mock.timers.reset());
  const ledger = new JobStore(true);
  let completeUntil = 0;
  new Sweeper({}, ledger, { completeUntil: () => completeUntil }, () => t.fail('nothing expires')).start();
  const [delivered, early] = [finishedJob(), finishedJob()];
  ledger.observeJob(delivered.job, 'seen');
  finish(ledger.find(delivered.job.metadata.uid));
  ledger.observePod(early.pod, 'seen');

  mock.timers.tick(120_000);
  t.equal(ledger.gone.size, 2, 'the Job awaits its pods, and the pod its Job');
  completeUntil = Date.now();
  mock.timers.tick(2000);
  t.strictSame([ledger.gone.size, ledger.jobs.size, ledger.unseenJobs.size], [0, 0, 0]);
});
