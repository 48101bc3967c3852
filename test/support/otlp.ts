// OTLP messages, read and written with the official definitions and none of jobtracer's code.
import root from 'otlp-definitions/build/src/generated/root.js';
import type { Span } from '../../lib/trace/span.ts';

const { ExportTraceServiceRequest, ExportTraceServiceResponse } = root.opentelemetry.proto.collector.trace.v1;

export interface ReceivedSpan extends Span {
  /** Such as INTERNAL. */
  kind: string;
  /** OK, ERROR or UNSET. */
  status: string;
}

const hex = (bytes) => (bytes?.length ? Buffer.from(bytes).toString('hex') : undefined);
const milliseconds = (nanoseconds = '0') => Number(BigInt(nanoseconds) / 1000n) / 1000;

function plainValue(value = {}) {
  if (value.arrayValue) return (value.arrayValue.values ?? []).map(plainValue);
  if (value.intValue !== undefined) return Number(value.intValue);
  return value.stringValue ?? value.boolValue ?? value.doubleValue;
}

const attributesOf = (owner) =>
  Object.fromEntries((owner?.attributes ?? []).map(({ key, value }) => [key, plainValue(value)]));

function toSpan(span, resource): ReceivedSpan {
  const status = (span.status?.code ?? 'UNSET').replace('STATUS_CODE_', '');
  return {
    traceId: hex(span.traceId),
    spanId: hex(span.spanId),
    parentSpanId: hex(span.parentSpanId),
    name: span.name ?? '',
    start: milliseconds(span.startTimeUnixNano),
    end: milliseconds(span.endTimeUnixNano),
    kind: (span.kind ?? 'UNSPECIFIED').replace('SPAN_KIND_', ''),
    status,
    error: status === 'ERROR' ? (span.status.message ?? '') : undefined,
    attributes: attributesOf(span),
    events: (span.events ?? []).map((event) => ({
      name: event.name,
      time: milliseconds(event.timeUnixNano),
      attributes: attributesOf(event),
    })),
    ...(span.links && { links: span.links.map((link) => ({ traceId: hex(link.traceId), spanId: hex(link.spanId) })) }),
    resource: attributesOf(resource),
  };
}

export function decodeSpans(body): ReceivedSpan[] {
  const message = ExportTraceServiceRequest.decode(body);
  const { resourceSpans = [] } = ExportTraceServiceRequest.toObject(message, { longs: String, enums: String });
  return resourceSpans.flatMap(({ resource, scopeSpans = [] }) =>
    scopeSpans.flatMap(({ spans = [] }) => spans.map((span) => toSpan(span, resource))),
  );
}

export function encodeResponse({ rejected, message }) {
  const response = rejected ? { partialSuccess: { rejectedSpans: rejected, errorMessage: message } } : {};
  return Buffer.from(ExportTraceServiceResponse.encode(response).finish());
}
