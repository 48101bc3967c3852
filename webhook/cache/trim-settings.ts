// What the service keeps of the objects that say how a namespace is traced.
import { createdAt, timeOf } from '../../lib/kube/fields.ts';
import { ENABLED_LABEL } from '../../lib/kube/names.ts';
import type { Limit, LimitRange, StringMap } from '../../lib/kube/objects.ts';
import type { WireObject } from '../../lib/kube/wire.ts';
import { clip } from '../../lib/text.ts';
import { LONGEST_VALUE, MOST_ATTRIBUTES } from '../policy/job-annotations.ts';
import type { JobTracer, Namespace } from '../policy/namespace-policy.ts';
import { firstOf, keep, NAME, trimConditions, trimMetadata, WORD } from './trim-metadata.ts';

// One more than the CRD allows, so that a longer value from an older CRD is still reported.
const LONGEST_ENDPOINT = 2049;
const LONGEST_CA_BUNDLE = 16_385;
const MOST_AMOUNTS = 8;

/** The API server records when the label's owner last changed the namespace, which spares us storing it. */
function labelledAt(namespace: WireObject): number {
  const owners = (namespace.metadata.managedFields ?? []).filter(({ fieldsV1 }) =>
    JSON.stringify(fieldsV1 ?? {}).includes(`"f:${ENABLED_LABEL}"`),
  );
  const times = owners.flatMap(({ time }) => timeOf(time) ?? []);
  return times.length > 0 ? Math.min(...times) : createdAt(namespace);
}

export function trimNamespace(namespace: WireObject): Namespace {
  const isLabelled = namespace.metadata.labels?.[ENABLED_LABEL]?.toLowerCase() === 'true';
  return { metadata: trimMetadata(namespace.metadata), labelledAt: isLabelled ? labelledAt(namespace) : undefined };
}

const trimEntries = (entries: [string, string][], longestName: number, longestValue: number): StringMap =>
  Object.fromEntries(entries.map(([name, value]) => [clip(name, longestName), clip(value, longestValue)]));

export function trimJobTracer({ metadata, spec = {}, status }: JobTracer): JobTracer {
  const attributes = spec.attributes && Object.entries(spec.attributes).slice(0, MOST_ATTRIBUTES);
  return {
    metadata: { ...trimMetadata(metadata), generation: metadata.generation },
    spec: {
      collectorEndpoint: keep(spec.collectorEndpoint, LONGEST_ENDPOINT),
      protocol: spec.protocol,
      headersSecret: keep(spec.headersSecret, NAME),
      caBundle: keep(spec.caBundle, LONGEST_CA_BUNDLE),
      serviceName: keep(spec.serviceName, LONGEST_VALUE),
      attributes: attributes && trimEntries(attributes, LONGEST_VALUE, LONGEST_VALUE),
      sidecar: spec.sidecar,
      propagate: spec.propagate,
      failureLogs: spec.failureLogs,
      otelEnv: spec.otelEnv,
    },
    status: status && {
      endpoint: keep(status.endpoint, 2 * LONGEST_ENDPOINT),
      observedGeneration: status.observedGeneration,
      conditions: trimConditions(status.conditions, ['Ready', 'Injecting']),
    },
  };
}

/** Admission asks whether any amount is above zero, and whether any resource is other than CPU and memory. */
function trimAmounts(amounts: StringMap | undefined): StringMap | undefined {
  const isPositive = ([, amount]: [string, string]) => Number.parseFloat(amount) > 0;
  return amounts && trimEntries(firstOf(Object.entries(amounts), MOST_AMOUNTS, isPositive), NAME + WORD, WORD);
}

function trimLimit(limit: Limit): Limit {
  return {
    type: limit.type,
    min: trimAmounts(limit.min),
    max: trimAmounts(limit.max),
    default: trimAmounts(limit.default),
    defaultRequest: trimAmounts(limit.defaultRequest),
    maxLimitRequestRatio: trimAmounts(limit.maxLimitRequestRatio),
  };
}

/** The API server allows each type once. */
export function trimLimitRange({ metadata, spec }: LimitRange): LimitRange {
  const limits = spec?.limits?.filter(({ type }) => type === 'Pod' || type === 'Container').map(trimLimit);
  return { metadata: trimMetadata(metadata), spec: { limits } };
}
