// Lists are patched entry by entry. A diff would go by position, and rewrite the user's init containers.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { isOurSidecar, workloadContainers } from '../../lib/kube/fields.ts';
import { POD_SPAN_ID } from '../../lib/kube/names.ts';
import type { StringMap } from '../../lib/kube/objects.ts';
import type { WireContainer, WirePod, WirePodSpec } from '../../lib/kube/wire.ts';
import { containerKey, deriveSpanId, formatTraceparent } from '../../lib/trace/ids.ts';
import type { Plan } from './decide.ts';
import { ADMITTED_AS, placeAmong, sharedUser, sidecarText, TOKEN_VOLUME, tokenVolume, userFor } from './sidecar.ts';

const TOKEN_VOLUME_TEXT = JSON.stringify(tokenVolume);

const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

function append(path: string, list: unknown[] | undefined, values: unknown[]): Operation[] {
  if (values.length === 0) return [];
  return list ? values.map((value) => add(`${path}/-`, value)) : [add(path, values)];
}

// Only our own few label and annotation names come here.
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
  const index = env?.findLastIndex((entry) => entry.name === 'TRACEPARENT') ?? -1;
  if (index < 0) return append(`${path}/env`, env, value ? [{ name: 'TRACEPARENT', value }] : []);
  const present = env?.[index]?.value;
  const isOurs = earlier.some((id) => present?.includes(`-${spanIdUnder(id)}-`));
  if (!isOurs || present === value) return [];
  return [value ? add(`${path}/env/${index}/value`, value) : { op: 'remove', path: `${path}/env/${index}` }];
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
    patch.push(...traceparentPatch(path, container, plan, earlier));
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

/** The sidecar comes last, as it moves the init containers that the other operations point at. */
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

/** The same as `JSON.stringify`, but what is alike in every patch is serialised only once. */
export function patchText(patch: Operation[], { sidecar }: Plan): string {
  const textOf = (value: unknown): string => {
    if (value === tokenVolume) return TOKEN_VOLUME_TEXT;
    if (sidecar && value === sidecar) return sidecarText(sidecar);
    return Array.isArray(value) && value[0] === sidecar ? `[${textOf(sidecar)}]` : JSON.stringify(value);
  };
  // No path needs escaping: each is made of field names, indexes, and our own label and annotation names.
  const texts = patch.map((each) =>
    each.op === 'add' ? `{"op":"add","path":"${each.path}","value":${textOf(each.value)}}` : JSON.stringify(each),
  );
  return `[${texts.join()}]`;
}

/** Throws unless the patch applies strictly, since `failurePolicy` does not cover one that fails. Changes `pod` in place. */
export function checkPatch(pod: WirePod, patch: Operation[]): void {
  // Only the paths can fail, none leads into an added value, and walking the sidecar's would double the cost.
  jsonPatch.applyPatch(
    pod,
    patch.map((operation) => (operation.op === 'add' ? add(operation.path, null) : operation)),
    true,
  );
}
