// The ways in which a sidecar would change what happens to a Job, as far as they can be told beforehand.
import { isOurSidecar, workloadContainers } from '../../lib/kube/fields.ts';
import { SIDECAR_NAME, TERMINATION_MESSAGE_PATH } from '../../lib/kube/names.ts';
import type { Job, Limit, LimitRange } from '../../lib/kube/objects.ts';
import { isSameAmount } from '../../lib/kube/quantity.ts';
import type { WireContainer, WirePodSpec } from '../../lib/kube/wire.ts';
import type { NoSidecarReason } from './reasons.ts';
import { TOKEN_VOLUME } from './sidecar.ts';

const DEFAULT_BACKOFF_LIMIT = 6;
// Two as a rule, and one to spare.
const RESTARTS_PER_RESCUE = 3;
const MOST_PARALLELISM = 100;
const SHORTEST_GRACE_SECONDS = 2;
// A sidecar adds about 3 s to each pod, and a first pull or a rescue up to 30 s.
const SHORTEST_DEADLINE_SECONDS = 300;
const SHORTEST_ROUND_SECONDS = 60;

/** The values of a node label that the pod insists on, if it does. */
function requiredValues(spec: WirePodSpec, label: string): string[] {
  const names = [`kubernetes.io/${label}`, `beta.kubernetes.io/${label}`];
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const requirements = terms.flatMap((term) => term.matchExpressions ?? []);
  return [
    ...names.flatMap((name) => spec.nodeSelector?.[name] ?? []),
    ...requirements.flatMap(({ key, operator, values }) =>
      names.includes(key) && operator === 'In' ? (values ?? []) : [],
    ),
  ];
}

function hasNameClash(spec: WirePodSpec): boolean {
  const hasOwnVolume =
    spec.volumes?.some(({ name }) => name === TOKEN_VOLUME) && !spec.initContainers?.some(isOurSidecar);
  const named = ({ name }: WireContainer) => name === SIDECAR_NAME;
  return Boolean(hasOwnVolume) || spec.containers.some(named) || workloadContainers(spec).some(named);
}

/** Why the sidecar cannot work in this pod at all. */
export function obstacleIn(spec: WirePodSpec): NoSidecarReason | undefined {
  if (spec.os?.name === 'windows') return 'windows';
  if (spec.nodeSelector || spec.affinity) {
    if (requiredValues(spec, 'os').includes('windows') || spec.nodeSelector?.['node.kubernetes.io/windows-build'])
      return 'windows';
    if (requiredValues(spec, 'arch').some((arch) => arch !== 'amd64' && arch !== 'arm64')) return 'architecture';
  }
  return hasNameClash(spec) ? 'name-clash' : undefined;
}

const isPositive = (quantity: string | undefined): boolean => Number.parseFloat(quantity ?? '') > 0;

function isGuaranteed({ resources: { limits, requests } = {} }: WireContainer): boolean {
  return ['cpu', 'memory'].every((name) => {
    const limit = limits?.[name] ?? '0';
    return isPositive(limit) && isSameAmount(requests?.[name] ?? limit, limit);
  });
}

function reactsToZero(pod: WirePodSpec, limit: Limit): boolean {
  const { type, min = {}, max = {}, maxLimitRequestRatio = {} } = limit;
  // A pod with no limit at all is refused under a maximum, and the sidecar's zero would let it through.
  const isUnlimited = (name: string) => !workloadContainers(pod).some(({ resources }) => resources?.limits?.[name]);
  if (type === 'Pod') return Object.keys(max).some(isUnlimited);
  const defaultsOther = Object.keys({ ...limit.default, ...limit.defaultRequest }).some(
    (name) => name !== 'cpu' && name !== 'memory',
  );
  return (
    type === 'Container' &&
    (defaultsOther || [...Object.values(min), ...Object.values(maxLimitRequestRatio)].some(isPositive))
  );
}

function hasShortDeadline(pod: WirePodSpec, { spec }: Job): boolean {
  const rounds = Math.ceil((spec.completions ?? 1) / (spec.parallelism || 1));
  const jobNeeds = Math.max(SHORTEST_DEADLINE_SECONDS, rounds * SHORTEST_ROUND_SECONDS);
  const never = Number.POSITIVE_INFINITY;
  return (
    (spec.activeDeadlineSeconds ?? never) < jobNeeds || (pod.activeDeadlineSeconds ?? never) < SHORTEST_DEADLINE_SECONDS
  );
}

/** The Job controller adds up the restarts in all running pods, and a sidecar that crashes does so in each. */
function hasLowBackoffLimit({ restartPolicy }: WirePodSpec, { spec }: Job): boolean {
  const { parallelism = 1, completions = parallelism, backoffLimit = DEFAULT_BACKOFF_LIMIT } = spec;
  const needed = Math.max(DEFAULT_BACKOFF_LIMIT, Math.min(parallelism, completions) * RESTARTS_PER_RESCUE);
  return restartPolicy === 'OnFailure' && backoffLimit < needed;
}

/** A pod's termination messages share 12 KiB and have 4 KiB each at most, so a fourth container shortens them all. */
function reliesOnMessages(pod: WirePodSpec): boolean {
  const containers = workloadContainers(pod);
  const isChosen = ({ terminationMessagePath: path }: WireContainer) => path && path !== TERMINATION_MESSAGE_PATH;
  return containers.length >= 3 && containers.some(isChosen);
}

type Risk = [NoSidecarReason, (pod: WirePodSpec, job: Job, limitRanges: LimitRange[]) => boolean | undefined];

const RISKS: Risk[] = [
  ['pod-memory-limit', (pod) => isPositive(pod.resources?.limits?.memory)],
  ['guaranteed', (pod) => workloadContainers(pod).every(isGuaranteed)],
  [
    'limit-range',
    (pod, _job, ranges) => ranges.some(({ spec }) => spec?.limits?.some((limit) => reactsToZero(pod, limit))),
  ],
  [
    'failure-policy',
    (_, job) => job.spec.podFailurePolicy?.rules.some(({ onExitCodes }) => onExitCodes && !onExitCodes.containerName),
  ],
  ['backoff-limit', hasLowBackoffLimit],
  ['short-deadline', hasShortDeadline],
  ['short-grace-period', (pod) => (pod.terminationGracePeriodSeconds ?? 30) < SHORTEST_GRACE_SECONDS],
  ['runtime-class', (pod) => Boolean(pod.runtimeClassName)],
  ['shared-processes', (pod) => pod.shareProcessNamespace],
  ['termination-messages', reliesOnMessages],
  ['parallelism', (_, job) => (job.spec.parallelism ?? 1) > MOST_PARALLELISM],
];

/** Why `Auto` leaves the sidecar out, where `Always` would not. */
export const riskIn = (pod: WirePodSpec, job: Job, limitRanges: LimitRange[]): NoSidecarReason | undefined =>
  RISKS.find(([, applies]) => applies(pod, job, limitRanges))?.[0];
