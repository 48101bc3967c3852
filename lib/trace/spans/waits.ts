import { createdAt, sidecarStatus } from '../../kube/fields.ts';
import { earliest, latest, type ObservedEvent } from '../history/events.ts';
import {
  type Cause,
  type ContainerHistory,
  type PodHistory,
  podEnd,
  scheduledAt,
  stopRequest,
} from '../history/pod-history.ts';
import { firstTry } from '../history/runs.ts';
import type { Attributes } from '../span.ts';
import { isWorkloadSidecar } from './containers.ts';
import { sidecarAttributes, sidecarObstacle, sidecarStartMs } from './own-sidecar.ts';
import { containerPull, isAboutPull, PULL_ERROR, volumePulls } from './pulls.ts';

/** Something that a pod waits for on its way to running. */
export interface Wait {
  key: string;
  name: 'schedule' | 'pull image' | 'start';
  start: number;
  /** When the wait was over. Absent if it goes on, or did until the pod ended. */
  over: number | undefined;
  cause: Cause | undefined;
  container?: string;
  attributes?: Attributes;
  events: ObservedEvent[];
}

function gateCause(gates: string[]): Cause {
  const message = `Held by the scheduling ${gates.length > 1 ? 'gates' : 'gate'} ${gates.join(', ')}`;
  return { reason: 'SchedulingGated', message };
}

function scheduleWait({ pod, events, gates }: PodHistory): Wait {
  const failures = events.filter(({ reason }) => reason === 'FailedScheduling');
  const unmet = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const fromStatus = unmet && { reason: unmet.reason ?? 'Unschedulable', message: unmet.message ?? '' };
  const isGatesWait = gates && (!fromStatus || fromStatus.reason === 'SchedulingGated');
  const cause = latest(failures) ?? (isGatesWait ? gateCause(gates) : fromStatus);
  return { key: 'schedule', name: 'schedule', start: createdAt(pod), over: scheduledAt(pod), cause, events: failures };
}

function startWait(
  container: ContainerHistory,
  events: ObservedEvent[],
  turn: number,
  tried: number | undefined,
): Wait {
  const { spec, obstacle } = container;
  const problems = events.filter((event) => event.isWarning && !isAboutPull(event));
  // Once the kubelet has come to the image, the volumes and the sandbox hold it up no longer.
  const pullBegan = tried === undefined ? (earliest(events.filter(isAboutPull))?.first ?? 0) : 0;
  const current = problems.filter(({ container, last }) => container !== undefined || last > pullBegan);
  const cause = obstacle && !PULL_ERROR.test(obstacle.reason) ? obstacle : latest(current);
  return {
    key: `start/${spec.name}`,
    name: 'start',
    start: turn,
    over: tried,
    cause,
    container: spec.name,
    events: problems,
  };
}

const NOT_ABOUT_STARTING = new Set(['FailedScheduling', 'Unhealthy', 'ProbeWarning']);

/** When a pod is stopped, its pending mount or pull fails with a new error, which would hide why it was stuck. */
const isEffectOfStop = ({ isWarning, first, message }: ObservedEvent, stoppedAt = Number.POSITIVE_INFINITY): boolean =>
  isWarning && (first > stoppedAt || (first === stoppedAt && /not registered|context canceled/.test(message)));

/** The events from before a container's first run. The first container also waits for the volumes and the sandbox. */
function eventsBefore(history: PodHistory, container: ContainerHistory, tried: number | undefined): ObservedEvent[] {
  const isFirst = container === history.containers[0];
  const stoppedAt = stopRequest(history)?.at;
  return history.events.filter(
    (event) =>
      (event.container === container.spec.name || (isFirst && event.container === undefined)) &&
      !NOT_ABOUT_STARTING.has(event.reason) &&
      !isEffectOfStop(event, stoppedAt) &&
      (tried === undefined || event.first < tried || (event.first === tried && !isAboutRunning(event))),
  );
}

// Times are whole seconds, so a run that fails at once reports it in the second that it starts.
const isAboutRunning = (event: ObservedEvent): boolean =>
  (event.reason === 'BackOff' || event.reason === 'Failed') && !isAboutPull(event);

/** A sidecar of the workload's holds up the next container until its startup probe passes. */
function failedStartupProbe(
  { containers, events }: PodHistory,
  container: ContainerHistory,
): ObservedEvent | undefined {
  const before = containers[containers.indexOf(container) - 1];
  if (!before || !isWorkloadSidecar(before)) return undefined;
  return latest(
    events.filter((each) => each.container === before.spec.name && each.message.startsWith('Startup probe')),
  );
}

/** When the kubelet came to the container itself, after the volumes, the sandbox and our sidecar. */
function reachedAt({ events }: PodHistory, container: ContainerHistory): number | undefined {
  const named = earliest(events.filter((event) => event.container === container.spec.name))?.first;
  const tried = firstTry(container, events);
  return named === undefined ? tried : Math.min(named, tried ?? named);
}

/** How long our sidecar held up the workload's first container. */
export function sidecarDelayMs(history: PodHistory): number {
  const [first] = history.containers;
  return first && sidecarStatus(history.pod)
    ? sidecarStartMs(history, reachedAt(history, first) ?? podEnd(history))
    : 0;
}

const START_UNKNOWN = { reason: 'Unknown', message: 'The cluster no longer says when the container first started' };

/** For a container that has run, when neither its status nor an Event says since when. */
function unknownStart(history: PodHistory, container: ContainerHistory, turn: number): Wait[] {
  const over = container.runs[0]?.start ?? podEnd(history);
  if (over === undefined || over <= turn) return [];
  return [{ ...startWait(container, [], turn, over), cause: START_UNKNOWN }];
}

function containerWaits(history: PodHistory, container: ContainerHistory, turn: number): Wait[] {
  const tried = firstTry(container, history.events);
  if (tried === undefined && container.runs.length > 0) return unknownStart(history, container, turn);
  const events = eventsBefore(history, container, tried);
  const pull = containerPull(container, events, history.events, { turn, tried });
  const start = startWait(container, events, turn, tried);
  if (container === history.containers[0]) {
    if (tried !== undefined || pull.length === 0)
      start.cause ??= sidecarObstacle(history, reachedAt(history, container));
    start.attributes = sidecarAttributes(sidecarDelayMs(history));
    return [start, ...volumePulls(history.events, { turn, tried }), ...pull];
  }
  if (tried !== undefined || pull.length === 0) start.cause ??= failedStartupProbe(history, container);
  // A later container gets a start wait only if it has a length or a cause.
  return tried !== undefined && tried <= turn && !start.cause ? pull : [start, ...pull];
}

/** When an init container lets the next one start. */
function handover(container: ContainerHistory, events: ObservedEvent[]): number | undefined {
  if (isWorkloadSidecar(container)) return firstTry(container, events) ?? container.runs[0]?.start;
  return container.runs.find(({ exit }) => exit?.exitCode === 0)?.end;
}

/** The kubelet starts the main containers one by one, and passes over those that it cannot start. */
function ownTurn({ containers, events }: PodHistory, container: ContainerHistory, turn: number): number {
  const tried = firstTry(container, events) ?? Number.POSITIVE_INFINITY;
  const before = containers[containers.indexOf(container) - 1];
  const beforeTried = (before && firstTry(before, events)) ?? turn;
  return beforeTried <= tried ? Math.max(turn, beforeTried) : turn;
}

export function podWaits(history: PodHistory): Wait[] {
  const schedule = scheduleWait(history);
  const waits = [schedule];
  let turn = schedule.over;
  for (const container of history.containers) {
    if (turn === undefined) break;
    waits.push(...containerWaits(history, container, ownTurn(history, container, turn)));
    if (container.isInit) turn = handover(container, history.events);
  }
  return waits;
}

/** The wait that holds the pod up, or did until it ended: one that names a cause, else a pull, else the first. */
export function blockingWait(waits: Wait[]): Wait | undefined {
  const unfinished = waits.filter(({ over }) => over === undefined);
  return unfinished.find(({ cause }) => cause) ?? unfinished.find(({ name }) => name === 'pull image') ?? unfinished[0];
}
