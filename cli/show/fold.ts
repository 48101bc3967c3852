// A large Job is drawn as a few telling pods, and one row for each kind of the rest.
import { labelOf } from '../captions.ts';
import { counted, formatDuration } from '../text.ts';
import type { DrawnSpan } from '../waterfall.ts';

const RUNS_DRAWN = 2;
const STATES = ['failed', 'waiting', 'not ready', 'terminating', 'starting', 'running', 'succeeded'];

const lengthOf = ({ start, end }: DrawnSpan): number => end - start;
const ofType = (spans: DrawnSpan[], type: string) => spans.filter(({ attributes }) => attributes.type === type);
export const stateOf = ({ attributes }: DrawnSpan): string => String(attributes['jobtracer.pod.state']);
const kindOf = (pod: DrawnSpan): string => [stateOf(pod), pod.attributes.reason].filter(Boolean).join(': ');

/** The pod spans: trouble first, and of each state the longest first. */
export const podsIn = (spans: DrawnSpan[]): DrawnSpan[] =>
  ofType(spans, 'pod').sort(
    (a, b) => STATES.indexOf(stateOf(a)) - STATES.indexOf(stateOf(b)) || lengthOf(b) - lengthOf(a),
  );

/** One span that stands for several siblings. */
function merged(spans: DrawnSpan[], noun: 'pod' | 'run' | 'wait', what: string): DrawnSpan {
  const lengths = spans.map(lengthOf).sort((a, b) => a - b);
  const [median, longest] = [lengths[lengths.length >> 1], lengths.at(-1)].map((each) => formatDuration(each ?? 0));
  const summary = spans.length > 1 ? `${what}; median ${median}, longest ${longest}` : what;
  return {
    ...(spans[0] as DrawnSpan),
    name: counted(spans.length, `more ${noun}`),
    start: spans.reduce((earliest, { start }) => Math.min(earliest, start), Infinity),
    end: spans.reduce((latest, { end }) => Math.max(latest, end), 0),
    isOngoing: spans.some(({ isOngoing }) => isOngoing),
    error: spans.some(({ error }) => error !== undefined) ? summary : undefined,
    attributes: { type: `${noun}s`, message: summary },
  };
}

/** The pod that the Job's failure names, then one of each kind in turn. */
function tellingPods(pods: DrawnSpan[], causePod: unknown, most: number): Set<DrawnSpan> {
  const kinds = [...Map.groupBy(pods, kindOf).values()];
  const turns = kinds.flatMap((kind) => kind.map((pod, turn) => ({ pod, turn }))).sort((a, b) => a.turn - b.turn);
  const cause = pods.filter(({ resource }) => resource['k8s.pod.name'] === causePod);
  return new Set([...new Set([...cause, ...turns.map(({ pod }) => pod)])].slice(0, most));
}

function foldPods(job: DrawnSpan, spans: DrawnSpan[], most: number): DrawnSpan[] {
  const pods = podsIn(spans);
  const drawn = tellingPods(pods, job.attributes['jobtracer.cause.pod'], most);
  const rest = pods.filter((pod) => !drawn.has(pod));
  const hidden = new Set<string | undefined>(rest.map(({ spanId }) => spanId));
  return [
    ...spans.filter(({ spanId, parentSpanId }) => !hidden.has(spanId) && !hidden.has(parentSpanId)),
    ...[...Map.groupBy(rest, kindOf)].map(([kind, alike]) => merged(alike, 'pod', kind)),
  ];
}

function foldRuns(spans: DrawnSpan[]): DrawnSpan[] {
  const byContainer = Map.groupBy(ofType(spans, 'run'), ({ parentSpanId, name }) => `${parentSpanId}/${name}`);
  const folds = [...byContainer.values()].map((runs) => runs.slice(RUNS_DRAWN)).filter((runs) => runs.length > 1);
  const hidden = new Set(folds.flat());
  const endingsOf = (runs: DrawnSpan[]) => [...new Set(runs.map(({ error }) => error ?? 'Completed'))].join(', ');
  return [
    ...spans.filter((span) => !hidden.has(span)),
    ...folds.map((runs) => merged(runs, 'run', `${runs[0]?.name}: ${endingsOf(runs)}`)),
  ];
}

/** A crash loop, or a Job of many pods in turn, has a wait for each. */
function foldWaits(spans: DrawnSpan[], most: number): DrawnSpan[] {
  const repeated = ofType(spans, 'wait').filter(({ name }) => name === 'backoff' || name === 'create pod');
  const kinds = Map.groupBy(repeated, (span) => `${span.parentSpanId}/${labelOf(span)}`);
  const drawnOf = ([first]: DrawnSpan[]) => (first?.resource['k8s.pod.uid'] ? RUNS_DRAWN : most);
  const folds = [...kinds.values()].map((waits) => waits.slice(drawnOf(waits))).filter((waits) => waits.length > 1);
  const hidden = new Set(folds.flat());
  return [
    ...spans.filter((span) => !hidden.has(span)),
    ...folds.map((waits) => merged(waits, 'wait', labelOf(waits[0] as DrawnSpan))),
  ];
}

export const fold = (job: DrawnSpan, spans: DrawnSpan[], mostPods: number): DrawnSpan[] =>
  Number.isFinite(mostPods) ? foldWaits(foldRuns(foldPods(job, spans, mostPods)), mostPods) : spans;
