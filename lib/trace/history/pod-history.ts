import {
  createdAt,
  deletionRequestedAt,
  hasFinalPhase,
  statusOf,
  timeOf,
  trueCondition,
  workloadContainers,
} from '../../kube/fields.ts';
import type { Container, Pod } from '../../kube/objects.ts';
import type { ObservedEvent } from './events.ts';
import { observeRuns, type Run } from './runs.ts';

export interface Cause {
  reason: string;
  message: string;
}

export interface ContainerHistory {
  spec: Container;
  isInit: boolean;
  runs: Run[];
  /** The last thing that its status named as keeping it from its first run. */
  obstacle: Cause | undefined;
}

/** A pod, and what the cluster has since forgotten about it. */
export interface PodHistory {
  pod: Pod;
  /** The workload's containers, init containers first. */
  containers: ContainerHistory[];
  events: ObservedEvent[];
  /** The scheduling gates that held it, if any were seen. The pod forgets them as they are lifted. */
  gates: string[] | undefined;
  /** A deletion that cut the pod short. */
  deletion: { at: number; graceSeconds: number } | undefined;
  /** When the object left the cluster. */
  goneAt: number | undefined;
  /** Whether it left while nobody watched, so that it may have ended first. */
  wentUnseen?: boolean;
  /**
   * A kubelet that stops a pod may publish the final phase with old container states, and their exits seconds later.
   * Until those come, or whoever holds the history gives up on them, the pod has not ended.
   */
  awaitsExits: boolean;
}

export const ORDINARY_WAITS = new Set(['ContainerCreating', 'PodInitializing']);

function observeContainer(pod: Pod, spec: Container, before: ContainerHistory | undefined): ContainerHistory {
  const status = statusOf(pod, spec.name);
  const runs = status ? observeRuns(before?.runs ?? [], status) : (before?.runs ?? []);
  const { reason, message = '' } = status?.state?.waiting ?? {};
  const isBlocked = runs.length === 0 && reason !== undefined && !ORDINARY_WAITS.has(reason);
  return {
    spec,
    isInit: !pod.spec.containers.includes(spec),
    runs,
    obstacle: isBlocked ? { reason, message } : before?.obstacle,
  };
}

export const lastFinish = (containers: ContainerHistory[]): number =>
  Math.max(0, ...containers.map(({ runs }) => runs.findLast(({ end }) => end)?.end ?? 0));

function deletionOf(pod: Pod, containers: ContainerHistory[]): PodHistory['deletion'] {
  const at = deletionRequestedAt(pod.metadata);
  if (at === undefined) return undefined;
  const finish = lastFinish(containers);
  const hadEnded = hasFinalPhase(pod) && (finish > 0 ? finish < at : pod.status?.reason !== undefined);
  return hadEnded ? undefined : { at, graceSeconds: pod.metadata.deletionGracePeriodSeconds ?? 0 };
}

export function observePod(pod: Pod, before?: PodHistory): PodHistory {
  const containers = workloadContainers(pod.spec).map((spec, index) =>
    observeContainer(pod, spec, before?.containers[index]),
  );
  const hadEnded = before !== undefined && hasFinalPhase(before.pod);
  return {
    pod,
    containers,
    events: before?.events ?? [],
    gates:
      before?.gates ??
      (pod.spec.schedulingGates?.length ? pod.spec.schedulingGates.map(({ name }) => name) : undefined),
    // Keep the first deletion seen, because the kubelet ends each one with another that has no grace period.
    deletion: before?.deletion ?? (hadEnded ? undefined : deletionOf(pod, containers)),
    goneAt: undefined,
    awaitsExits: hasFinalPhase(pod) && hasRunningContainer({ pod, containers }),
  };
}

export const podHasEnded = ({ pod, goneAt, awaitsExits }: PodHistory): boolean =>
  goneAt !== undefined || (hasFinalPhase(pod) && !awaitsExits);

export const hasRunningContainer = ({ pod, containers }: Pick<PodHistory, 'pod' | 'containers'>): boolean =>
  containers.some(({ spec }) => statusOf(pod, spec.name)?.state?.running);

export const gracePeriodOf = (pod: Pod): number => pod.spec.terminationGracePeriodSeconds ?? 30;

/** When the pod was told to stop: by a deletion, its own deadline, or its node. */
export function stopRequest({ pod, deletion }: PodHistory): PodHistory['deletion'] {
  if (deletion) return deletion;
  const graceSeconds = gracePeriodOf(pod);
  const started = timeOf(pod.status?.startTime);
  if (pod.status?.reason === 'DeadlineExceeded' && started) {
    return { at: started + (pod.spec.activeDeadlineSeconds ?? 0) * 1000, graceSeconds };
  }
  const disrupted = timeOf(trueCondition(pod, 'DisruptionTarget')?.lastTransitionTime);
  return disrupted && pod.status?.phase === 'Failed' ? { at: disrupted, graceSeconds } : undefined;
}

export const scheduledAt = (pod: Pod): number | undefined =>
  pod.spec.nodeName ? (timeOf(trueCondition(pod, 'PodScheduled')?.lastTransitionTime) ?? createdAt(pod)) : undefined;

/** A pod has no end time of its own, so this is the last thing known to have happened in it. */
export function podEnd(history: PodHistory): number | undefined {
  const { pod, containers, goneAt } = history;
  if (!podHasEnded(history)) return undefined;
  const isOver = ({ runs }: ContainerHistory) => runs.at(-1)?.end !== undefined;
  const vanished = hasFinalPhase(pod) || containers.every(isOver) ? 0 : goneAt;
  const lost = containers.some((container) => container.runs.length > 0 && !isOver(container));
  const lastNews = lost ? (pod.status?.conditions ?? []).map((each) => timeOf(each.lastTransitionTime) ?? 0) : [];
  return Math.max(
    scheduledAt(pod) ?? createdAt(pod),
    lastFinish(containers),
    stopRequest(history)?.at ?? 0,
    vanished ?? 0,
    ...containers.map(({ runs }) => runs.at(-1)?.start ?? 0),
    ...lastNews,
  );
}
