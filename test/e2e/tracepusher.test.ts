// What users of the tracepusher operator rely on, and what that operator got wrong.
import t from 'tap';
import {
  assertOneTree,
  container,
  defaultCollector,
  ended,
  endingOf,
  exposeOnNode,
  jobTracer,
  namespace,
  ofType,
  podOf,
  sendingTo,
  sidecarOf,
  spanNamed,
  startReceiver,
  traceOf,
} from '../support/index.ts';

t.jobs = 4;

t.test(
  'its JobTracer gives its span names and string attributes, at the times that the cluster recorded',
  async (t) => {
    const receiver = await startReceiver(t);
    const ns = await namespace(t, { labelled: false });
    const host = await exposeOnNode(ns.name, 'collector', { 4318: receiver.port });
    await ns.create(jobTracer({ collectorEndpoint: `http://${host}:4318` }));
    const job = await ns.run('pi', { script: 'sleep 2; printf "a=b=c é" > /dev/termination-log; exit 3' });
    const spans = await traceOf(job, receiver);
    const ending = endingOf(await ended(job));
    const { terminated } = (await podOf(job)).status.containerStatuses[0].state;

    assertOneTree(t, spans);
    t.hasStrict(spanNamed(spans, 'pi'), {
      start: Date.parse(job.metadata.creationTimestamp),
      end: Date.parse(ending.lastTransitionTime),
      status: 'ERROR',
      resource: { 'service.name': 'k8s' },
      attributes: { type: 'job', namespace: ns.name, job_reason: ending.reason, job_message: ending.message },
    });
    t.hasStrict(spanNamed(spans, 'main'), {
      start: Date.parse(terminated.startedAt),
      end: Date.parse(terminated.finishedAt),
      status: 'ERROR',
      resource: { 'service.name': 'k8s' },
      attributes: { type: 'container', namespace: ns.name, exit_code: '3', reason: 'Error', message: 'a=b=c é' },
    });
  },
);

t.test('a Job of several pods ends once, at its Complete condition', async (t) => {
  const ns = await namespace(t);
  const job = await ns.run('twice', { spec: { completions: 2 } });
  const spans = await traceOf(job);
  assertOneTree(t, spans);
  t.equal(ofType(spans, 'pod').length, 2);
  t.has(spanNamed(spans, 'twice'), { status: 'OK', end: Date.parse(endingOf(await ended(job)).lastTransitionTime) });
});

t.test('a start time of 1970 becomes the end time', async (t) => {
  const ns = await namespace(t);
  const job = await ns.run('typo', { containers: [container('main', '', { command: ['/no/such/program'] })] });
  const spans = await traceOf(job);
  const { terminated } = (await podOf(job)).status.containerStatuses[0].state;
  const end = Date.parse(terminated.finishedAt);
  assertOneTree(t, spans);
  t.match(terminated.startedAt, /^1970/, 'the kubelet still reports that');
  t.has(spanNamed(spans, 'main'), { start: end, end, status: 'ERROR', attributes: { reason: 'StartError' } });
});

t.test('tracepusher/ignore', async (t) => {
  const ns = await namespace(t);
  const ignore = (value) => ({ annotations: { 'tracepusher/ignore': value } });
  const onJob = await ns.run('on-job', ignore('true'));
  await ended(onJob);
  const [onPod, saysNo] = await Promise.all([
    ns.run('on-pod', { template: ignore('true') }),
    ns.run('says-no', ignore('false')),
  ]);

  t.strictSame(
    (await traceOf(onPod)).map(({ name }) => name),
    ['on-pod'],
    'on a pod template, it leaves the job span',
  );
  t.equal(ofType(await traceOf(saysNo), 'container').length, 1, '"false" ignores nothing');
  // The later Jobs have been delivered, so this one's turn has passed.
  t.strictSame(await defaultCollector.spansOf(onJob), [], 'on a Job, it leaves no span');
  for (const job of [onJob, onPod]) {
    const pod = await podOf(job);
    t.equal(sidecarOf(pod), undefined);
    t.strictSame(pod.metadata.annotations, job.spec.template.metadata.annotations);
  }
});

t.test('tracepusher/collector', async (t) => {
  const receiver = await startReceiver(t);
  const [traced, untraced] = await Promise.all([namespace(t), namespace(t, { labelled: false })]);
  const [off, outside] = await Promise.all([
    traced.run('off', sendingTo('')),
    untraced.run('outside', sendingTo(receiver.endpoint)),
  ]);
  await Promise.all([ended(off), ended(outside)]);
  const elsewhere = await traced.run('elsewhere', sendingTo(receiver.endpoint));

  assertOneTree(t, await traceOf(elsewhere, receiver));
  t.strictSame(await defaultCollector.spansOf(elsewhere), [], 'it replaces the default collector');
  t.strictSame(await defaultCollector.spansOf(off), [], 'empty, it turns tracing off');
  t.strictSame(receiver.spansOf(outside), [], 'it does nothing in a namespace that is not traced');
});
