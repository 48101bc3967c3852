import { hash } from 'node:crypto';
import type { KubeObject, OwnerReference } from '../../../lib/kube/objects.ts';

export const MANAGED_BY = 'app.kubernetes.io/managed-by';
const SERVICE_ACCOUNT = 'tracepusher/service-account';
const RBAC = 'rbac.authorization.k8s.io';

export interface Role extends KubeObject {
  rules?: { resourceNames?: string[] }[] | null;
}

export interface Grantee {
  namespace: string;
  serviceAccount: string;
}

/** A ServiceAccount's name may be as long as a Role's, so it cannot be part of one. */
export const grantName = ({ serviceAccount }: Grantee): string =>
  `jobtracer-watch-${hash('sha256', serviceAccount).slice(0, 16)}`;

export function granteeOf({ metadata }: KubeObject): Grantee | undefined {
  const grantee = { namespace: metadata.namespace, serviceAccount: metadata.annotations?.[SERVICE_ACCOUNT] ?? '' };
  return grantName(grantee) === metadata.name ? grantee : undefined;
}

export const podsIn = (role: Role | undefined): string[] =>
  role?.rules?.flatMap((rule) => rule.resourceNames ?? ['*']) ?? [];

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
