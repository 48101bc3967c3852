import t from 'tap';
import { FAMILIES } from '../../../../../webhook/controller/job-metrics/exposition.ts';
import { MOST_RUN_SERIES, MOST_WORKLOADS } from '../../../../../webhook/controller/job-metrics/labels.ts';
import { samplesIn, workloadValue } from '../../../../support/exposition.ts';
import { readProjectFile, rowsUnder } from '../../../../support/project.ts';
import { finalStatus, runningStatus } from '../../../../support/recorded-status.ts';
import { HOUR, MINUTE } from '../world.ts';
import { measuredWorld, named } from './scraping.ts';

const stamp = (time) => new Date(time).toISOString();
const markOf = ({ api }, [{ job }]) =>
  JSON.parse(api.get('jobs', job.metadata).metadata.annotations['tracepusher/sent']);

t.test('runs are counted by outcome and root cause, also with TTL 0, and a success ends the failure', async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  const failedAt = world.clock.now() + 3000;
  await world.run('backup', { reason: 'OOMKilled', ttl: 0 });
  let value = await world.scrape(replica);
  t.equal(value('runs_total', { namespace: 'team', workload: 'backup', outcome: 'Failed', reason: 'OOMKilled' }), 1);
  t.equal(value('last_failure_timestamp_seconds', { reason: 'OOMKilled' }), failedAt / 1000);
  t.strictSame([value('last_run_failed'), value('last_success_timestamp_seconds')], [1, undefined]);

  await world.run('backup', { ttl: 0 });
  await world.run('backup');
  await world.clock.advance(5 * MINUTE);
  value = await world.scrape(replica);
  t.strictSame([value('runs_total'), value('runs_total', { outcome: 'Complete', reason: '' })], [3, 2]);
  t.strictSame([value('last_run_failed'), value('last_success_timestamp_seconds')], [0, failedAt / 1000 + 20]);
  t.strictSame(
    ['duration_seconds_sum', 'duration_seconds_count', 'last_duration_seconds'].map((name) => value(name)),
    [9, 3, 3],
  );
});

t.test('each scraper sees a new counter at 0 first, and one that has moved sees no fall', async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  const seenBy = async (scraper) => workloadValue(await world.page(replica, scraper), 'runs_total');
  t.strictSame([await seenBy('a'), await seenBy('b')], [undefined, undefined]);
  await world.run('first', { reason: 'Error' });
  t.strictSame([await seenBy('a'), await seenBy('a'), await seenBy('b'), await seenBy('b')], [0, 1, 0, 1]);
  t.equal(await seenBy('moved'), 1);
});

t.test("the Job's waits and its pod's are each counted once", async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  const began = world.clock.now();
  await world.clock.advance(20_000);
  world.finish('team', 1, ({ job, pod }) => {
    job.metadata.creationTimestamp = stamp(began);
    job.status.conditions[0].lastTransitionTime = stamp(began + 19_000);
    pod.metadata.creationTimestamp = stamp(began + 4000);
    pod.spec.nodeName = 'node';
    pod.status = finalStatus(pod, began + 11_000, began + 16_000, {});
  });
  await world.clock.advance(5 * MINUTE);
  const value = await world.scrape(replica);
  const waited = ['create pod', 'start', 'finish'].map((wait) => value('wait_seconds_total', { wait }));
  t.strictSame([waited, value('wait_seconds_total')], [[4, 7, 3], 14]);
});

t.test('a Job is running, then overdue, then neither; its deletion is no failure', async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  const created = world.finish('team', 1, (objects) => {
    named('slow', { 'tracepusher/expected-duration': '1m' })(objects);
    objects.job.status = { active: 1 };
    objects.pod.spec.nodeName = 'node';
    objects.pod.status = runningStatus(objects.pod, world.clock.now());
  });
  const stateAfter = async (ms) => {
    await world.clock.advance(ms);
    const value = await world.scrape(replica);
    return [value('running'), value('overdue'), value('overdue', { reason: 'Running' })];
  };
  t.strictSame(await stateAfter(59_000), [1, 0, undefined]);
  t.strictSame(await stateAfter(3000), [1, 1, 1]);
  world.remove(created);
  t.strictSame(await stateAfter(5000), [0, 0, undefined]);
  const value = await world.scrape(replica);
  t.strictSame([value('runs_total', { outcome: 'Deleted' }), value('last_run_failed')], [1, undefined]);
});

const UNSAMPLED = { 'tracepusher/traceparent': `00-${'1'.repeat(32)}-${'2'.repeat(16)}-00` };
for (const [when, annotations, isDown] of [
  ['that is delivered', {}, false],
  ['whose collector is down', {}, true],
  ['that is not sampled', UNSAMPLED, false],
  ['whose collector is invalid', { 'tracepusher/collector': 'ftp://x y' }, false],
]) {
  t.test(`a failure ${when} is counted once, and its cause outlives its pod and a restart`, async (t) => {
    const world = measuredWorld();
    if (isDown) world.down.add('team.example');
    const first = await world.start();
    await world.run('backup');
    const [{ job, pod }] = world.finish('team', 1, (objects) => {
      named('backup', annotations)(objects);
      objects.job.status = { active: 1 };
      objects.pod.status = runningStatus(objects.pod, world.clock.now());
    });
    await world.clock.advance(5000);
    // The Job's watch is ahead of the pod's.
    const now = world.clock.now();
    const conditions = [
      { type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded', lastTransitionTime: stamp(now) },
    ];
    world.api.patch('jobs', job, { status: { active: 0, failed: 1, conditions } });
    await world.clock.advance(1000);
    world.api.patch('pods', pod, { status: finalStatus(pod, now - 5000, now, { exitCode: 137, reason: 'OOMKilled' }) });
    await world.clock.advance(MINUTE);
    t.equal((await world.scrape(first))('runs_total', { reason: 'OOMKilled' }), 1);
    t.has(markOf(world, [{ job }]), { v: 1, counted: 'OOMKilled' });

    first.kill();
    world.api.delete('pods', pod);
    const second = await world.start();
    await world.clock.advance(2 * MINUTE);
    const value = await world.scrape(second);
    t.strictSame(
      [value('runs_total'), value('wait_seconds_total'), value('last_run_failed')],
      [undefined, undefined, 1],
    );
    t.equal(value('last_failure_timestamp_seconds', { reason: 'OOMKilled' }), now / 1000);
    t.equal(value('last_success_timestamp_seconds'), now / 1000 - 12);
  });
}

t.test('a run that ended while no replica ran is counted, with its cause', async (t) => {
  const world = measuredWorld();
  await (await world.start()).stop();
  await world.run('backup', { reason: 'OOMKilled' });
  const replica = await world.start();
  await world.clock.advance(MINUTE);
  t.equal((await world.scrape(replica))('runs_total', { reason: 'OOMKilled' }), 1);
});

for (const how of ['stop', 'kill']) {
  t.test(`two replicas show each run once, across a leader's ${how}`, async (t) => {
    const world = measuredWorld();
    const [leader, standby] = [await world.start(), await world.start()];
    await world.run('backup', { ttl: 0 });
    await world.run('backup', { reason: 'Error', ttl: 0 });
    t.equal((await world.scrape(leader))('runs_total'), 2);
    t.equal(await world.page(standby), '');

    // A leader that stops hands on what was not scraped. One that is killed leaves a time with no leader.
    if (how === 'kill') leader.kill();
    await world.clock.advance(3000);
    await world.run('other', { ttl: 0 });
    if (how === 'stop') await leader.stop();
    await world.clock.advance(MINUTE);
    t.equal(workloadValue(await world.page(standby), 'runs_total'), 0);
    const value = await world.scrape(standby);
    t.strictSame([value('runs_total'), value('runs_total', { workload: 'other' })], [1, 1]);
    t.equal(value('last_run_failed', { workload: 'backup' }), 1);
  });
}

t.test('a rollout hands on the run that was not scraped, and no other, through a leader that never is', async (t) => {
  const world = measuredWorld();
  const [first, second] = [await world.start(), await world.start()];
  await world.clock.advance(MINUTE);
  const early = await world.start();
  await world.run('scraped');
  await world.scrape(first);
  await world.clock.advance(5000);
  await world.run('unscraped');
  const late = await world.start();
  for (const replica of [first, second, early]) await replica.stop();
  const value = await world.scrape(late);
  t.strictSame([value('runs_total'), value('runs_total', { workload: 'unscraped' })], [1, 1]);
});

t.test('a leader that was never scraped does not hand on what the one before it showed', async (t) => {
  const world = measuredWorld();
  const [first, second] = [await world.start(), await world.start()];
  await world.clock.advance(MINUTE);
  const third = await world.start();
  await world.run('scraped');
  await world.scrape(first);
  for (const replica of [first, second]) await replica.stop();
  t.strictSame([third.metric('jobtracer_leader'), (await world.scrape(third))('runs_total')], [1, undefined]);
});

t.test("workloads past a namespace's limit share one set of series, and cost no other namespace", async (t) => {
  const world = measuredWorld();
  world.trace('small');
  const replica = await world.start();
  world.finish('team', MOST_WORKLOADS.job + 30, (objects) => Object.assign(objects, { pod: undefined }));
  world.finish('small');
  await world.clock.advance(5000);
  world.api.put('cronjobs', { metadata: { name: 'nightly', namespace: 'team' }, spec: { schedule: '@daily' } });
  await world.clock.advance(5000);
  const value = await world.scrape(replica);
  t.ok(value('next_due_timestamp_seconds', { workload: 'nightly' }), 'a CronJob still has room');
  t.strictSame(
    [value('runs_total', { namespace: 'team' }), value('runs_total', { workload: '__overflow__' })],
    [MOST_WORKLOADS.job + 30, 30],
  );
  const running = samplesIn(await world.page(replica)).filter(({ name }) => name.endsWith('_running'));
  t.equal(running.length, MOST_WORKLOADS.job + 3);
});

t.test('names are escaped, and reasons are bounded in form and number', async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  const name = 'a "b" \\n $& ü} 1';
  await world.run(name, { reason: 'two "words"\n' });
  t.equal((await world.scrape(replica))('runs_total', { workload: name, reason: 'Other' }), 1);
  for (let count = 0; count < MOST_RUN_SERIES + 4; count++) await world.run('odd', { reason: `Reason${count}` });
  const value = await world.scrape(replica);
  t.strictSame(
    [value('runs_total', { workload: 'odd' }), value('runs_total', { workload: 'odd', reason: 'Other' })],
    [MOST_RUN_SERIES + 4, 4],
  );
});

t.test('series last while the cluster has a Job, and an hour more; then their memory is free', async (t) => {
  const world = measuredWorld();
  const replica = await world.start();
  await world.clock.advance(MINUTE);
  const empty = replica.metric('jobtracer_cache_bytes');
  const kept = await world.run('kept', { reason: 'Error' });
  await world.run('gone', { reason: 'Error', ttl: 0 });
  world.remove(world.finish('untraced'));
  await world.clock.advance(55 * MINUTE);
  t.equal((await world.scrape(replica))('last_run_failed'), 2);
  await world.clock.advance(10 * MINUTE);
  const value = await world.scrape(replica);
  t.strictSame([value('runs_total'), value('last_run_failed', { workload: 'kept' })], [1, 1]);
  world.remove(kept);
  await world.clock.advance(HOUR + 2 * MINUTE);
  t.strictSame(samplesIn(await world.page(replica)), []);
  t.equal(replica.metric('jobtracer_cache_bytes'), empty);
});

t.test('a namespace that is shed and listed again has no run counted twice', async (t) => {
  const world = measuredWorld();
  const replica = await world.start({ cacheBytes: 1024 * 1024 });
  world.down.add('team.example');
  world.finish('team', 300, named('many'));
  await world.clock.advance(MINUTE);
  world.down.delete('team.example');
  await world.clock.advance(10 * MINUTE);
  t.ok(replica.metric('jobtracer_sheds_total') > 0);
  t.equal((await world.scrape(replica))('runs_total'), 300);
});

t.test('when they are off, nothing is kept, and a mark has nothing new', async (t) => {
  const world = measuredWorld();
  const replica = await world.startReplica();
  const created = await world.run('backup', { reason: 'OOMKilled' });
  t.equal(replica.controller.jobMetrics, undefined);
  t.strictSame(Object.keys(markOf(world, created)), ['v', 'uid', 'done']);
});

t.test('the manual lists every series, with its type', async (t) => {
  const rows = rowsUnder(readProjectFile('docs/job-metrics.md'), 'The series');
  t.strictSame(
    rows.map(([name, type]) => [`jobtracer_workload_${name.replaceAll('`', '')}`, type]),
    Object.entries(FAMILIES).map(([name, { type }]) => [name, type]),
  );
});
