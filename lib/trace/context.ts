import { batchOwner, createdAt } from '../kube/fields.ts';
import { CONTEXT } from '../kube/names.ts';
import type { Job, Pod } from '../kube/objects.ts';
import type { Collector } from '../otlp/collector.ts';
import { jobSpanIdOf, type Parent, traceIdOf } from './ids.ts';

/** What every span of a Job needs to know. Each pod carries it, for the sidecar and for when the Job is gone. */
export interface JobContext {
  v: 1;
  namespace: string;
  job: { name: string; uid: string; created: number };
  cronJob?: { name: string; uid: string } | undefined;
  /** The workload's name, if it is not the CronJob's or the Job's. */
  workload?: string | undefined;
  parent?: Parent | undefined;
  resource: Record<string, string>;
  failureLogs: boolean;
}

export interface PodContext extends JobContext {
  /** Where the sidecar sends. It never holds credentials. */
  collector?: Collector | undefined;
  /** The Job's own `tracepusher/collector`. */
  namedCollector?: string | undefined;
}

/** `settings.workload` is the name that the user chose, if any. */
export function contextOf(
  job: Job,
  settings: Pick<JobContext, 'workload' | 'parent' | 'resource' | 'failureLogs'>,
): JobContext {
  const { namespace, name, generateName, uid } = job.metadata;
  const cronJob = batchOwner(job.metadata, 'CronJob');
  return {
    v: 1,
    namespace,
    job: { name, uid, created: createdAt(job) },
    cronJob: cronJob && { name: cronJob.name, uid: cronJob.uid },
    workload: settings.workload ?? (cronJob ? undefined : generateName?.replace(/-+$/, '') || undefined),
    parent: settings.parent,
    resource: settings.resource,
    failureLogs: settings.failureLogs,
  };
}

/** The name that all runs of a workload share, so that a backend can group them. */
export const workloadName = ({ workload, cronJob, job }: JobContext): string => workload ?? cronJob?.name ?? job.name;

export const traceIdIn = ({ parent, job }: { parent?: Parent | undefined; job: { uid: string } }): string =>
  parent?.traceId ?? traceIdOf(job.uid);

export const jobSpanIdIn = ({ job }: JobContext): string => jobSpanIdOf(job.uid);

// OTLP counts nanoseconds in 64 bits.
const LATEST_TIME = 2 ** 63 / 1e6;

const isText = (value: unknown): boolean => typeof value === 'string';

function isWhole({ job, cronJob, workload, parent, resource, namedCollector }: PodContext): boolean {
  const texts = [job.name, job.uid, workload ?? '', namedCollector ?? '', ...Object.values(resource)];
  if (cronJob) texts.push(cronJob.name, cronJob.uid);
  if (parent) texts.push(parent.traceId, parent.spanId);
  const isTime = Number.isInteger(job.created) && job.created >= 0 && job.created < LATEST_TIME;
  return texts.every(isText) && /^[0-9a-f-]{36}$/.test(job.uid) && isTime;
}

/** The context is checked, since anyone who may edit the pod may have changed it. */
export function contextOnPod(pod: Pod): PodContext | undefined {
  try {
    const context: PodContext = JSON.parse(pod.metadata.annotations?.[CONTEXT] ?? '');
    return context.v === 1 && isWhole(context) && context.namespace === pod.metadata.namespace ? context : undefined;
  } catch {
    return undefined;
  }
}
