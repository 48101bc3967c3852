import t from 'tap';
import { scheduleOf } from '../../../../../webhook/controller/schedules/records.ts';
import { samplesIn } from '../../../../support/exposition.ts';
import { BEGAN } from '../objects.ts';
import { HOUR, MINUTE } from '../world.ts';
import { failing, measuredWorld } from './scraping.ts';

const stamp = (time) => new Date(time).toISOString();
const minutesIn = (seconds) => (seconds * 1000 - BEGAN) / MINUTE;

/** A CronJob that no controller runs, and a leader and a standby. */
async function withCronJob(schedule = '*/10 * * * *') {
  const world = measuredWorld();
  const replicas = [await world.start(), await world.start()];
  const metadata = { name: 'cron', namespace: 'team', generation: 1, annotations: { 'tracepusher/name': 'report' } };
  const cronJob = world.api.put('cronjobs', { metadata, spec: { schedule } });
  const at = async (minute, replica = replicas[0]) => {
    await world.clock.advance(BEGAN + minute * MINUTE - world.clock.now());
    return world.scrape(replica);
  };
  return { world, replicas, cronJob, at };
}

t.test('a due time is late, also after a takeover, and is then missed once', async (t) => {
  const { replicas, at } = await withCronJob();
  let value = await at(1);
  t.strictSame([minutesIn(value('next_due_timestamp_seconds', { workload: 'report' })), value('late')], [10, 0]);
  value = await at(16);
  t.strictSame(
    [value('late', { reason: 'NotCreated' }), value('late_total'), value('missed_total')],
    [1, 1, undefined],
  );

  await replicas[0].stop();
  value = await at(17, replicas[1]);
  t.strictSame([value('late', { reason: 'NotCreated' }), value('late_total')], [1, undefined]);
  value = await at(21, replicas[1]);
  t.strictSame([value('late'), value('missed_total', { workload: 'report', reason: 'NotCreated' })], [0, 1]);
  t.equal(minutesIn(value('success_due_timestamp_seconds', { reason: 'NotCreated' })), 30);
});

t.test('a late run that starts is late no more', async (t) => {
  const { world, cronJob, at } = await withCronJob();
  t.equal((await at(16))('late'), 1);
  world.api.patch('cronjobs', cronJob, { status: { lastScheduleTime: stamp(BEGAN + 10 * MINUTE) } });
  t.equal((await at(17))('late'), 0);
});

t.test("after a restart, the CronJob's status tells of a success whose Job is gone", async (t) => {
  const { world, replicas, cronJob, at } = await withCronJob('0 * * * *');
  await world.run('report', { reason: 'Error' });
  t.equal((await at(2))('last_run_failed'), 1);
  for (const replica of replicas) replica.kill();
  world.api.patch('cronjobs', cronJob, { status: { lastSuccessfulTime: stamp(BEGAN + 2 * MINUTE) } });
  const value = await at(3, await world.start());
  t.strictSame([value('last_run_failed'), minutesIn(value('last_success_timestamp_seconds'))], [0, 2]);
  t.equal(minutesIn(value('success_due_timestamp_seconds')), 180);
});

t.test('nothing is due during a suspension, and its time is not held against the CronJob', async (t) => {
  const { world, cronJob, at } = await withCronJob();
  world.api.patch('cronjobs', cronJob, { spec: { suspend: true } });
  const value = await at(65);
  t.strictSame([value('next_due_timestamp_seconds'), value('success_due_timestamp_seconds')], [undefined, undefined]);
  t.equal(value('missed_total', { reason: 'Suspended' }), 1);
  world.api.patch('cronjobs', cronJob, { spec: { suspend: false } });
  t.equal(minutesIn((await at(66))('success_due_timestamp_seconds')), 90);
});

t.test('the series last as long as the CronJob, and ten minutes more', async (t) => {
  const { world, replicas, cronJob, at } = await withCronJob('0 0 1 6 *');
  await world.run('report', { reason: 'Error', ttl: 0 });
  t.equal((await at((2 * HOUR) / MINUTE))('last_run_failed'), 1);
  world.api.delete('cronjobs', cronJob);
  const value = await at(129);
  t.strictSame([value('last_run_failed'), value('next_due_timestamp_seconds')], [1, undefined]);
  await at(133);
  t.strictSame(samplesIn(await world.page(replicas[0])), []);
});

t.test('a success and an edit of the schedule each move the time by which a success is due', async (t) => {
  const { world, cronJob, at } = await withCronJob();
  const dueAt = async (minute) => minutesIn((await at(minute))('success_due_timestamp_seconds'));
  t.equal(await dueAt(11), 30);
  await world.run('report');
  t.equal(await dueAt(12), 40);
  world.api.patch('cronjobs', cronJob, { spec: { schedule: '0 * * * *' } });
  t.equal(await dueAt(13), 180);
});

t.test('no success is due for times of a schedule that did not apply yet', async (t) => {
  const { world, cronJob, at } = await withCronJob('0 0 1 6 *');
  await at(121);
  world.api.patch('cronjobs', cronJob, { spec: { schedule: '*/10 * * * *' } });
  t.equal(minutesIn((await at(122))('success_due_timestamp_seconds')), 150);
});

t.test('a miss that no scraper has seen is counted once through a rollout', async (t) => {
  const { world, replicas, at } = await withCronJob();
  t.equal((await at(21))('missed_total'), 1);
  await world.clock.advance(10 * MINUTE);
  const young = await world.start();
  await replicas[0].stop();
  await replicas[1].stop();
  const value = await at(33, young);
  t.strictSame([value('missed_total', { workload: 'report', reason: 'NotCreated' }), value('late_total')], [1, 1]);
  await young.stop();
  t.equal((await at(34, await world.start()))('missed_total'), undefined);
});

t.test('a miss that was only shown at 0 is handed on too, also to a replica that starts later', async (t) => {
  const { world, replicas, at } = await withCronJob();
  await replicas[1].stop();
  await world.clock.advance(21 * MINUTE);
  await world.page(replicas[0]);
  await replicas[0].stop();
  t.equal((await at(23, await world.start()))('missed_total'), 1);
});

for (const change of [{ 'tracepusher/ignore': 'true' }, { 'tracepusher/name': 'other' }])
  t.test(`a failed Job that remains does not keep the series after ${Object.keys(change)}`, async (t) => {
    const { world, cronJob, at } = await withCronJob('0 0 1 6 *');
    const { name, uid } = cronJob.metadata;
    world.finish('team', 1, (objects) => {
      objects.job.metadata.ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name, uid, controller: true }];
      failing(objects);
    });
    const failed = async (minute) => (await at(minute))('last_run_failed', { workload: 'report' });
    t.equal(await failed(20), 1);
    world.api.patch('cronjobs', cronJob, { metadata: { annotations: change } });
    t.equal(await failed(33), undefined);
  });

t.test('a scrape does not search again for a due time that is far off, or never comes', async (t) => {
  const { world, at } = await withCronJob();
  const specs = ['0 0 31 2 *', '0 0 29 2 *'].map((schedule) => ({ schedule, timeZone: 'Europe/Berlin' }));
  const annotations = { 'tracepusher/name': 'rare' };
  for (const [index, spec] of specs.entries())
    world.api.put('cronjobs', {
      metadata: { name: `rare-${index}`, namespace: 'team', generation: 1, annotations },
      spec,
    });
  await at(2);
  const asked = specs.map((spec) => t.capture(scheduleOf(spec, 'UTC'), 'zone', scheduleOf(spec, 'UTC').zone));
  const value = await at(11);
  t.strictSame(
    asked.map((calls) => calls().length),
    [0, 0],
  );
  t.equal(minutesIn(value('next_due_timestamp_seconds', { workload: 'report' })), 20);
});
