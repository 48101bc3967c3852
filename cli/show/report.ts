import { describe } from '../../lib/trace/spans/causes.ts';
import { type Canvas, counted, formatDuration, labelled, paint, type Style } from '../text.ts';
import { type DrawnSpan, waterfall } from '../waterfall.ts';
import { fold, podsIn, stateOf } from './fold.ts';
import type { Snapshot } from './story.ts';

const LABEL_WIDTH = 7;

const podCounts = ({ spans }: Snapshot): [state: string, count: number][] =>
  [...Map.groupBy(podsIn(spans), stateOf)].map(([state, pods]) => [state, pods.length]);

function notesOn({ missingPods, hasEvents }: Snapshot): string[] {
  return [
    missingPods > 0 && `The cluster no longer has ${counted(missingPods, 'pod')} of this Job.`,
    !hasEvents && 'You may not read Events here, so image pulls and some causes are missing.',
  ].filter((note) => note !== false);
}

function ownerOf({ attributes }: DrawnSpan): string {
  const {
    'jobtracer.owner.kind': kind,
    'jobtracer.owner.name': name,
    'jobtracer.cronjob.manual': isManual,
  } = attributes;
  return kind ? `, ${isManual ? 'a manual run ' : ''}of ${kind} ${name}` : '';
}

function heading(snapshot: Snapshot, canvas: Canvas): string[] {
  const { job, state, obstacle, isTraced } = snapshot;
  const { namespace, 'jobtracer.job.failed_indexes': indexes } = job.attributes;
  const field = (label: string, text: string | undefined, style: Style = 'reset') =>
    text ? labelled(label.padEnd(LABEL_WIDTH), text, canvas.width).map((line) => paint(canvas, style, line)) : [];
  const time = `${job.isOngoing ? 'at' : 'after'} ${formatDuration(job.end - job.start)}`;
  const created = new Date(job.start).toISOString().replace('.000', '');
  const pods = podCounts(snapshot).map(([podState, count]) => `${count.toLocaleString('en')} ${podState}`);
  const trace = `${job.traceId}${isTraced ? '' : ' (not marked as traced)'}`;
  return [
    ...field('Job', `${namespace}/${job.resource['k8s.job.name']}${ownerOf(job)}`, 'bold'),
    ...field('State', `${state} ${time}, created ${created}`, job.error ? 'red' : job.isOngoing ? 'yellow' : 'green'),
    ...field('Cause', obstacle && describe(obstacle), 'yellow'),
    ...field('Pods', pods.join(', ')),
    ...field('Failed', indexes ? `indexes ${indexes}` : undefined, 'red'),
    // The ID is there to be copied, so it loses its label before it is split.
    ...(canvas.width < LABEL_WIDTH + job.traceId.length ? labelled('', trace, canvas.width) : field('Trace', trace)),
    ...notesOn(snapshot).flatMap((note) => field('Note', note, 'dim')),
  ];
}

export const asText = (snapshot: Snapshot, mostPods: number, canvas: Canvas): string =>
  [...heading(snapshot, canvas), '', waterfall(fold(snapshot.job, snapshot.spans, mostPods), canvas)].join('\n');

/** Nothing is folded. */
export function asJson(snapshot: Snapshot) {
  const { job, spans, state, obstacle, isTraced } = snapshot;
  const stamp = (time: number) => new Date(time).toISOString();
  return {
    namespace: job.attributes.namespace,
    job: job.resource['k8s.job.name'],
    workload: job.name,
    cronJob: job.resource['k8s.cronjob.name'],
    state,
    cause: job.error ?? (obstacle && describe(obstacle)),
    traceId: job.traceId,
    traced: isTraced,
    pods: Object.fromEntries(podCounts(snapshot)),
    notes: notesOn(snapshot),
    spans: spans.map(({ spanId, parentSpanId, name, start, end, isOngoing, error, attributes, resource, events }) => ({
      spanId,
      parentSpanId,
      name,
      start: stamp(start),
      end: isOngoing ? null : stamp(end),
      error,
      attributes: { ...attributes, 'jobtracer.emitter': undefined },
      resource,
      events: events.map((event) => ({ ...event, time: stamp(event.time) })),
    })),
  };
}
