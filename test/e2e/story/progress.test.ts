import t from 'tap';
import {
  api,
  container,
  eventsOf,
  indexed,
  isRunning,
  podOf,
  spanNamed,
  spansUntil,
  until,
  untilObject,
} from '../../support/index.ts';
import { sharedFolder } from './node.ts';
import { recordedNamespace, shown } from './record.ts';
import { startSecondService } from './second-service.ts';

const EAGER = { JOBTRACER_PROGRESS_SECONDS: '1' };
const EXPECTED = 'tracepusher/expected-duration';

t.jobs = 3;
const ns = await recordedNamespace(t);
const eager = await startSecondService(t, ns.name, EAGER);

const named = (spans, name) => spans.filter((span) => span.name === name);

t.test('running spans say what a Job is doing, and overdue comes while it still runs', async (t) => {
  const shared = sharedFolder(t);
  const script =
    'case $JOB_COMPLETION_INDEX in 0) exit 0;; 1) exit 7;; esac; until [ -e /shared/go ]; do sleep 0.2; done';
  const job = await ns.run('long', {
    annotations: { [EXPECTED]: '5s' },
    containers: [container('main', script, shared.container)],
    pod: shared.pod,
    spec: indexed(3, { backoffLimit: undefined, backoffLimitPerIndex: 0 }),
  });
  const created = Date.parse(job.metadata.creationTimestamp);
  const overdue = spanNamed(await spansUntil(job, (spans) => named(spans, 'overdue').length), 'overdue');
  t.hasStrict(overdue, { start: created, end: created + 5000, status: 'ERROR', attributes: { type: 'progress' } });
  t.match(overdue.error, /^Overdue: The Job has run for longer than the expected 5s\. /);

  const present = /Pods: 1 running\. 1 of 3 completed, 1 failed\. Latest failure: pod long-1-\w+: Error: .* code 7/;
  const isPresent = ({ name, attributes }) => name === 'running' && present.test(attributes.message);
  const running = named(await spansUntil(job, (spans) => spans.some(isPresent), eager), 'running');
  t.hasStrict(running.find(isPresent).attributes, { 'jobtracer.pods.running': 1, 'jobtracer.cause.exit_code': 7 });
  // A service that is late for one sends only the next.
  const times = running.map(({ end }) => (end - created) / 1000);
  t.strictSame(
    times,
    [1, 3, 7, 15, 31, 63].filter((time) => times.includes(time)),
  );
  const text = await shown(job, EAGER);
  t.match(text, new RegExp(`─ running .*\\n.*· ${present.source}`));
  t.match(text, /─ overdue +5\.0s .*\n.*✗ Overdue: /);

  shared.touch('go');
  t.strictSame(named((await ns.story(t, job)).spans, 'overdue'), [overdue]);
});

t.test('a bad expected duration or name gets an Event, and the Job its trace', async (t) => {
  const job = await ns.run('careless', { annotations: { [EXPECTED]: '90', 'tracepusher/name': 'x'.repeat(300) } });
  const messageOf = (reason) => until(reason, async () => (await eventsOf(job, reason))[0]?.message);
  t.match(await messageOf('InvalidExpectedDuration'), `${EXPECTED} has no unit: write it as 90s, 1h30m or 2d`);
  t.match(await messageOf('InvalidName'), 'tracepusher/name is longer than 253 characters');
  t.equal((await ns.story(t, job)).root.name, 'careless');
});

// The Events are those that Kueue's source writes. Kueue itself is not installed here.
t.test("a suspension has Kueue's queue and the cause of a preemption", async (t) => {
  const shared = sharedFolder(t);
  const job = await ns.run('queued', {
    containers: [shared.waiter('main')],
    pod: { ...shared.pod, terminationGracePeriodSeconds: 1 },
    spec: { suspend: true },
  });
  const { apiVersion, kind, metadata } = job;
  const involvedObject = { apiVersion, kind, name: metadata.name, namespace: ns.name, uid: metadata.uid };
  async function turn(suspend, reason, message) {
    await api.patch(job, { spec: { suspend } });
    const fields = { involvedObject, type: 'Normal', reason, message, firstTimestamp: new Date().toISOString() };
    await ns.create({ apiVersion: 'v1', kind: 'Event', metadata: { generateName: 'kueue-' }, ...fields });
    const hasTurned = ({ type, status }) => type === 'Suspended' && (status === 'True') === suspend;
    await untilObject(job, 'to turn', ({ status }) => status.conditions?.some(hasTurned));
  }
  await untilObject(job, 'to be suspended', ({ status }) => status.conditions);
  await turn(false, 'Started', 'Admitted by clusterQueue gpu');
  await podOf(job, isRunning);
  await until('a later second', () => Date.now() > Date.parse(metadata.creationTimestamp) + 5000);
  const message = 'Preempted to accommodate a workload (UID: 1) due to prioritization in the ClusterQueue';
  await turn(true, 'Stopped', message);
  shared.touch('go');
  await turn(false, 'Started', 'Admitted by clusterQueue spot');

  const { spans } = await ns.story(t, job);
  t.hasStrict(named(spans, 'suspended'), [
    { attributes: { 'jobtracer.kueue.cluster_queue': 'gpu' } },
    { attributes: { 'jobtracer.kueue.cluster_queue': 'spot', reason: 'Preempted', message } },
  ]);
  t.match(await shown(job), /─ suspended in queue spot .*\n.*· Preempted: /);
});
