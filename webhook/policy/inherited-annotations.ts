import { TRACEPARENT } from '../../lib/kube/names.ts';
import type { Job, KubeObject } from '../../lib/kube/objects.ts';

/**
 * The Job with each annotation of its owners that it lacks. Its own come first, so they are the last to fall past a
 * limit. A `traceparent` is not inherited, since it would put every run of a CronJob in one trace.
 */
export function withInheritedAnnotations(job: Job, owners: readonly KubeObject[]): Job {
  const inherited = owners
    .flatMap(({ metadata }) => Object.entries(metadata.annotations ?? {}))
    .filter(([name]) => name !== TRACEPARENT);
  if (inherited.length === 0) return job;
  const annotations = { ...job.metadata.annotations };
  for (const [name, value] of inherited) annotations[name] ??= value;
  return { ...job, metadata: { ...job.metadata, annotations } };
}
