// Gives a stage its place in the trace: IDs, a parent, and the resource that says whose it is.

import { completionIndex, createdAt } from '../../kube/fields.ts';
import { POD_SPAN_ID, SPAN_ID } from '../../kube/names.ts';
import type { Pod, StringMap } from '../../kube/objects.ts';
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
  /** One object for all of the scope's spans, which an export then holds once. */
  resource: StringMap;
}

export function jobIdentity({ namespace, job, cronJob }: JobContext): StringMap {
  return {
    'k8s.namespace.name': namespace,
    'k8s.job.name': job.name,
    'k8s.job.uid': job.uid,
    ...(cronJob && { 'k8s.cronjob.name': cronJob.name, 'k8s.cronjob.uid': cronJob.uid }),
  };
}

/** Kubernetes' own facts come last, so that no annotation can pass a Job off as another. */
const jobResource = (context: JobContext): StringMap => ({ ...context.resource, ...jobIdentity(context) });

function podResource(context: JobContext, { metadata, spec, status }: Pod): StringMap {
  const resource = jobResource(context);
  resource['k8s.pod.name'] = metadata.name;
  resource['k8s.pod.uid'] = metadata.uid;
  if (status?.podIP) resource['k8s.pod.ip'] = status.podIP;
  if (spec.nodeName) resource['k8s.node.name'] = spec.nodeName;
  return resource;
}

export function jobScope(context: JobContext): Scope {
  return {
    context,
    traceId: traceIdIn(context),
    spanId: jobSpanIdIn(context),
    parentSpanId: context.parent?.spanId,
    created: context.job.created,
    attributes: { namespace: context.namespace, 'jobtracer.emitter': 'service' },
    resource: jobResource(context),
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
      namespace: context.namespace,
      'jobtracer.emitter': emitter,
      'jobtracer.pod.index': completionIndex(pod),
    },
    resource: podResource(context, pod),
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
  // The times come from the clocks of several machines, which may disagree.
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
    resource: scope.resource,
  };
}
