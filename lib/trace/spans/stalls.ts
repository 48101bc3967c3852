// Work that has not started may never end, and so never get a span. A stall is reported while it lasts.
// Each function gives the stage that is due at its `end` if nothing changes before then.

import { createdAt, endedPodCount, otherManager, timeOf, trueCondition } from '../../kube/fields.ts';
import { earliest, latest } from '../history/events.ts';
import { type JobHistory, jobEnding } from '../history/job-history.ts';
import { type Cause, type PodHistory, podHasEnded } from '../history/pod-history.ts';
import type { ClosedStage } from '../span.ts';
import { failedBy } from './causes.ts';
import { podState } from './pod-state.ts';
import { blockingWait, podWaits, type Wait } from './waits.ts';

const SLOW_PULL_MS = 10 * 60_000;

function stalled(start: number, afterMs: number, cause: Cause): ClosedStage {
  return { key: 'stalled', type: 'wait', name: 'stalled', start, end: start + afterMs, ...failedBy(cause) };
}

/** When the pod was free to start. A scheduling gate holds a pod by design, so that time does not count. */
function freeSince({ pod, gates }: PodHistory, [schedule]: Wait[]): number | undefined {
  // Count from creation only if the scheduler has refused the pod. One that got its node late with no refusal was gated.
  if (!gates && schedule?.cause && schedule.cause.reason !== 'SchedulingGated') return createdAt(pod);
  const triedAt = earliest(schedule?.events ?? [])?.first ?? schedule?.over;
  return triedAt ?? (schedule?.cause ? undefined : createdAt(pod));
}

export function podStall(history: PodHistory, afterMs: number): ClosedStage | undefined {
  if (podHasEnded(history) || history.deletion) return undefined;
  const waits = podWaits(history);
  const wait = blockingWait(waits);
  if (!wait) return undefined;
  // An init container that takes long is working, so a later container's time counts from its own turn.
  const start = history.containers.some(({ runs }) => runs.length > 0) ? wait.start : freeSince(history, waits);
  if (start === undefined) return undefined;
  const cause = podState(history).why ?? { reason: 'NotStarted', message: 'The kubelet has given no reason' };
  if (wait.cause) return stalled(start, afterMs, cause);
  if (wait.name === 'pull image') return stalled(start, afterMs + SLOW_PULL_MS, cause);
  // A slow pull or a long wait for a node has just ended, and the kubelet needs a moment.
  const progress = Math.max(start, ...waits.map(({ over = 0 }) => over));
  return stalled(start, afterMs + Math.min(progress - start, SLOW_PULL_MS), cause);
}

/**
 * For a Job with no live pod, given when its last one ended. Once it has had a pod, only a refusal since then makes
 * a stall, as the controller pauses for minutes between retries.
 */
export function jobStall(history: JobHistory, afterMs: number, lastPodEnd?: number): ClosedStage | undefined {
  const { job, events } = history;
  const { active, startTime } = job.status ?? {};
  // The condition outlasts a resumption until the controller has set the new start time.
  const isHeld = job.spec.suspend || trueCondition(job, 'Suspended') || job.spec.parallelism === 0 || otherManager(job);
  if (isHeld || active || jobEnding(history)) return undefined;
  const since = Math.max(timeOf(startTime) ?? createdAt(job), lastPodEnd ?? 0);
  const refusals = events.filter(({ reason, last }) => reason === 'FailedCreate' && last >= since);
  const refusal = latest(refusals);
  if (lastPodEnd === undefined && endedPodCount(job) === 0)
    return stalled(since, afterMs, refusal ?? { reason: 'NoPods', message: 'No pod has been created for this Job' });
  return refusal && stalled(Math.max(since, earliest(refusals)?.first ?? 0), afterMs, refusal);
}
