// The fields that the decision reads, checked as the API server would check them, and written as it would store them.
import * as z from 'zod/mini';
import { isLabelKey } from '../../lib/kube/label-selector.ts';
import { canonicalQuantity } from '../../lib/kube/quantity.ts';
import { clip } from '../../lib/text.ts';
import { defaultsSchema } from '../../webhook/policy/defaults.ts';
import type { Manifest } from './documents.ts';

// The arithmetic on a quantity is slower than linear in its digits. No real amount comes near this length.
const LONGEST_QUANTITY = 64;
const QUALIFIED_NAME = /^([a-z\d.-]{1,253}\/)?[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;

const isEmpty = (value: unknown): boolean =>
  value === null || (typeof value === 'object' && Object.keys(value).length === 0);

/** A field that is null or empty is stored as absent. */
const optional = <T extends z.ZodMiniType>(schema: T) =>
  z.optional(
    z.pipe(
      z.transform((value): unknown => (isEmpty(value) ? undefined : value)),
      z.optional(schema),
    ),
  );

/** Parses entries up to the first that is wrong, so that a long list of faults costs no more than one fault. */
function parseEntries<K extends PropertyKey, T extends z.ZodMiniType>(
  entries: Iterable<[K, unknown]>,
  schema: T,
  { issues }: z.core.ParsePayload,
): [K, z.output<T>][] {
  const parsed: [K, z.output<T>][] = [];
  for (const [key, input] of entries) {
    const result = z.safeParse(schema, input);
    if (!result.success) {
      for (const { path, message } of result.error.issues)
        issues.push({ code: 'custom', input, path: [key, ...path], message });
      break;
    }
    parsed.push([key, result.data]);
  }
  return parsed;
}

const missingOr = (message: string) => ({
  error: ({ input }: { input?: unknown }) => (input === undefined || input === null ? 'is missing' : message),
});

/** Refuses a mapping's first key that is not valid. */
const keys = (isValid: (key: string) => boolean, message: string) =>
  z.check<object>(({ value, issues }) => {
    const key = Object.keys(value).find((each) => !isValid(each));
    if (key !== undefined) issues.push({ code: 'custom', input: key, path: [key], message });
  });

// A line that is indented with no-break spaces becomes an unknown field of an outer mapping.
const fieldNames = keys((key) => !key.includes('\u00a0'), 'is not a field');
const object = <T extends z.core.$ZodLooseShape>(shape: T) =>
  z.looseObject(shape, missingOr('must be a mapping')).check(fieldNames);
const array = <T extends z.ZodMiniType>(item: T, ...checks: z.core.$ZodCheck<unknown[]>[]) =>
  z.pipe(
    z.array(z.unknown(), missingOr('must be a list')).check(...checks),
    z.transform((items, payload) => parseEntries(items.entries(), item, payload).map(([, parsed]) => parsed)),
  );
const list = <T extends z.ZodMiniType>(item: T) => optional(array(item));
const map = <T extends z.ZodMiniType>(value: T, ...checks: z.core.$ZodCheck<object>[]) =>
  optional(
    z.pipe(
      z.record(z.string(), z.unknown(), 'must be a mapping').check(...checks),
      z.transform((all, payload) => Object.fromEntries(parseEntries(Object.entries(all), value, payload))),
    ),
  );

const text = z.string(missingOr('must be text: put it in quotes'));
const whole = optional(z.int('must be a whole number, without quotes'));
const flag = optional(z.boolean('must be true or false, without quotes'));
const name = text.check(z.maxLength(253, 'is longer than 253 characters'));
const textOrEmpty = z.pipe(
  z.transform((value): unknown => value ?? ''),
  text,
);
const texts = map(textOrEmpty);
const labels = map(
  textOrEmpty,
  keys((key) => QUALIFIED_NAME.test(key), 'is not a valid key, such as example.com/name'),
);

function storedQuantity(value: unknown): string | undefined {
  const typed = value ?? 0;
  const isShort = typeof typed !== 'object' && String(typed).length <= LONGEST_QUANTITY;
  return isShort ? canonicalQuantity(String(typed)) : undefined;
}

const quantity = z.pipe(
  z.transform((value): unknown => storedQuantity(value)),
  z.string('must be a quantity, such as 250m or 64Mi'),
);
const quantities = map(quantity);

const metadata = object({
  name: optional(name),
  generateName: optional(name),
  namespace: optional(name),
  labels,
  annotations: labels,
  ownerReferences: list(object({ apiVersion: text, kind: text, name })),
});
const resources = optional(object({ requests: quantities, limits: quantities }));
const variables = list(object({ name: text, value: optional(text) }));
const action = optional(
  object({ exec: optional(object({ command: list(text) })), httpGet: optional(object({ httpHeaders: variables })) }),
);
const securityContext = optional(object({ runAsUser: whole, fsGroup: whole }));
const container = object({
  name: text,
  command: list(text),
  args: list(text),
  env: variables,
  envFrom: list(object({ prefix: optional(text) })),
  resources,
  securityContext,
  restartPolicyRules: list(object({})),
  volumeMounts: list(object({ name: text })),
  lifecycle: optional(object({ postStart: action, preStop: action })),
  livenessProbe: action,
  readinessProbe: action,
  startupProbe: action,
});
const volume = object({
  name: text,
  emptyDir: optional(object({ sizeLimit: optional(quantity) })),
  projected: optional(object({ sources: list(object({})) })),
});
const requirements = list(object({ key: text, operator: text, values: list(text) }));
const nodeTerms = optional(object({ nodeSelectorTerms: list(object({ matchExpressions: requirements })) }));

const podSpec = object({
  containers: array(container, z.minLength(1, 'is empty')),
  initContainers: list(container),
  restartPolicy: z.enum(['Never', 'OnFailure'], 'must be Never or OnFailure'),
  activeDeadlineSeconds: whole,
  terminationGracePeriodSeconds: whole,
  shareProcessNamespace: flag,
  runtimeClassName: optional(text),
  resources,
  nodeSelector: texts,
  affinity: optional(
    object({ nodeAffinity: optional(object({ requiredDuringSchedulingIgnoredDuringExecution: nodeTerms })) }),
  ),
  tolerations: list(object({})),
  hostPID: flag,
  automountServiceAccountToken: flag,
  securityContext,
  volumes: list(volume),
  imagePullSecrets: list(object({})),
});

const jobSpec = object({
  parallelism: whole,
  completions: whole,
  backoffLimit: whole,
  activeDeadlineSeconds: whole,
  manualSelector: flag,
  selector: optional(object({ matchExpressions: requirements })),
  podFailurePolicy: optional(object({ rules: z._default(array(object({})), []) })),
  template: object({ metadata: optional(metadata), spec: podSpec }),
});

const limit = object({
  type: text,
  min: quantities,
  max: quantities,
  default: quantities,
  defaultRequest: quantities,
  maxLimitRequestRatio: quantities,
});

const tracerSpec = object({
  collectorEndpoint: optional(text),
  protocol: optional(z.enum(['grpc', 'http/protobuf'], 'must be grpc or http/protobuf')),
  headersSecret: optional(text),
  caBundle: optional(text),
  serviceName: optional(text),
  serviceNameFrom: optional(defaultsSchema.shape.serviceNameFrom),
  attributes: texts,
  // An empty list is kept, since it turns the defaults' labels off.
  labels: z.pipe(
    z.transform((value): unknown => value ?? undefined),
    z.optional(array(text.check(z.refine(isLabelKey, "must be a label's key")))),
  ),
  sidecar: optional(defaultsSchema.shape.sidecar),
  propagate: flag,
  failureLogs: flag,
  otelEnv: flag,
});

const KINDS = {
  Job: ['batch/v1', object({ metadata, spec: jobSpec })],
  CronJob: [
    'batch/v1',
    object({
      metadata,
      spec: object({
        schedule: optional(text),
        timeZone: optional(text),
        startingDeadlineSeconds: whole,
        jobTemplate: object({ metadata: optional(metadata), spec: jobSpec }),
      }),
    }),
  ],
  Namespace: ['v1', object({ metadata })],
  LimitRange: ['v1', object({ metadata, spec: optional(object({ limits: list(limit) })) })],
  ResourceQuota: ['v1', object({ metadata, spec: optional(object({ hard: quantities })) })],
  ServiceAccount: ['v1', object({ metadata, automountServiceAccountToken: flag })],
  JobTracer: ['tracers.tracepusher.github.io/v1', object({ metadata, spec: optional(tracerSpec) })],
} as const;

export type Kind = keyof typeof KINDS;
export type Written<K extends Kind> = z.infer<(typeof KINDS)[K][1]>;

const pathOf = (path: PropertyKey[]): string => clip(z.core.toDotPath(path), 200);

const groupOf = (apiVersion: string): string => apiVersion.split('/').at(-2) ?? '';

const lettersOf = (kind: string): string =>
  kind
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^a-z]/g, '');

/**
 * Other projects have a kind Job too, in groups of their own. A misspelt kind such as `job` counts here, so that
 * `checked` refuses it as the cluster would.
 */
export const isKind = ({ kind, apiVersion }: Manifest, wanted: Kind): boolean =>
  [groupOf(KINDS[wanted][0]), ''].includes(groupOf(apiVersion)) && lettersOf(kind) === wanted.toLowerCase();

export function checked<K extends Kind>(manifest: Manifest, kind: K): Written<K> {
  const { place, hint, apiVersion, object: written } = manifest;
  const [served, schema] = KINDS[kind];
  const refused = (fault: string) => new Error(`${place}: the cluster would refuse this ${kind}: ${fault}${hint}`);
  if (manifest.kind !== kind) throw refused(`kind must be ${kind}`);
  if (apiVersion !== served) throw refused(`apiVersion must be ${served}`);
  const { data, error } = z.safeParse(schema, written);
  if (error) throw refused(error.issues.map(({ path, message }) => `${pathOf(path)} ${message}`).join('; '));
  if (!data.metadata.name && !data.metadata.generateName) throw refused('metadata.name is missing');
  return data as Written<K>;
}
