import { completionIndex, hasFinalPhase, trueCondition } from '../../kube/fields.ts';
import { latest } from '../history/events.ts';
import { type Cause, type ContainerHistory, type PodHistory, podEnd, stopRequest } from '../history/pod-history.ts';
import type { Run } from '../history/runs.ts';
import { describe, lastLines, unwrap } from './causes.ts';
import { failedToStart, isWorkloadSidecar, mayHoldLogs, memoryLimitOf, runFailed, wasSignalled } from './containers.ts';
import { blockingWait, podWaits } from './waits.ts';

export interface PodFailure extends Cause {
  pod: string;
  at: number;
  container?: string | undefined;
  exitCode?: number | undefined;
  /** The container's last log lines. They may be sent only with `failureLogs`. */
  logs?: string | undefined;
  index?: number | undefined;
  deletedAt?: number | undefined;
  /** It failed only because it was deleted, which may be an effect of its Job's ending and not the cause. */
  wasCutShort?: boolean;
}

const LONGEST_LOGS = 2048;

type Finding = Omit<PodFailure, 'pod' | 'at'>;

// The Job controller deletes a pod soon after its restarts pass the backoff limit, so an older failure is not the cause.
const RECOVERED_AFTER_MS = 30_000;

/** What stopped the pod from outside, such as an eviction, a preemption or its deadline. */
export function disruption({ pod, events }: PodHistory): Finding | undefined {
  // If the containers exit 0 when the kubelet evicts them, the status can lose the reason. The Event keeps it.
  const source = pod.status?.reason
    ? pod.status
    : (events.find(({ reason }) => reason === 'Evicted') ?? trueCondition(pod, 'DisruptionTarget'));
  return source?.reason ? { reason: source.reason, message: source.message?.trim() ?? '' } : undefined;
}

/** The container's last failure, unless it failed because it was stopped, or it had long since recovered. */
function ownFailure(container: ContainerHistory, stoppedAt = Number.POSITIVE_INFINITY): Run | undefined {
  const { runs } = container;
  // Times are whole seconds, and a program may answer SIGTERM with any exit code.
  const isOwn = ({ end, exit }: Run, position: number) =>
    exit !== undefined &&
    (position < runs.length - 1 || (end ?? 0) < stoppedAt || exit.reason === 'OOMKilled' || failedToStart(exit));
  const position = runs.findLastIndex(isOwn);
  const [run, next] = [runs[position], runs[position + 1]];
  const hadRecovered = next?.start !== undefined && stoppedAt - next.start > RECOVERED_AFTER_MS;
  return run && runFailed(container, run) && !hadRecovered ? run : undefined;
}

/** The kubelet stops a container that fails one of these probes, and the exit code does not say so. */
function fatalProbe({ events }: PodHistory, name: string, run: Run): string | undefined {
  if (!wasSignalled(run)) return undefined;
  const during = events.filter(
    ({ container, first, last }) => container === name && first <= (run.end ?? 0) && last >= (run.start ?? 0),
  );
  const probe = latest(during.filter(({ message }) => /^(Liveness|Startup) probe/.test(message)));
  return probe?.message.split(' ')[0]?.toLowerCase();
}

function findingOf(history: PodHistory, container: ContainerHistory, run: Run): Finding | undefined {
  const { exit } = run;
  if (!exit) return undefined;
  const { name } = container.spec;
  const { reason, exitCode, message = '' } = exit;
  const probe = fatalProbe(history, name, run);
  const limit = memoryLimitOf(history.pod, container.spec, exit);
  const exited = `exited with code ${exitCode}${probe ? ` after a failed ${probe} probe` : ''}${limit ? ` (${limit})` : ''}`;
  const what = failedToStart(exit) ? `could not start: ${unwrap(message)}` : exited;
  const logs = mayHoldLogs(container, run) ? lastLines(message, LONGEST_LOGS) : undefined;
  return { reason: reason || 'Error', message: `container ${name} ${what}`, container: name, exitCode, logs };
}

function failedContainer(history: PodHistory): Finding | undefined {
  const stoppedAt = stopRequest(history)?.at;
  const failures = history.containers.flatMap((container) => {
    const run = ownFailure(container, stoppedAt);
    return run ? [{ container, run }] : [];
  });
  // A sidecar cannot fail its pod, and of the rest the first to fail is the likeliest cause.
  const rank = ({ container }: (typeof failures)[number]) => Number(isWorkloadSidecar(container));
  const [first] = failures.sort((a, b) => rank(a) - rank(b) || (a.run.end ?? 0) - (b.run.end ?? 0));
  return first && findingOf(history, first.container, first.run);
}

/** The latest failed run of each container, in a pod that goes on. */
export const failedRuns = (history: PodHistory): PodFailure[] =>
  history.containers.flatMap((container) => {
    const run = container.runs.findLast((each) => runFailed(container, each));
    const finding = run && findingOf(history, container, run);
    return finding ? { ...finding, pod: history.pod.metadata.name, at: run.end ?? 0 } : [];
  });

function neverStarted(history: PodHistory): Finding | undefined {
  const wait = blockingWait(podWaits(history));
  return wait?.cause && { reason: wait.cause.reason, message: wait.cause.message, container: wait.container };
}

/** The container that was at work when the pod was stopped from outside. */
function interrupted(history: PodHistory): Pick<Finding, 'container' | 'exitCode'> | undefined {
  const stoppedAt = stopRequest(history)?.at ?? Number.POSITIVE_INFINITY;
  const container = history.containers.findLast((each) => {
    const run = each.runs.at(-1);
    return run && !isWorkloadSidecar(each) && (run.exit?.exitCode !== 0 || (run.end ?? 0) >= stoppedAt);
  });
  return container && { container: container.spec.name, exitCode: container.runs.at(-1)?.exit?.exitCode };
}

function stoppedFromOutside(history: PodHistory): Finding {
  if (history.wentUnseen && !history.deletion) {
    return { reason: 'Unknown', message: 'The pod disappeared while jobtracer could not watch it' };
  }
  const wasDeleted = history.deletion !== undefined || history.goneAt !== undefined;
  return wasDeleted
    ? { reason: 'Deleted', message: 'The pod was deleted before it ended' }
    : { reason: 'Failed', message: history.pod.status?.message ?? '' };
}

function findingIn(history: PodHistory): Finding {
  const disrupted = disruption(history);
  const stuck = neverStarted(history);
  if (!disrupted) {
    const cutShort = stuck ?? { ...stoppedFromOutside(history), ...interrupted(history) };
    return failedContainer(history) ?? { ...cutShort, wasCutShort: history.deletion !== undefined };
  }
  if (!stuck || stuck.reason === disrupted.reason) return { ...disrupted, ...interrupted(history) };
  return { ...stuck, ...disrupted, message: `${disrupted.message}, and was waiting: ${describe(stuck)}` };
}

export function hasSucceeded({ pod, containers }: PodHistory): boolean {
  if (hasFinalPhase(pod)) return pod.status?.phase === 'Succeeded';
  return containers.every((each) => isWorkloadSidecar(each) || each.runs.at(-1)?.exit?.exitCode === 0);
}

/** Why a pod failed, or is about to. Its Job counts one that was deleted at work as failed, even if it then exits 0. */
export function podFailure(history: PodHistory): PodFailure | undefined {
  const { pod, deletion, goneAt } = history;
  if (pod.status?.phase !== 'Failed' && !deletion && goneAt === undefined) return undefined;
  if (hasSucceeded(history) && !interrupted(history)) return undefined;
  return {
    ...findingIn(history),
    pod: pod.metadata.name,
    at: podEnd(history) ?? deletion?.at ?? 0,
    index: completionIndex(pod),
    deletedAt: deletion?.at,
  };
}
