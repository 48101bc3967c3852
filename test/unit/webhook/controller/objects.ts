// One finished Job and its pod, as the API server gives them.
import { finalStatus } from '../../../support/recorded-status.ts';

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
