// One finished Job and its pod, as the API server gives them.
import { jobSpanIdOf } from '../../../../lib/trace/ids.ts';
import { finalStatus, runningStatus } from '../../../support/recorded-status.ts';

export const BEGAN = Date.parse('2027-01-01T00:00:00Z');
export const ENDED = BEGAN + 3000;

export function finishedJob({ namespace = 'team', name = 'report', began = BEGAN, ended = began + 3000 } = {}) {
  const creationTimestamp = new Date(began).toISOString();
  const metadata = { name, namespace, uid: crypto.randomUUID(), creationTimestamp };
  const conditions = [{ type: 'Complete', status: 'True', lastTransitionTime: new Date(ended).toISOString() }];
  const job = { metadata, spec: { template: {} }, status: { succeeded: 1, conditions } };
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'Job', name, uid: metadata.uid, controller: true }];
  const labels = { 'batch.kubernetes.io/job-name': name };
  const pod = {
    metadata: { ...metadata, name: `${name}-abcde`, uid: crypto.randomUUID(), labels, ownerReferences },
    spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'busybox' }] },
  };
  return { job, pod: { ...pod, status: finalStatus(pod, began, ended, {}) } };
}

/** Turns the objects into a Job that runs, with a pod that has been given the sidecar. */
export function withSidecar({ job, pod }) {
  job.status = { active: 1 };
  pod.metadata.annotations = {
    'tracepusher/span-id': jobSpanIdOf(job.metadata.uid),
    'tracepusher/pod-span-id': pod.metadata.uid.replaceAll('-', '').slice(0, 16),
    'tracepusher/sidecar': 'injected',
  };
  pod.spec.initContainers = [
    { name: 'jobtracer', image: 'sidecar', restartPolicy: 'Always', env: [{ name: 'JOBTRACER_CONTEXT' }] },
  ];
  pod.status = runningStatus(pod, Date.parse(pod.metadata.creationTimestamp));
}
