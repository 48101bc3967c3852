import { hasFinalPhase, isOurSidecar } from '../../kube/fields.ts';
import { SIDECAR_NAME } from '../../kube/names.ts';
import { foldIntoEvents, type ObservedEvent } from '../history/events.ts';
import {
  gracePeriodOf,
  lastFinish,
  type PodHistory,
  podEnd,
  scheduledAt,
  stopRequest,
} from '../history/pod-history.ts';
import { wasKilled } from '../history/runs.ts';
import type { Stage } from '../span.ts';
import { causeAttributes, failedBy } from './causes.ts';
import { isWorkloadSidecar } from './containers.ts';
import { blockingWait, type Wait } from './waits.ts';

function waitStage(wait: Wait, waits: Wait[], end: number | undefined): Stage {
  const { key, name, start, over, container } = wait;
  const blocker = wait.cause ?? blockingWait(waits)?.cause;
  const cutShort = { reason: 'PodEnded', message: 'The pod ended during this wait' };
  const failure = over === undefined && end !== undefined ? failedBy(blocker ?? cutShort) : undefined;
  return {
    key,
    type: 'wait',
    name,
    // The kubelet may go on with a pull after its pod was deleted.
    start: Math.min(start, end ?? start),
    end: over === undefined ? end : Math.min(over, end ?? over),
    error: failure?.error,
    attributes: {
      ...(failure?.attributes ?? causeAttributes(wait.cause)),
      'k8s.container.name': container,
      ...wait.attributes,
    },
    events: foldIntoEvents(wait.events),
  };
}

/** When the work is over, the pod still waits for the workload's own sidecars to stop. */
function sidecarShutdown({ pod, containers }: PodHistory): PodHistory['deletion'] {
  if (!hasFinalPhase(pod) || !containers.some((each) => isWorkloadSidecar(each) && each.runs.length > 0))
    return undefined;
  const at = lastFinish(containers.filter((each) => !isWorkloadSidecar(each)));
  return at > 0 ? { at, graceSeconds: gracePeriodOf(pod) } : undefined;
}

/** `siblings` are the pod's other stages. */
export function terminateStage(history: PodHistory, siblings: Stage[]): Stage[] {
  const { pod, containers } = history;
  if (scheduledAt(pod) === undefined) return [];
  const end = podEnd(history);
  const request = stopRequest(history);
  const stop = request ?? sidecarShutdown(history);
  // A pod whose work is over is already stopping, even if the request or its removal comes later.
  const idleSince = siblings.reduce((time, stage) => Math.max(time, stage.end ?? Infinity), 0);
  if (!stop && (end === undefined || end <= idleSince)) return [];
  const { at, graceSeconds } = stop ?? { at: idleSince, graceSeconds: gracePeriodOf(pod) };
  // The kill and the request are each rounded down to a second.
  const killTime = at + graceSeconds * 1000 - 1000;
  const killed = containers.findLast(({ runs }) => {
    const { exit, end: finish = 0 } = runs.at(-1) ?? {};
    return stop && wasKilled(exit) && finish >= Math.max(killTime, at);
  });
  const message = `Container ${killed?.spec.name} was killed, as it had not stopped after ${graceSeconds} s`;
  const cause = killed && { reason: 'GracePeriodExceeded', message };
  // A sidecar that is killed once the work is over has cost time, but nothing has failed.
  const { error, attributes } = failedBy(request && cause);
  return [
    {
      key: 'terminate',
      type: 'wait',
      name: 'terminate',
      start: Math.min(at, idleSince),
      end,
      error,
      attributes: {
        ...attributes,
        ...causeAttributes(cause),
        'jobtracer.grace_period.seconds': graceSeconds,
        'jobtracer.grace_period.overran': killed !== undefined,
      },
    },
  ];
}

export function waitStages(history: PodHistory, waits: Wait[]): Stage[] {
  const end = podEnd(history);
  return waits.map((wait) => waitStage(wait, waits, end));
}

/** Warnings that no wait reports, such as failed probes. Those about our own sidecar are left out. */
export function otherWarnings({ pod, events }: PodHistory, waits: Wait[]): ObservedEvent[] {
  const reported = new Set(waits.flatMap((wait) => wait.events));
  const hasSidecar = pod.spec.initContainers?.some(isOurSidecar);
  return events.filter(
    (event) => event.isWarning && !reported.has(event) && !(hasSidecar && event.container === SIDECAR_NAME),
  );
}
