// Why a sidecar could change what happens to a Job: from the pod's fields, its Job, and its namespace.
import { isOurSidecar } from '../../lib/kube/fields.ts';
import type { Job, Limit, LimitRange } from '../../lib/kube/objects.ts';
import type { WireContainer, WirePod } from '../../lib/kube/wire.ts';
import { reasonInFields, reasonInSecurity } from './fields.ts';
import { firstOf, isObstacle, type NoSidecarReason } from './reasons.ts';
import { type Candidate, isPositive, SHORTEST_DEADLINE_SECONDS } from './risks.ts';
import { holdsSecret } from './secrets.ts';

export interface Surroundings {
  limitRanges: LimitRange[];
  /** Whether a ResourceQuota counts the namespace's Roles or RoleBindings. */
  rationsGrants: boolean;
}

const MOST_PARALLELISM = 100;
const SHORTEST_ROUND_SECONDS = 60;
const APP_ARMOR = 'container.apparmor.security.beta.kubernetes.io/';

function reactsToZero(workload: WireContainer[], limit: Limit): boolean {
  const { type, min = {}, max = {}, maxLimitRequestRatio = {} } = limit;
  // A pod with no limit at all is refused under a maximum, and the sidecar's zero would let it through.
  const isUnlimited = (name: string) => !workload.some(({ resources }) => resources?.limits?.[name]);
  if (type === 'Pod') return Object.keys(max).some(isUnlimited);
  const defaultsOther = Object.keys({ ...limit.default, ...limit.defaultRequest }).some(
    (name) => name !== 'cpu' && name !== 'memory',
  );
  return (
    type === 'Container' &&
    (defaultsOther || [...Object.values(min), ...Object.values(maxLimitRequestRatio)].some(isPositive))
  );
}

function reasonInNamespace({ workload }: Candidate, namespace: Surroundings): NoSidecarReason | undefined {
  if (namespace.limitRanges.some(({ spec }) => spec?.limits?.some((limit) => reactsToZero(workload, limit))))
    return 'limit-range';
  return namespace.rationsGrants ? 'role-quota' : undefined;
}

function reasonInJob({ spec }: Job): NoSidecarReason | undefined {
  const { completions = 1, parallelism = 1, activeDeadlineSeconds = Number.POSITIVE_INFINITY } = spec;
  if (spec.podFailurePolicy?.rules.some(({ onExitCodes }) => onExitCodes)) return 'failure-policy';
  const rounds = Math.ceil(completions / (parallelism || 1));
  if (activeDeadlineSeconds < Math.max(SHORTEST_DEADLINE_SECONDS, rounds * SHORTEST_ROUND_SECONDS))
    return 'short-deadline';
  return parallelism > MOST_PARALLELISM ? 'parallelism' : undefined;
}

/** The API server copies these annotations into the containers' fields only after admission. */
function reasonInAnnotations({ metadata: { annotations } }: WirePod): NoSidecarReason | undefined {
  for (const name in annotations) {
    if (name.startsWith(APP_ARMOR) && annotations[name]?.startsWith('localhost/')) return 'local-profile';
  }
  return undefined;
}

/** On reinvocation, what later webhooks have made of the sidecar. */
function reasonInSidecar(candidate: Candidate): NoSidecarReason | undefined {
  const { resources, securityContext } = candidate.spec.initContainers?.find(isOurSidecar) ?? {};
  const amounts = [resources?.requests, resources?.limits].flatMap((each) => Object.values(each ?? {}));
  if (amounts.some(isPositive)) return 'resources-rewritten';
  return securityContext && reasonInSecurity(securityContext, candidate);
}

/** The first reason that applies, in the order of `reasons.ts`. */
export function predict(
  pod: WirePod,
  candidate: Candidate,
  namespace: Surroundings,
  isRepeat: boolean,
): NoSidecarReason | undefined {
  const inFields = reasonInFields(candidate);
  if (inFields && isObstacle(inFields)) return inFields;
  if (holdsSecret(pod)) return 'secret-in-spec';
  return [
    reasonInJob(candidate.job),
    reasonInNamespace(candidate, namespace),
    reasonInAnnotations(pod),
    isRepeat ? reasonInSidecar(candidate) : undefined,
  ].reduce(firstOf, inFields);
}
