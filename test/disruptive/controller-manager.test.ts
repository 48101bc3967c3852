import t from 'tap';
import { killComponent, startComponent } from '../cluster/components.ts';
import { cronJob, namespace, startReceiver, until } from '../support/index.ts';
import { dueTimeOf, podless, runsOf, untilVerdict, verdictsOn } from '../support/schedules.ts';

t.test('while the controller manager is down, runs are missed as NotCreated', async (t) => {
  const receiver = await startReceiver(t);
  const ns = await namespace(t, { tracer: receiver.tracer });
  t.teardown(() => startComponent('controller-manager'));
  await killComponent('controller-manager');
  const backup = await ns.create(cronJob('backup', '@every 5s', {}, podless()));
  const missed = await untilVerdict(receiver, backup);
  const due = Date.parse(backup.metadata.creationTimestamp) + 5000;
  t.match(missed, { start: due, end: due + 5000, error: /^NotCreated: .*controller manager/ });
  const delayMs = receiver.requests[0].time - missed.end;
  t.ok(delayMs < 15_000, `it came after ${delayMs} ms`);

  startComponent('controller-manager');
  const run = await until('the latest run to start', async () => (await runsOf(backup))[0]);
  t.notOk(verdictsOn(receiver, backup).some(({ start }) => start === dueTimeOf(run)));
});
