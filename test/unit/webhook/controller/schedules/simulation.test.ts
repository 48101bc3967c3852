import t from 'tap';
import { MINUTE } from './model.ts';
import { STALL_MS, simulate } from './simulation.ts';

const NEVER = Number.POSITIVE_INFINITY;

// The clocks go forward in New York, back in Berlin, and back in New York.
const RUNS = [
  { seed: 'spring', start: '2027-03-09', zone: 'UTC' },
  { seed: 'autumn', start: '2027-10-28', zone: 'UTC' },
  { seed: 'elsewhere', start: '2027-11-02', zone: 'Asia/Kolkata' },
];

/** What is false among the verdicts on one due time, whether or not it was watched. */
function falsehoods({ due, ranAt, lostAt, wasEdited }, verdicts) {
  const count = (wanted) => verdicts.filter(({ type }) => type === wanted).length;
  return Object.entries({
    'came twice': count('late') > 1 || count('missed') > 1,
    'was not missed': count('missed') > 0 && (wasEdited || verdicts.at(-1).at !== lostAt),
    'was not late': count('late') > 0 && (ranAt ?? lostAt) <= due + STALL_MS,
  });
}

/** What is lacking or has the wrong reason, for a due time that was watched. */
function shortfalls({ due, ranAt, lostAt, reasons, suspension, wasSuspended }, verdicts) {
  const [late, missed] = ['late', 'missed'].map((wanted) => verdicts.find(({ type }) => type === wanted));
  return Object.entries({
    'has no outcome': lostAt && !suspension && !missed,
    [`is ${missed?.reason}, not ${reasons}`]: missed && !reasons?.includes(missed.reason),
    'is late or not, wrongly': Boolean(late) !== (!wasSuspended && (ranAt ?? lostAt ?? NEVER) > due + STALL_MS),
  });
}

function audit(cronJob, { delivered, unwatched, end }, isInOtherZone) {
  const { name, ledger } = cronJob;
  const byDue = Map.groupBy(
    delivered.filter((verdict) => verdict.name === name),
    ({ due }) => due,
  );
  const faults = [...byDue.keys()]
    .filter((due) => !ledger.some((entry) => entry.due === due))
    .map((due) => `${due} was not due`);
  // After a restart, a last run that does not fit an edited schedule leaves the zone in doubt until the next run.
  const nextRunAfter = (time) => ledger.find(({ ranAt }) => ranAt >= time)?.ranAt ?? NEVER;
  const gaps = [...unwatched, ...cronJob.doubtedAt.map((from) => ({ from, to: nextRunAfter(from) }))];
  const isWatched = ({ due, ranAt, lostAt = ranAt, wasEdited, precedesUnseenEdit }) =>
    !isInOtherZone &&
    !wasEdited &&
    !precedesUnseenEdit &&
    lostAt < end &&
    !gaps.some(({ from, to }) => due <= to && lostAt + MINUTE > from);
  for (const entry of ledger) {
    const verdicts = byDue.get(entry.due) ?? [];
    const checks = [...falsehoods(entry, verdicts), ...(isWatched(entry) ? shortfalls(entry, verdicts) : [])];
    faults.push(...checks.filter(([, isSo]) => isSo).map(([fault]) => `${entry.due} ${fault}`));
  }
  for (const [suspension, lost] of Map.groupBy(ledger, (entry) => entry.suspension)) {
    const spans = lost.flatMap(({ due }) => byDue.get(due) ?? []).filter(({ type }) => type === 'missed');
    const whole = { due: lost[0].due, lostAt: lost.at(-1).lostAt };
    if (suspension && isWatched(whole) && spans.length !== 1)
      faults.push(`${whole.due} began ${spans.length} suspensions`);
  }
  return { faults: faults.map((fault) => `${name} ${fault}`), watched: ledger.filter(isWatched).length };
}

for (const { seed, start, zone } of RUNS) {
  t.test(`each due time has one outcome, and none is false: ${seed}`, async (t) => {
    const result = await simulate({ seed, zone, start: Date.parse(start), days: 10, count: 90 });
    const audits = result.cronJobs.map((cronJob) =>
      audit(cronJob, result, zone !== 'UTC' && !cronJob.spec.everyMs && !cronJob.alwaysNamedZone),
    );
    t.strictSame(audits.flatMap(({ faults }) => faults).slice(0, 10), []);
    const watched = audits.reduce((sum, each) => sum + each.watched, 0);
    t.ok(watched > 2000, `${watched} due times were watched, and ${result.delivered.length} verdicts given`);
    const kinds = new Set(result.delivered.map(({ type, reason }) => `${type} ${reason}`));
    t.equal(kinds.size, 7, 'every kind of verdict occurs, but a late one for a suspension');
  });
}
