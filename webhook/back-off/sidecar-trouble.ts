// Whether a pod's sidecar keeps its workload from running.
import { hasFinalPhase, isOurSidecar, sidecarStatus } from '../../lib/kube/fields.ts';
import { SIDECAR_NAME } from '../../lib/kube/names.ts';
import type { ContainerStatus, Termination } from '../../lib/kube/objects.ts';
import { wasPulled } from '../../lib/trace/history/events.ts';
import {
  hasRunningContainer,
  ORDINARY_WAITS,
  type PodHistory,
  podHasEnded,
  stopRequest,
} from '../../lib/trace/history/pod-history.ts';
import { wasKilled } from '../../lib/trace/history/runs.ts';

export interface Trouble {
  message: string;
  /** When it counts as trouble, if nothing changes. */
  from: number;
  /** Whether the pause image would let the pod go on. */
  needsSwap: boolean;
}

// A workload's restart rule can restart every container of its pod.
const RESTARTING_ALL = 'RestartingAllContainers';
const HARMLESS_WAITS = new Set([undefined, ...ORDINARY_WAITS, RESTARTING_ALL]);
const NODES_DOING = new Set(['ContainerStatusUnknown', 'Unknown', RESTARTING_ALL]);
const PULL_DEADLINE_MS = 25_000;
// With containerd its reason is Unknown, but with Docker it is Error.
const LOST_AT_REBOOT = 255;

/** As at a reboot, or when a sandbox is made anew. That is no fault of the image, and a swap would cost a restart. */
const wasStoppedByNode = ({ reason, exitCode }: Termination, { restartCount }: ContainerStatus): boolean =>
  NODES_DOING.has(reason ?? '') || (exitCode === 0 && restartCount <= 1);

/** The kubelet stops our sidecar after the workload. It then exits with 0, unless the grace period ends first. */
function mayBeShutdown(history: PodHistory, exit: Termination): boolean {
  const hasStopped = history.containers.some(({ runs }) => runs.length > 0) && !hasRunningContainer(history);
  return hasStopped && (exit.exitCode === 0 || exit.exitCode === LOST_AT_REBOOT || wasKilled(exit));
}

/** The kubelet may forget `lastState`, and then reports nothing more until its back-off of 10 s is over. */
function crashOf(history: PodHistory, status: ContainerStatus): Termination | undefined {
  const current = status.state?.terminated;
  const exits = [status.lastState?.terminated, current && mayBeShutdown(history, current) ? undefined : current];
  return exits.find((exit) => exit && !wasStoppedByNode(exit, status));
}

/** What is wrong with a pod's sidecar, if it keeps or may keep the workload from running. */
export function sidecarTrouble(history: PodHistory): Trouble | undefined {
  const { pod, events } = history;
  const status = sidecarStatus(pod);
  if (!status || hasFinalPhase(pod) || podHasEnded(history) || stopRequest(history)) return undefined;
  const waiting = status.state?.waiting;
  const trouble = (message: string, from = 0, needsSwap = true) => ({
    message: `The sidecar of pod ${pod.metadata.name} ${message}`,
    from,
    needsSwap,
  });
  if (!HARMLESS_WAITS.has(waiting?.reason)) return trouble(`is in ${waiting?.reason}: ${waiting?.message ?? ''}`);
  if (pod.spec.initContainers?.find(isOurSidecar)?.restartPolicy !== 'Always') {
    return trouble('lost its restartPolicy to another webhook', 0, false);
  }
  const crash = crashOf(history, status);
  if (crash) return trouble(`exited with code ${crash.exitCode} (${crash.reason})`);
  const pulling =
    waiting &&
    !wasPulled(events, SIDECAR_NAME) &&
    events.find(({ reason, container }) => reason === 'Pulling' && container === SIDECAR_NAME);
  return pulling
    ? trouble(`was not pulled within ${PULL_DEADLINE_MS / 1000} s`, pulling.first + PULL_DEADLINE_MS)
    : undefined;
}
