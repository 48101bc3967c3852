// A trace has to fit a backend, so a large Job shows a sample of its pods and keeps the rest of its budget for
// those that fail. The sample is chosen by the pod's span ID, so every replica picks the same pods with no counter.
import { statusOf, workloadContainers } from '../kube/fields.ts';
import type { Job, Pod } from '../kube/objects.ts';

const WHOLE_UP_TO = 0.8;
const SAMPLE_TAKES = 0.2;
const MESSAGE_BYTES_PER_SPAN = 512;

/** Kept free for the job span, its first wait, `stalled` and `overdue`. */
export const JOB_SPANS = 4;

/** The pod, its `schedule`, the Job's wait after it, and a `start`, a pull and a run for each container. */
export const spansPerPod = (pod: Pod): number => 3 + 3 * workloadContainers(pod.spec).length;

/** Backends limit a trace by its bytes, and a termination message can outweigh all of its pod's spans. */
export function costOf(pod: Pod): number {
  const messages = workloadContainers(pod.spec).map(({ name }) => statusOf(pod, name)?.state?.terminated?.message);
  return spansPerPod(pod) + Math.round(Buffer.byteLength(messages.join('')) / MESSAGE_BYTES_PER_SPAN);
}

const podsIn = ({ spec }: Job): number => spec.completions ?? spec.parallelism ?? 1;

/** The part of the Job's pods that the trace shows even if they succeed. */
export function sampledShare(job: Job, pod: Pod, budget: number): number {
  const spans = podsIn(job) * spansPerPod(pod);
  return spans <= budget * WHOLE_UP_TO ? 1 : (budget * SAMPLE_TAKES) / spans;
}

/** What the sample will still take after `seen` pods. Sidecars send their spans regardless, so it is kept free. */
export const reserved = (job: Job, pod: Pod, budget: number, seen: number): number =>
  Math.max(0, podsIn(job) - seen) * sampledShare(job, pod, budget) * spansPerPod(pod);

export const isSampled = (podSpanId: string, share: number): boolean =>
  Number.parseInt(podSpanId.slice(0, 8), 16) / 2 ** 32 < share;
