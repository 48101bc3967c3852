// The real store, plan and reconciler of two replicas, beside the model of the controller, through seeded faults.
import assert from 'node:assert';
import { trimCronJob } from '../../../../../webhook/cache/trim-cron-job.ts';
import { ScheduleReconciler } from '../../../../../webhook/controller/schedules/reconcile.ts';
import { verdictKey } from '../../../../../webhook/controller/schedules/records.ts';
import { ScheduleStore } from '../../../../../webhook/controller/schedules/schedule-store.ts';
import { standalonePolicy } from '../../../../../webhook/policy/namespace-policy.ts';
import { random } from '../../../../chaos/random.ts';
import { MINUTE, ModelCronJob } from './model.ts';

export const STALL_MS = 5 * MINUTE + 5000;
const STEP_MS = 30_000;
const DAY = 1440 * MINUTE;
const ZONES = [undefined, 'Europe/Berlin', 'America/New_York', 'Asia/Kathmandu'];
const POLICY = standalonePolicy({ key: 'collector' });

const otherZones = ({ timeZone }) => ZONES.filter((zone) => zone && zone !== timeZone);
const someOf = (choose, most, count) => [...new Set(Array.from({ length: count }, () => choose.between(0, most)))];
const timesOf = (choose) => ({
  minutes: someOf(choose, 29, choose.between(1, 2)),
  hours: [choose.between(1, 2), ...someOf(choose, 23, choose.between(0, 8))],
});

function specOf(choose) {
  const everyMs = choose.chance(0.2) && choose.between(40, 400) * MINUTE;
  const longestRun = choose.pick([2, 30, 300]);
  return {
    ...(everyMs ? { everyMs } : timesOf(choose)),
    timeZone: choose.pick(ZONES),
    policy: choose.pick(['Allow', 'Forbid', 'Forbid', 'Replace']),
    deadlineMs: choose.pick(everyMs ? [undefined, everyMs + 10_000] : [undefined, 100_000, 1_000_000]),
    runMs: () => choose.between(1, longestRun) * MINUTE,
  };
}

function newReplica(clock, cronJobs, checkpoint) {
  const nothing = () => {};
  const store = new ScheduleStore({
    ...{ clock, assumedZone: 'UTC', charge: nothing },
    onChange: (uid) => reconciler.queue.add(uid),
    onHorizon: () => reconciler.sweep(),
  });
  const settings = { stallMs: STALL_MS, scheduleTimeZone: 'UTC' };
  const metrics = { omitVerdicts: nothing, faulted: assert.ifError };
  const reconciler = new ScheduleReconciler(
    { clock, settings, metrics },
    {
      schedules: store,
      policies: { of: () => POLICY },
      state: { installedAt: 0 },
      memory: { isShed: () => false, enforce: nothing },
    },
  );
  function list() {
    store.beginList();
    for (const { object } of cronJobs) store.observeCronJob(trimCronJob(object));
    store.endList();
  }
  reconciler.follow(checkpoint);
  list();
  reconciler.start();
  return { store, reconciler, list };
}

/** jobtracer starts after two days. Gives the CronJobs, what was delivered, and the stretches that were not watched. */
export async function simulate({ seed, start, days, count, zone }) {
  const choose = random(seed);
  let now = start;
  const timers = [];
  const clock = {
    now: () => now,
    monotonic: () => now,
    after: (_, callback) => ({ cancel() {}, id: timers.push(callback) }),
  };
  let [replicas, checkpoint] = [[], undefined];
  const until = { controllerDown: 0, collectorDown: 0, unwatched: start + 2 * DAY };
  const [delivered, unwatched] = [[], [{ from: start, to: until.unwatched }]];
  const tell = (news) => now >= until.unwatched && replicas.map(({ store }) => news(store));
  const cluster = {
    zone,
    stallMs: STALL_MS,
    changed: ({ object }) => tell((store) => store.observeCronJob(trimCronJob(object))),
    made: (job) => tell((store) => store.observeJob(job)),
    refused: ({ name }) =>
      tell((store) => store.observeRefusal(name, { first: now, last: now, message: 'no' }, 'team')),
  };
  const cronJobs = Array.from({ length: count }, (_, id) => new ModelCronJob(`c${id}`, specOf(choose), cluster, now));
  const later = () => now + choose.between(1, 180) * MINUTE;
  const lead = () => replicas[0].reconciler.lead(new AbortController().signal, () => {});
  const loseSight = () => {
    until.unwatched = later();
    return unwatched.push({ from: now, to: until.unwatched });
  };
  const startReplica = () => {
    for (const cronJob of cronJobs) cronJob.noteNewReplica();
    return newReplica(clock, cronJobs, checkpoint);
  };

  const edits = [
    (cronJob) => cronJob.toggleSuspension(),
    (cronJob) => (cronJob.isSuspended ? cronJob.toggleSuspension() : cronJob.runByHand()),
    (cronJob) => Object.assign(cronJob, { isRefused: !cronJob.isRefused && choose.chance(0.4) }),
    (cronJob) => cronJob.spec.everyMs || cronJob.reschedule(timesOf(choose)),
    (cronJob) => cronJob.spec.everyMs || cronJob.reschedule({ timeZone: choose.pick(otherZones(cronJob.spec)) }),
  ];
  const takeOver = () => {
    replicas = [replicas[1], startReplica()];
    lead();
  };
  const faults = [
    () => Object.assign(until, { controllerDown: later() }),
    () => Object.assign(until, { collectorDown: later() }),
    takeOver,
    loseSight,
    () => loseSight() && replicas.splice(0),
  ];

  function disturb() {
    if (choose.chance(0.06)) choose.pick(edits)(choose.pick(cronJobs));
    if (now < until.unwatched + 5 * MINUTE || !choose.chance(0.005)) return;
    // Verdicts that only memory holds are safe as long as one replica has been there all along.
    const fault = now < until.collectorDown + 5 * MINUTE ? faults[0] : choose.pick(faults);
    fault();
  }

  function regainSight() {
    for (const { list } of replicas) list();
    if (replicas.length > 0) return;
    replicas = [startReplica(), startReplica()];
    lead();
  }

  async function hearAndSend() {
    const [leader, standby] = replicas;
    for (const { store } of replicas) store.heard();
    while (timers.length > 0) for (const callback of timers.splice(0)) callback();
    await undefined;
    for (const { cronJob, pending } of now < until.collectorDown ? [] : leader.store.owing()) {
      delivered.push(...pending.map((verdict) => ({ ...verdict, name: cronJob.metadata.name })));
      leader.store.settle(cronJob.metadata.uid, pending.map(verdictKey));
    }
    checkpoint = leader.reconciler.checkpoint();
    standby.reconciler.follow(checkpoint);
  }

  const end = start + days * DAY;
  for (let time = start + STEP_MS; time < end + DAY / 4; time += STEP_MS) {
    now = time;
    for (const cronJob of cronJobs) cronJob.advance(now);
    if (now === until.unwatched) regainSight();
    if (now % MINUTE !== 0 && now < end) disturb();
    if (now >= until.controllerDown) for (const cronJob of cronJobs) cronJob.sync();
    now += 10_000;
    if (time >= until.unwatched) await hearAndSend();
  }
  return { cronJobs, delivered, unwatched, end };
}
