// The resource attributes that the settings derive from a Job and its namespace.
import { labelIn } from '../../lib/kube/label-selector.ts';
import type { Job, StringMap } from '../../lib/kube/objects.ts';
import { type Choices, SERVICE_NAME } from './defaults.ts';

export function labelAttributes(kind: 'job' | 'namespace', labels: StringMap | undefined, keys: string[]): StringMap {
  const attributes: StringMap = {};
  for (const key of keys) {
    const value = labelIn(labels, key);
    if (value !== undefined) attributes[`k8s.${kind}.label.${key}`] = value;
  }
  return attributes;
}

/** A Job's resource before its annotations are laid over it. */
export function baseResource(
  { metadata }: Job,
  workload: string,
  { resource, labels, serviceNameFrom }: Pick<Choices, 'labels' | 'serviceNameFrom'> & { resource: StringMap },
): StringMap {
  // Jobs that add nothing share their namespace's object.
  if (labels.length === 0 && serviceNameFrom === 'Fixed') return resource;
  const serviceName = { Fixed: undefined, Workload: workload, Namespace: metadata.namespace }[serviceNameFrom];
  return {
    ...resource,
    ...labelAttributes('job', metadata.labels, labels),
    ...(serviceName && { [SERVICE_NAME]: serviceName }),
  };
}
