// Gives a stage its place in the trace: IDs, a parent, and the attributes that say whose it is.

import { completionIndex, createdAt } from '../../kube/fields.ts';
import { POD_SPAN_ID, SPAN_ID } from '../../kube/names.ts';
import type { Pod } from '../../kube/objects.ts';
import { type JobContext, jobSpanIdIn, traceIdIn } from '../context.ts';
import { deriveSpanId, jobSpanIdOf } from '../ids.ts';
import type { Attributes, ClosedStage, Span } from '../span.ts';

export type Emitter = 'sidecar' | 'service';

/** Where a Job's or a pod's stages go. */
export interface Scope {
  context: JobContext;
  traceId: string;
  /** The span of the Job or pod itself, and its parent. */
  spanId: string;
  parentSpanId: string | undefined;
  /** When the Job or pod was created. */
  created: number;
  attributes: Attributes;
}

function jobAttributes({ namespace, job, cronJob }: JobContext, emitter: Emitter): Attributes {
  return {
    namespace,
    'k8s.namespace.name': namespace,
    'k8s.job.name': job.name,
    'k8s.job.uid': job.uid,
    'k8s.cronjob.name': cronJob?.name,
    'k8s.cronjob.uid': cronJob?.uid,
    'jobtracer.emitter': emitter,
  };
}

export function jobScope(context: JobContext): Scope {
  return {
    context,
    traceId: traceIdIn(context),
    spanId: jobSpanIdIn(context),
    parentSpanId: context.parent?.spanId,
    created: context.job.created,
    attributes: jobAttributes(context, 'service'),
  };
}

export function podScope(context: JobContext, pod: Pod, podSpanId: string, emitter: Emitter): Scope {
  return {
    context,
    traceId: traceIdIn(context),
    spanId: podSpanId,
    parentSpanId: jobSpanIdIn(context),
    created: createdAt(pod),
    attributes: {
      ...jobAttributes(context, emitter),
      'k8s.pod.name': pod.metadata.name,
      'k8s.pod.uid': pod.metadata.uid,
      'k8s.node.name': pod.spec.nodeName,
      'jobtracer.pod.index': completionIndex(pod),
    },
  };
}

/** The ID drawn at admission. One that was copied from another Job's pod does not count. */
export function admittedSpanId({ metadata }: Pod, jobUid: string): string | undefined {
  const id = metadata.annotations?.[POD_SPAN_ID];
  return id && /^(?!0+$)[0-9a-f]{16}$/.test(id) && metadata.annotations?.[SPAN_ID] === jobSpanIdOf(jobUid)
    ? id
    : undefined;
}

export const podSpanIdOf = (pod: Pod, jobUid: string): string =>
  admittedSpanId(pod, jobUid) ?? deriveSpanId(pod.metadata.uid, 'pod');

export function toSpan(stage: ClosedStage, scope: Scope): Span {
  const { key, type, name, error } = stage;
  const isOwn = type === 'job' || type === 'pod';
  // The times come from the clocks of several machines.
  const start = Math.max(scope.created, stage.start);
  const end = Math.max(start, stage.end);
  const attributes: Attributes = { type };
  for (const source of [scope.attributes, stage.attributes]) {
    for (const attribute in source) if (source[attribute] !== undefined) attributes[attribute] = source[attribute];
  }
  return {
    traceId: scope.traceId,
    spanId: isOwn ? scope.spanId : deriveSpanId(scope.spanId, key),
    parentSpanId: isOwn ? scope.parentSpanId : scope.spanId,
    name,
    start,
    end,
    error,
    attributes,
    events: (stage.events ?? []).map((event) => ({ ...event, time: Math.min(Math.max(event.time, start), end) })),
    resource: scope.context.resource,
  };
}
