import { createdAt } from '../../kube/fields.ts';
import { earliest, latest, type ObservedEvent } from '../history/events.ts';
import {
  type Cause,
  type ContainerHistory,
  type PodHistory,
  scheduledAt,
  stopRequest,
} from '../history/pod-history.ts';
import type { Attributes } from '../span.ts';
import { imageAttributes, isWorkloadSidecar } from './containers.ts';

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

const PULL_ERROR =
  /^(ErrImage\w+|ImagePullBackOff|InvalidImageName|ImageInspectError|RegistryUnavailable|SignatureValidationFailed)$/;

/** The kubelet reports most pull errors under the general reasons Failed and BackOff. */
function pullErrorIn({ reason, message }: ObservedEvent): string | undefined {
  if (reason === 'InspectFailed') return 'InvalidImageName';
  if (reason === 'BackOff') return message.startsWith('Back-off pulling') ? 'ImagePullBackOff' : undefined;
  if (message.startsWith('Failed to pull')) return 'ErrImagePull';
  return [reason, message.replace('Error: ', '')].find((word) => PULL_ERROR.test(word));
}

const isAboutPull = (event: ObservedEvent): boolean =>
  event.reason === 'Pulling' || event.reason === 'Pulled' || pullErrorIn(event) !== undefined;

function scheduleWait({ pod, events }: PodHistory): Wait {
  const failures = events.filter(({ reason }) => reason === 'FailedScheduling');
  const unmet = pod.status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const cause =
    latest(failures) ?? (unmet && { reason: unmet.reason ?? 'Unschedulable', message: unmet.message ?? '' });
  return { key: 'schedule', name: 'schedule', start: createdAt(pod), over: scheduledAt(pod), cause, events: failures };
}

/** When the kubelet first tried the container. Only an Event still tells, if its first run was never seen. */
function firstTry({ spec, runs }: ContainerHistory, events: ObservedEvent[]): number | undefined {
  const started = events.filter(({ reason, container }) => reason === 'Started' && container === spec.name);
  return (runs[0]?.index === 0 ? runs[0].start : undefined) ?? (runs.length > 0 ? earliest(started)?.first : undefined);
}

function pullCause({ obstacle }: ContainerHistory, errors: ObservedEvent[]): Cause | undefined {
  // The others only say that the kubelet is backing off.
  const telling = latest(errors.filter(({ message }) => !/^(Error: |Back-off)/.test(message)));
  const fromStatus = obstacle && PULL_ERROR.test(obstacle.reason) ? obstacle : undefined;
  const event = telling ?? (fromStatus ? undefined : latest(errors));
  return event ? { reason: pullErrorIn(event) ?? event.reason, message: event.message } : fromStatus;
}

function pullWait(container: ContainerHistory, own: ObservedEvent[], turn: number, tried: number | undefined): Wait[] {
  const { name, image } = container.spec;
  const events = own.filter(isAboutPull);
  const errors = events.filter(pullErrorIn);
  const cause = pullCause(container, errors);
  if (events.length === 0 && !cause) return [];
  const pulled = earliest(events.filter(({ reason }) => reason === 'Pulled'));
  const cached = pulled?.message.includes('already present');
  return [
    {
      key: `pull/${name}`,
      name: 'pull image',
      start: earliest(events)?.first ?? turn,
      over: pulled?.first ?? tried,
      cause,
      container: name,
      attributes: { ...imageAttributes(image), 'jobtracer.image.cached': cached },
      events: errors,
    },
  ];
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

/** A mount or a pull that the kubelet gives up fails in a new way, which would hide why it was stuck. */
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

// The kubelet looks at its containers once a second, and times are rounded down to one.
const PROMPT_START_MS = 3000;

function containerWaits(history: PodHistory, container: ContainerHistory, turn: number): Wait[] {
  const tried = firstTry(container, history.events);
  if (tried === undefined && container.runs.length > 0) return [];
  const events = eventsBefore(history, container, tried);
  const pull = pullWait(container, events, turn, tried);
  const start = startWait(container, events, turn, tried);
  if (tried !== undefined || pull.length === 0) start.cause ??= failedStartupProbe(history, container);
  // Later containers get a start wait only if it has something to say.
  const wasPrompt = tried !== undefined && tried - turn <= PROMPT_START_MS && !start.cause;
  return container !== history.containers[0] && wasPrompt ? pull : [start, ...pull];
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
