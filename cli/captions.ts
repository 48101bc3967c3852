// What the waterfall writes beside and under a span. Span names are few on purpose, so the attributes add the rest.
import type { Span } from '../lib/trace/span.ts';
import { formatDuration } from './text.ts';

const joined = (separator: string, ...parts: unknown[]): string => parts.filter(Boolean).join(separator);

/** Without the registry, which is long and the same for most images. */
function imageOf({ attributes }: Span): string {
  const name = attributes['container.image.name'];
  return joined(':', name && String(name).split('/').at(-1), attributes['container.image.tags']);
}

export function labelOf(span: Span): string {
  const { name, attributes, resource } = span;
  const { type, 'jobtracer.container.kind': kind } = attributes;
  if (type === 'pod') return joined(' ', name, resource['k8s.pod.name']);
  if (type === 'wait' && name === 'pull image')
    return joined(' ', 'pull', imageOf(span) || 'image', attributes['jobtracer.image.volume'] && '(volume)');
  const queue = attributes['jobtracer.kueue.cluster_queue'];
  if (type === 'wait') return joined(' ', name, attributes['k8s.container.name'], queue && `in queue ${queue}`);
  const restarts = Number(attributes['k8s.container.restart_count'] ?? 0);
  const details = joined(', ', kind !== 'main' && kind, (type === 'run' || restarts > 0) && `run ${restarts + 1}`);
  return details ? `${name} (${details})` : name;
}

function pullFigures({ attributes }: Span): string {
  const { 'jobtracer.image.pull_ms': ms, 'jobtracer.image.size_bytes': bytes } = attributes;
  const size =
    typeof bytes === 'number' && (bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);
  return joined(' in ', size, typeof ms === 'number' && formatDuration(ms));
}

/** Why it failed, the state of a pod or Job that is still going, or what held a wait up. */
export function remarkOn(span: Span): string | undefined {
  const { error, attributes } = span;
  const { type, reason, message, 'jobtracer.pod.state': state, 'jobtracer.sidecar.seconds': seconds } = attributes;
  if (error !== undefined || type === 'container' || type === 'run') return error;
  const ours = type === 'wait' && seconds && `${formatDuration(Number(seconds) * 1000)} for jobtracer's sidecar`;
  return (
    joined('; ', joined(': ', state !== 'succeeded' && state, reason, message), pullFigures(span), ours) || undefined
  );
}
