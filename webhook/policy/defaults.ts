// The fields of a JobTracer that JOBTRACER_DEFAULTS can give every namespace, and how the two combine.
import * as z from 'zod/mini';
import { isLabelKey } from '../../lib/kube/label-selector.ts';
import { clip } from '../../lib/text.ts';
import { LONGEST_VALUE, MOST_ATTRIBUTES } from './job-annotations.ts';

export const SERVICE_NAME = 'service.name';
export const MOST_COPIED_LABELS = 32;
const LONGEST_SERVICE_NAME = 256;

const text = (most: number) => z.string('must be text').check(z.maxLength(most, `is longer than ${most} characters`));
const flag = z.boolean('must be true or false, without quotes');
const labelKey = z
  .string('must be text')
  .check(z.refine(isLabelKey, "must be a label's key, such as team or example.com/team"));

/** The limits are the CRD's. */
export const defaultsSchema = z.partial(
  z.strictObject(
    {
      serviceName: text(LONGEST_SERVICE_NAME).check(z.minLength(1, 'must not be empty')),
      serviceNameFrom: z.enum(['Fixed', 'Workload', 'Namespace'], 'must be Fixed, Workload or Namespace'),
      attributes: z.record(z.string(), text(LONGEST_VALUE), 'must map names to text').check(
        z.refine((all) => Object.keys(all).length <= MOST_ATTRIBUTES, `has more than ${MOST_ATTRIBUTES} entries`),
        z.refine((all) => !('' in all), 'has an empty name'),
      ),
      labels: z
        .array(labelKey, 'must be a list of keys')
        .check(z.maxLength(MOST_COPIED_LABELS, `has more than ${MOST_COPIED_LABELS} keys`)),
      sidecar: z.enum(['Auto', 'Always', 'Never'], 'must be Auto, Always or Never'),
      propagate: flag,
      failureLogs: flag,
      otelEnv: flag,
    },
    'must be a JSON object',
  ),
);

export type Defaults = z.infer<typeof defaultsSchema>;

/** The settings that are taken whole from one place. The others make up the resource. */
export type Choices = Required<Omit<Defaults, 'serviceName' | 'attributes'>>;

export const BUILT_IN: Choices & Defaults = {
  serviceName: 'k8s',
  serviceNameFrom: 'Fixed',
  labels: [],
  sidecar: 'Auto',
  propagate: true,
  failureLogs: false,
  otelEnv: false,
};

/** What to set in place of each field that belongs to one collector. */
const COLLECTOR_FIELDS = new Map([
  ['collectorEndpoint', 'OTEL_EXPORTER_OTLP_ENDPOINT'],
  ['protocol', 'OTEL_EXPORTER_OTLP_PROTOCOL'],
  ['headersSecret', 'OTEL_EXPORTER_OTLP_HEADERS'],
  ['caBundle', 'OTEL_EXPORTER_OTLP_CERTIFICATE'],
]);

function faultsIn(issue: z.core.$ZodIssue): string[] {
  if (issue.code !== 'unrecognized_keys') return [`${z.core.toDotPath(issue.path)} ${issue.message}`.trim()];
  return issue.keys.map((key) =>
    COLLECTOR_FIELDS.has(key)
      ? `${key} cannot be a default: set ${COLLECTOR_FIELDS.get(key)}`
      : `${clip(key, 64)} is not a field of a JobTracer's spec`,
  );
}

/** A `problem` names fields, and never quotes a value. */
export function parseDefaults(json: string): Defaults | { problem: string } {
  try {
    const { data, error } = defaultsSchema.safeParse(JSON.parse(json));
    return data ?? { problem: error.issues.flatMap(faultsIn).join(', and ') };
  } catch {
    return { problem: 'must be JSON, such as {"attributes":{"k8s.cluster.name":"prod"}}' };
  }
}

/** The resource attributes that one spec gives. */
export const attributesIn = ({ attributes, serviceName }: Defaults): Record<string, string> => ({
  ...attributes,
  ...(serviceName && { [SERVICE_NAME]: serviceName }),
});

/** The choices that one spec makes. A spec that names its service means that name, whatever it would inherit. */
export function choicesIn(spec: Defaults): Partial<Choices> {
  const made: Partial<Choices> = SERVICE_NAME in attributesIn(spec) ? { serviceNameFrom: 'Fixed' } : {};
  for (const [name, value] of Object.entries(spec)) {
    if (value !== undefined && name !== 'serviceName' && name in BUILT_IN) Object.assign(made, { [name]: value });
  }
  return made;
}

/** A field that `spec` sets wins over the defaults, and those over what is built in. Attributes merge. */
export function inherit(defaults: Defaults = {}, spec: Defaults = {}): Choices & { resource: Record<string, string> } {
  const layers = [BUILT_IN, defaults, spec];
  return Object.assign({ resource: Object.assign({}, ...layers.map(attributesIn)) }, ...layers.map(choicesIn));
}
