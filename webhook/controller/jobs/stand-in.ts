// A pod can outlive its Job by hours, and a replica that starts meanwhile never sees the Job. The pod carries enough.

import { COLLECTOR, NAME, RESOURCE_PREFIX, TRACEPARENT } from '../../../lib/kube/names.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { contextOnPod } from '../../../lib/trace/context.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { formatTraceparent } from '../../../lib/trace/ids.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import type { Departure, JobRecord } from './records.ts';

export interface StandIn {
  job: Job;
  departure: Departure;
  goneAt: number | undefined;
}

/** Only a pod that was seen running vouches for it. One that had ended may have been sent under its Job's mark. */
export function standInFor({ uid, pods }: JobRecord): StandIn | undefined {
  const witnesses = [...pods]
    .filter((pod) => pod.wasSeenRunning && admittedSpanId(pod.history.pod, uid))
    .map(({ history }) => history);
  const context = witnesses.map(({ pod }) => contextOnPod(pod)).find((each) => each?.job.uid === uid);
  if (!context) return undefined;
  const { namespace, job, cronJob, workload, parent, namedCollector, resource } = context;
  const annotations = {
    ...Object.fromEntries(Object.entries(resource).map(([name, value]) => [RESOURCE_PREFIX + name, value])),
    ...(workload && { [NAME]: workload }),
    ...(parent && { [TRACEPARENT]: formatTraceparent(parent) }),
    ...(namedCollector && { [COLLECTOR]: namedCollector }),
  };
  const ownerReferences = cronJob && [
    { apiVersion: 'batch/v1', kind: 'CronJob', name: cronJob.name, uid: cronJob.uid },
  ];
  const creationTimestamp = new Date(job.created).toISOString();
  // A Job that loses a pod midway, or leaves one running, had not ended.
  const wasCutShort = witnesses.some((history) => history.deletion || !podHasEnded(history));
  return {
    job: {
      metadata: { namespace, name: job.name, uid, creationTimestamp, annotations, ownerReferences },
      spec: { template: {} },
    },
    departure: wasCutShort ? 'seen' : 'unseen',
    goneAt: witnesses.find(({ deletion }) => deletion)?.deletion?.at,
  };
}
