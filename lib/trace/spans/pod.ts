import { createdAt } from '../../kube/fields.ts';
import { SIDECAR } from '../../kube/names.ts';
import { foldIntoEvents } from '../history/events.ts';
import { type JobHistory, motiveAt } from '../history/job-history.ts';
import { type Cause, type PodHistory, podEnd } from '../history/pod-history.ts';
import { MOST_RUNS } from '../history/runs.ts';
import type { Stage } from '../span.ts';
import { causeAttributes, failedBy } from './causes.ts';
import { containerStages } from './containers.ts';
import { sidecarAttributes, sidecarStopMs } from './own-sidecar.ts';
import { podState } from './pod-state.ts';
import { restartStages } from './restarts.ts';
import { otherWarnings, terminateStage, waitStages } from './wait-stages.ts';
import { podWaits, sidecarDelayMs } from './waits.ts';

const MOTIVES = {
  suspended: 'when its Job was suspended',
  deadline: "at its Job's deadline",
  success: 'when its Job met its success policy',
  deleted: 'with its Job',
};

function withMotive(why: Cause | undefined, { deletion }: PodHistory, job: JobHistory | undefined): Cause | undefined {
  const motive = why?.reason === 'Deleted' && job && deletion && motiveAt(job, deletion.at);
  return motive ? { reason: 'Deleted', message: `The pod was deleted ${MOTIVES[motive]}` } : why;
}

/**
 * The pod's own stage, then everything under it. The `job` can tell why the pod was deleted. `mostRuns` is how many of
 * a container's earlier runs get stages of their own.
 */
export function podStages(history: PodHistory, failureLogs: boolean, job?: JobHistory, mostRuns = MOST_RUNS): Stage[] {
  const { pod } = history;
  const waits = podWaits(history);
  const { state, why: cause } = podState(history);
  const why = withMotive(cause, history, job);
  const failure = state === 'failed' ? failedBy(why) : undefined;
  const own: Stage = {
    key: 'pod',
    type: 'pod',
    name: 'pod',
    start: createdAt(pod),
    end: podEnd(history),
    error: failure?.error,
    attributes: {
      ...(failure?.attributes ?? causeAttributes(why)),
      'jobtracer.pod.state': state,
      'jobtracer.sidecar': pod.metadata.annotations?.[SIDECAR],
      ...sidecarAttributes(sidecarDelayMs(history) + sidecarStopMs(history)),
    },
    events: foldIntoEvents(otherWarnings(history, waits)),
  };
  const before = [...waitStages(history, waits), ...restartStages(history, mostRuns)];
  const runs = containerStages(history, failureLogs, mostRuns);
  return [own, ...before, ...terminateStage(history, [...before, ...runs]), ...runs];
}
