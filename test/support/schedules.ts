import { api } from './api.ts';
import { untilObject } from './jobs.ts';
import { until } from './until.ts';

export const isVerdict = ({ attributes }) => ['late', 'missed'].includes(attributes.type);

/** Options for `job` with which it completes at once, with no pod. */
export const podless = (spec?) => ({ spec: { completions: 0, parallelism: 0, ...spec } });

export const dueTimeOf = ({ metadata }) =>
  Date.parse(metadata.annotations?.['batch.kubernetes.io/cronjob-scheduled-timestamp']);

export const verdictsOn = ({ spans }, { metadata }) =>
  spans.filter((span) => isVerdict(span) && span.name === metadata.name);

export const untilVerdict = (receiver, cronJob, type = 'missed') =>
  until(`a ${type} run of ${cronJob.metadata.name}`, () =>
    verdictsOn(receiver, cronJob).find(({ attributes }) => attributes.type === type),
  );

export const runsOf = async ({ metadata }) =>
  (await api.list('batch/v1', 'Job', metadata.namespace)).filter(
    (job) => job.metadata.ownerReferences?.[0].uid === metadata.uid,
  );

/** Gives the namespace a quota with no room for a Job. */
export async function refuseJobs(ns) {
  const spec = { hard: { 'count/jobs.batch': '0' } };
  const quota = await ns.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'no-jobs' }, spec });
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
}
