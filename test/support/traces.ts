import { defaultCollector } from './default-collector.ts';
import { ended, untilObject } from './jobs.ts';
import { until } from './until.ts';

export const isDelivered = (job) => JSON.parse(job.metadata.annotations?.['tracepusher/sent'] ?? '{}').done === true;

export const ofType = (spans, type) => spans.filter((span) => span.attributes.type === type);

export const hasTypes =
  (...types) =>
  (spans) =>
    types.every((type) => ofType(spans, type).length > 0);

/** Whether a receiver's request came from a sidecar, and not from the service. */
export const isFromSidecar = ({ spans }) => spans[0].attributes['jobtracer.emitter'] === 'sidecar';

/** The one span with this name, and this type if given. None, or several, is an error. */
export function spanNamed(spans, name, type?) {
  const found = (type ? ofType(spans, type) : spans).filter((span) => span.name === name);
  if (found.length === 1) return found[0];
  throw new Error(`expected one span named ${name}, found ${found.length} among: ${spans.map((span) => span.name)}`);
}

/** Waits until the Job has ended and the service has marked its whole trace as delivered. */
export async function traceOf(job, collector = defaultCollector, options?) {
  await ended(job, options);
  await untilObject(job, 'to be marked as delivered', isDelivered, options);
  return collector.spansOf(job);
}

/** For a Job that is deleted, and so cannot be marked: waits until `test` holds for the spans that have arrived. */
export const spansUntil = (job, test, collector = defaultCollector, options?) =>
  until(
    `the spans of ${job.metadata.name}`,
    async () => {
      const spans = await collector.spansOf(job);
      return test(spans) && spans;
    },
    options,
  );

const DAY = 86_400_000;

function faultsOf(span, parent) {
  const checks = {
    'has a malformed ID': !/^(?!0+$)[0-9a-f]{16}$/.test(span.spanId) || !/^(?!0+$)[0-9a-f]{32}$/.test(span.traceId),
    'ends before it starts': span.end < span.start,
    'starts long ago': span.start < Date.now() - DAY,
    'ends in the future': span.end > Date.now() + 1000,
    'starts before its parent': parent && span.start < parent.start,
  };
  return Object.keys(checks).flatMap((fault) => (checks[fault] ? [`${span.name} ${fault}`] : []));
}

/** What keeps the spans from being one tree. The root may have a parent only if it is `parentSpanId`. */
export function treeFaults(spans, { parentSpanId } = {}) {
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  const roots = spans.filter((span) => span.parentSpanId === parentSpanId);
  const reached = new Set(roots);
  const children = Map.groupBy(spans, (span) => span.parentSpanId);
  for (const span of reached) for (const child of children.get(span.spanId) ?? []) reached.add(child);
  const traces = new Set(spans.map((span) => span.traceId));
  return [
    ...(roots.length === 1 ? [] : [`there are ${roots.length} roots`]),
    ...(traces.size > 1 ? [`there are ${traces.size} trace IDs`] : []),
    ...spans.filter((span) => byId.get(span.spanId) !== span).map((span) => `${span.name} came twice`),
    ...spans.filter((span) => !reached.has(span)).map((span) => `${span.name} is an orphan`),
    ...spans.flatMap((span) => faultsOf(span, byId.get(span.parentSpanId))),
  ];
}

export function assertOneTree(t, spans, options?) {
  t.currentAssert = assertOneTree;
  return t.strictSame(treeFaults(spans, options), [], 'the spans form one tree');
}
