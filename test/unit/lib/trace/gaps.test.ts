import t from 'tap';
import { addSent, hasSent, sentUntil } from '../../../../lib/trace/sent.ts';
import { gapStages } from '../../../../lib/trace/spans/gaps.ts';
import { jobStall } from '../../../../lib/trace/spans/stalls.ts';
import { suspensionStages } from '../../../../lib/trace/spans/suspensions.ts';
import { addEndedPod, newTimeline } from '../../../../lib/trace/spans/timeline.ts';
import {
  at,
  condition,
  deletedAt,
  event,
  exited,
  job,
  jobHistory,
  main,
  outline,
  pod,
  podHistory,
  podsSeen,
  running,
  stamp,
  turn,
} from './objects.ts';

const ran = (start, end, code = 0, meta?) =>
  podHistory(
    pod({
      name: `at-${start}`,
      meta: { creationTimestamp: stamp(start), ...meta },
      phase: code ? 'Failed' : 'Succeeded',
      ...main(exited(code, start, end)),
    }),
  );
const live = (start) => podHistory(pod({ meta: { creationTimestamp: stamp(start) }, ...main(running(start)) }));
const ending = (type, time, reason?) => job({ conditions: [condition(type, time, { reason })] });
const gaps = (versions, pods, fields?) => gapStages(jobHistory(versions), podsSeen(pods, fields));

t.test('each wait without a pod is named for what the Job was waiting for', async (t) => {
  const deadline = ending('Failed', 30, 'DeadlineExceeded');
  for (const [versions, pods, expected] of [
    [ending('Complete', 9), [ran(1, 5)], ['create pod 0-1', 'finish 5-9']],
    [ending('Complete', 5), [ran(0, 5)], []],
    [ending('Complete', 20), [ran(0, 5, 1), ran(15, 20)], ['backoff 5-15']],
    [ending('Complete', 20), [ran(0, 5), ran(8, 20)], ['create pod 5-8']],
    [ending('Complete', 20), [ran(8, 20), ran(0, 5, 1), ran(0, 9)], []],
    [ending('Failed', 9, 'BackoffLimitExceeded'), [ran(0, 5, 1)], ['finish 5-9']],
    [deadline, [ran(0, 5, 1)], ['backoff 5-30']],
    [deadline, [ran(0, 29, 143, deletedAt(29))], ['finish 29-30']],
    [job({ meta: { deletionTimestamp: stamp(9) } }), [ran(0, 5, 1)], ['backoff 5-9']],
    [job(), [ran(0, 5, 1)], ['backoff 5-']],
    [job(), [ran(0, 5), live(0), ran(9, 12)], []],
    [[turn(5, 'True'), turn(20, 'False')], [ran(0, 6, 143, deletedAt(5)), live(22)], ['create pod 20-22']],
  ]) {
    t.strictSame(gaps(versions, pods).map(outline), expected, `${expected}`);
  }
});

t.test('a wait says what it followed, or what refused the pod', async (t) => {
  t.hasStrict(gaps(job(), [ran(0, 5, 3), live(15)]), [
    { attributes: { reason: 'PodFailed', message: 'pod at-0: Error: container main exited with code 3' } },
  ]);
  const refused = (owner, pods) => gapStages(jobHistory(owner, [event('FailedCreate', 1, 'quota')]), podsSeen(pods))[0];
  t.hasStrict(refused(job(), [live(9)]), {
    attributes: { reason: 'FailedCreate' },
    events: [{ name: 'FailedCreate' }],
  });
  t.notOk(refused(job(), [live(9)]).error);
  t.equal(refused(ending('Failed', 30, 'DeadlineExceeded'), []).error, 'FailedCreate: quota');
});

t.test('a Job that another controller runs waits by design', async (t) => {
  const managed = (managedBy) => job({ spec: { managedBy } });
  t.equal(jobStall(jobHistory(managed('kueue.x-k8s.io/multikueue')), 1), undefined);
  t.ok(jobStall(jobHistory(managed('kubernetes.io/job-controller')), 1));
  t.hasStrict(gaps(managed('example.com/far'), []), [{ attributes: { message: 'The Job is run by example.com/far' } }]);
});

t.test('an observer that came late does not take pods or suspensions that it missed for waits', async (t) => {
  const late = { hasMissing: true, watchedSince: at(100) };
  t.strictSame(gaps(job(), [live(50)], late), []);
  t.strictSame(gaps(turn(40, 'False'), [live(50)], { watchedSince: at(100) }).map(outline), ['create pod 40-50']);
  t.strictSame(gaps(ending('Complete', 70), [ran(50, 60)], late).map(outline), ['finish 60-70']);
  const [seen] = gaps(job(), [ran(0, 90, 1), live(110)]);
  t.hasStrict(gaps(job(), [live(110)], late), [{ key: seen.key, attributes: { reason: 'Unknown' } }]);
});

t.test('a mark and a timeline stay small, however many pods a Job has had', async (t) => {
  const [sent, timeline] = [new Set(['stalled']), newTimeline()];
  for (let count = 1; count <= 3000; count++) {
    addEndedPod(timeline, ran(count * 10, count * 10 + 5), true);
    addSent(sent, `gap/${count * 10}`);
  }
  addSent(sent, 'gap/20');
  t.strictSame(sent, new Set(['stalled', 'gap/30000']));
  t.strictSame(
    ['gap/10', 'gap/30001', 'running/10'].map((key) => hasSent(sent, key)),
    [true, false, false],
  );
  t.equal(sentUntil(sent, 'gap'), 30_000_000);
  t.equal(timeline.stretches.length, 1000);
});

t.test("each suspension has Kueue's queue, and the cause that belongs to it", async (t) => {
  const admitted = { ...event('Started', 9, 'Admitted by clusterQueue gpu'), lastTimestamp: stamp(60) };
  const preempted = event('Stopped', 29, 'Preempted to accommodate a workload (UID: 1)');
  const turns = [0, 10, 30, 60, 90].map((time, count) => turn(time, count % 2 ? 'False' : 'True'));
  const stages = suspensionStages(jobHistory(turns, [admitted, preempted]));
  t.strictSame(
    stages.map(({ attributes }) => `${attributes['jobtracer.kueue.cluster_queue']} ${attributes.reason}`),
    ['gpu undefined', 'gpu Preempted', 'gpu undefined'],
  );
});
