import { endingOf } from '../support/jobs.ts';
import { until } from '../support/until.ts';
import { audit, lostSpans, unexplainedSeconds } from './audit.ts';
import { evidenceFor, ownerOf } from './record.ts';

const MOST_JOBS_SHOWN = 5;

/** Waits until the spans of the Jobs that have ended by now are in. A loss is left for the last audit to report. */
export async function untilCaughtUp({ record }, spans) {
  const jobs = new Map([...record.jobs].filter(([, job]) => endingOf(job)));
  const pods = new Map([...record.pods].filter(([, pod]) => jobs.has(ownerOf(pod).uid)));
  const isComplete = () => lostSpans({ ...record, jobs, pods }, spans).length === 0;
  await until('the leader to catch up', isComplete, { interval: 500 }).catch(() => {});
}

/** Waits for the workload and its spans, and asserts that none is lost or wrong and no Job harmed. Gives the audit. */
export async function assertNothingLost(t, workload, spans, options = { timeout: 90_000 }) {
  const isComplete = () => lostSpans(workload.record, spans).length + unexplainedSeconds(spans).length === 0;
  // If either wait fails, the assertions say more than its error would.
  await workload.untilEnded(options).catch(() => {});
  await until('every span', isComplete, { ...options, interval: 500 }).catch(() => {});
  const result = audit(workload.record, spans);
  const evidence = evidenceFor(
    [...result.harmed, ...result.lost, ...result.wrong, ...result.unexplained],
    workload.record,
    spans,
  );
  for (const line of evidence.slice(0, MOST_JOBS_SHOWN).flat()) t.comment(line);
  t.strictSame(result.harmed, [], 'no Job is harmed');
  t.strictSame(result.lost, [], 'no span is lost');
  t.strictSame(result.wrong, [], 'no span is wrong');
  t.strictSame(result.unexplained, [], 'every second is explained');
  return result;
}
