// What the cluster said of a workload's Jobs and pods.
import { hasFinalPhase } from '../support/jobs.ts';

export const ownerOf = (pod) => pod.metadata.ownerReferences[0];

export const newRecord = (apiServerKills = []) => ({
  plans: new Map(),
  /** The last state of each, by UID. */
  jobs: new Map(),
  pods: new Map(),
  /** When each pod was deleted that had not yet ended. Its last state does not tell, as the kubelet deletes it again. */
  cutShortAt: new Map(),
  /** A line for every state, by the Job's name. */
  states: new Map(),
  apiServerKills,
});

function noteState(record, jobName, { metadata }, isGone, status) {
  const { resourceVersion, name, creationTimestamp, deletionTimestamp } = metadata;
  const state = JSON.stringify({ creationTimestamp, deletionTimestamp, ...status });
  const line = `${resourceVersion} ${name} ${isGone ? 'gone ' : ''}${state}`;
  record.states.set(jobName, [...(record.states.get(jobName) ?? []), line]);
}

export function noteJob(record, job, isGone?) {
  record.jobs.set(job.metadata.uid, job);
  noteState(record, job.metadata.name, job, isGone, job.status);
}

export function notePod(record, pod, isGone?) {
  const { uid, deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  record.pods.set(uid, pod);
  if (deletionTimestamp && !hasFinalPhase(pod) && !record.cutShortAt.has(uid))
    record.cutShortAt.set(uid, Date.parse(deletionTimestamp) - deletionGracePeriodSeconds * 1000);
  const { phase, reason, initContainerStatuses = [], containerStatuses = [] } = pod.status;
  const containers = [...initContainerStatuses, ...containerStatuses].map(({ name, restartCount, state }) => ({
    name,
    restartCount,
    ...state,
  }));
  noteState(record, ownerOf(pod).name, pod, isGone, { phase, reason, containers });
}

/** All that was recorded of the Jobs named in `findings`. It is printed because a run cannot be repeated exactly. */
export function evidenceFor(findings, record, spans) {
  const isNamed = (name) => findings.some((finding) => new RegExp(`^${name}\\b`).test(finding));
  const time = (ms) => new Date(ms).toISOString();
  return [...record.plans.values()]
    .filter(({ name }) => isNamed(name))
    .map((plan) => [
      `plan ${JSON.stringify(plan)}`,
      ...record.apiServerKills.map((at) => `API server killed ${time(at)}`),
      ...(record.states.get(plan.name) ?? []),
      ...spans
        .filter(({ resource }) => resource['k8s.job.name'] === plan.name)
        .map(({ name, start, end, status, resource }) =>
          ['span', resource['k8s.pod.name'] ?? '-', name, time(start), time(end), status].join(' '),
        ),
    ]);
}
