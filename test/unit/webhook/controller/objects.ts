// One finished Job and its pod, as the API server gives them.
import { finalStatus } from '../../../support/recorded-status.ts';

export const BEGAN = Date.parse('2027-01-01T00:00:00Z');
export const ENDED = BEGAN + 3000;

export function finishedJob() {
  const creationTimestamp = new Date(BEGAN).toISOString();
  const metadata = { name: 'report', namespace: 'team', uid: crypto.randomUUID(), creationTimestamp };
  const conditions = [{ type: 'Complete', status: 'True', lastTransitionTime: new Date(ENDED).toISOString() }];
  const job = { metadata, spec: { template: {} }, status: { succeeded: 1, conditions } };
  const ownerReferences = [
    { apiVersion: 'batch/v1', kind: 'Job', name: 'report', uid: metadata.uid, controller: true },
  ];
  const pod = {
    metadata: { ...metadata, name: 'report-abcde', uid: crypto.randomUUID(), ownerReferences },
    spec: { restartPolicy: 'Never', containers: [{ name: 'main', image: 'busybox' }] },
  };
  return { job, pod: { ...pod, status: finalStatus(pod, BEGAN, ENDED, {}) } };
}
