import { batchOwner, createdAt, timeOf } from '../../kube/fields.ts';
import { SCHEDULED_TIME } from '../../kube/names.ts';
import type { Job } from '../../kube/objects.ts';
import { foldIntoEvents, latest } from '../history/events.ts';
import { type JobEnding, type JobHistory, jobEnding, type Suspension } from '../history/job-history.ts';
import type { Attributes, Stage } from '../span.ts';
import { causeAttributes, describe } from './causes.ts';
import type { PodFailure } from './pod-failure.ts';
import { type RootCause, rootCause } from './root-cause.ts';

/** What the job span says about the Job's pods. */
export interface PodSummary {
  failures: PodFailure[];
  omitted: number;
}

function errorOf(ending: JobEnding, cause: RootCause | undefined): string {
  const reason = ending.reason || ending.outcome;
  if (!cause) return describe({ reason, message: ending.message });
  const story = cause.reason === reason ? cause.message : describe(cause);
  return describe({ reason, message: cause.pod ? `pod ${cause.pod}: ${story}` : story });
}

/** Before Kubernetes 1.32 only the Job's name tells, in minutes since 1970. */
function scheduledTime({ metadata }: Job): number | undefined {
  const cronJob = batchOwner(metadata, 'CronJob');
  if (!cronJob) return undefined;
  const minutes = metadata.name.startsWith(cronJob.name) && /^-(\d{8})$/.exec(metadata.name.slice(cronJob.name.length));
  return timeOf(metadata.annotations?.[SCHEDULED_TIME]) ?? (minutes ? Number(minutes[1]) * 60_000 : undefined);
}

function scheduleAttributes(job: Job): Attributes {
  const scheduled = scheduledTime(job);
  if (scheduled === undefined) return {};
  return {
    'jobtracer.cronjob.scheduled_time': new Date(scheduled).toISOString(),
    'jobtracer.cronjob.delay_seconds': (createdAt(job) - scheduled) / 1000,
  };
}

export function jobStage(history: JobHistory, pods: PodSummary): Stage {
  const { job, events } = history;
  const ending = jobEnding(history);
  const failure = ending?.outcome === 'Complete' ? undefined : ending;
  const cause = failure && rootCause(history, failure, pods.failures);
  return {
    key: 'job',
    type: 'job',
    name: job.metadata.name,
    start: createdAt(job),
    end: ending?.at,
    error: failure && errorOf(failure, cause),
    attributes: {
      // Empty for a Job that succeeded, as the tracepusher operator sends them.
      job_reason: failure?.reason ?? '',
      job_message: failure?.message ?? '',
      'error.type': failure && (failure.reason || failure.outcome),
      'jobtracer.job.outcome': ending?.outcome,
      'jobtracer.job.success_reason': failure ? undefined : ending?.reason || undefined,
      'jobtracer.pods.succeeded': job.status?.succeeded ?? 0,
      'jobtracer.pods.failed': job.status?.failed ?? 0,
      'jobtracer.pods.omitted': pods.omitted,
      'jobtracer.cause.pod': cause?.pod,
      'jobtracer.cause.container': cause?.container,
      'jobtracer.cause.reason': cause?.reason,
      'jobtracer.cause.message': causeAttributes(cause).message,
      'jobtracer.cause.exit_code': cause?.exitCode,
      ...scheduleAttributes(job),
    },
    events: foldIntoEvents(events.filter(({ reason }) => reason === 'FailedCreate')),
  };
}

/** A suspension that began and ended unseen: its Event has the start, and the condition the end. */
function unseenSuspension({ job, events, suspensions }: JobHistory): Suspension[] {
  const resumed = job.status?.conditions?.find(({ type, status }) => type === 'Suspended' && status === 'False');
  const end = timeOf(resumed?.lastTransitionTime);
  const start = latest(events.filter(({ reason }) => reason === 'Suspended'))?.last;
  return start && end && start <= end && !suspensions.some((each) => each.end === end) ? [{ start, end }] : [];
}

export function suspensionStages(history: JobHistory): Stage[] {
  const closed = new Map<number | undefined, Stage>();
  for (const suspension of [...history.suspensions, ...unseenSuspension(history)]) {
    // Keyed by the end, which is the one time that every replica reads from the same field.
    const end = suspension.end ?? jobEnding(history)?.at;
    const start = closed.get(end)?.start ?? suspension.start;
    const key = `suspended/${(end ?? 0) / 1000}`;
    closed.set(end, { key, type: 'wait', name: 'suspended', start, end, attributes: {} });
  }
  return [...closed.values()];
}
