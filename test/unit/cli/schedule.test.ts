import { join } from 'node:path';
import t from 'tap';
import { timetableOf } from '../../../cli/explain/schedule.ts';
import { ROOT } from '../../cluster/layout.ts';
import { commandAt } from '../../support/command.ts';
import { cronJob, job } from '../../support/jobs.ts';

const AT = '2027-01-30T12:00:00Z';

t.test('warnings', async (t) => {
  for (const [spec, expected] of [
    [{ schedule: '@daily', startingDeadlineSeconds: 10 }, /^$/],
    [{ schedule: '@every 1h', timeZone: undefined }, /^$/],
    [{ schedule: '0 0 31 6 *' }, /^The schedule never fires/],
    [{ schedule: '@daily', timeZone: undefined }, /^It has no timeZone.* Asia\/Tokyo$/],
    [{ schedule: '@daily', startingDeadlineSeconds: 9 }, /^startingDeadlineSeconds is 9/],
    [{ schedule: '@every 1h', startingDeadlineSeconds: 600 }, /shorter than the interval/],
    [{ schedule: 'TZ=UTC @daily' }, /use timeZone/],
    [{ schedule: '0 0 L * *' }, /^Kubernetes refuses.*"L"/],
  ])
    t.match(timetableOf({ timeZone: 'UTC', ...spec }, 'Asia/Tokyo', Date.parse(AT)).warnings.join(), expected);
});

t.test('explain gives the next runs after --at', async (t) => {
  const jobtracer = commandAt(process.execPath, join(ROOT, 'cli/main.ts'));
  const items = [cronJob('a', '0 4 31 * *', { timeZone: 'Europe/Paris' }), cronJob('b', '0 0 30 2 *'), job('c')];
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const args = ['explain', '-f', '-', '--offline', '-n', 'team', '--at'];
  const { workloads } = await jobtracer.json([...args, AT], { input });
  const times = ['01-31T03', '03-31T02', '05-31T02', '07-31T02', '08-31T02'].map((time) => `2027-${time}:00:00Z`);
  t.strictSame(
    workloads.map(({ nextRuns }) => nextRuns),
    [times, [], undefined],
  );
  t.match(await jobtracer([...args, AT], { input }), /Next +2027-01-31T03:00:00Z, .*Next +never\n +Warning +The sch/s);
  t.match(await jobtracer.failure([...args, '2027-02-30'], { input }), /must be a time/);
});
