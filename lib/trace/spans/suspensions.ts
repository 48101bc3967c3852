import { timeOf } from '../../kube/fields.ts';
import type { Job } from '../../kube/objects.ts';
import { latest, type ObservedEvent } from '../history/events.ts';
import { CLOCK_SLACK_MS, type JobHistory, jobEnding, type Suspension } from '../history/job-history.ts';
import { seriesKey } from '../sent.ts';
import type { Attributes, Stage } from '../span.ts';
import { causeAttributes } from './causes.ts';

/** When the Job was last resumed, unless it is suspended again. */
export function resumedAt({ status }: Job): number | undefined {
  const resumed = status?.conditions?.find((each) => each.type === 'Suspended' && each.status === 'False');
  return timeOf(resumed?.lastTransitionTime);
}

/** A suspension that began and ended unseen: its Event has the start, and the condition the end. */
function unseenSuspension({ job, events, suspensions }: JobHistory): Suspension[] {
  const end = resumedAt(job);
  if (!end) return [];
  const start = latest(events.filter(({ reason }) => reason === 'Suspended'))?.last;
  return start && start <= end && !suspensions.some((each) => each.end === end) ? [{ start, end }] : [];
}

/** In order. One that the Job's end cut short ends there. */
export function knownSuspensions(history: JobHistory): Suspension[] {
  const known = [...history.suspensions, ...unseenSuspension(history)];
  if (known.length === 0) return known;
  const byEnd = new Map<number | undefined, Suspension>();
  for (const suspension of known) {
    const end = suspension.end ?? jobEnding(history)?.at;
    byEnd.set(end, { start: byEnd.get(end)?.start ?? suspension.start, end });
  }
  return [...byEnd.values()];
}

/** The last of these Events to occur in a period. One that was repeated keeps only its first and last time. */
function lastBetween(events: ObservedEvent[], from: number, to: number): ObservedEvent | undefined {
  const within = events.flatMap((event) => {
    const time = [event.last, event.first].find((each) => from <= each && each <= to);
    return time === undefined ? [] : { ...event, last: time };
  });
  return latest(within);
}

const ADMITTED = /^Admitted by clusterQueue (\S+)/i;

/** Kueue says `Stopped`, with the cause, when it suspends a Job, and `Started`, with the queue, when it resumes one. */
function kueueAttributes(events: ObservedEvent[], { start, end = Infinity }: Suspension, since: number): Attributes {
  const stops = events.filter(({ reason }) => reason === 'Stopped');
  const starts = events.filter(({ reason, message }) => reason === 'Started' && ADMITTED.test(message));
  const stop = lastBetween(stops, since, Math.min(start + CLOCK_SLACK_MS, end));
  const admission = lastBetween(starts, 0, end + CLOCK_SLACK_MS);
  const reason = stop?.message.startsWith('Preempted') ? 'Preempted' : 'Stopped';
  return {
    ...causeAttributes(stop && { reason, message: stop.message }),
    'jobtracer.kueue.cluster_queue': ADMITTED.exec(admission?.message ?? '')?.[1],
  };
}

export const suspensionStages = (history: JobHistory): Stage[] =>
  knownSuspensions(history).map((suspension, position, all) => ({
    // Keyed by the end, which is the one time that every replica reads from the same field.
    key: seriesKey('suspended', suspension.end ?? 0),
    type: 'wait',
    name: 'suspended',
    ...suspension,
    attributes: kueueAttributes(history.events, suspension, all[position - 1]?.end ?? 0),
  }));
