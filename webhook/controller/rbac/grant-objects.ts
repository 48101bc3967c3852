import { hash } from 'node:crypto';
import { isOurSidecar } from '../../../lib/kube/fields.ts';
import type { KubeObject, OwnerReference } from '../../../lib/kube/objects.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import { type PodRecord, tracingOf } from '../jobs/records.ts';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
const SERVICE_ACCOUNT = 'tracepusher/service-account';
const LONGEST_NAME = 253;
const RBAC = 'rbac.authorization.k8s.io';

interface Role extends KubeObject {
  rules?: { resourceNames?: string[] }[] | null;
}

export interface Grantee {
  namespace: string;
  serviceAccount: string;
}

/** A ServiceAccount's name may be as long as a Role's, so it cannot be part of one. */
export const grantName = ({ serviceAccount }: Grantee): string =>
  `jobtracer-watch-${hash('sha256', serviceAccount).slice(0, 16)}`;

/** All that is kept of a Role or a binding, which a tenant may have made or edited. */
export interface Seen extends Grantee {
  version: number;
  /** A digest of the pods that a Role names. */
  pods: string;
}

export const digestOf = (pods: string[]): string => hash('sha256', pods.join(), 'base64');

/** Nothing, for an object that is not one of our grants. */
export function trimGrant({ metadata, rules }: Role): Seen | undefined {
  const serviceAccount = metadata.annotations?.[SERVICE_ACCOUNT] ?? '';
  const grantee = { namespace: metadata.namespace, serviceAccount };
  if (serviceAccount.length > LONGEST_NAME || grantName(grantee) !== metadata.name) return undefined;
  const pods = digestOf(rules?.flatMap((rule) => rule.resourceNames ?? ['*']) ?? []);
  return { ...grantee, version: Number(metadata.resourceVersion), pods };
}

/** A sidecar that lost its `restartPolicy` must see its pod in order to leave, even if the Job is no longer traced. */
export function needsGrant(record: PodRecord): boolean {
  const { history, job } = record;
  const sidecar = history.pod.spec.initContainers?.find(isOurSidecar);
  if (!sidecar || podHasEnded(history) || !admittedSpanId(history.pod, job.uid)) return false;
  return tracingOf(record) !== undefined || sidecar.restartPolicy !== 'Always';
}

/** The owner is our ClusterRole, so that uninstalling jobtracer takes every grant with it. */
function metadataFor(grantee: Grantee, owner: OwnerReference) {
  return {
    name: grantName(grantee),
    labels: { [MANAGED_BY]: 'jobtracer' },
    annotations: { [SERVICE_ACCOUNT]: grantee.serviceAccount },
    ownerReferences: [owner],
  };
}

export const ownerReference = ({ metadata: { name, uid } }: KubeObject): OwnerReference => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRole',
  name,
  uid,
});

export function roleFor(grantee: Grantee, pods: string[], owner: OwnerReference) {
  // A rule with no names would grant every pod.
  const rules =
    pods.length > 0 ? [{ apiGroups: [''], resources: ['pods'], verbs: ['watch'], resourceNames: pods }] : [];
  return { metadata: metadataFor(grantee, owner), rules };
}

export function bindingFor(grantee: Grantee, owner: OwnerReference) {
  return {
    metadata: metadataFor(grantee, owner),
    roleRef: { apiGroup: RBAC, kind: 'Role', name: grantName(grantee) },
    subjects: [{ kind: 'ServiceAccount', name: grantee.serviceAccount, namespace: grantee.namespace }],
  };
}
