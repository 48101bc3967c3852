// What the two OpenTelemetry exporters share: the form in which they take spans, and how they report.
import { DiagLogLevel, diag, type HrTime, SpanKind, SpanStatusCode, TraceFlags } from '@opentelemetry/api';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace';
import type { Span } from '../trace/span.ts';
import type { Outcome } from './outcome.ts';

/** One protocol's way to a collector. It is not used again after a failure. */
export interface Transport {
  send(spans: Span[]): Promise<Outcome>;
  close(): void;
}

const instrumentationScope = { name: 'jobtracer' };

const hrTime = (ms: number): HrTime => [Math.floor(ms / 1000), Math.round((ms % 1000) * 1e6)];

/** Spans are built whole, as a tracer would draw their IDs and could replace their times with its own. */
function toReadable(spans: Span[]): ReadableSpan[] {
  // Exporters group spans by the identity of their resource.
  const resources = new Map<string, { attributes: Span['resource'] }>();
  return spans.map((span) => {
    const { traceId, spanId, parentSpanId, error } = span;
    const key = JSON.stringify(span.resource);
    if (!resources.has(key)) resources.set(key, { attributes: span.resource });
    const readable: Partial<Record<keyof ReadableSpan, unknown>> = {
      name: span.name,
      kind: SpanKind.INTERNAL,
      spanContext: () => ({ traceId, spanId, traceFlags: TraceFlags.SAMPLED }),
      parentSpanContext: parentSpanId && { traceId, spanId: parentSpanId, traceFlags: TraceFlags.SAMPLED },
      startTime: hrTime(span.start),
      endTime: hrTime(span.end),
      status: error === undefined ? { code: SpanStatusCode.OK } : { code: SpanStatusCode.ERROR, message: error },
      attributes: span.attributes,
      events: span.events.map((event) => ({ ...event, time: hrTime(event.time) })),
      links: [],
      resource: resources.get(key),
      instrumentationScope,
    };
    return readable as ReadableSpan;
  });
}

// An exporter reports a partial success as a success, and logs the count in the same tick, just before.
let justRejected = 0;
const ignore = () => {};
function warn(message: string, response?: unknown): void {
  if (message.includes('Partial Success')) justRejected = Number(JSON.parse(String(response)).rejectedSpans ?? 0);
}
diag.setLogger(
  { warn, error: ignore, info: ignore, debug: ignore, verbose: ignore },
  { logLevel: DiagLogLevel.WARN, suppressOverrideMessage: true },
);

export function exportSpans(exporter: SpanExporter, spans: Span[], judge: (error: Error) => Outcome): Promise<Outcome> {
  return new Promise((resolve) => {
    exporter.export(toReadable(spans), ({ error }) => {
      resolve(error ? judge(error) : { kind: 'accepted', rejected: Math.min(justRejected, spans.length) });
      justRejected = 0;
    });
  });
}
