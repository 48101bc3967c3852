import type { ISerializer } from '@opentelemetry/otlp-transformer';
import type { Collector, Credentials, Protocol } from './collector.ts';
import type { Outcome } from './outcome.ts';

/** One protocol's way to a collector. It is not used again after an outcome that is retried. */
export interface Transport<T> {
  send(items: T[]): Promise<Outcome>;
  /** Also ends a request under way, and leaves no socket open. */
  close(): void;
}

export type OpenTransport<T> = (collector: Collector, credentials: Credentials) => Transport<T> | Promise<Transport<T>>;

/** One kind of telemetry, such as spans or log records. */
export interface Signal<T> {
  /** A little more than the item takes in protobuf. */
  estimateBytes(item: T): number;
  /** Gives `overHttp` or `overGrpc` of the signal's encoding. It is a promise so that the code can be loaded late. */
  load(protocol: Protocol): Promise<OpenTransport<T>>;
}

/** How a signal's items travel. `Record` is the form in which OpenTelemetry's serializers take them. */
export interface Encoding<T, Record, Response> {
  httpPath: string;
  grpcMethod: string;
  toRecords(items: T[]): Record[];
  serializer: ISerializer<Record[], Response>;
  rejected(response: Response): number | undefined;
}

/** The outcome of a request that was accepted. A body that cannot be read does not undo that. */
export function accepted<T, R, S>(encoding: Encoding<T, R, S>, body: Uint8Array | undefined, sent: number): Outcome {
  try {
    const rejected = body?.length ? Number(encoding.rejected(encoding.serializer.deserializeResponse(body))) : 0;
    return { kind: 'accepted', rejected: rejected > 0 ? Math.min(rejected, sent) : 0 };
  } catch {
    return { kind: 'accepted', rejected: 0 };
  }
}

/** It counts as a refusal, so that the request is narrowed down to the item at fault. */
export const UNENCODABLE: Outcome = { kind: 'refused', detail: 'the data could not be encoded' };
