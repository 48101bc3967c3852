import { timeOf } from '../../kube/fields.ts';
import type { ContainerState, ContainerStatus, Termination } from '../../kube/objects.ts';

/** One start of a container. */
export interface Run {
  /** How many runs came before it. */
  index: number;
  id: string | undefined;
  start: number | undefined;
  /** Absent while it runs, and if the kubelet lost it. */
  end: number | undefined;
  exit: Termination | undefined;
}

const MOST_RUNS = 100;

/** By SIGKILL, and not for want of memory. */
export const wasKilled = (exit: Termination | undefined): boolean =>
  exit?.exitCode === 137 && exit.reason !== 'OOMKilled';

function runIn(state: ContainerState | undefined, index: number, id: string | undefined): Run | undefined {
  if (state?.running) return { index, id, start: timeOf(state.running.startedAt), end: undefined, exit: undefined };
  const exit = state?.terminated;
  const end = timeOf(exit?.finishedAt);
  // A container that the kubelet cannot find gets an invented exit code and no times, whether it ever ran or not.
  if (!exit || !end) return undefined;
  return { index, id: exit.containerID ?? id, start: timeOf(exit.startedAt) ?? end, end, exit };
}

function withRun(runs: Run[], run: Run): Run[] {
  const known = runs.find(({ id, index }) => (id && run.id ? id === run.id : index === run.index));
  if (known) return known.exit && !run.exit ? runs : runs.with(runs.indexOf(known), { ...run, index: known.index });
  // The kubelet counts from 0 again if its node loses the containers.
  const isTaken = runs.some(({ index }) => index === run.index);
  const index = isTaken ? (runs.at(-1)?.index ?? 0) + 1 : run.index;
  return [...runs.slice(0, MOST_RUNS - 1), { ...run, index }].sort((a, b) => a.index - b.index);
}

/** Adds what a status shows to the runs seen before, as the cluster keeps two at most. */
export function observeRuns(runs: Run[], status: ContainerStatus): Run[] {
  const { state, lastState, restartCount, containerID } = status;
  const current = runIn(state, restartCount, containerID);
  // While a container waits to restart, its count has not gone up yet.
  const previous = runIn(lastState, Math.max(0, restartCount - (current ? 1 : 0)), undefined);
  const seen = [previous, current].reduce((all, run) => (run ? withRun(all, run) : all), runs);
  const ranUnseen = seen.length === 0 && (lastState?.terminated || (state?.terminated && containerID));
  return ranUnseen ? [{ index: 0, id: containerID, start: undefined, end: undefined, exit: undefined }] : seen;
}
