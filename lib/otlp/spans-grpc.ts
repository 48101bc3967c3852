import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-grpc';
import { overGrpc } from './grpc.ts';
import { spanEncoding } from './span-encoding.ts';

export const open = overGrpc(spanEncoding, OTLPTraceExporter);
