import { type HrTime, type SpanContext, SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api';
import { type IExportTraceServiceResponse, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import type { Span } from '../trace/span.ts';
import { TRACES_PATH } from './collector.ts';
import type { Encoding } from './signal.ts';

type Resource = { attributes: Span['resource'] };

const instrumentationScope = { name: 'jobtracer' };
const OK = { code: SpanStatusCode.OK };
const NONE: never[] = [];

const hrTime = (ms: number): HrTime => [Math.floor(ms / 1000), Math.round((ms % 1000) * 1e6)];

const contextOf = (traceId: string, spanId: string): SpanContext => ({
  traceId,
  spanId,
  traceFlags: TraceFlags.SAMPLED,
});

/** Spans are built whole, as a tracer would draw their IDs and could replace their times with its own. */
function toReadable(span: Span, resource: Resource): ReadableSpan {
  const { traceId, parentSpanId, error, events } = span;
  const readable: Partial<Record<keyof ReadableSpan, unknown>> = {
    name: span.name,
    kind: SpanKind.INTERNAL,
    spanContext: () => contextOf(traceId, span.spanId),
    parentSpanContext: parentSpanId ? contextOf(traceId, parentSpanId) : undefined,
    startTime: hrTime(span.start),
    endTime: hrTime(span.end),
    status: error === undefined ? OK : { code: SpanStatusCode.ERROR, message: error },
    attributes: span.attributes,
    events: events.length === 0 ? NONE : events.map((event) => ({ ...event, time: hrTime(event.time) })),
    links: span.links?.map((link) => ({ context: contextOf(link.traceId, link.spanId) })) ?? NONE,
    resource,
    instrumentationScope,
  };
  return readable as ReadableSpan;
}

function isSame(one: Span['resource'], other: Span['resource']): boolean {
  if (one === other) return true;
  for (const name in one) if (one[name] !== other[name]) return false;
  return Object.keys(one).length === Object.keys(other).length;
}

/** The serializer groups spans by the identity of their resource. A pod's spans come in a row, so neighbours share one. */
function toRecords(spans: Span[]): ReadableSpan[] {
  let resource: Resource | undefined;
  return spans.map((span) => {
    if (!resource || !isSame(resource.attributes, span.resource)) resource = { attributes: span.resource };
    return toReadable(span, resource);
  });
}

export const spanEncoding: Encoding<Span, ReadableSpan, IExportTraceServiceResponse> = {
  httpPath: TRACES_PATH,
  grpcMethod: '/opentelemetry.proto.collector.trace.v1.TraceService/Export',
  toRecords,
  serializer: ProtobufTraceSerializer,
  rejected: (response) => response.partialSuccess?.rejectedSpans,
};
