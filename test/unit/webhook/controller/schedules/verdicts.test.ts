import t from 'tap';
import { timestamp } from '../../../../../lib/trace/schedules/due-times.ts';
import { isVerdict } from '../../../../support/schedules.ts';
import { cronWorld, scheduledJob } from './cron-world.ts';

const OMITTED = 'jobtracer_verdicts_omitted_total';
const QUICK = { stallMs: 30_000 };
const idsOf = ({ traceId, spanId }) => ({ traceId, spanId });

t.test('a blocked run is late, then missed, and the one that starts links to its late span', async (t) => {
  const world = cronWorld();
  const { controller } = await world.startReplica(QUICK);
  const told = [];
  controller.schedules.onVerdict((verdict) => told.push(verdict));
  const backup = world.add('backup', '* * * * *', { concurrencyPolicy: 'Forbid' });
  await world.until(1);
  const first = world.run(backup, 1);
  await world.until(2.99);
  t.same(world.verdicts('backup'), ['late 2 StillRunning']);
  await world.until(3.25);
  t.same(world.verdicts('backup'), ['late 2 StillRunning', 'missed 2 StillRunning'], 'within 15 s');
  await world.until(3.55);
  world.complete(backup, first);
  const third = world.run(backup, 3);
  world.complete(backup, third);
  await world.until(3.9);

  const [late, missed, lateAgain] = world.spans.filter(isVerdict);
  t.match(missed, { start: world.at(2), end: world.at(3), error: /^StillRunning: Job backup-\d+ is still running/ });
  t.equal(missed.attributes['jobtracer.cronjob.scheduled_time'], '2027-01-01T00:02:00.000Z');
  t.same([late.traceId, late.links], [missed.traceId, [idsOf(world.jobSpan(first))]]);
  t.same([world.jobSpan(first).links, world.jobSpan(third).links], [undefined, [idsOf(lateAgain)]]);
  t.same(
    told.map(({ type }) => type),
    ['late', 'missed', 'late'],
  );
  t.match(told[1], { namespace: 'team', workload: 'backup', reason: 'StillRunning' });
  t.match(
    [...controller.schedules.tracedCronJobs()].map((each) => ({ ...each, nextDue: each.nextDue() })),
    [{ workload: 'backup', isSuspended: false, nextDue: world.at(4) }],
  );
  t.notOk(world.api.writes.some(({ resource }) => resource === 'cronjobs'));
});

t.test('each reason', async (t) => {
  const world = cronWorld();
  await world.startReplica(QUICK);
  const deadline = { startingDeadlineSeconds: 20 };
  const refused = world.add('refused', '1 * * * *', deadline);
  const paused = world.add('paused', '* * * * *', { suspend: true });
  world.add('absent', '1 * * * *', deadline);
  world.add('hopeless', '@every 4m', deadline);
  await world.until(1);
  world.api.put('events', {
    metadata: { name: 'refusal', namespace: 'team' },
    involvedObject: { kind: 'CronJob', uid: refused.metadata.uid },
    ...{ type: 'Warning', reason: 'FailedCreate', message: 'Error creating job: exceeded quota: jobs' },
  });
  await world.until(4.5);
  world.edit(paused, { suspend: false });
  world.run(paused, 4);
  await world.until(4.8);
  world.edit(paused, { suspend: true });
  await world.until(8);
  const only = (name) => world.spans.find((span) => isVerdict(span) && span.name === name);
  t.same(world.verdicts('refused'), ['missed 1 CreateRefused']);
  t.equal(only('refused').attributes.message, 'exceeded quota: jobs');
  t.same(world.verdicts('absent'), ['missed 1 NotCreated']);
  t.match(only('hopeless').error, /shorter than the interval/);
  t.same(world.verdicts('paused'), ['missed 1 Suspended', 'missed 5 Suspended']);
  t.equal(only('paused').error, undefined);
});

t.test('an API server that was away has refused nothing', async (t) => {
  const world = cronWorld();
  await world.startReplica(QUICK);
  const errors = {
    down: 'Post "https://10.0.0.1:6443/apis/batch/v1/namespaces/team/jobs": dial tcp: connect: connection refused',
    etcd: 'etcdserver: request timed out',
    starting: 'jobs.batch "starting-1" is forbidden: not yet ready to handle request',
    policy: 'Internal error occurred: failed calling webhook "policy": Post "https://policy.svc/check": EOF',
  };
  const cronJobs = Object.keys(errors).map((name) => world.add(name, '1 * * * *', { startingDeadlineSeconds: 20 }));
  await world.until(1);
  for (const { metadata } of cronJobs)
    world.api.put('events', {
      metadata: { name: metadata.name, namespace: 'team' },
      involvedObject: { kind: 'CronJob', uid: metadata.uid },
      ...{ type: 'Warning', reason: 'FailedCreate', message: `Error creating job: ${errors[metadata.name]}` },
    });
  await world.until(3);
  for (const name of ['down', 'etcd', 'starting']) t.same(world.verdicts(name), ['missed 1 NotCreated'], name);
  t.same(world.verdicts('policy'), ['missed 1 CreateRefused']);
  const down = world.spans.find((span) => isVerdict(span) && span.name === 'down');
  t.equal(down.attributes.message, `The API server was unavailable: ${errors.down}`);
});

t.test('no false alarm', async (t) => {
  const world = cronWorld();
  const { api } = world;
  const deadline = { startingDeadlineSeconds: 20 };
  world.add('untraced', '1 * * * *', deadline, { namespace: 'later' });
  const ignored = world.add('ignored', '1 * * * *', {}, { annotations: { 'tracepusher/ignore': 'true' } });
  const [edited, rezoned, forgotten, manual] = ['edited', 'rezoned', 'forgotten', 'manual'].map((name) =>
    world.add(name, '2 * * * *', deadline),
  );
  const deleted = world.add('deleted', '2 * * * *', deadline);
  const elsewhere = world.add('elsewhere', '1,2 1 * * *', deadline);
  world.add('neighbour', '2 0 * * *', deadline);
  const { metric } = await world.startReplica(QUICK);
  await world.until(1);
  // The controller manager is an hour ahead.
  world.run(elsewhere, 1);
  await world.until(1.3);
  api.patch('cronjobs', ignored, { metadata: { annotations: null } });
  world.trace('later');
  await world.until(2);
  api.delete('jobs', world.run(forgotten, 2));
  const byHand = scheduledJob(manual, world.at(2));
  api.put('jobs', { ...byHand, metadata: { ...byHand.metadata, name: 'by-hand' } });
  await world.until(2.2);
  world.edit(edited, { schedule: '1 * * * *' });
  world.edit(rezoned, { timeZone: 'Asia/Tokyo' });
  api.delete('cronjobs', deleted);
  world.add('new', '2 * * * *', deadline);
  await world.until(4);
  t.same(
    world.spans.filter(isVerdict).map(({ name }) => name),
    ['manual'],
    'a manual run stands for no due time',
  );
  t.equal(metric(OMITTED, { cause: 'zone' }), 1);
});

t.test('a Job that Replace deleted is told from one that a user deleted', async (t) => {
  const world = cronWorld();
  await world.startReplica();
  const cronJobs = ['due', 'user', 'early'].map((name) =>
    world.add(name, '* * * * *', { concurrencyPolicy: 'Replace' }),
  );
  await world.until(1);
  const jobs = cronJobs.map((cronJob) => world.run(cronJob, 1));
  await world.until(1.5);
  world.api.delete('jobs', jobs[1]);
  // The controller's clock is ahead of ours.
  await world.until(1.98);
  world.api.delete('jobs', jobs[2]);
  await world.clock.advance(100);
  world.run(cronJobs[2], 2);
  await world.until(2);
  world.api.delete('jobs', jobs[0]);
  await world.until(2.2);
  t.same(
    jobs.map((job) => world.jobSpan(job).attributes.job_reason),
    ['Replaced', 'Deleted', 'Replaced'],
  );
});

const missed = (...minutes) => minutes.map((minute) => `missed ${minute} NotCreated`);

t.test('verdicts outlast a dead collector, a killed leader and a restart, and come once', async (t) => {
  const world = cronWorld();
  world.trace('other');
  world.add('backup', '* * * * *');
  world.add('paused', '* * * * *', { suspend: true });
  world.add('healthy', '* * * * *', {}, { namespace: 'other' });
  const told = [];
  const start = async () => {
    const replica = await world.startReplica();
    replica.controller.schedules.onVerdict(({ workload, due }) => workload === 'backup' && told.push(due));
    return replica;
  };
  const [leader, standby] = [await start(), await start()];
  await world.until(2.5);
  world.down.add('team.example');
  await world.until(4.5);
  leader.kill();
  await world.until(5.5);
  await standby.stop();
  await world.until(7.5);
  world.down.clear();
  await start();
  await world.until(8.5);
  t.same(world.verdicts('backup'), missed(1, 2, 3, 4, 5, 6, 7));
  t.same(world.verdicts('healthy'), missed(1, 2, 3, 4, 5, 6, 7));
  t.same(world.verdicts('paused'), ['missed 1 Suspended']);
  t.same(told, [1, 2, 3, 4, 5, 6, 7].map(world.at));
});

t.test('a time that was not watched gets a verdict only if the status settles it', async (t) => {
  const world = cronWorld();
  const [ran, edited] = ['ran', 'edited'].map((name) => world.add(name, '* * * * *'));
  await (await world.startReplica()).stop();
  await world.until(3.5);
  world.api.patch('cronjobs', ran, { status: { lastScheduleTime: timestamp(world.at(3)) } });
  await world.until(4.5);
  world.edit(edited, { schedule: '*/1 * * * *' });
  await world.until(6.5);
  const replica = await world.startReplica();
  await world.until(6.9);
  t.same([world.verdicts('ran'), world.verdicts('edited')], [missed(4, 5), missed(5)]);
  replica.kill();
  await world.until(9);
  t.same(world.verdicts('ran'), missed(4, 5), 'a replica that hears nothing says nothing');
});

t.test('a fast schedule and a long outage are bounded, and the rest is counted', async (t) => {
  const world = cronWorld();
  world.add('fast', '@every 1s');
  world.down.add('team.example');
  const { metric } = await world.startReplica();
  await world.until(10);
  t.ok(Math.abs(metric(OMITTED, { cause: 'frequent' }) - 475) < 10, 'four of five');
  t.ok(Math.abs(metric(OMITTED, { cause: 'backlog' }) - 18) < 3, 'all but 100 of the others');
  world.api.delete('cronjobs', { metadata: { name: 'fast', namespace: 'team' } });
  world.down.clear();
  await world.until(11);
  t.equal(world.verdicts('fast').length, 100, 'which outlast their CronJob');
});

t.test('a shed namespace gets no verdict', async (t) => {
  const world = cronWorld();
  const { metric } = await world.startReplica({ cacheBytes: 100_000 });
  for (let index = 0; index < 100; index++) world.add(`many-${index}`, '* * * * *');
  await world.until(3);
  t.equal(metric('jobtracer_namespaces_shed'), 1);
  t.same(world.spans, []);
});

t.test("a verdict has the resource attributes of the CronJob's pod template, as its Jobs do", async (t) => {
  const world = cronWorld();
  await world.startReplica();
  const service = (name) => ({ annotations: { 'resource.opentelemetry.io/service.name': name } });
  const pods = { annotations: { ...service('of-pods').annotations, 'tracepusher/ignore': 'true' } };
  world.add('backup', '*/10 * * * *', {
    jobTemplate: { metadata: service('of-jobs'), spec: { template: { metadata: pods } } },
  });
  await world.until(16);
  t.strictSame(
    world.spans.map(({ resource }) => resource['service.name']),
    ['of-pods'],
  );
});
