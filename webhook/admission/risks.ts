// The ways in which one more container changes what the kubelet or the Job controller does with a pod.
import { isOurSidecar } from '../../lib/kube/fields.ts';
import type { Job } from '../../lib/kube/objects.ts';
import { isAtMost, isSameAmount } from '../../lib/kube/quantity.ts';
import type { EmptyDir, Volume, WireContainer, WirePodSpec } from '../../lib/kube/wire.ts';
import type { UnfitNodes } from '../cache/nodes.ts';
import { sharedUser, TOKEN_VOLUME } from './sidecar.ts';

/** A pod that may get a sidecar. */
export interface Candidate {
  spec: WirePodSpec;
  /** Its containers and init containers, without our sidecar. */
  workload: WireContainer[];
  job: Job;
  unfitNodes: UnfitNodes;
}

export const SHORTEST_GRACE_SECONDS = 2;
// A sidecar adds about 3 s to each pod, and a first pull or a rescue up to 30 s.
export const SHORTEST_DEADLINE_SECONDS = 300;
const DEFAULT_BACKOFF_LIMIT = 6;
// A rescue costs two restarts as a rule, and one more is allowed for.
const RESTARTS_PER_RESCUE = 3;

export const isPositive = (quantity: string | undefined): boolean =>
  quantity !== undefined && Number.parseFloat(quantity) > 0;

export function isGuaranteed({ resources }: WireContainer): boolean {
  const { limits, requests } = resources ?? {};
  if (!limits) return false;
  return ['cpu', 'memory'].every((name) => {
    const limit = limits[name] ?? '0';
    return isPositive(limit) && isSameAmount(requests?.[name] ?? limit, limit);
  });
}

/** The Job controller adds up the restarts in all running pods, and a sidecar that crashes does so in each. */
export function hasLowBackoffLimit({ spec }: Job): boolean {
  const { parallelism = 1, completions = parallelism, backoffLimit = DEFAULT_BACKOFF_LIMIT } = spec;
  return backoffLimit < Math.max(DEFAULT_BACKOFF_LIMIT, Math.min(parallelism, completions) * RESTARTS_PER_RESCUE);
}

/** A pod's termination messages share 12 KiB and have 4 KiB each at most, so a fourth container shortens them all. */
export const fillsMessageSpace = ({ workload }: Candidate): boolean => workload.length >= 3;

export const hasOwnTokenVolume = ({ spec }: Candidate): boolean =>
  Boolean(spec.volumes?.some(({ name }) => name === TOKEN_VOLUME)) && !spec.initContainers?.some(isOurSidecar);

/** Whether the workload already depends on its ServiceAccount. The kubelet sets up only the volumes that are mounted. */
export function mountsToken({ spec, workload }: Candidate): boolean {
  const tokens = new Set<string>();
  for (const { name, projected } of spec.volumes ?? []) {
    if (projected?.sources?.some((source) => source.serviceAccountToken)) tokens.add(name);
  }
  return workload.some(({ volumeMounts }) => volumeMounts?.some(({ name }) => tokens.has(name)));
}

/** The sidecar never runs as root, so it cannot mirror that user. With `fsGroup`, the token's mode is the same anyway. */
export const hasRootOnlyToken = ({ spec, workload }: Candidate): boolean =>
  sharedUser(spec, workload) === 0 && spec.securityContext?.fsGroup === undefined;

/**
 * A Memory volume has the smaller of its `sizeLimit` and the pod's memory limit. A pod has that limit only if each of
 * its containers has one, and it is then at least the first container's.
 */
export function isSizedByPodLimit({ medium, sizeLimit = '0' }: EmptyDir, { spec, workload }: Candidate): boolean {
  if (medium !== 'Memory' || !workload.every(({ resources }) => isPositive(resources?.limits?.memory))) return false;
  return !isPositive(sizeLimit) || !isAtMost(sizeLimit, spec.containers[0]?.resources?.limits?.memory ?? '0');
}

/**
 * The kubelet brings these volumes up to date at each pass over a pod, and deletes the old files. A sidecar moves the
 * workload's start from the first pass to a later one, where a subpath can be deleted just before it is mounted.
 * Two volumes with like tokens nearly always get such an update.
 */
export function mountsPartOfRewrittenVolume(volumes: Volume[], { workload }: Candidate): boolean {
  let inPart: Set<string> | undefined;
  for (const { volumeMounts = [] } of workload) {
    for (const { name, subPath, subPathExpr } of volumeMounts) {
      if (subPath || subPathExpr) inPart = (inPart ?? new Set<string>()).add(name);
    }
  }
  return volumes.some((it) => inPart?.has(it.name) && (it.configMap ?? it.secret ?? it.downwardAPI ?? it.projected));
}
