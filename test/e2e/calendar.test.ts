// The real CronJob controller. These cases wait for real minutes, so they run side by side, and the file starts first.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { parseSchedule } from '../../lib/trace/schedules/parse.ts';
import { api, cronJob, jobTracer, namespace, ofType, parked, startReceiver, until } from '../support/index.ts';
import { dueTimeOf, isVerdict, podless, refuseJobs, runsOf, untilVerdict, verdictsOn } from '../support/schedules.ts';
import { startSecondService } from './story/second-service.ts';

t.jobs = 8;

async function traced(t, tracer = {}) {
  const receiver = await startReceiver(t);
  return { receiver, ns: await namespace(t, { tracer: { ...receiver.tracer, ...tracer } }) };
}

const idsOf = ({ traceId, spanId }) => ({ traceId, spanId });
const createdAt = ({ metadata }) => Date.parse(metadata.creationTimestamp);
const jobSpanOf = (receiver, job) => until('the job span', () => ofType(receiver.spansOf(job), 'job')[0]);

/** A daily schedule that is due at the minute of `time`, where the clocks are that many minutes ahead. */
function dailyAt(time, aheadMinutes = 0) {
  const wall = new Date(time + aheadMinutes * 60_000);
  return `${wall.getUTCMinutes()} ${wall.getUTCHours()} * * *`;
}

t.test('under Forbid a run is late and then missed, and a late one links back; also with serve', async (t) => {
  const { ns, receiver } = await traced(t, { serviceName: 'backups' });
  const served = await startSecondService(t, ns.name, { JOBTRACER_STALL_SECONDS: '2' });
  const backup = await ns.create(cronJob('backup', '@every 12s', { concurrencyPolicy: 'Forbid' }, parked()));
  const [missed, late] = [await untilVerdict(receiver, backup), await untilVerdict(served, backup, 'late')];
  const [blocker] = await runsOf(backup);
  const due = dueTimeOf(blocker) + 12_000;
  t.match(missed, { start: due, end: due + 12_000, status: 'ERROR', attributes: { reason: 'StillRunning' } });
  t.match(missed.attributes.message, blocker.metadata.name);
  t.match(late, { start: due, end: due + 2000, traceId: missed.traceId, attributes: { reason: 'StillRunning' } });

  // Four seconds after a due time, that run is late and not yet lost.
  await sleep(12_000 - ((Date.now() - due - 4000) % 12_000));
  await api.delete(blocker);
  const delayed = await until('the delayed run', async () =>
    (await runsOf(backup)).find(({ metadata }) => metadata.uid !== blocker.metadata.uid),
  );
  await api.delete(delayed);
  const { links } = await jobSpanOf(served, delayed);
  const onDelayed = () => verdictsOn(served, backup).filter(({ start }) => start === dueTimeOf(delayed));
  t.same(links, (await until('its late span', () => onDelayed()[0] && onDelayed())).map(idsOf));

  const inTheWay = await jobSpanOf(receiver, blocker);
  const { 'k8s.job.name': _name, 'k8s.job.uid': _uid, ...resource } = inTheWay.resource;
  t.same([missed.links, missed.resource], [[idsOf(inTheWay)], resource]);
  t.equal(inTheWay.attributes.job_reason, 'Deleted');
});

t.test('a refusal is quoted', async (t) => {
  const { ns, receiver } = await traced(t);
  await refuseJobs(ns);
  const { attributes } = await untilVerdict(receiver, await ns.create(cronJob('refused', '@every 5s')));
  t.match(attributes, { reason: 'CreateRefused', message: /exceeded quota: no-jobs/ });
});

t.test('a suspension has one span, which is no error', async (t) => {
  const { ns, receiver } = await traced(t);
  const paused = await ns.create(cronJob('paused', '@every 5s', { suspend: true }));
  await untilVerdict(receiver, paused);
  await sleep(20_000);
  t.match(receiver.spans, [{ start: createdAt(paused) + 5000, status: 'OK', attributes: { reason: 'Suspended' } }]);
  t.equal(receiver.spans.length, 1);
});

t.test('a Job that Replace deletes says so', async (t) => {
  const { ns, receiver } = await traced(t);
  const replacing = await ns.create(cronJob('replacing', '@every 5s', { concurrencyPolicy: 'Replace' }, parked()));
  const first = await until('a run', async () => (await runsOf(replacing))[0]);
  t.match((await jobSpanOf(receiver, first)).attributes, {
    job_reason: 'Replaced',
    'jobtracer.job.outcome': 'Deleted',
  });
});

t.test('the image knows a zone as the controller does, and a deadline that is too short starts nothing', async (t) => {
  const { ns, receiver } = await traced(t);
  const due = Math.ceil((Date.now() + 5000) / 60_000) * 60_000;
  const [schedule, timeZone] = [dailyAt(due, 345), 'Asia/Kathmandu'];
  const runs = await ns.create(cronJob('runs', schedule, { timeZone, startingDeadlineSeconds: 8 }, parked()));
  const never = await ns.create(cronJob('never', schedule, { timeZone, startingDeadlineSeconds: 0 }));
  const every = await ns.create(cronJob('every', '@every 6s', { startingDeadlineSeconds: 5 }));
  t.match(await untilVerdict(receiver, never), { start: due, end: due, attributes: { reason: 'NotCreated' } });
  t.match((await untilVerdict(receiver, every)).error, /shorter than the interval/);
  const times = await Promise.all([runs, never, every].map(async (each) => (await runsOf(each)).map(dueTimeOf)));
  t.same([times, verdictsOn(receiver, runs)], [[[due], [], []], []]);
});

t.test('no false alarm for a history or TTL of 0, a manual run, an edit or a new CronJob', async (t) => {
  const { ns, receiver } = await traced(t);
  const [justPast, strict] = [dailyAt(Date.now() - 1000), { startingDeadlineSeconds: 0 }];
  await ns.create(cronJob('no-history', '@every 10s', { successfulJobsHistoryLimit: 0 }, podless()));
  await ns.create(cronJob('no-ttl', '@every 10s', {}, podless({ ttlSecondsAfterFinished: 0 })));
  await ns.create(cronJob('new', justPast, strict, podless()));
  const edited = await ns.create(cronJob('edited', '@yearly', strict));
  const rezoned = await ns.create(cronJob('rezoned', dailyAt(Date.now() - 1000, 540), strict));
  await ns.kubectl(['create', 'job', 'by-hand', '--from=cronjob/new']);
  await api.patch(edited, { spec: { schedule: justPast } });
  await api.patch(rezoned, { spec: { timeZone: 'Asia/Tokyo' } });
  await until('four runs of each', () => ofType(receiver.spans, 'job').length >= 9);
  t.same(receiver.spans.filter(isVerdict), []);
});

t.test('a newly traced namespace hears nothing of earlier times', async (t) => {
  const [ns, receiver] = await Promise.all([namespace(t, { labelled: false }), startReceiver(t)]);
  const lost = await ns.create(cronJob('lost', '@every 5s', { startingDeadlineSeconds: 1 }));
  await sleep(12_000);
  const tracer = await ns.create(jobTracer(receiver.tracer));
  t.ok((await untilVerdict(receiver, lost)).start >= createdAt(tracer));
});

t.test('the API server accepts exactly the schedules that the parser does', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const fields = [
    '+5',
    '-5',
    '5-',
    ',',
    '*-5',
    '*-1-2',
    '?/2',
    '*/+2',
    '*/',
    '1/2/3',
    '05',
    '1.0',
    '0x1',
    '99999999999999999999',
  ];
  const intervals = ['0', '-1h', '.5h', '1.h', '.h', '1µs', '1h 1m', ' 1h', '1H', '2562047h', '2562048h', ''];
  const schedules = [
    ...fields.map((field) => `${field} * * * *`),
    ...intervals.map((interval) => `@every ${interval}`),
    ...[' @daily', '@daily ', '@DAILY', '\t* *\u00a0* * *\n', '* * * * 7', '* * * JAN-dec/2 sun/3', '* * mon * *'],
  ];
  const succeeds = (work) => Promise.try(work).then(Boolean, () => false);
  const path = `/apis/batch/v1/namespaces/${ns.name}/cronjobs?dryRun=All`;
  for (const schedule of schedules) {
    const isAccepted = await succeeds(() => api.request('POST', path, cronJob('trial', schedule)));
    t.equal(await succeeds(() => parseSchedule(schedule, 'UTC')), isAccepted, JSON.stringify(schedule));
  }
});
