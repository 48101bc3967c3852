// What the cluster would make of a manifest on its way to admission. A dry run would need the right to create pods.
import { JOB_NAME_LABEL, SERVICE_ACCOUNT_DIR } from '../../lib/kube/names.ts';
import type { Job, KubeObject, LimitRange } from '../../lib/kube/objects.ts';
import type { WireContainer, WireMetadata, WirePod, WirePodSpec } from '../../lib/kube/wire.ts';
import type { Written } from './schemas.ts';

// The UIDs are fixed, so that the output for one file is always the same.
const JOB_UID = '11111111-1111-1111-1111-111111111111';
const CRON_JOB_UID = '22222222-2222-2222-2222-222222222222';
const API_ACCESS = 'kube-api-access-xxxxx';
const NO_RETRY_LIMIT = 2 ** 31 - 1;

type WrittenMetadata = Written<'Job'>['metadata'];

export interface Workload {
  job: Job & { spec: { template: { spec: WirePodSpec } } };
  cronJob: KubeObject | undefined;
  /** Only for a CronJob. */
  timing?: Written<'CronJob'>['spec'];
}

export const nameIn = ({ name, generateName }: WrittenMetadata): string => name || generateName || '';

export const created = (metadata: WrittenMetadata, namespace: string, uid: string) =>
  ({ ...metadata, name: nameIn(metadata), namespace, uid, creationTimestamp: '' }) as WireMetadata;

export function fromJob({ metadata, spec }: Written<'Job'>, namespace: string): Workload {
  const defaulted = {
    ...spec,
    parallelism: spec.parallelism ?? 1,
    completions: spec.completions ?? (spec.parallelism === undefined ? 1 : undefined),
    backoffLimit: spec.backoffLimit ?? (typeof spec.backoffLimitPerIndex === 'number' ? NO_RETRY_LIMIT : 6),
  };
  // A Job with no labels gets its pod template's.
  const labels = metadata.labels ?? spec.template.metadata?.labels;
  const job = { metadata: created({ ...metadata, labels }, namespace, JOB_UID), spec: defaulted } as Workload['job'];
  return { job, cronJob: undefined };
}

export function fromCronJob(written: Written<'CronJob'>, namespace: string): Workload {
  const cronJob = { metadata: created(written.metadata, namespace, CRON_JOB_UID) };
  const { name, uid } = cronJob.metadata;
  const { metadata, spec } = written.spec.jobTemplate;
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name, uid, controller: true }];
  return {
    ...fromJob({ metadata: { ...metadata, name, ownerReferences }, spec }, namespace),
    cronJob,
    timing: written.spec,
  };
}

/** A missing default limit is the maximum. A missing default request is the default limit, or else the minimum. */
export function storedLimitRange(written: Written<'LimitRange'>): LimitRange {
  const limits = written.spec?.limits?.map((limit) => {
    if (limit.type !== 'Container') return limit;
    const defaults = { ...limit.max, ...limit.default };
    return { ...limit, default: defaults, defaultRequest: { ...limit.min, ...defaults, ...limit.defaultRequest } };
  });
  return { metadata: created(written.metadata, '', ''), spec: { limits } };
}

/** Requests are filled from the container's own limits first, and only then from the LimitRanges. */
function withResources(container: WireContainer, limitRanges: LimitRange[]): WireContainer {
  const own = container.resources ?? {};
  const [limits, requests] = [{}, {}];
  // The first default for a resource wins, so it is assigned last.
  for (const limit of limitRanges.flatMap(({ spec }) => spec?.limits ?? []).reverse()) {
    if (limit.type !== 'Container') continue;
    Object.assign(limits, limit.default);
    Object.assign(requests, limit.defaultRequest);
  }
  Object.assign(limits, own.limits);
  Object.assign(requests, own.limits, own.requests);
  return { ...container, resources: { ...own, limits, requests } };
}

export function podOf({ metadata, spec }: Workload['job'], limitRanges: LimitRange[]): WirePod {
  const { containers, initContainers } = spec.template.spec;
  const { labels, annotations } = (spec.template.metadata ?? {}) as Partial<WireMetadata>;
  const filled = (container: WireContainer) => withResources(container, limitRanges);
  return {
    metadata: {
      ...created({}, metadata.namespace, ''),
      annotations,
      labels: spec.manualSelector ? labels : { ...labels, [JOB_NAME_LABEL]: metadata.name },
    },
    spec: { ...spec.template.spec, containers: containers.map(filled), initContainers: initContainers?.map(filled) },
  };
}

/**
 * Mounts the ServiceAccount's token in each container that has nothing else in that place, unless the pod turns it off,
 * or says nothing and has one of the `tokenless` accounts.
 */
export function withToken(pod: WirePod, tokenless: Set<string>): WirePod {
  const { containers, initContainers, volumes = [], automountServiceAccountToken } = pod.spec;
  const account = pod.spec.serviceAccountName || pod.spec.serviceAccount || 'default';
  if (!(automountServiceAccountToken ?? !tokenless.has(account))) return pod;
  const mounted = (container: WireContainer): WireContainer => {
    const { volumeMounts = [] } = container;
    if (volumeMounts.some(({ mountPath }) => mountPath === SERVICE_ACCOUNT_DIR)) return container;
    return { ...container, volumeMounts: [...volumeMounts, { name: API_ACCESS, mountPath: SERVICE_ACCOUNT_DIR }] };
  };
  const spec = {
    ...pod.spec,
    containers: containers.map(mounted),
    initContainers: initContainers?.map(mounted),
    volumes: [...volumes, { name: API_ACCESS, projected: { sources: [{ serviceAccountToken: {} }] } }],
  };
  return { ...pod, spec };
}
