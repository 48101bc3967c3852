// Where each setting of a traced Job came from. The values are the service's own, and only their sources are found here.
import { ENABLED_LABEL, RESOURCE_PREFIX, TRACEPARENT } from '../../lib/kube/names.ts';
import type { StringMap } from '../../lib/kube/objects.ts';
import { SETTINGS } from '../../webhook/cache/trim-metadata.ts';
import {
  attributesIn,
  BUILT_IN,
  type Choices,
  choicesIn,
  type Defaults,
  SERVICE_NAME,
} from '../../webhook/policy/defaults.ts';
import type { Traced } from '../../webhook/policy/job-tracing.ts';
import { selects } from '../../webhook/policy/namespace-selector.ts';
import { labelAttributes } from '../../webhook/policy/resource.ts';
import type { Settings } from '../../webhook/settings.ts';
import type { Workload } from './simulate.ts';

export interface Setting {
  /** `traced`, a JobTracer's field, an annotation or a resource attribute. */
  name: string;
  value: string | boolean | string[];
  from: string;
}

export const BUILT_IN_SOURCE = 'built in';

type Source<T> = [from: string, content: T];

export const sourceOfAnnotation = (name: string, { job }: Workload): string =>
  job.metadata.annotations?.[name] === undefined ? "the CronJob's annotation" : "the Job's annotation";

function tracedBy({ policy }: Traced, labels: StringMap, { namespaceSelector }: Settings): string {
  if (!policy.isLabelled) return `JobTracer ${policy.tracer?.metadata.name}`;
  const isSelected = selects(namespaceSelector, labels);
  return isSelected ? 'JOBTRACER_NAMESPACE_SELECTOR' : `the namespace's label ${ENABLED_LABEL}`;
}

function annotationSettings(workload: Workload): Setting[] {
  const { job, cronJob } = workload;
  return [...SETTINGS.keys()].flatMap((name) => {
    const inherited = name === TRACEPARENT ? undefined : cronJob?.metadata.annotations?.[name];
    const value = (job.metadata.annotations?.[name] ?? inherited)?.trim();
    return value ? [{ name, value, from: sourceOfAnnotation(name, workload) }] : [];
  });
}

function annotatedAttributes(annotations: StringMap = {}): StringMap {
  const own = Object.entries(annotations).filter(([name]) => name.startsWith(RESOURCE_PREFIX));
  return Object.fromEntries(own.map(([name, value]) => [name.slice(RESOURCE_PREFIX.length), value.trim()]));
}

function resourceSettings(
  tracing: Traced,
  workload: Workload,
  labels: StringMap,
  specs: Source<Defaults>[],
): Setting[] {
  const { job, cronJob } = workload;
  const { policy, context } = tracing;
  const derivedName = policy.serviceNameFrom === 'Fixed' ? undefined : context.resource[SERVICE_NAME];
  const strongestFirst: Source<StringMap>[] = [
    ["the pod template's annotation", annotatedAttributes(job.spec.template.metadata?.annotations)],
    ["the Job's annotation", annotatedAttributes(job.metadata.annotations)],
    ["the CronJob's annotation", annotatedAttributes(cronJob?.metadata.annotations)],
    ['serviceNameFrom', derivedName ? { [SERVICE_NAME]: derivedName } : {}],
    ["the Job's label", labelAttributes('job', job.metadata.labels, policy.labels)],
    ["the namespace's label", labelAttributes('namespace', labels, policy.labels)],
    ...specs.map(([from, spec]): Source<StringMap> => [from, attributesIn(spec)]),
  ];
  // Values are compared, because a stronger source may have had one that was refused.
  return Object.entries(context.resource).map(([name, value]) => ({
    name,
    value,
    from: strongestFirst.find(([, attributes]) => attributes[name] === value)?.[0] ?? BUILT_IN_SOURCE,
  }));
}

export function settingsOf(
  tracing: Traced,
  workload: Workload,
  namespaceLabels: StringMap,
  service: Settings,
): Setting[] {
  const { policy } = tracing;
  const specs: Source<Defaults>[] = [
    [`JobTracer ${policy.tracer?.metadata.name}`, policy.tracer?.spec ?? {}],
    ['JOBTRACER_DEFAULTS', service.defaults ?? {}],
  ];
  const choices = specs.map(([from, spec]): Source<Partial<Choices>> => [from, choicesIn(spec)]);
  const fields = (Object.keys(choicesIn(BUILT_IN)) as (keyof Choices)[]).map((name) => ({
    name,
    value: policy[name],
    from: choices.find(([, made]) => name in made)?.[0] ?? BUILT_IN_SOURCE,
  }));
  return [
    { name: 'traced', value: true, from: tracedBy(tracing, namespaceLabels, service) },
    ...fields,
    ...annotationSettings(workload),
    ...resourceSettings(tracing, workload, namespaceLabels, specs),
  ];
}
