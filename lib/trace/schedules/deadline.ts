import type { Schedule } from './parse.ts';

/**
 * Why no run can ever start, if `startingDeadlineSeconds` has that effect. The controller looks for a due time after
 * the present less the deadline, and `@every` then counts its whole interval from there.
 */
export function deadlineFault(schedule: Schedule, deadlineSeconds: number | undefined): string | undefined {
  if (deadlineSeconds === 0) return 'startingDeadlineSeconds is 0, so Kubernetes starts no run';
  if (schedule.kind === 'every' && deadlineSeconds !== undefined && deadlineSeconds * 1000 < schedule.intervalMs)
    return 'startingDeadlineSeconds is shorter than the interval of @every, so Kubernetes starts no run';
  return undefined;
}
