import { pathOf } from '../../lib/kube/client.ts';
import { isOurSidecar, sidecarStatus } from '../../lib/kube/fields.ts';
import { SIDECAR_NAME } from '../../lib/kube/names.ts';
import type { ContainerStatus, Termination } from '../../lib/kube/objects.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { wasPulled } from '../../lib/trace/history/events.ts';
import {
  hasRunningContainer,
  ORDINARY_WAITS,
  type PodHistory,
  podHasEnded,
  stopRequest,
} from '../../lib/trace/history/pod-history.ts';
import { wasKilled } from '../../lib/trace/history/runs.ts';
import { admittedSpanId } from '../../lib/trace/spans/assemble.ts';
import type { PodEntry } from '../controller/jobs/records.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';
import { WorkQueue } from '../work-queue.ts';
import type { Breakers } from './breakers.ts';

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
  if (!status || podHasEnded(history) || stopRequest(history)) return undefined;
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

/** Frees pods whose sidecar cannot be pulled or run, and spares the namespace's next pods the wait. */
export class Rescue {
  readonly #runtime: Runtime;
  readonly #breakers: Breakers;
  readonly #queue: WorkQueue<PodEntry>;
  readonly #handled = new WeakSet<PodEntry>();

  constructor(runtime: Runtime, breakers: Breakers) {
    this.#runtime = runtime;
    this.#breakers = breakers;
    this.#queue = new WorkQueue({
      concurrency: 8,
      reconcile: (entry) => this.#rescue(entry),
      onError: (error, { namespace, uid }) => runtime.metrics.apiFailed('rescue', error, { namespace, uid }),
    });
  }

  consider(entry: PodEntry): void {
    const trouble = this.#handled.has(entry) ? undefined : sidecarTrouble(entry.history);
    if (trouble) this.#queue.request(entry, Math.max(0, trouble.from - Date.now()));
  }

  stop(): void {
    this.#queue.cancelAll();
  }

  async #rescue(entry: PodEntry): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    const trouble = this.#handled.has(entry) ? undefined : sidecarTrouble(entry.history);
    const { pod } = entry.history;
    const index = pod.spec.initContainers?.findIndex(isOurSidecar) ?? -1;
    if (!trouble || pod.spec.initContainers?.[index]?.image === settings.pauseImage) return;
    if (trouble.from > Date.now()) return this.consider(entry);
    const { namespace, name, uid } = pod.metadata;
    // A sidecar that was copied into a Job's template says nothing about those that we inject.
    if (admittedSpanId(pod, entry.owner.uid))
      this.#breakers.trip(namespace, { reason: 'sidecar-failed', message: trouble.message });
    if (!trouble.needsSwap) return;
    try {
      await kube.patch(pathOf('pods', namespace, name), [
        { op: 'test', path: '/metadata/uid', value: uid },
        { op: 'replace', path: `/spec/initContainers/${index}/image`, value: settings.pauseImage },
      ]);
    } catch (error) {
      if (hasStatus(error, 404)) return;
      throw error;
    }
    this.#handled.add(entry);
    metrics.rescues.add(1);
    log.warn({ namespace, pod: name, cause: trouble.message }, 'swapped a sidecar for the pause image');
  }
}
