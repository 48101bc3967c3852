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

function terminateStage(history: PodHistory, end: number | undefined): Stage[] {
  const request = stopRequest(history);
  const stop = request ?? sidecarShutdown(history);
  if (!stop || scheduledAt(history.pod) === undefined) return [];
  // The kill and the request are each rounded down to a second.
  const killTime = stop.at + stop.graceSeconds * 1000 - 1000;
  const killed = history.containers.findLast(({ runs }) => {
    const { exit, end: finish = 0 } = runs.at(-1) ?? {};
    return wasKilled(exit) && finish >= Math.max(killTime, stop.at);
  });
  const message = `Container ${killed?.spec.name} was killed, as it had not stopped after ${stop.graceSeconds} s`;
  const cause = killed && { reason: 'GracePeriodExceeded', message };
  // A sidecar that is killed once the work is over has cost time, but nothing has failed.
  const { error, attributes } = failedBy(request && cause);
  return [
    {
      key: 'terminate',
      type: 'wait',
      name: 'terminate',
      start: stop.at,
      end,
      error,
      attributes: {
        ...attributes,
        ...causeAttributes(cause),
        'jobtracer.grace_period.seconds': stop.graceSeconds,
        'jobtracer.grace_period.overran': killed !== undefined,
      },
    },
  ];
}

export function waitStages(history: PodHistory, waits: Wait[]): Stage[] {
  const end = podEnd(history);
  return [...waits.map((wait) => waitStage(wait, waits, end)), ...terminateStage(history, end)];
}

/** Warnings that no wait reports, such as failed probes. Our own sidecar is no part of the story. */
export function otherWarnings({ pod, events }: PodHistory, waits: Wait[]): ObservedEvent[] {
  const reported = new Set(waits.flatMap((wait) => wait.events));
  const hasSidecar = pod.spec.initContainers?.some(isOurSidecar);
  return events.filter(
    (event) => event.isWarning && !reported.has(event) && !(hasSidecar && event.container === SIDECAR_NAME),
  );
}
