// CronJobs whose outcomes are known, in a namespace of their own, and the audit of their verdicts.
import { follow } from '../support/follow.ts';
import { api, cronJob, namespace, parked, until } from '../support/index.ts';
import { dueTimeOf, podless, verdictsOn } from '../support/schedules.ts';

export const CRON_PREFIX = 'chaos-cron';
const INTERVAL_MS = 10_000;
const SCHEDULE = `@every ${INTERVAL_MS / 1000}s`;
// How long after its due time a verdict is sent at the latest, with no fault.
const VERDICT_MS = INTERVAL_MS + 10_000;

function dueTimes({ metadata }, end) {
  const created = Date.parse(metadata.creationTimestamp);
  return Array.from(
    { length: Math.floor((end - created) / INTERVAL_MS) },
    (_, index) => created + (index + 1) * INTERVAL_MS,
  );
}

/** An API server that has just started really does deny the controller its Jobs, until it has loaded the roles. */
async function denialsIn(ns) {
  const events = await api.list('v1', 'Event', ns.name);
  return events.flatMap(({ reason, message, involvedObject: { name } }) => {
    const [text] = /jobs\.batch is forbidden: User .*/.exec(message) ?? [];
    return reason === 'FailedCreate' && text ? [{ name, text }] : [];
  });
}

export async function startCronJobs(t, tracer) {
  const ns = await namespace(t, { tracer, prefix: CRON_PREFIX });
  const ran = new Set();
  await follow(t, `/apis/batch/v1/namespaces/${ns.name}/jobs`, {}, (job) =>
    ran.add(`${job.metadata.ownerReferences[0].name} ${dueTimeOf(job)}`),
  );
  const [healthy, blocked, hopeless, paused] = await Promise.all(
    [
      cronJob('healthy', SCHEDULE, {}, podless({ ttlSecondsAfterFinished: 0 })),
      cronJob('blocked', SCHEDULE, { concurrencyPolicy: 'Forbid' }, parked()),
      cronJob('hopeless', SCHEDULE, { startingDeadlineSeconds: 1 }),
      cronJob('paused', SCHEDULE, { suspend: true }),
    ].map(ns.create),
  );
  const keyOf = ({ metadata }, due) => `${metadata.name} ${due}`;

  /** A fault may rightly cost `healthy` a run, or delay the first of `blocked`, so those times need no verdict. */
  function expected(end) {
    const times = dueTimes(blocked, end);
    const first = times.find((due) => ran.has(keyOf(blocked, due)));
    return new Map([
      ...times.filter((due) => due > first).map((due) => [keyOf(blocked, due), 'StillRunning']),
      ...dueTimes(hopeless, end).map((due) => [keyOf(hopeless, due), 'NotCreated']),
      [keyOf(paused, dueTimes(paused, Date.now())[0]), 'Suspended'],
    ]);
  }

  /** Asserts that no verdict is lost or false, and gives the figures. */
  return async function assertVerdicts(spans) {
    const wanted = expected(Date.now() - VERDICT_MS);
    const received = () =>
      [healthy, blocked, hopeless, paused].flatMap((each) =>
        verdictsOn({ spans }, each).map(({ start, attributes }) => [
          keyOf(each, start),
          attributes.reason,
          attributes.message,
        ]),
      );
    const lost = () => [...new Set(wanted.keys()).difference(new Map(received()))];
    await until('every verdict', () => lost().length === 0, { interval: 500 }).catch(() => {});
    const reasons = expected(Date.now());
    const denials = await denialsIn(ns);
    const wasDenied = (key, message) =>
      denials.some(({ name, text }) => key.startsWith(`${name} `) && message.startsWith(text));
    const isTrue = ([key, reason, message]) => {
      if (ran.has(key)) return false;
      if (reasons.has(key)) return reason === reasons.get(key);
      return reason === 'CreateRefused'
        ? wasDenied(key, message)
        : reason === 'NotCreated' && !key.startsWith('paused');
    };
    const wrong = received().filter((verdict) => !isTrue(verdict));
    t.strictSame(lost(), [], 'no verdict is lost');
    t.strictSame(wrong, [], 'no verdict is false');
    return {
      'runs of CronJobs': ran.size,
      'verdicts called for': wanted.size,
      'verdicts lost': lost().length,
      'verdicts false': wrong.length,
      'verdicts repeated': received().length - new Map(received()).size,
    };
  };
}
