// Lists are patched entry by entry. A diff would go by position, and rewrite the user's init containers.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { isOurSidecar } from '../../lib/kube/fields.ts';
import { POD_SPAN_ID } from '../../lib/kube/names.ts';
import type { StringMap } from '../../lib/kube/objects.ts';
import type { WireContainer, WirePod, WirePodSpec } from '../../lib/kube/wire.ts';
import { containerKey, deriveSpanId, formatTraceparent } from '../../lib/trace/ids.ts';
import type { Plan } from './decide.ts';
import { ADMITTED_AS, TOKEN_VOLUME, tokenVolume, userFor } from './sidecar.ts';

const add = (path: string, value: unknown): Operation => ({ op: 'add', path, value });

function append(path: string, list: unknown[] | undefined, values: unknown[]): Operation[] {
  if (values.length === 0) return [];
  return list ? values.map((value) => add(`${path}/-`, value)) : [add(path, values)];
}

function setEntries(path: string, present: StringMap | undefined, wanted: StringMap): Operation[] {
  const changed = Object.keys(wanted).filter((name) => present?.[name] !== wanted[name]);
  if (!present) return changed.length > 0 ? [add(path, wanted)] : [];
  return changed.map((name) => add(`${path}/${jsonPatch.escapePathComponent(name)}`, wanted[name]));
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
  return (pod.spec[list] ?? []).flatMap((container, index) => {
    if (isOurSidecar(container)) return [];
    const path = `/spec/${list}/${index}`;
    const patch = traceparentPatch(path, container, plan, earlier);
    if (plan.failureLogs && container.terminationMessagePolicy !== 'FallbackToLogsOnError') {
      patch.push(add(`${path}/terminationMessagePolicy`, 'FallbackToLogsOnError'));
    }
    return patch;
  });
}

/** Other webhooks' changes stand, but for those with which the sidecar would block the pod. */
function repairPatch(path: string, { restartPolicy, securityContext }: WireContainer, spec: WirePodSpec): Operation[] {
  const user = securityContext?.runAsNonRoot && securityContext.runAsUser === undefined && userFor(spec);
  return [
    ...(restartPolicy === 'Always' ? [] : [add(`${path}/restartPolicy`, 'Always')]),
    ...(user ? [add(`${path}/securityContext/runAsUser`, user)] : []),
  ];
}

function sidecarPatch(spec: WirePodSpec, { sidecar, isRepeat }: Plan): Operation[] {
  const index = spec.initContainers?.findIndex(isOurSidecar) ?? -1;
  const path = `/spec/initContainers/${index}`;
  const present = spec.initContainers?.[index];
  if (present && sidecar && isRepeat) return repairPatch(path, present, spec);
  const volume = spec.volumes?.findIndex(({ name }) => name === TOKEN_VOLUME) ?? -1;
  const patch: Operation[] = [];
  if (index >= 0) patch.push({ op: 'remove', path });
  if (index >= 0 && volume >= 0) patch.push({ op: 'remove', path: `/spec/volumes/${volume}` });
  if (!sidecar) return patch;
  patch.push(spec.initContainers ? add('/spec/initContainers/0', sidecar) : add('/spec/initContainers', [sidecar]));
  return patch.concat(append('/spec/volumes', spec.volumes, [tokenVolume]));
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

/** Throws unless the patch applies strictly, since `failurePolicy` does not cover one that fails. It spoils the pod. */
export function checkPatch(pod: WirePod, patch: Operation[]): void {
  // Only the paths can fail, none leads into an added value, and walking the sidecar's would double the cost.
  jsonPatch.applyPatch(
    pod,
    patch.map(({ op, path }) => ({ op, path, value: null }) as Operation),
    true,
  );
}
