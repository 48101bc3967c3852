// When a Job's `running` and `overdue` spans are due. Each costs a pass over its pods, so it is made only then.
import type { JobHistory } from '../../../lib/trace/history/job-history.ts';
import { hasSent, seriesKey } from '../../../lib/trace/sent.ts';
import type { ClosedStage } from '../../../lib/trace/span.ts';
import { overdueAt, overdueStage, runningStage, runningTick } from '../../../lib/trace/spans/progress.ts';
import type { Traced } from '../../policy/job-tracing.ts';
import type { Settings } from '../../settings.ts';
import { hasRoomForRunning } from './budget.ts';
import type { JobRecord } from './records.ts';
import { podsSeenBy } from './stages.ts';

// A creation time is rounded down to a second, so until a second later the Job may yet end in time.
export const ROUNDING_MS = 1000;

export function progressDue(
  record: JobRecord,
  history: JobHistory,
  { expectedDuration: expected, ignoresPods }: Pick<Traced, 'expectedDuration' | 'ignoresPods'>,
  limits: Pick<Settings, 'spanBudget' | 'progressMs'>,
  now: number,
): { stages: ClosedStage[]; wakeAt: number | undefined } {
  const { job } = history;
  const stages: ClosedStage[] = [];
  const tick = ignoresPods ? undefined : runningTick(history, limits.progressMs, now);
  let wakeAt = tick?.next;
  if (
    tick?.number &&
    !hasSent(record.sent, seriesKey('running', tick.at)) &&
    hasRoomForRunning(record, job, limits, tick.at)
  )
    stages.push(runningStage(history, podsSeenBy(record, job), tick, now));

  const at = expected && !record.sent.has('overdue') ? overdueAt(history, expected.ms, record.firstSeenAt) : undefined;
  if (!expected || at === undefined) return { stages, wakeAt };
  if (at + ROUNDING_MS <= now || record.endSeenAt !== undefined)
    stages.push(overdueStage(history, ignoresPods ? undefined : podsSeenBy(record, job), expected, at));
  else wakeAt = Math.min(wakeAt ?? Infinity, at + ROUNDING_MS);
  return { stages, wakeAt };
}
