// The sidecar's termination message: one bit for each workload container, in the order of the pod's spec.
// A pod's messages share 12 KiB, so it stays tiny.
import { sidecarStatus, workloadContainers } from '../kube/fields.ts';
import type { Pod } from '../kube/objects.ts';

export function formatReceipt(pod: Pod, accepted: ReadonlySet<string>): string {
  const bits = workloadContainers(pod.spec).map(({ name }) => (accepted.has(name) ? 1 : 0));
  return `jobtracer/1 sent=${bits.join('')};`;
}

/** The containers whose spans the sidecar delivered, in this run or the one before a restart. */
export function receiptOf(pod: Pod): Set<string> {
  const status = sidecarStatus(pod);
  const receipts = [status?.state, status?.lastState].map(
    (state) => /^jobtracer\/1 sent=([01]*);/.exec(state?.terminated?.message ?? '')?.[1],
  );
  const listed = workloadContainers(pod.spec).filter((_, index) => receipts.some((bits) => bits?.[index] === '1'));
  return new Set(listed.map(({ name }) => name));
}
