import t from 'tap';
import { parseDuration } from '../../../../lib/duration.ts';
import { overdueAt, runningStage, runningTick, tickAt } from '../../../../lib/trace/spans/progress.ts';
import {
  at,
  condition,
  event,
  exited,
  job,
  jobHistory,
  main,
  outline,
  pod,
  podHistory,
  podsSeen,
  running,
  turn,
  waiting,
} from './objects.ts';

const MINUTE = 60_000;

t.test('running spans come ever more rarely, but within the hour', async (t) => {
  const ticks = [tickAt(0, 5 * MINUTE, 0)];
  while (ticks.at(-1).next <= 72 * 60 * MINUTE) ticks.push(tickAt(0, 5 * MINUTE, ticks.at(-1).next));
  t.strictSame(
    ticks.slice(0, 7).map((tick) => tick.at / MINUTE),
    [0, 5, 15, 35, 75, 135, 195],
  );
  t.equal(ticks.length - 1, 74);
  t.ok(ticks.slice(1).every((tick, before) => tick.number === before + 1 && tick.previous === ticks[before].at));
  t.strictSame(tickAt(0, 5 * MINUTE, ticks[40].next - 1), ticks[40]);
});

t.test('only a Job that runs has them', async (t) => {
  const next = (owner, firstMs = MINUTE) => runningTick(jobHistory(owner), firstMs, at(1000))?.next;
  t.equal(next(turn(990, 'False')), at(1050), 'they count from a resumption');
  t.equal(next(turn(10, 'True')), undefined);
  t.equal(next(job({ conditions: [condition('Complete', 5)] })), undefined);
  t.equal(next(job(), 0), undefined);
});

t.test('a running span has the pods by state, the completions and the latest failure', async (t) => {
  const pods = [
    pod({ name: 'old', phase: 'Failed', ...main(exited(1, 1, 2)) }),
    pod({ name: 'busy', ...main(running(1), { ready: true }) }),
    pod({ name: 'stuck', ...main(waiting('ErrImagePull', 'not found')) }),
    pod({ name: 'looping', ...main(running(9), { ready: true, restartCount: 1, lastState: exited(7, 1, 8) }) }),
  ];
  const history = jobHistory(job({ spec: { completions: 10 }, succeeded: 4, failed: 1 }));
  const stage = (now) =>
    runningStage(history, podsSeen(pods.map((each) => podHistory(each))), runningTick(history, MINUTE, now), now);
  t.hasStrict(stage(at(181)).attributes, {
    message:
      'Pods: 2 running, 1 waiting (ErrImagePull: not found). 4 of 10 completed, 1 failed. ' +
      'Latest failure: pod looping: Error: container main exited with code 7',
    'jobtracer.pods.running': 2,
    'jobtracer.pods.waiting': 1,
    'jobtracer.cause.exit_code': 7,
  });
  t.equal(outline(stage(at(181))), 'running 60-180');
  t.hasStrict(stage(at(400)), { key: stage(at(181)).key, end: at(400) }, 'a late one keeps its ID, and ends now');
});

t.test('a Job is overdue by the time in which it was not suspended', async (t) => {
  const due = (versions, events?, watchedSince = 0) => {
    const time = overdueAt(jobHistory(versions, events), 100_000, at(watchedSince));
    return time && (time - at(0)) / 1000;
  };
  const turns = [turn(30, 'True'), turn(500, 'False'), turn(550, 'True'), turn(900, 'False')];
  t.equal(due(job()), 100);
  t.equal(due(job({ conditions: [condition('Complete', 100)] })), undefined);
  t.equal(due(job({ conditions: [condition('Complete', 101)] })), 100);
  t.equal(due(turns.slice(0, 1)), undefined);
  t.equal(due(turns.slice(0, 2)), 570);
  t.equal(due(turns), 920);
  t.equal(due(turn(150, 'True')), 100, 'a later suspension does not undo it');
  t.equal(due(turns[1], [event('Suspended', 30)], 510), 570, 'an Event tells of a suspension that was not seen');
  t.equal(due(turns[1], [], 510), 600, 'time that is in doubt does not count');
});

t.test('durations', async (t) => {
  const good = { '90s': 90_000, '1h30m': 5_400_000, '1.5s': 1500, '2d': 172_800_000, '312ms': 312, '1m2.5s': 62_500 };
  for (const [text, ms] of Object.entries(good)) t.equal(parseDuration(text), ms, text);
  for (const text of ['', '90', '-5m', '1h 30m', '5 minutes', '5mx', 'h', '1H'])
    t.equal(parseDuration(text), undefined, text);
});
