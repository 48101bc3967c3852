// What a namespace would be like once the file is applied: what the cluster has, with the file's objects over it.

import { ENABLED_LABEL } from '../../lib/kube/names.ts';
import type { LimitRange, StringMap } from '../../lib/kube/objects.ts';
import type { WireMetadata, WireObject } from '../../lib/kube/wire.ts';
import { UNTOUCHED_REASONS } from '../../webhook/admission/reasons.ts';
import { type Node, noUnfitNodes, type UnfitNodes, unfitnessOf } from '../../webhook/cache/nodes.ts';
import { countsGrants, type ResourceQuota } from '../../webhook/cache/quotas.ts';
import { trimNamespace } from '../../webhook/cache/trim-settings.ts';
import {
  isExempt,
  type JobTracer,
  type NamespacePolicy,
  namespacePolicy,
} from '../../webhook/policy/namespace-policy.ts';
import { hasOptedOut, NAME_LABEL, selects } from '../../webhook/policy/namespace-selector.ts';
import { type Cluster, FORBIDDEN, unlessForbidden } from '../cluster.ts';
import type { Installation } from './installation.ts';
import type { Written } from './schemas.ts';
import { created, nameIn, storedLimitRange } from './simulate.ts';

/** The file's objects for one namespace. */
export interface Additions {
  namespace: Written<'Namespace'> | undefined;
  tracers: Written<'JobTracer'>[];
  limitRanges: Written<'LimitRange'>[];
  quotas: Written<'ResourceQuota'>[];
  accounts: Written<'ServiceAccount'>[];
}

interface ServiceAccount extends WireObject {
  automountServiceAccountToken?: boolean;
}

export interface Surroundings {
  policy: NamespacePolicy | undefined;
  namespaceLabels: StringMap;
  /** Why the namespace is not traced, where the service's table of reasons would mislead. */
  exception: { why: string; remedy: string } | undefined;
  limitRanges: LimitRange[];
  rationsGrants: boolean;
  /** The ServiceAccounts whose pods get no token unless they ask for one. */
  tokenless: Set<string>;
  unfitNodes: UnfitNodes;
  assumptions: string[];
}

const nodesByCluster = new WeakMap<Cluster, Promise<UnfitNodes | typeof FORBIDDEN>>();

/** The nodes are read once for all namespaces, and are not kept. */
function readNodes(cluster: Cluster): Promise<UnfitNodes | typeof FORBIDDEN> {
  const unfit = noUnfitNodes();
  const note = (node: Node) => {
    const kind = unfitnessOf(node);
    if (kind) unfit[kind].set(node.metadata.uid, node.metadata.name);
  };
  const reading =
    nodesByCluster.get(cluster) ?? cluster.kube.list({ resource: 'nodes' }, note).then(() => unfit, unlessForbidden);
  nodesByCluster.set(cluster, reading);
  return reading;
}

async function readNamespace(cluster: Cluster | undefined, namespace: string) {
  if (!cluster) return [FORBIDDEN, FORBIDDEN, FORBIDDEN, FORBIDDEN, FORBIDDEN] as const;
  return Promise.all([
    cluster.get<WireObject>('namespaces', undefined, namespace).catch(unlessForbidden),
    cluster.list<JobTracer>({ resource: 'jobtracers', namespace }).catch(unlessForbidden),
    cluster.list<LimitRange>({ resource: 'limitranges', namespace }).catch(unlessForbidden),
    cluster.list<ResourceQuota>({ resource: 'resourcequotas', namespace }).catch(unlessForbidden),
    cluster.list<ServiceAccount>({ resource: 'serviceaccounts', namespace }).catch(unlessForbidden),
  ]);
}

/** An object that is applied again keeps its age, and a new one is the youngest. */
function overlaid<T extends WireObject>(stored: T[] | typeof FORBIDDEN, written: T[]): T[] {
  const byName = new Map(stored === FORBIDDEN ? [] : stored.map((object) => [object.metadata.name, object]));
  const now = new Date().toISOString();
  for (const object of written) {
    const creationTimestamp = byName.get(object.metadata.name)?.metadata.creationTimestamp ?? now;
    byName.set(object.metadata.name, { ...object, metadata: { ...object.metadata, creationTimestamp } });
  }
  return [...byName.values()];
}

function exceptionFor(
  name: string,
  exists: boolean,
  labels: StringMap,
  { settings }: Installation,
): Surroundings['exception'] {
  if (isExempt(name, settings.namespace)) {
    return { why: `Jobs in ${name} are never traced.`, remedy: 'Run the Job in another namespace.' };
  }
  const { namespaceSelector } = settings;
  const isSelected = selects(namespaceSelector, labels);
  if (exists && namespaceSelector.text && !isSelected) {
    const cause = hasOptedOut(labels)
      ? `has the label ${ENABLED_LABEL}=false`
      : `does not match the service's selector, ${namespaceSelector.text}`;
    return { ...UNTOUCHED_REASONS['namespace-not-traced'], why: `The namespace has no JobTracer, and ${cause}.` };
  }
  if (exists || isSelected) return undefined;
  return { why: `There is no namespace ${name}.`, remedy: `Create it, with the label \`${ENABLED_LABEL}=true\`.` };
}

/** A namespace that does not exist yet is traced if the selector would match it, as when Helm is about to create it. */
function policyFor(metadata: WireMetadata, exists: boolean, tracers: JobTracer[], { settings }: Installation) {
  const isSelected = selects(settings.namespaceSelector, metadata.labels);
  if (isExempt(metadata.name, settings.namespace) || !(exists || isSelected)) return undefined;
  return namespacePolicy({ ...trimNamespace({ metadata }), metadata }, tracers, settings, isSelected ? 0 : undefined);
}

export async function surroundingsOf(
  name: string,
  additions: Additions,
  installation: Installation,
  cluster: Cluster | undefined,
): Promise<Surroundings> {
  const [stored, storedTracers, storedRanges, storedQuotas, storedAccounts] = await readNamespace(cluster, name);
  const nodes = cluster ? await readNodes(cluster) : FORBIDDEN;
  const written = additions.tracers.map((tracer) => ({
    ...tracer,
    metadata: { ...tracer.metadata, name: nameIn(tracer.metadata), namespace: name },
  }));
  const tracers = overlaid(storedTracers, written as JobTracer[]);
  const writtenLabels = additions.namespace?.metadata.labels;
  const labels = {
    ...(stored === FORBIDDEN ? { [ENABLED_LABEL]: 'true' } : stored?.metadata.labels),
    ...writtenLabels,
    [NAME_LABEL]: name,
  };
  const exists = Boolean(stored ?? additions.namespace);
  const policy = policyFor(created({ name, labels }, name, ''), exists, tracers, installation);

  const labelDecides = !policy?.tracer?.spec?.collectorEndpoint?.trim() && writtenLabels?.[ENABLED_LABEL] === undefined;
  const unread = (what: string) => (cluster ? `you may not read ${what}` : 'no cluster was asked');
  const assumptions = [
    !exists && `The namespace ${name} will be created with no labels: it does not exist yet.`,
    stored === FORBIDDEN &&
      labelDecides &&
      `The namespace ${name} has the label ${ENABLED_LABEL}=true: ${unread('it')}.`,
    storedTracers === FORBIDDEN && `The cluster has no JobTracer in ${name}: ${unread('them')}.`,
    storedRanges === FORBIDDEN && `The cluster has no LimitRange in ${name}: ${unread('them')}.`,
    storedQuotas === FORBIDDEN && `The cluster has no ResourceQuota on Roles in ${name}: ${unread('them')}.`,
    storedAccounts === FORBIDDEN && `No ServiceAccount in ${name} turns its token off: ${unread('them')}.`,
    nodes === FORBIDDEN && `Every node can run a native sidecar: ${unread('them')}.`,
    !installation.breakers && `Injection has not backed off in ${name}: ${unread("jobtracer's state")}.`,
  ];
  const placed = <T extends { metadata: Written<'Job'>['metadata'] }>(object: T) => ({
    ...object,
    metadata: created(object.metadata, name, ''),
  });
  const accounts = overlaid<ServiceAccount>(storedAccounts, additions.accounts.map(placed));
  const tokenless = accounts.filter((account) => account.automountServiceAccountToken === false);
  return {
    policy,
    namespaceLabels: labels,
    exception: exceptionFor(name, exists, labels, installation),
    limitRanges: overlaid(storedRanges, additions.limitRanges.map(storedLimitRange)),
    rationsGrants: overlaid<ResourceQuota>(storedQuotas, additions.quotas.map(placed)).some(countsGrants),
    tokenless: new Set(tokenless.map(({ metadata }) => metadata.name)),
    unfitNodes: nodes === FORBIDDEN ? noUnfitNodes() : nodes,
    assumptions: policy ? assumptions.filter((each) => each !== false) : [],
  };
}
