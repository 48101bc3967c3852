import type { KubeObject, StringMap } from '../../lib/kube/objects.ts';
import type { Runtime } from '../runtime.ts';
import { followFlags } from './flagged.ts';

export interface ResourceQuota extends KubeObject {
  spec?: { hard?: StringMap };
}

const GRANT_COUNTS = ['count/roles.rbac.authorization.k8s.io', 'count/rolebindings.rbac.authorization.k8s.io'];

/** It reads the spec, as the status follows only once the quota controller has counted. */
export const countsGrants = ({ spec }: ResourceQuota): boolean =>
  GRANT_COUNTS.some((name) => spec?.hard?.[name] !== undefined);

/** The namespaces in which a sidecar's Role or RoleBinding would take a place in a ResourceQuota. */
export class Quotas {
  readonly #runtime: Runtime;
  /** The UIDs of such quotas, by namespace. */
  readonly #rationing = new Map<string, Set<string>>();
  readonly #listeners: ((namespace: string) => void)[] = [];

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Resolves within a few seconds, even if the quotas cannot be read. */
  start(): Promise<void> {
    return followFlags(this.#runtime, 'resourcequotas', countsGrants, ({ metadata: { namespace, uid } }, _, counts) => {
      const uids = this.#rationing.get(namespace) ?? new Set();
      if (counts) uids.add(uid);
      else uids.delete(uid);
      if (uids.size > 0) this.#rationing.set(namespace, uids);
      else this.#rationing.delete(namespace);
      for (const listener of this.#listeners) listener(namespace);
    });
  }

  rationsGrants(namespace: string): boolean {
    return this.#rationing.has(namespace);
  }

  /** Calls back whenever `rationsGrants` may have changed for a namespace. */
  onChange(listener: (namespace: string) => void): void {
    this.#listeners.push(listener);
  }
}
