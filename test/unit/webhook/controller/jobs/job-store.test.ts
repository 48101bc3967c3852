import t from 'tap';
import { plan } from '../../../../../webhook/controller/jobs/plan.ts';
import { LeaseFeed, readPage } from '../../../../../webhook/controller/progress/lease-feed.ts';
import { ENDED, finishedJob } from '../objects.ts';
import { planning, SETTINGS } from './planning.ts';

const newStore = () => planning().store;

function observe(store, { job, pod }, departure?) {
  store.observeJob(job, departure);
  store.observePod(pod, departure);
  return { job: store.find(job.metadata.uid), pod: store.find(pod.metadata.uid) };
}

const pageOf = async (feed) => readPage(await feed.publish(async (page) => page));

t.test('a standby learns of partial progress, even before it has seen the object', async (t) => {
  const objects = finishedJob();
  const [leader, standby, feed] = [newStore(), newStore(), new LeaseFeed()];
  const ours = observe(leader, objects);
  leader.progress(ours.job.uid, { sent: ['job'] });
  leader.progress(ours.pod.uid, { sent: ['container/main'] });
  for (const record of [ours.job, ours.pod]) feed.report(record);
  await t.rejects(feed.publish(() => Promise.reject(new Error('conflict'))));

  for (const [uid, report] of await pageOf(feed)) standby.progress(uid, report);
  const theirs = observe(standby, objects, 'seen');
  t.strictSame([theirs.job.sent, theirs.pod.sent], [ours.job.sent, ours.pod.sent]);
  t.notOk(theirs.pod.isDone);
  feed.report(ours.pod);
  t.strictSame(await pageOf(feed), [], 'and is told only once');
});

t.test("a replica that never saw a deleted Job learns from its pod that the Job's span is sent", async (t) => {
  const objects = finishedJob();
  const [leader, late, feed] = [newStore(), newStore(), new LeaseFeed()];
  const ours = observe(leader, objects, 'seen');
  leader.progress(ours.job.uid, { sent: ['job'] });
  leader.progress(ours.pod.uid, { done: true });
  feed.report(ours.pod);

  late.observePod(objects.pod, 'seen');
  for (const [uid, report] of await pageOf(feed)) late.progress(uid, report);
  t.strictSame([...late.find(ours.job.uid).sent], ['job']);
});

t.test('a standby counts a pod that the budget left out, once', async (t) => {
  const standby = newStore();
  const { job, pod } = observe(standby, finishedJob());
  for (const _ of [1, 2]) standby.progress(pod.uid, { done: true, inTrace: false });
  t.has(job, { budget: { omitted: 1, spans: 0 }, counts: { undone: 0 } });
});

t.test('a page that someone has edited reports nothing', async (t) => {
  for (const text of [undefined, '', 'null', '[1]', '{"a":{"sent":1}}']) t.strictSame(readPage(text), []);
});

t.test('what was deleted is forgotten, but not while a watch may be silent', async (t) => {
  const it = planning(ENDED);
  const [delivered, early] = [finishedJob(), finishedJob()];
  it.store.observeJob(delivered.job, 'seen');
  it.store.progress(delivered.job.metadata.uid, { done: true });
  it.store.observePod(early.pod, 'seen');
  const reconcileAll = () => [...it.store.records()].map(({ uid }) => it.reconcile({ metadata: { uid } }));

  it.now += 120_000;
  it.state.heardUntil = ENDED - 1;
  reconcileAll();
  t.equal(it.store.gone().toArray().length, 2, 'the Job awaits its pods, and the pod its Job');
  it.state.heardUntil = it.now;
  reconcileAll();
  t.strictSame(it.store.sizes, { jobs: 0, pods: 0, tombstones: 0 });
});

t.test("a pod that names another namespace's Job as its owner does not take that Job's place", async (t) => {
  const store = newStore();
  const { job, pod } = finishedJob();
  store.observePod({ ...pod, metadata: { ...pod.metadata, namespace: 'other' } });
  store.observeJob(job);
  const { namespace, pods } = store.find(job.metadata.uid);
  t.strictSame([namespace, pods.size], ['team', 0]);
});

t.test('a plan changes nothing that it reads', async (t) => {
  const it = planning(ENDED + 60_000);
  const { job, pod } = observe(it.store, finishedJob());
  it.reconcile(job.history.job);
  const before = structuredClone(job);
  const [first, second] = [1, 2].map(() => plan({ ...it.state, record: pod }, SETTINGS, it.now));
  t.has(first, { admission: 'shown' });
  t.strictSame([second, structuredClone(job)], [first, before]);
});
