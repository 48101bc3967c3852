import t from 'tap';
import { progressDue } from '../../../../../webhook/controller/jobs/progress-due.ts';
import { tracingOf } from '../../../../../webhook/controller/jobs/records.ts';
import { LeaseFeed } from '../../../../../webhook/controller/progress/lease-feed.ts';
import { wantedMark } from '../../../../../webhook/controller/progress/wanted-mark.ts';
import { at, JOB_UID, job, main, pod, running } from '../../../lib/trace/objects.ts';
import { ownerReferences, planning, SETTINGS } from './planning.ts';

const THREE_DAYS = 3 * 86_400;
const annotations = { 'tracepusher/expected-duration': '2d' };

function watching(now, mark?) {
  const it = planning(now);
  it.store.observeJob(job({ meta: { annotations: { ...annotations, ...mark } }, active: 1 }));
  it.store.observePod(pod({ meta: { ownerReferences }, ...main(running(1), { ready: true }) }));
  return it;
}

t.test('a Job of three days has 74 running spans and one overdue, though a new replica sends each', async (t) => {
  const sent = [];
  let mark = {};
  for (let now = at(0); now < at(THREE_DAYS); ) {
    const it = watching(now, mark);
    const { send, wakeAt } = it.reconcile(job());
    sent.push(...send);
    mark = wantedMark(it.store.find(JOB_UID)) ?? mark;
    t.strictSame(watching(now + 1, mark).reconcile(job()).send, []);
    now = wakeAt;
  }
  const { running: spans, overdue } = Object.groupBy(sent, ({ name }) => name);
  t.strictSame([spans.length, overdue.map(({ end }) => end)], [74, [at(2 * 86_400)]]);
  t.strictSame(JSON.parse(mark['tracepusher/sent']).sent, ['overdue', spans.at(-1).key]);
});

t.test('the standby hears of each running span, though it replaces the last in the mark', async (t) => {
  const [it, feed] = [watching(at(0)), new LeaseFeed()];
  for (const seconds of [300, 900]) {
    it.now = at(seconds);
    const [{ key }] = it.reconcile(job()).send;
    feed.report(it.store.find(JOB_UID));
    t.match(await feed.publish(async (page) => page), key);
  }
});

t.test('running spans stop when the span budget is full', async (t) => {
  const it = watching(at(0));
  it.reconcile(job());
  it.reconcile(pod());
  const record = it.store.find(JOB_UID);
  const tracing = { ...tracingOf(record), expectedDuration: undefined };
  const countAt = (hours) =>
    progressDue(record, record.history, tracing, { ...SETTINGS, spanBudget: 20 }, at(hours * 3600)).stages.length;
  t.strictSame([countAt(7), countAt(9)], [1, 0]);
});
