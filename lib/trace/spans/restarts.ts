// `backoff` waits under a pod: the time from the end of a container's run to the start of its next.
import { statusOf } from '../../kube/fields.ts';
import {
  type Cause,
  type ContainerHistory,
  type PodHistory,
  podEnd,
  podHasEnded,
  stopRequest,
} from '../history/pod-history.ts';
import { firstTry, type Run, startOf } from '../history/runs.ts';
import type { Stage } from '../span.ts';
import { causeAttributes } from './causes.ts';
import { hasEndedForGood } from './containers.ts';

function causeOf(name: string, previous: Run | undefined, nextIndex: number): Cause {
  const skipped = nextIndex - (previous ? previous.index + 1 : 0);
  if (skipped > 0 || !previous?.exit) {
    return { reason: 'RunsOmitted', message: `This includes runs of container ${name} that have no span: ${skipped}` };
  }
  const { reason, exitCode } = previous.exit;
  return { reason: reason || 'Error', message: `container ${name} exited with code ${exitCode}` };
}

function awaitsRestart({ pod }: PodHistory, { spec }: ContainerHistory, { exit }: Run): boolean {
  if (statusOf(pod, spec.name)?.state?.waiting) return true;
  return (spec.restartPolicy ?? pod.spec.restartPolicy) === 'OnFailure' && exit?.exitCode !== 0;
}

interface Backoff {
  /** The run that ends it. A replica can tell that even if it never saw the earlier runs, so it makes the key. */
  next: number;
  start: number | undefined;
  end: number | undefined;
  cause: Cause;
}

function betweenRuns(history: PodHistory, container: ContainerHistory, mostRuns: number): Backoff[] {
  const { pod, events } = history;
  const runs = container.runs.filter((run) => run.index < mostRuns || run === container.runs.at(-1));
  return runs.flatMap((run, position) => {
    const previous = runs[position - 1];
    if (run.index === 0 || (previous && hasEndedForGood(pod, container, previous))) return [];
    // One wait stands for all the runs past the limit, so it stays open for as long as there may be more.
    const isOpen = run.index >= mostRuns && !podHasEnded(history);
    return {
      next: Math.min(run.index, mostRuns),
      start: previous ? previous.end : firstTry(container, events),
      end: isOpen ? undefined : (startOf(container, run, events) ?? podEnd(history)),
      cause: causeOf(container.spec.name, previous, run.index),
    };
  });
}

/** The wait for a restart that has not come. It ends when the pod is told to stop. */
function afterLastRun(history: PodHistory, container: ContainerHistory, mostRuns: number): Backoff[] {
  const last = container.runs.at(-1);
  if (!last?.exit || hasEndedForGood(history.pod, container, last) || !awaitsRestart(history, container, last))
    return [];
  const end = podHasEnded(history) ? (stopRequest(history)?.at ?? podEnd(history)) : undefined;
  const cause = causeOf(container.spec.name, last, last.index + 1);
  return [{ next: Math.min(last.index, mostRuns) + 1, start: last.end, end, cause }];
}

/** `mostRuns` is how many of a container's earlier runs have spans of their own. */
export const restartStages = (history: PodHistory, mostRuns: number): Stage[] =>
  history.containers.flatMap((container) => {
    const { name } = container.spec;
    const [first] = container.runs;
    if (!first || (container.runs.length === 1 && first.index === 0 && !awaitsRestart(history, container, first)))
      return [];
    const backoffs = [...betweenRuns(history, container, mostRuns), ...afterLastRun(history, container, mostRuns)];
    return backoffs.flatMap(({ next, start, end, cause }): Stage[] => {
      if (start === undefined || (end !== undefined && end <= start)) return [];
      const attributes = { ...causeAttributes(cause), 'k8s.container.name': name };
      return [{ key: `backoff/${name}/${next}`, type: 'wait', name: 'backoff', start, end, attributes }];
    });
  });
