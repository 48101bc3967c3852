import { existsSync, readFileSync } from 'node:fs';
import t from 'tap';
import { lastDue, nextDues, timestamp } from '../../../../../lib/trace/schedules/due-times.ts';
import { parseSchedule } from '../../../../../lib/trace/schedules/parse.ts';

const SHARED_ROWS = new URL('../../../../../../shared/cron/next-runs.tsv', import.meta.url);

function answer(schedule, zone, after, count) {
  try {
    return nextDues(parseSchedule(schedule, zone), count, Date.parse(after)).map(timestamp).join(' ') || 'never';
  } catch {
    return 'invalid';
  }
}

// 1 March 2027 is a Monday. Each row has the schedule, the zone, the time after which, and the due times.
const ROWS = [
  ['5 4 * * *', 'UTC', '03-01T04:05', '03-02T04:05 03-03T04:05'],
  ['50/5 9 * * *', 'UTC', '03-01T00:00', '03-01T09:50 03-01T09:55 03-02T09:50'],
  ['+5,,7 0 1 apr-MAY ?', 'UTC', '03-01T00:00', '04-01T00:05 04-01T00:07 05-01T00:05'],
  ['0 0 4 * tue', 'UTC', '03-01T00:00', '03-02T00:00 03-04T00:00 03-09T00:00'],
  ['0 0 */1 * tue', 'UTC', '03-01T00:00', '03-02T00:00 03-09T00:00'],
  ['0 0 */10 * tue', 'UTC', '03-01T00:00', '03-02T00:00 03-09T00:00 03-11T00:00'],
  ['*-5 0 * * *', 'UTC', '03-01T00:57', '03-01T00:58 03-01T00:59 03-02T00:00'],
  ['@weekly', 'Asia/Kathmandu', '03-01T00:00', '03-06T18:15 03-13T18:15'],
  ['CRON_TZ=Asia/Tokyo 0 9 * * *', 'Europe/Paris', '03-01T01:00', '03-02T00:00'],
  ['TZ=Local @daily', 'Europe/Paris', '03-01T01:00', '03-01T23:00'],
  ['@every 1.5h0.9s', 'UTC', '03-01T00:10', '03-01T01:40 03-01T03:10'],
  // A time that the clocks skip does not run, and one that they repeat runs twice.
  ['30 2 * * *', 'Europe/Berlin', '03-27T00:00', '03-27T01:30 03-29T00:30'],
  ['30 2 * * *', 'Europe/Berlin', '10-30T12:00', '10-31T00:30 10-31T01:30 11-01T01:30'],
  ['0 0 * * *', 'America/Havana', '03-13T00:00', '03-13T05:00 03-15T04:00'],
];

t.test('due times', async (t) => {
  const full = (time) => `2027-${time}:00Z`;
  for (const [schedule, zone, after, times] of ROWS) {
    const expected = times.split(' ').map(full);
    t.equal(answer(schedule, zone, full(after), expected.length), expected.join(' '), `${schedule} in ${zone}`);
  }
  const start = '2027-03-01T00:00:00Z';
  for (const schedule of ['0 0 31 4 *', ', * * * *', '* , * * *', '* * * , *'])
    t.equal(answer(schedule, 'UTC', start, 1), 'never', schedule);
  for (const schedule of ['@every 5ms', '@every -1h', '@every 0'])
    t.equal(answer(schedule, 'UTC', start, 1), '2027-03-01T00:00:01Z', schedule);
  t.equal(answer('0 0 31 * *', 'Pacific/Apia', '2011-12-28T00:00:00Z', 1), '2011-12-30T10:00:00Z', 'a skipped day');
});

t.test('what Kubernetes refuses is refused, with the reason', async (t) => {
  for (const [schedule, reason] of [
    ['', /5 fields, not 0/],
    ['* * * * * *', /5 fields, not 6/],
    ['* 24 * * *', /hour must be from 0 to 23/],
    ['* * * * sat-sun', /ends before it begins/],
    ['*/0 * * * *', /step .* is zero/],
    ['1-2-3 * * * *', /not a range/],
    ['* * * january *', /not a valid month/],
    ['@reboot', /no descriptor/],
    ['@every 1d', /not a duration/],
    ['@every 10', /not a duration/],
    ['TZ=+01:00 * * * * *', /no time zone/],
    ['TZ=Mars/Olympus * * * * *', /no time zone/],
  ])
    t.throws(() => parseSchedule(schedule, 'UTC'), reason, schedule);
});

t.test('the last due time of a stretch', async (t) => {
  const [from, until] = ['2020-01-01T00:00:07Z', '2027-03-01T12:00:00Z'].map(Date.parse);
  const last = (schedule, after = from) => lastDue(parseSchedule(schedule, 'UTC'), after, until, from);
  t.equal(last('* * * * *'), until);
  t.equal(last('* 3 29 2 *'), Date.parse('2024-02-29T03:59:00Z'));
  t.equal(last('@every 1m'), until - 53_000);
  t.equal(last('@daily', until - 3_600_000), undefined);
});

t.test("the rows that Kubernetes' parser computed", { skip: !existsSync(SHARED_ROWS) }, async (t) => {
  const rows = readFileSync(SHARED_ROWS, 'utf8').trimEnd().split('\n').slice(1);
  const wrong = rows.filter((row) => {
    const [schedule, zone, after, next] = row.split('\t');
    return answer(schedule, zone, after, 5) !== next;
  });
  t.ok(rows.length > 0, `${rows.length} rows`);
  t.same(wrong, []);
});
