// The service's own metrics and traces. Job spans do not pass through the SDK, whose queue drops what it cannot send.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { metrics, type Tracer, trace } from '@opentelemetry/api';
import { PrometheusExporter } from '@opentelemetry/exporter-prometheus';
import { NodeSDK } from '@opentelemetry/sdk-node';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace';
import type { Span } from '../lib/trace/span.ts';
import type { CollectorClient } from './controller/export/collector-client.ts';
import { createMetrics, type Metrics } from './metrics.ts';

export interface Telemetry {
  metrics: Metrics;
  tracer: Tracer | undefined;
  serveMetrics(request: IncomingMessage, response: ServerResponse): void;
  stop(): Promise<void>;
}

function ownSpan(span: ReadableSpan): Span {
  const ms = ([seconds, nanos]: [number, number]) => seconds * 1000 + nanos / 1e6;
  const { traceId, spanId } = span.spanContext();
  const attributes = span.attributes as Span['attributes'];
  const resource = Object.fromEntries(
    Object.entries(span.resource.attributes).map(([key, value]) => [key, `${value}`]),
  );
  return {
    traceId,
    spanId,
    name: span.name,
    start: ms(span.startTime),
    end: ms(span.endTime),
    error: attributes.result === 'error' ? 'the review failed' : undefined,
    attributes,
    events: [],
    resource,
  };
}

const exporterOver = (client: CollectorClient<Span>): SpanExporter => ({
  export: (spans, done) =>
    client.send(spans.map(ownSpan)).then(({ kind }) => done({ code: kind === 'accepted' ? 0 : 1 })),
  shutdown: async () => client.close(),
});

/** Everything is named, as the SDK would otherwise push metrics and logs to an OTLP collector too. */
export function startTelemetry(client: CollectorClient<Span> | undefined): Telemetry {
  // OTEL_SDK_DISABLED turns off the service's own traces. The SDK would also empty /metrics, on which alerts rest.
  const ownTraces = process.env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true' ? undefined : client;
  delete process.env.OTEL_SDK_DISABLED;
  // The SDK's own log is not JSON, and would repeat what collectors answer.
  delete process.env.OTEL_LOG_LEVEL;
  const prometheus = new PrometheusExporter({
    preventServerStart: true,
    withoutScopeInfo: true,
    withoutTargetInfo: true,
  });
  const sdk = new NodeSDK({
    serviceName: process.env.OTEL_SERVICE_NAME?.trim() || 'jobtracer',
    autoDetectResources: ownTraces !== undefined,
    metricReaders: [prometheus],
    logRecordProcessors: [],
    ...(ownTraces ? { traceExporter: exporterOver(ownTraces) } : { spanProcessors: [] }),
  });
  sdk.start();
  return {
    metrics: createMetrics(metrics.getMeter('jobtracer')),
    tracer: ownTraces && trace.getTracer('jobtracer'),
    serveMetrics: (request, response) => prometheus.getMetricsRequestHandler(request, response),
    stop: () => sdk.shutdown(),
  };
}
