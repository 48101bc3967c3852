// With `failurePolicy: Ignore`, a webhook that the API server cannot reach fails in silence. Only the pods show it.
import { createdAt } from '../../../lib/kube/fields.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import { isIgnored, type Problem } from '../../policy/job-annotations.ts';
import { type PodRecord, tracingOf } from '../jobs/records.ts';

/** One or two pods may be unlucky, as at a takeover. */
export const MISSES_IN_ROW = 3;
// The webhook hears of new settings a moment after they are stored.
const SETTINGS_LAG_MS = 2000;

export const ADMISSION_MISSED: Problem = {
  reason: 'AdmissionMissed',
  message:
    `The last ${MISSES_IN_ROW} or more pods of Jobs were created without jobtracer's webhook, so they have no sidecar and no TRACEPARENT. ` +
    "Their spans are still sent. Check that the API server can reach the webhook's port and trusts its certificate",
};

/** Whether the webhook changed a pod that it should have. Nothing, if the pod proves neither. */
export function wasAdmitted(record: PodRecord, servingSince: number): boolean | undefined {
  const { pod } = record.history;
  const tracing = tracingOf(record);
  if (!tracing || createdAt(pod) < servingSince) return undefined;
  if (admittedSpanId(pod, record.job.uid)) return true;
  const isLeftAlone = tracing.ignoresPods || isIgnored(pod.metadata.annotations);
  return isLeftAlone || createdAt(pod) < tracing.policy.since + SETTINGS_LAG_MS ? undefined : false;
}
