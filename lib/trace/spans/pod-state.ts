import { statusOf } from '../../kube/fields.ts';
import { latest } from '../history/events.ts';
import { type Cause, type PodHistory, podHasEnded } from '../history/pod-history.ts';
import { disruption, hasSucceeded, podFailure } from './pod-failure.ts';
import { blockingWait, podWaits } from './waits.ts';

export interface PodState {
  state: 'waiting' | 'starting' | 'running' | 'not ready' | 'terminating' | 'succeeded' | 'failed';
  why?: Cause | undefined;
}

/** The pod's own Ready condition is not used, because it turns false once any container has finished its work. */
function whyNotReady({ pod, containers, events }: PodHistory): Cause | undefined {
  for (const { spec, isInit, runs } of containers) {
    const { state, ready } = statusOf(pod, spec.name) ?? {};
    if (state?.waiting && runs.length > 0) {
      return { reason: state.waiting.reason ?? 'Waiting', message: state.waiting.message ?? '' };
    }
    if (state?.running && !ready && !isInit) {
      const probe = latest(events.filter(({ reason, container }) => reason === 'Unhealthy' && container === spec.name));
      return probe ?? { reason: 'ContainersNotReady', message: `container ${spec.name} is not ready` };
    }
  }
  return undefined;
}

/** A pod's state in plain words. */
export function podState(history: PodHistory): PodState {
  if (podHasEnded(history)) {
    const why = podFailure(history) ?? disruption(history);
    return { state: hasSucceeded(history) ? 'succeeded' : 'failed', ...(why && { why }) };
  }
  if (history.deletion) return { state: 'terminating', why: disruption(history) };
  const wait = blockingWait(podWaits(history));
  if (wait?.cause) return { state: 'waiting', why: wait.cause };
  if (wait?.name === 'schedule')
    return { state: 'waiting', why: { reason: 'Unscheduled', message: 'No node is assigned yet' } };
  if (wait?.name === 'pull image') {
    return { state: 'starting', why: { reason: 'Pulling', message: `The image of ${wait.container} is being pulled` } };
  }
  const why = whyNotReady(history);
  if (why) return { state: 'not ready', why };
  return { state: wait ? 'starting' : 'running' };
}
