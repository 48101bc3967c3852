// What jobtracer's own sidecar costs a pod. It has no span, so the waits that it lengthens say by how much.
import { sidecarStatus, timeOf } from '../../kube/fields.ts';
import { SIDECAR_NAME } from '../../kube/names.ts';
import { earliest, latest, type ObservedEvent } from '../history/events.ts';
import { type Cause, type PodHistory, podEnd } from '../history/pod-history.ts';
import type { Attributes } from '../span.ts';

export const sidecarAttributes = (ms: number): Attributes => ({
  'jobtracer.sidecar.seconds': ms > 0 ? ms / 1000 : undefined,
});

const sidecarEvents = ({ pod, events }: PodHistory): ObservedEvent[] =>
  sidecarStatus(pod) ? events.filter(({ container }) => container === SIDECAR_NAME) : [];

/** From when the kubelet came to the sidecar, until `next`, when it came to the workload's first container. */
export function sidecarStartMs(history: PodHistory, next: number | undefined): number {
  const { state, lastState } = sidecarStatus(history.pod) ?? {};
  const started = timeOf((lastState?.terminated ?? state?.running ?? state?.terminated)?.startedAt);
  const began = Math.min(started ?? Infinity, earliest(sidecarEvents(history))?.first ?? Infinity);
  return next === undefined ? 0 : Math.max(0, next - began);
}

/** From the end of the pod's span until the sidecar had exited. */
export function sidecarStopMs(history: PodHistory): number {
  const exited = timeOf(sidecarStatus(history.pod)?.state?.terminated?.finishedAt);
  return exited ? Math.max(0, exited - (podEnd(history) ?? exited)) : 0;
}

/** What kept the sidecar from starting, and so held up the workload's first container until `next`. */
export function sidecarObstacle(history: PodHistory, next = Infinity): Cause | undefined {
  const warnings = sidecarEvents(history).filter(({ isWarning, first }) => isWarning && first < next);
  const event = latest(warnings.filter(({ message }) => !/^Error: \w+$/.test(message))) ?? latest(warnings);
  return event && { reason: 'SidecarNotStarted', message: `jobtracer's sidecar: ${event.message}` };
}
