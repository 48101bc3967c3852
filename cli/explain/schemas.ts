// The fields that the decision reads, checked as the API server would check them, and written as it would store them.
import * as z from 'zod/mini';
import { canonicalQuantity } from '../../lib/kube/quantity.ts';
import type { Manifest } from './documents.ts';

/** A field that is null or empty is stored as absent. */
const optional = <T extends z.ZodMiniType>(schema: T) =>
  z.optional(
    z.pipe(
      z.transform((value): unknown =>
        value === null || ['[]', '{}'].includes(JSON.stringify(value)) ? undefined : value,
      ),
      z.optional(schema),
    ),
  );

const missingOr = (message: string) => ({
  error: ({ input }: { input?: unknown }) => (input === undefined || input === null ? 'is missing' : message),
});
const object = <T extends z.core.$ZodLooseShape>(shape: T) => z.looseObject(shape, missingOr('must be a mapping'));
const array = <T extends z.ZodMiniType>(item: T) => z.array(item, missingOr('must be a list'));
const list = <T extends z.ZodMiniType>(item: T) => optional(array(item));
const map = <T extends z.ZodMiniType>(value: T) => optional(z.record(z.string(), value, 'must be a mapping'));

const text = z.string(missingOr('must be text: put it in quotes'));
const whole = optional(z.int('must be a whole number, without quotes'));
const flag = optional(z.boolean('must be true or false, without quotes'));
const texts = map(
  z.pipe(
    z.transform((value): unknown => value ?? ''),
    text,
  ),
);
const quantities = map(
  z.pipe(
    z.transform((value): unknown => canonicalQuantity(String(value ?? 0))),
    z.string('must be a quantity, such as 250m or 64Mi'),
  ),
);

const metadata = object({
  name: optional(text),
  generateName: optional(text),
  namespace: optional(text),
  labels: texts,
  annotations: texts,
  ownerReferences: list(object({ apiVersion: text, kind: text, name: text })),
});
const resources = optional(object({ requests: quantities, limits: quantities }));
const container = object({ name: text, env: list(object({ name: text, value: optional(text) })), resources });
const requirements = list(object({ key: text, operator: text, values: list(text) }));
const nodeTerms = optional(object({ nodeSelectorTerms: list(object({ matchExpressions: requirements })) }));

const podSpec = object({
  containers: array(container).check(z.minLength(1, 'is empty')),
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
  securityContext: optional(object({ runAsUser: whole })),
  volumes: list(object({ name: text })),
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
  attributes: texts,
  sidecar: optional(z.enum(['Auto', 'Always', 'Never'], 'must be Auto, Always or Never')),
  propagate: flag,
  failureLogs: flag,
});

const KINDS = {
  Job: ['batch/v1', object({ metadata, spec: jobSpec })],
  CronJob: [
    'batch/v1',
    object({ metadata, spec: object({ jobTemplate: object({ metadata: optional(metadata), spec: jobSpec }) }) }),
  ],
  Namespace: ['v1', object({ metadata })],
  LimitRange: ['v1', object({ metadata, spec: optional(object({ limits: list(limit) })) })],
  JobTracer: ['tracers.tracepusher.github.io/v1', object({ metadata, spec: optional(tracerSpec) })],
} as const;

export type Kind = keyof typeof KINDS;
export type Written<K extends Kind> = z.infer<(typeof KINDS)[K][1]>;

const groupOf = (apiVersion: string): string => apiVersion.split('/').at(-2) ?? '';

/** Other projects have a kind Job too, in groups of their own. */
export const isKind = ({ kind, apiVersion }: Manifest, wanted: Kind): boolean =>
  kind === wanted && [groupOf(KINDS[wanted][0]), ''].includes(groupOf(apiVersion));

export function checked<K extends Kind>({ place, apiVersion, object: written }: Manifest, kind: K): Written<K> {
  const [served, schema] = KINDS[kind];
  const refused = (fault: string) => new Error(`${place}: the cluster would refuse this ${kind}: ${fault}`);
  if (apiVersion !== served) throw refused(`apiVersion must be ${served}`);
  const { data, error } = z.safeParse(schema, written);
  if (error) throw refused(error.issues.map(({ path, message }) => `${z.core.toDotPath(path)} ${message}`).join('; '));
  if (!data.metadata.name && !data.metadata.generateName) throw refused('metadata.name is missing');
  return data as Written<K>;
}
