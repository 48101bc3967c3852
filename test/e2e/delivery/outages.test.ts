// OUTAGE_SECONDS=300 keeps the collectors of the first cases down for that long.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { closedPort, silentServer } from '../../support/faulty-servers.ts';
import {
  api,
  assertOneTree,
  ended,
  hasTypes,
  isDelivered,
  recordedKubelet,
  sendingTo,
  spanNamed,
  spansUntil,
  startReceiver,
  traceOf,
  until,
  untilObject,
} from '../../support/index.ts';
import { metric, PROTOCOLS, tenant, untilCondition, untilWarning } from './tenant.ts';

const OUTAGE_MS = Number(process.env.OUTAGE_SECONDS ?? 0) * 1000;
t.jobs = 20;
t.setTimeout(300_000 + OUTAGE_MS);
const kubelet = await recordedKubelet(t);

t.test('dead collectors fill a namespace’s share only for a while, and lose nothing by giving way', async (t) => {
  const dead = await startReceiver(t, { answer: () => ({ status: 503, retryAfter: 5 }) });
  const live = await startReceiver(t);
  const ns = await tenant(t, kubelet, { tracer: {} });
  const stuck = await Promise.all(
    Array.from({ length: 8 }, (_, n) => ns.record(`dead-${n}`, sendingTo(`${dead.endpoint}/${n}`))),
  );
  for (const job of stuck) await untilWarning(job, 'ExportFailed');
  const ninth = await ns.record('ninth', sendingTo(live.endpoint));
  t.match((await untilWarning(ninth, 'TooManyCollectors')).message, /8 collectors/);
  assertOneTree(t, await traceOf(ninth, live));
  dead.answer = undefined;
  for (const job of stuck) assertOneTree(t, await traceOf(job, dead));
});

for (const protocol of PROTOCOLS) {
  const statuses =
    protocol === 'grpc'
      ? { throttled: 8, busy: 14, invalid: 3, broken: 13 }
      : { throttled: 429, busy: 503, invalid: 400, broken: 500 };

  t.test(`${protocol}: a collector that was down gets everything once, deleted Jobs too`, { timeout: 0 }, async (t) => {
    const down = await closedPort(t);
    const ns = await tenant(t, kubelet, { tracer: { collectorEndpoint: down.endpoint, protocol } });
    const [real, deleted] = await Promise.all([ns.run('real'), ns.record('deleted')]);
    await ended(deleted);
    await api.delete(deleted);
    t.equal((await ended(real)).status.succeeded, 1, 'the Job does not wait for its collector');
    await untilCondition(ns.tracer, 'ExportFailed', /the connection was refused/);
    await sleep(OUTAGE_MS);
    t.notOk(isDelivered(await api.read(real)));
    t.ok((await metric('jobtracer_queue_depth')) > 0);

    const receiver = await startReceiver(t, { protocol, port: down.port });
    const back = Date.now();
    const spans = await traceOf(real, receiver);
    t.comment(`delivered ${receiver.requests.at(-1).time - back} ms after the collector came back`);
    assertOneTree(t, spans);
    t.equal(spanNamed(spans, 'main').attributes['jobtracer.emitter'], 'service');
    assertOneTree(t, await spansUntil(deleted, hasTypes('job', 'pod', 'container'), receiver));
    await untilCondition(ns.tracer, 'Tracing');
  });

  t.test(`${protocol}: a busy collector is left alone for as long as it asks`, async (t) => {
    const answers = [statuses.throttled, statuses.busy].map((status) => ({ status, retryAfter: 2 }));
    const receiver = await startReceiver(t, { protocol, answer: (_, count) => answers[count - 1] });
    const before = await metric('jobtracer_spans_retried_total{cause="busy"}');
    const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
    assertOneTree(t, await traceOf(await ns.record('throttled'), receiver));
    const [first, second, third] = receiver.requests.map(({ time }) => time);
    t.ok(second - first >= 1990 && third - second >= 1990);
    t.ok((await metric('jobtracer_spans_retried_total{cause="busy"}')) >= before + 2);
  });

  t.test(`${protocol}: a slow collector gets one request at a time, and each span once`, async (t) => {
    const receiver = await startReceiver(t, { protocol, answer: () => ({ delay: 2000 }) });
    const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
    const jobs = await Promise.all(['a', 'b', 'c'].map((name) => ns.record(name)));
    for (const job of jobs) assertOneTree(t, await traceOf(job, receiver));
    t.ok(receiver.requests.slice(1).every(({ time }, index) => time - receiver.requests[index].time >= 1990));
  });

  t.test(`${protocol}: spans that were rejected are counted and reported, and not sent again`, async (t) => {
    const receiver = await startReceiver(t, { protocol, answer: (_, count) => (count === 1 ? { rejected: 1 } : {}) });
    const series = 'jobtracer_spans_dropped_total{cause="rejected"}';
    const before = await metric(series);
    const job = await (await tenant(t, kubelet, { tracer: receiver.tracer })).record('rejected');
    const accepted = await traceOf(job, receiver);
    const offered = receiver.requests.flatMap(({ spans }) => spans);
    assertOneTree(t, offered);
    t.equal(accepted.length, offered.length - 1);
    t.ok((await metric(series)) > before);
    t.match((await untilWarning(job, 'SpansDropped')).message, /rejected some/);
  });

  t.test(`${protocol}: a refused span is counted and reported, and costs no other span of its request`, async (t) => {
    const isBad = ({ name, resource }) => name === 'main' && resource['k8s.job.name'] === 'bad';
    const receiver = await startReceiver(t, { protocol, answer: () => ({ status: statuses.busy }) });
    const series = 'jobtracer_spans_dropped_total{cause="refused"}';
    const before = await metric(series);
    const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
    // Both Jobs wait, so that they share a request.
    const [bad, good] = await Promise.all(['bad', 'good'].map(async (name) => ended(await ns.record(name))));
    receiver.answer = ({ spans }) => (spans.some(isBad) ? { status: statuses.invalid } : {});
    const whole = await traceOf(good, receiver);
    assertOneTree(t, whole);
    t.equal((await traceOf(bad, receiver)).length, whole.length - 1);
    t.ok((await metric(series)) > before);
    t.match((await untilWarning(bad, 'SpansDropped')).message, /400|INVALID_ARGUMENT/);
  });

  t.test(`${protocol}: a collector that answers everything with a server error loses nothing`, async (t) => {
    const receiver = await startReceiver(t, { protocol, answer: () => ({ status: statuses.broken }) });
    const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
    const job = await ended(await ns.record('patient'));
    await untilCondition(ns.tracer, 'ExportFailed', /500|INTERNAL/);
    receiver.answer = undefined;
    const spans = await traceOf(job, receiver);
    assertOneTree(t, spans);
    const offered = new Set(receiver.requests.flatMap((request) => request.spans.map(({ spanId }) => spanId)));
    t.equal(spans.length, offered.size);
  });
}

t.test('a collector that never answers delays no other, even in its own namespace', async (t) => {
  const hung = await startReceiver(t, { answer: () => ({ delay: 300_000, status: 503 }) });
  const live = await startReceiver(t);
  const ns = await tenant(t, kubelet, { tracer: hung.tracer });
  const meanwhile = await ended(await ns.record('meanwhile', sendingTo('not yet')));
  const waiting = await ns.record('waiting');
  await until('an export to hang', () => hung.requests.length > 0);
  await api.patch(meanwhile, { metadata: sendingTo(live.endpoint) });
  assertOneTree(t, await traceOf(meanwhile, live));
  t.ok(live.requests[0].time < hung.requests[0].time + 9000, 'before the hung export timed out');
  await untilCondition(ns.tracer, 'ExportFailed', /no answer in 10 s/);
  hung.answer = undefined;
  assertOneTree(t, await traceOf(waiting, hung));
});

t.test('correcting a JobTracer delivers what was waiting, after every kind of mistake', async (t) => {
  const receiver = await startReceiver(t);
  const page = await startReceiver(t, { answer: () => ({ rejected: 1, headers: { 'content-type': 'text/html' } }) });
  const ns = await tenant(t, kubelet, { tracer: { collectorEndpoint: `${receiver.endpoint}?key=1` } });
  const change = (spec) => api.patch(ns.tracer, { spec: { protocol: null, ...spec } });
  await untilCondition(ns.tracer, 'InvalidEndpoint', /has a query/);
  const job = await ended(await ns.record('patient'));
  // The mark is what keeps it from counting as history if the JobTracer is replaced.
  await untilObject(job, 'to be marked as begun', ({ metadata }) => metadata.annotations['tracepusher/sent']);
  const mistakes = [
    [{ collectorEndpoint: 'no-such-service' }, /does not resolve/],
    [{ collectorEndpoint: page.endpoint }, /web page/],
    [{ collectorEndpoint: receiver.endpoint.replace('http', 'https') }, /plain-text port/],
    [{ collectorEndpoint: receiver.endpoint, protocol: 'grpc' }, /not gRPC|scheme and the protocol|was cut/],
  ];
  for (const [spec, message] of mistakes) {
    await change(spec);
    await untilCondition(ns.tracer, 'ExportFailed', message);
  }
  await change({ collectorEndpoint: ` ${receiver.endpoint.replace('http://', '')}/ ` });
  assertOneTree(t, await traceOf(job, receiver));
  await untilCondition(ns.tracer, 'Tracing');
});

t.test("correcting a Job's annotation delivers what was waiting", async (t) => {
  const [silent, receiver] = await Promise.all([silentServer(t), startReceiver(t)]);
  const ns = await tenant(t, kubelet, { tracer: {} });
  const job = await ended(await ns.record('typo', sendingTo('htp://collector')));
  t.match((await untilWarning(job, 'InvalidCollector')).message, /must start with http/);
  await api.patch(job, { metadata: sendingTo(silent.endpoint) });
  await until('an export to begin', () => silent.sockets.size > 0);
  await api.patch(job, { metadata: sendingTo(receiver.endpoint) });
  assertOneTree(t, await traceOf(job, receiver));
});
