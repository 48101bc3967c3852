export type Attributes = Record<string, string | string[] | number | boolean | undefined>;

export interface SpanEvent {
  name: string;
  time: number;
  attributes: Attributes;
}

/** Another span, in any trace. */
export interface Link {
  traceId: string;
  spanId: string;
}

/** Times are milliseconds since 1970, from the cluster's record. */
export interface Span {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  start: number;
  end: number;
  /** The status message of an ERROR span. A span without one is OK. */
  error?: string;
  attributes: Attributes;
  events: SpanEvent[];
  links?: Link[] | undefined;
  resource: Record<string, string>;
}

/** A stretch of a Job's or a pod's life, before it is given IDs. */
export interface Stage {
  /** Unique within its Job or pod. The span ID is derived from it, and marks list it. */
  key: string;
  type: 'job' | 'pod' | 'wait' | 'container' | 'run' | 'progress';
  name: string;
  start: number;
  /** Absent while the stage goes on. */
  end: number | undefined;
  error?: string | undefined;
  attributes: Attributes;
  events?: SpanEvent[];
}

export type ClosedStage = Stage & { end: number };

export const isClosed = (stage: Stage): stage is ClosedStage => stage.end !== undefined;
