// Why a due time has no Job.
import { deadlineFault } from '../../../lib/trace/schedules/deadline.ts';
import { timestamp } from '../../../lib/trace/schedules/due-times.ts';
import type { Schedule } from '../../../lib/trace/schedules/parse.ts';
import type { Verdict } from '../../../lib/trace/schedules/verdict.ts';
import type { CronJob } from '../../cache/trim-cron-job.ts';
import type { Obstacle } from './records.ts';

/** The controller takes a moment to act, its Job a moment to be heard of, and its clock may differ from ours. */
export const REACTION_MS = 4000;
const MINUTE_MS = 60_000;
/** The controller reports any failure as `FailedCreate`. These mean that the API server or etcd was away or busy. */
const OUTAGE =
  /^(Post "|etcdserver: |rpc error: |Timeout: |the server (is currently unable|was unable|has received too many))|not yet ready to handle request$/;

/** The obstacle that stood at a time, or so shortly before it that the controller could not act. */
export const obstacleAt = (obstacles: readonly Obstacle[], reason: Obstacle['reason'], at: number) =>
  obstacles.findLast((each) => each.reason === reason && each.from < at && (each.until ?? at) > at - REACTION_MS);

interface Case {
  cronJob: CronJob;
  schedule: Schedule;
  obstacles: readonly Obstacle[];
  /** The last run before the due time, if there was one. */
  lastRun: number | undefined;
}

export function reasonFor(facts: Case, due: number, at: number): Pick<Verdict, 'reason' | 'message' | 'blocker'> {
  const { cronJob, schedule, obstacles, lastRun = 0 } = facts;
  if (obstacleAt(obstacles, 'Suspended', at))
    return {
      reason: 'Suspended',
      message: 'The CronJob is suspended. Its later runs are not reported until it is resumed',
    };
  const fault = deadlineFault(schedule, cronJob.startingDeadlineSeconds);
  if (fault) return { reason: 'NotCreated', message: fault };
  const { blocker } = obstacleAt(obstacles, 'StillRunning', at) ?? {};
  if (blocker) {
    const message = `Job ${blocker.name} is still running, and concurrencyPolicy is Forbid`;
    return { reason: 'StillRunning', message, blocker };
  }
  const { refusal } = obstacleAt(obstacles, 'CreateRefused', at) ?? {};
  if (refusal) {
    const when = refusal.at < due ? ` (last reported at ${timestamp(refusal.at)})` : '';
    return OUTAGE.test(refusal.message)
      ? { reason: 'NotCreated', message: `The API server was unavailable: ${refusal.message}${when}` }
      : { reason: 'CreateRefused', message: refusal.message + when };
  }
  const message =
    Math.floor(lastRun / MINUTE_MS) === Math.floor(due / MINUTE_MS)
      ? 'Kubernetes names a Job for its minute, and this minute has had its Job'
      : 'Nothing was seen to stand in the way. The controller manager may have been down or behind';
  return { reason: 'NotCreated', message };
}
