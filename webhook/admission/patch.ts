// Lists are patched entry by entry. A diff would go by position, and rewrite the user's init containers.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { isOurSidecar, workloadContainers } from '../../lib/kube/fields.ts';
import { POD_SPAN_ID } from '../../lib/kube/names.ts';
import type { StringMap } from '../../lib/kube/objects.ts';
import type { WireContainer, WirePod, WirePodSpec } from '../../lib/kube/wire.ts';
import { containerKey, deriveSpanId, formatTraceparent } from '../../lib/trace/ids.ts';
import type { Plan } from './decide.ts';
import { otelEnvChange } from './otel-env.ts';
import { ADMITTED_AS, placeAmong, sharedUser, TOKEN_VOLUME, tokenVolume, userFor } from './sidecar.ts';

const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

function append(path: string, list: unknown[] | undefined, values: unknown[]): Operation[] {
  if (values.length === 0) return [];
  return list ? values.map((value) => add(`${path}/-`, value)) : [add(path, values)];
}

// This stays small, as it holds only the names of our own label and annotations.
const escapedNames = new Map<string, string>();

function escaped(name: string): string {
  const known = escapedNames.get(name) ?? jsonPatch.escapePathComponent(name);
  escapedNames.set(name, known);
  return known;
}

function setEntries(path: string, present: StringMap | undefined, wanted: StringMap): Operation[] {
  const names = Object.keys(wanted);
  if (!present) return names.length > 0 ? [add(path, wanted)] : [];
  return names
    .filter((name) => present[name] !== wanted[name])
    .map((name) => add(`${path}/${escaped(name)}`, wanted[name]));
}

/** The span IDs of the pod that this one was copied from, or its own on a second pass. */
function earlierSpanIds({ metadata, spec }: WirePod): string[] {
  const inSpec = spec.initContainers?.find(isOurSidecar)?.env?.find(({ name }) => name === ADMITTED_AS)?.value;
  return [metadata.annotations?.[POD_SPAN_ID], inSpec].filter((id) => id !== undefined);
}

function traceparentPatch(path: string, { name, env }: WireContainer, plan: Plan, earlier: string[]): Operation[] {
  const spanIdUnder = (podSpanId: string) => deriveSpanId(podSpanId, containerKey(name));
  const sampled = plan.traceparent === 'sampled';
  const value =
    plan.traceparent && formatTraceparent({ traceId: plan.traceId, spanId: spanIdUnder(plan.podSpanId), sampled });
  // The last entry of a name wins. A plain loop is faster than `findLastIndex` on a long list.
  let index = (env?.length ?? 0) - 1;
  while (index >= 0 && env?.[index]?.name !== 'TRACEPARENT') index--;
  if (index < 0) return append(`${path}/env`, env, value ? [{ name: 'TRACEPARENT', value }] : []);
  const present = env?.[index]?.value;
  const isOurs = earlier.some((id) => present?.includes(`-${spanIdUnder(id)}-`));
  if (!isOurs || present === value) return [];
  return [value ? add(`${path}/env/${index}/value`, value) : { op: 'remove', path: `${path}/env/${index}` }];
}

function envPatch(path: string, container: WireContainer, plan: Plan, earlier: string[]): Operation[] {
  const change = otelEnvChange(container, plan.otelEnv);
  if (!change) return traceparentPatch(path, container, plan, earlier);
  const { env = [] } = container;
  const { stale, missing } = change;
  const indexes = env.flatMap((each, index) => (stale.has(each) ? index : []));
  const after =
    missing.length > 0 || container.env ? [...env.filter((each) => !stale.has(each)), ...missing] : undefined;
  return [
    ...indexes.reverse().map((index): Operation => ({ op: 'remove', path: `${path}/env/${index}` })),
    ...append(`${path}/env`, container.env, missing),
    ...traceparentPatch(path, after ? { ...container, env: after } : container, plan, earlier),
  ];
}

function workloadPatch(
  pod: WirePod,
  list: 'initContainers' | 'containers',
  plan: Plan,
  earlier: string[],
): Operation[] {
  const patch: Operation[] = [];
  pod.spec[list]?.forEach((container, index) => {
    if (isOurSidecar(container)) return;
    const path = `/spec/${list}/${index}`;
    patch.push(...envPatch(path, container, plan, earlier));
    if (plan.failureLogs && container.terminationMessagePolicy !== 'FallbackToLogsOnError') {
      patch.push(add(`${path}/terminationMessagePolicy`, 'FallbackToLogsOnError'));
    }
  });
  return patch;
}

/** Other webhooks' changes to the sidecar stand, but for those that would block the pod or change its tokens' owner. */
function repairPatch(path: string, { restartPolicy, securityContext }: WireContainer, spec: WirePodSpec): Operation[] {
  const patch = restartPolicy === 'Always' ? [] : [add(`${path}/restartPolicy`, 'Always')];
  const workload = workloadContainers(spec);
  const user = securityContext?.runAsUser ?? spec.securityContext?.runAsUser;
  const isBlocked = user === 0 && securityContext?.runAsNonRoot;
  const runAsUser = sharedUser(spec, workload) || (isBlocked && userFor(spec, workload));
  if (!runAsUser || runAsUser === user) return patch;
  const context = `${path}/securityContext`;
  return [...patch, securityContext ? add(`${context}/runAsUser`, runAsUser) : add(context, { runAsUser })];
}

function sidecarPatch(spec: WirePodSpec, { sidecar, isRepeat }: Plan): Operation[] {
  const { initContainers, volumes } = spec;
  const added = sidecar ? append('/spec/volumes', volumes, [tokenVolume]) : [];
  if (!initContainers) return sidecar ? [add('/spec/initContainers', [sidecar]), ...added] : [];
  const index = initContainers.findIndex(isOurSidecar);
  const present = initContainers[index];
  const from = `/spec/initContainers/${index}`;
  const path = `/spec/initContainers/${placeAmong(initContainers.filter((each) => each !== present))}`;
  if (present && sidecar && isRepeat) {
    const repairs = repairPatch(from, present, spec);
    return placeAmong(initContainers) > index ? [...repairs, { op: 'move', from, path }] : repairs;
  }
  const volume = present ? (volumes?.findIndex(({ name }) => name === TOKEN_VOLUME) ?? -1) : -1;
  const patch: Operation[] = present ? [{ op: 'remove', path: from }] : [];
  if (volume >= 0) patch.push({ op: 'remove', path: `/spec/volumes/${volume}` });
  return sidecar ? [...patch, add(path, sidecar), ...added] : patch;
}

/** The sidecar's operations come last, because they shift the init containers' indexes that the others use. */
export function buildPatch(pod: WirePod, plan: Plan): Operation[] {
  const { metadata, spec } = pod;
  const earlier = earlierSpanIds(pod);
  const pullSecrets = plan.pullSecrets.filter((wanted) => !spec.imagePullSecrets?.some(({ name }) => name === wanted));
  return [
    ...setEntries('/metadata/annotations', metadata.annotations, plan.annotations),
    ...setEntries('/metadata/labels', metadata.labels, plan.labels),
    ...workloadPatch(pod, 'initContainers', plan, earlier),
    ...workloadPatch(pod, 'containers', plan, earlier),
    ...append(
      '/spec/imagePullSecrets',
      spec.imagePullSecrets,
      pullSecrets.map((name) => ({ name })),
    ),
    ...sidecarPatch(spec, plan),
  ];
}

/** Throws unless the patch applies, since `failurePolicy` does not cover one that fails. Changes `pod` in place. */
export function checkPatch(pod: WirePod, patch: Operation[]): void {
  // Values are emptied: only a path can fail, and validating the sidecar's value would double the cost.
  jsonPatch.applyPatch(
    pod,
    patch.map((operation) =>
      operation.op === 'add' ? add(operation.path, Array.isArray(operation.value) ? [] : null) : operation,
    ),
    true,
  );
}
