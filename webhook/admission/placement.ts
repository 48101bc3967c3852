// Whether a pod may go to a node that cannot run the sidecar. Admission comes before the node is chosen.
import type { StringMap } from '../../lib/kube/objects.ts';
import type { Affinity, Toleration } from '../../lib/kube/wire.ts';
import { VIRTUAL_TAINTS, VIRTUAL_TYPE } from '../cache/nodes.ts';
import { firstOf, type NoSidecarReason } from './reasons.ts';
import type { Candidate } from './risks.ts';

function byLabel(label: string, value: string): NoSidecarReason | undefined {
  const name = label.replace(/^beta\./, '');
  if (name === 'node.kubernetes.io/windows-build' || (name === 'kubernetes.io/os' && value === 'windows'))
    return 'windows';
  if (name === 'kubernetes.io/arch' && value !== 'amd64' && value !== 'arm64') return 'architecture';
  return label === 'type' && value === VIRTUAL_TYPE ? 'virtual-node' : undefined;
}

const byLabels = (labels: [string, string][]): NoSidecarReason | undefined =>
  labels.map(([label, value]) => byLabel(label, value)).reduce(firstOf, undefined);

export const bySelector = (selector: StringMap): NoSidecarReason | undefined => byLabels(Object.entries(selector));

export function byAffinity({ nodeAffinity }: Affinity): NoSidecarReason | undefined {
  const terms = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const wanted = terms.flatMap((term) => term.matchExpressions ?? []).filter(({ operator }) => operator === 'In');
  return byLabels(wanted.flatMap(({ key, values = [] }) => values.map((value): [string, string] => [key, value])));
}

export const isAmong = (nodes: Map<string, string>, name: string): boolean =>
  nodes.values().some((each) => each === name);

/** A toleration with no key matches every taint, which matters only in a cluster that has a virtual node. */
export const toleratesVirtualNode = (tolerations: Toleration[], { spec, unfitNodes }: Candidate): boolean =>
  tolerations.some(({ key, effect }) =>
    key
      ? VIRTUAL_TAINTS.includes(key)
      : (effect || 'NoSchedule') === 'NoSchedule' && !spec.nodeName && unfitNodes.virtual.size > 0,
  );

export const mayMeetOldKubelet = ({ spec: { nodeName }, unfitNodes: { old } }: Candidate): boolean =>
  old.size > 0 && (!nodeName || isAmong(old, nodeName));
