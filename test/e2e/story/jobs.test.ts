import t from 'tap';
import {
  api,
  container,
  ifOlderThan,
  indexed,
  isRunning,
  job,
  ofType,
  podOf,
  podsOf,
  spanNamed,
  until,
  untilObject,
  untilStopped,
} from '../../support/index.ts';
import { sharedFolder } from './node.ts';
import { causeOf, recordedNamespace, shown } from './record.ts';

t.jobs = 10;
const ns = await recordedNamespace(t);

const byIndex = (spans) =>
  spans.map(({ attributes, status }) => `${attributes['jobtracer.pod.index']} ${status}`).sort();

t.test('a retry that succeeds leaves the failed pod an error, and the Job not', async (t) => {
  const shared = sharedFolder(t);
  const containers = [container('main', 'mkdir /shared/tried && exit 3; true', shared.container)];
  const {
    spans,
    root,
    job: retried,
  } = await ns.story(t, await ns.run('retry', { containers, pod: shared.pod, spec: { backoffLimit: 1 } }));
  t.strictSame(
    ofType(spans, 'pod').map(({ error }) => error),
    ['Error: container main exited with code 3', undefined],
  );
  t.hasStrict(root, { status: 'OK', attributes: { 'jobtracer.pods.failed': 1, 'jobtracer.pods.succeeded': 1 } });
  t.strictSame(causeOf(root), {});
  const [first, second] = ofType(spans, 'pod');
  const message = `pod ${first.resource['k8s.pod.name']}: ${first.error}`;
  const backoff = { start: first.end, end: second.start, parentSpanId: root.spanId, attributes: { message } };
  t.hasStrict(spanNamed(spans, 'backoff'), backoff);
  t.hasStrict(spanNamed(spans, 'finish'), { start: second.end, end: root.end, parentSpanId: root.spanId });
  t.ok([first, second].some(({ attributes }) => attributes['jobtracer.sidecar.seconds'] > 0));
  t.match(await shown(retried), /jobtracer's sidecar.*├─ backoff .*· PodFailed: .*└─ finish /s);
});

t.test('a parallel Job blames the pod that failed, not those that it then stopped', async (t) => {
  const shared = sharedFolder(t);
  const script = `if mkdir /shared/first; then until [ -e /shared/second ]; do sleep 0.2; done; exit 5; fi
    trap 'exit 1' TERM; touch /shared/second; sleep 600 & wait`;
  const options = { containers: [container('main', script, shared.container)], pod: shared.pod };
  const { spans, root } = await ns.story(
    t,
    await ns.run('parallel', { ...options, spec: { parallelism: 2, completions: 2 } }),
  );
  const reasons = Object.groupBy(ofType(spans, 'pod'), ({ attributes }) => attributes.reason);
  t.strictSame(Object.keys(reasons).sort(), ['Deleted', 'Error']);
  const pod = reasons.Error[0].resource['k8s.pod.name'];
  t.equal(root.error, `BackoffLimitExceeded: pod ${pod}: Error: container main exited with code 5`);
  t.hasStrict(causeOf(root), { pod, container: 'main', reason: 'Error', exit_code: 5 });
});

t.test(
  'a success policy ends the Job well, and says why the other pod was stopped',
  { skip: await ifOlderThan(31) },
  async (t) => {
    const spec = indexed(2, { successPolicy: { rules: [{ succeededIndexes: '0' }] } });
    const script = `[ $JOB_COMPLETION_INDEX = 0 ] && exit; ${untilStopped()}`;
    const { spans, root } = await ns.story(t, await ns.run('leader', { script, spec }));
    t.hasStrict(root, { status: 'OK', attributes: { 'jobtracer.job.success_reason': 'SuccessPolicy' } });
    t.strictSame(byIndex(ofType(spans, 'pod')), ['0 OK', '1 ERROR']);
    t.match(ofType(spans, 'pod').find(({ error }) => error).error, 'its Job met its success policy');
  },
);

t.test('a Job with failed indexes blames an index that failed for good', async (t) => {
  const shared = sharedFolder(t);
  const script = `[ $JOB_COMPLETION_INDEX = 0 ] && exit 42
    mkdir /shared/tried || exit 0; until [ -e /shared/go ]; do sleep 0.2; done; exit 1`;
  const rules = [{ action: 'FailIndex', onExitCodes: { containerName: 'main', operator: 'In', values: [42] } }];
  const spec = indexed(2, { backoffLimit: undefined, backoffLimitPerIndex: 1, podFailurePolicy: { rules } });
  const created = await ns.run('shards', {
    containers: [container('main', script, shared.container)],
    pod: shared.pod,
    spec,
  });
  await untilObject(created, 'to fail an index', ({ status }) => status.failedIndexes);
  shared.touch('go');
  const { spans, root } = await ns.story(t, created);
  t.strictSame(byIndex(ofType(spans, 'container')), ['0 ERROR', '1 ERROR', '1 OK']);
  t.match(root.error, /^FailedIndexes: pod shards-0-\w+: Error: container main exited with code 42$/);
  t.equal(root.attributes['jobtracer.job.failed_indexes'], '0');
  t.match(await shown(created), /^Failed +indexes 0$/m);
});

t.test('a pod failure policy names its pod', async (t) => {
  const rules = [{ action: 'FailJob', onExitCodes: { containerName: 'main', operator: 'In', values: [42] } }];
  const spec = { backoffLimit: 6, podFailurePolicy: { rules } };
  const { pods, root } = await ns.story(t, await ns.run('fatal', { script: 'exit 42', spec }));
  t.equal(root.error, `PodFailurePolicy: pod ${pods[0].metadata.name}: Error: container main exited with code 42`);
});

t.test("a CronJob's Job says whose it is, and how late it began", async (t) => {
  const scheduled = new Date(Math.floor(Date.now() / 60_000 - 2) * 60_000);
  const schedule = `${scheduled.getUTCMinutes()} * * * *`;
  const spec = { schedule, timeZone: 'Etc/UTC', suspend: true, jobTemplate: { spec: job('unused').spec } };
  const cronJob = await ns.create({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'hourly' }, spec });
  // A schedule that was missed is run at once.
  await api.patch(cronJob, { status: { lastScheduleTime: new Date(scheduled - 3_600_000).toISOString() } }, 'status');
  await api.patch(cronJob, { spec: { suspend: false } });
  const created = await until('its Job', async () =>
    (await api.list('batch/v1', 'Job', ns.name)).find(({ metadata }) => metadata.name.startsWith('hourly-')),
  );
  const { spans, root } = await ns.story(t, created);
  t.hasStrict(root.attributes, {
    'jobtracer.cronjob.scheduled_time': scheduled.toISOString(),
    'jobtracer.cronjob.delay_seconds': (root.start - scheduled) / 1000,
  });
  t.hasStrict(root, { name: 'hourly', attributes: { 'jobtracer.owner.kind': 'CronJob' } });
  const owners = spans.map(({ resource }) => `${resource['k8s.cronjob.name']} ${resource['k8s.cronjob.uid']}`);
  t.strictSame(new Set(owners), new Set([`hourly ${cronJob.metadata.uid}`]));
});

t.test('each suspension has a span, though the cluster keeps only the last', async (t) => {
  const shared = sharedFolder(t);
  const containers = [container('main', `[ -e /shared/go ] && exit; ${untilStopped()}`, shared.container)];
  const created = await ns.run('paused', { containers, pod: shared.pod, spec: { suspend: true } });
  async function turn(suspend) {
    await api.patch(created, { spec: { suspend } });
    const find = ({ status }) =>
      status.conditions?.find(({ type, status }) => type === 'Suspended' && (status === 'True') === suspend);
    return Date.parse(find(await untilObject(created, 'to turn', find)).lastTransitionTime);
  }
  const first = [await turn(true), await turn(false)];
  await podOf(created, isRunning);
  const start = await turn(true);
  await until('the pod to go', async () => (await podsOf(created)).length === 0);
  shared.touch('go');
  const second = [start, await turn(false)];

  const { spans, root } = await ns.story(t, created);
  t.strictSame(
    spans.filter(({ name }) => name === 'suspended').map(({ start, end, parentSpanId }) => [start, end, parentSpanId]),
    [first, second].map((times) => [...times, root.spanId]),
  );
  t.strictSame(
    ofType(spans, 'pod').map(({ error }) => error),
    ['Deleted: The pod was deleted when its Job was suspended', undefined],
  );
});

t.test('a Job that is deleted the moment it ends keeps its whole story', async (t) => {
  const created = await ns.run('fleeting', { script: 'exit 2', spec: { ttlSecondsAfterFinished: 0 } });
  await until('the Job to go', async () => !(await api.read(created)));
  const { spans, root } = await ns.story(t, created);
  t.hasStrict(causeOf(root), { container: 'main', exit_code: 2 });
  const names = spans.map(({ name }) => name).filter((name) => name !== 'create pod');
  t.strictSame(names.sort(), ['finish', 'fleeting', 'main', 'pod', 'pull image', 'schedule', 'start']);
});

t.test('a Job with a manual selector is traced, though its pods have no label of the Job', async (t) => {
  const labels = { batch: 'manual' };
  const spec = { manualSelector: true, selector: { matchLabels: labels } };
  const { spans, pods } = await ns.story(t, await ns.run('manual', { spec, template: { labels } }));
  t.equal(pods[0].metadata.labels['batch.kubernetes.io/job-name'], undefined);
  t.equal(spanNamed(spans, 'main').status, 'OK');
});

t.test('a pod that missed admission is traced all the same', async (t) => {
  const late = await recordedNamespace(t, { labelled: false });
  const shared = sharedFolder(t);
  const containers = [shared.waiter('main')];
  const created = await late.run('early', { containers, pod: shared.pod });
  await podOf(created, isRunning);
  await api.patch(late.object, { metadata: { labels: { 'tracepusher/enabled': 'true' } } });
  await untilObject(created, 'to be traced', ({ metadata }) => metadata.annotations?.['tracepusher/trace-id']);
  shared.touch('go');
  const { spans, pods } = await late.story(t, created);
  t.equal(pods[0].metadata.annotations?.['tracepusher/pod-span-id'], undefined);
  t.equal(spanNamed(spans, 'main').attributes['jobtracer.emitter'], 'service');
  t.equal(spanNamed(spans, 'start').end, spanNamed(spans, 'main').start);
});
