// What the service keeps of the objects that say how a namespace is traced.
import { createdAt, timeOf } from '../../lib/kube/fields.ts';
import { ENABLED_LABEL } from '../../lib/kube/names.ts';
import type { Limit, LimitRange, StringMap } from '../../lib/kube/objects.ts';
import type { WireObject } from '../../lib/kube/wire.ts';
import { clip } from '../../lib/text.ts';
import { MOST_COPIED_LABELS } from '../policy/defaults.ts';
import { LONGEST_VALUE, MOST_ATTRIBUTES } from '../policy/job-annotations.ts';
import type { JobTracer, Namespace } from '../policy/namespace-policy.ts';
import { decidingKeys, NAME_LABEL, NO_SELECTOR } from '../policy/namespace-selector.ts';
import {
  firstOf,
  keep,
  LABEL_KEY,
  NAME,
  trimConditions,
  trimEntries,
  trimLabels,
  trimMetadata,
  WORD,
} from './trim-metadata.ts';

// One more than the CRD allows, so that a longer value from an older CRD is still reported.
const LONGEST_ENDPOINT = 2049;
const LONGEST_CA_BUNDLE = 16_385;
const MOST_AMOUNTS = 8;

type OwnedFields = { 'f:metadata'?: { 'f:labels'?: object } };

/** The API server records when a label's owner last changed the namespace, which spares us storing it. */
function labelTime(namespace: WireObject, key: string): number {
  const owners = (namespace.metadata.managedFields ?? []).filter(({ fieldsV1 }) =>
    Object.hasOwn((fieldsV1 as OwnedFields | undefined)?.['f:metadata']?.['f:labels'] ?? {}, `f:${key}`),
  );
  const times = owners.flatMap(({ time }) => timeOf(time) ?? []);
  return times.length > 0 ? Math.min(...times) : createdAt(namespace);
}

/** `copiedLabels` are those that the settings copy to spans. */
export function trimNamespace(namespace: WireObject, selector = NO_SELECTOR, copiedLabels: string[] = []): Namespace {
  const { labels } = namespace.metadata;
  const deciding = decidingKeys(selector);
  const times = deciding.filter((key) => key !== NAME_LABEL).map((key) => labelTime(namespace, key));
  return {
    metadata: { ...trimMetadata(namespace.metadata), labels: trimLabels(labels, [...deciding, ...copiedLabels]) },
    labelledAt: labels?.[ENABLED_LABEL]?.toLowerCase() === 'true' ? labelTime(namespace, ENABLED_LABEL) : undefined,
    relabelledAt: Math.max(...times),
  };
}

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
      serviceNameFrom: spec.serviceNameFrom,
      labels: spec.labels?.slice(0, MOST_COPIED_LABELS).map((key) => clip(key, LABEL_KEY)),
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
