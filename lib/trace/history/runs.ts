import { timeOf } from '../../kube/fields.ts';
import type { ContainerState, ContainerStatus, Termination } from '../../kube/objects.ts';
import { earliest, latest, type ObservedEvent } from './events.ts';
import type { ContainerHistory } from './pod-history.ts';

/** One start of a container. */
export interface Run {
  /** How many runs came before it. */
  index: number;
  /** The kubelet's own count, which names the log file. It differs from `index` if the node lost its containers. */
  attempt: number;
  id: string | undefined;
  start: number | undefined;
  /** Absent while it runs, and if the kubelet lost it. */
  end: number | undefined;
  exit: Termination | undefined;
}

/** How many of a container's runs are kept besides its latest. */
export const MOST_RUNS = 99;

/** Whether SIGKILL ended it, for a reason other than memory. */
export const wasKilled = (exit: Termination | undefined): boolean =>
  exit?.exitCode === 137 && exit.reason !== 'OOMKilled';

function unfinishedRun(index: number, id: string | undefined, start?: number): Run {
  return { index, attempt: index, id, start, end: undefined, exit: undefined };
}

function runIn(state: ContainerState | undefined, index: number, id: string | undefined): Run | undefined {
  if (state?.running) return unfinishedRun(index, id, timeOf(state.running.startedAt));
  const exit = state?.terminated;
  const end = timeOf(exit?.finishedAt);
  // A container that the kubelet cannot find gets an invented exit code and no times, whether it ever ran or not.
  if (!exit || !end) return undefined;
  return { index, attempt: index, id: exit.containerID ?? id, start: timeOf(exit.startedAt) ?? end, end, exit };
}

function withRun(runs: Run[], run: Run): Run[] {
  const known = runs.find(({ id, index }) => (id && run.id ? id === run.id : index === run.index));
  if (known)
    return known.exit && !run.exit
      ? runs
      : runs.with(runs.indexOf(known), { ...run, index: known.index, attempt: known.attempt });
  // The kubelet counts from 0 again if its node loses the containers.
  const isTaken = runs.some(({ index }) => index === run.index);
  const index = isTaken ? (runs.at(-1)?.index ?? 0) + 1 : run.index;
  return [...runs.slice(0, MOST_RUNS), { ...run, index }].sort((a, b) => a.index - b.index);
}

/** Adds what a status shows to the runs seen before, as the cluster keeps two at most. */
export function observeRuns(runs: Run[], status: ContainerStatus): Run[] {
  const { state, lastState, restartCount, containerID } = status;
  const current = runIn(state, restartCount, containerID);
  // While a container waits to restart, its count has not gone up yet.
  const previous = runIn(lastState, Math.max(0, restartCount - (current ? 1 : 0)), undefined);
  const seen = [previous, current].reduce((all, run) => (run ? withRun(all, run) : all), runs);
  if (seen.length === 0) {
    const ranUnseen = lastState?.terminated || (state?.terminated && containerID);
    return ranUnseen ? [unfinishedRun(0, containerID)] : seen;
  }
  // The kubelet lost a later run before anyone saw it running. Only its ID shows that there was one.
  const isLost = !current && state?.terminated && containerID && seen.every(({ id }) => id && id !== containerID);
  return isLost ? withRun(seen, unfinishedRun(restartCount, containerID)) : seen;
}

const startsOf = ({ spec }: ContainerHistory, events: ObservedEvent[]): ObservedEvent[] =>
  events.filter(({ reason, container }) => reason === 'Started' && container === spec.name);

/** The status of a container that the kubelet lost has no times, so its start comes from the latest `Started` Event. */
export function startOf(container: ContainerHistory, run: Run, events: ObservedEvent[]): number | undefined {
  if (run.start !== undefined) return run.start;
  const started = latest(startsOf(container, events))?.last;
  const previousEnd = container.runs[container.runs.indexOf(run) - 1]?.end ?? 0;
  return started !== undefined && started >= previousEnd ? started : undefined;
}

/** When the kubelet first tried the container. If its first run was never seen, only an Event tells. */
export function firstTry(container: ContainerHistory, events: ObservedEvent[]): number | undefined {
  const [first] = container.runs;
  if (!first) return undefined;
  return (first.index === 0 ? first.start : undefined) ?? earliest(startsOf(container, events))?.first;
}
