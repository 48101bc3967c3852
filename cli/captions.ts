// What the waterfall writes beside and under a span. Span names are few on purpose, so the attributes add the rest.
import type { Span } from '../lib/trace/span.ts';

const joined = (separator: string, ...parts: unknown[]): string => parts.filter(Boolean).join(separator);

/** Without the registry, which is long and the same for most images. */
function imageOf({ attributes }: Span): string {
  const name = attributes['container.image.name'];
  return joined(':', name && String(name).split('/').at(-1), attributes['container.image.tags']);
}

export function labelOf(span: Span): string {
  const { name, attributes } = span;
  const { type, 'jobtracer.container.kind': kind } = attributes;
  if (type === 'pod') return joined(' ', name, attributes['k8s.pod.name']);
  if (type === 'wait' && name === 'pull image') return `pull ${imageOf(span) || 'image'}`;
  if (type === 'wait') return joined(' ', name, attributes['k8s.container.name']);
  const restarts = Number(attributes['k8s.container.restart_count'] ?? 0);
  const details = joined(', ', kind !== 'main' && kind, (type === 'run' || restarts > 0) && `run ${restarts + 1}`);
  return details ? `${name} (${details})` : name;
}

/** Why it failed, the state of a pod that is still going, or what held a wait up. */
export function remarkOn({ error, attributes }: Span): string | undefined {
  const { type, reason, message, 'jobtracer.pod.state': state } = attributes;
  if (error !== undefined || type === 'container' || type === 'run') return error;
  return joined(': ', state !== 'succeeded' && state, reason, message) || undefined;
}
