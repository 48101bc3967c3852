import { createdAt, dueTimeOf } from '../../kube/fields.ts';
import { INSTANTIATE } from '../../kube/names.ts';
import type { Job } from '../../kube/objects.ts';
import { type JobContext, workloadName } from '../context.ts';
import { foldIntoEvents } from '../history/events.ts';
import { type JobEnding, type JobHistory, jobEnding } from '../history/job-history.ts';
import type { Attributes, Stage } from '../span.ts';
import { describe, lastLines } from './causes.ts';
import type { PodFailure } from './pod-failure.ts';
import { type RootCause, rootCause, rootCauseAttributes } from './root-cause.ts';

/** What the job span says about the Job's pods. */
export interface PodSummary {
  failures: PodFailure[];
  omitted: number;
}

const LONGEST_LOGS_IN_STATUS = 500;

function errorOf(ending: JobEnding, cause: RootCause | undefined, failureLogs: boolean): string {
  const reason = ending.reason || ending.outcome;
  if (!cause) return describe({ reason, message: ending.message });
  const what = cause.reason === reason ? cause.message : describe(cause);
  const summary = describe({ reason, message: cause.pod ? `pod ${cause.pod}: ${what}` : what });
  return failureLogs && cause.logs ? `${summary}:\n${lastLines(cause.logs, LONGEST_LOGS_IN_STATUS)}` : summary;
}

function ownerAttributes({ metadata }: Job): Attributes {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller) ?? metadata.ownerReferences?.[0];
  return {
    'jobtracer.owner.kind': owner?.kind,
    'jobtracer.owner.name': owner?.name,
    'jobtracer.cronjob.manual': metadata.annotations?.[INSTANTIATE] === 'manual' || undefined,
  };
}

function scheduleAttributes(job: Job): Attributes {
  const scheduled = dueTimeOf(job);
  if (scheduled === undefined) return {};
  return {
    'jobtracer.cronjob.scheduled_time': new Date(scheduled).toISOString(),
    'jobtracer.cronjob.delay_seconds': (createdAt(job) - scheduled) / 1000,
  };
}

export function jobStage(history: JobHistory, pods: PodSummary, context: JobContext): Stage {
  const { job, events } = history;
  const ending = jobEnding(history);
  const failure = ending?.outcome === 'Complete' ? undefined : ending;
  const cause = failure && rootCause(history, failure, pods.failures);
  return {
    key: 'job',
    type: 'job',
    name: workloadName(context),
    start: createdAt(job),
    end: ending?.at,
    error: failure && errorOf(failure, cause, context.failureLogs),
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
      'jobtracer.job.failed_indexes': job.status?.failedIndexes || undefined,
      ...rootCauseAttributes(cause, context.failureLogs),
      ...ownerAttributes(job),
      ...scheduleAttributes(job),
    },
    events: foldIntoEvents(events.filter(({ reason }) => reason === 'FailedCreate')),
  };
}
