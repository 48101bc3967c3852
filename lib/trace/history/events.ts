import { createdAt, timeOf } from '../../kube/fields.ts';
import type { KubeEvent } from '../../kube/wire.ts';
import { clean, clip, copyOf } from '../../text.ts';
import type { SpanEvent } from '../span.ts';

/** What jobtracer keeps of a Kubernetes Event. */
export interface ObservedEvent {
  id: string;
  reason: string;
  message: string;
  isWarning: boolean;
  container: string | undefined;
  first: number;
  last: number;
  count: number;
}

// Every Job and pod has these Events, and they tell nothing.
export const EVENT_SELECTORS = {
  Job: 'involvedObject.kind=Job,reason!=SuccessfulCreate,reason!=Completed',
  Pod: 'involvedObject.kind=Pod,reason!=Scheduled,reason!=Created',
};
const TELLING = new Set(['Pulling', 'Pulled', 'BackOff', 'Started', 'Stopped', 'Suspended']);
const MOST_EVENTS = 64;
const MOST_SPAN_EVENTS = 16;

const LONGEST_MESSAGE = 1024;
// The API server checks the length of none of a core Event's fields.
const LONGEST_WORD = 128;

export function observeEvent(event: KubeEvent): ObservedEvent | undefined {
  const { reason = '', message = '', series } = event;
  const isWarning = event.type === 'Warning';
  if (!isWarning && !TELLING.has(reason)) return undefined;
  // The scheduler's word that it gave up on a deleted pod would hide why the pod had no node.
  if (message.startsWith('skip schedule deleting pod')) return undefined;
  const first = timeOf(event.firstTimestamp ?? event.eventTime) ?? createdAt(event);
  const text = clean(message.slice(0, 4 * LONGEST_MESSAGE)).replace('(combined from similar events): ', '');
  return {
    id: event.metadata.uid,
    reason: clip(reason, LONGEST_WORD),
    message: copyOf(clip(text.trim(), LONGEST_MESSAGE)),
    isWarning,
    container: /\{(.+)\}/.exec(clip(event.involvedObject.fieldPath ?? '', LONGEST_WORD))?.[1],
    first,
    last: timeOf(series?.lastObservedTime ?? event.lastTimestamp) ?? first,
    count: series?.count ?? event.count ?? 1,
  };
}

/** When the list is full, the newest takes the last place: the first ones hold the times, and the last the cause. */
export function addEvent(events: ObservedEvent[], event: ObservedEvent): void {
  const known = events.findIndex(({ id }) => id === event.id);
  events[known >= 0 ? known : Math.min(events.length, MOST_EVENTS - 1)] = event;
}

export function latest(events: ObservedEvent[]): ObservedEvent | undefined {
  return events.reduce<ObservedEvent | undefined>(
    (best, next) => (best && best.last > next.last ? best : next),
    undefined,
  );
}

export function earliest(events: ObservedEvent[]): ObservedEvent | undefined {
  return events.reduce<ObservedEvent | undefined>(
    (best, next) => (best && best.first <= next.first ? best : next),
    undefined,
  );
}

/** Whether an Event has reported the container's image as pulled or cached. */
export const wasPulled = (events: ObservedEvent[], name: string): boolean =>
  events.some(({ reason, container }) => reason === 'Pulled' && container === name);

/** A message without what differs at each try: a probe's output, a refused pod's name, a sandbox's ID. */
const gistOf = ({ reason, message }: ObservedEvent): string =>
  message.replace(reason === 'Unhealthy' ? /:.*/s : /pods? "[^"]*"|[0-9a-f]{32,}/g, '');

/** Repeats become one span event with a count. */
export function foldIntoEvents(events: ObservedEvent[]): SpanEvent[] {
  if (events.length === 0) return [];
  const folded = new Map<string, ObservedEvent>();
  for (const event of events.toSorted((a, b) => a.first - b.first)) {
    const key = `${event.reason}/${event.container}/${gistOf(event)}`;
    const same = folded.get(key);
    folded.set(key, same ? { ...same, count: same.count + event.count } : event);
  }
  return [...folded.values()].slice(-MOST_SPAN_EVENTS).map(({ reason, first, message, count, container }) => ({
    name: reason,
    time: first,
    attributes: { message, 'jobtracer.count': count, ...(container && { 'k8s.container.name': container }) },
  }));
}
