import { sleep } from '../../lib/clock.ts';
import type { KubeObject, StringMap } from '../../lib/kube/objects.ts';
import type { Runtime } from '../runtime.ts';
import { FIRST_LIST_MS } from './flagged.ts';
import type { Memory } from './memory.ts';
import { NamespacedCache } from './namespaced-cache.ts';
import { trimMetadata } from './trim-metadata.ts';

export interface ResourceQuota extends KubeObject {
  spec?: { hard?: StringMap };
}

const GRANT_COUNTS = ['count/roles.rbac.authorization.k8s.io', 'count/rolebindings.rbac.authorization.k8s.io'];

/** It reads the spec, as the status follows only once the quota controller has counted. */
export const countsGrants = ({ spec }: ResourceQuota): boolean =>
  GRANT_COUNTS.some((name) => spec?.hard?.[name] !== undefined);

/** The namespaces in which a sidecar's Role or RoleBinding would take a place in a ResourceQuota. */
export class Quotas {
  readonly cache: NamespacedCache<ResourceQuota, KubeObject & { countsGrants: boolean }>;
  readonly #runtime: Runtime;

  /** `onChange` is called whenever `rationsGrants` may have changed for a namespace. */
  constructor(runtime: Runtime, memory: Memory, onChange: (namespace: string) => void) {
    this.#runtime = runtime;
    this.cache = new NamespacedCache(
      runtime,
      memory,
      { resource: 'resourcequotas' },
      {
        trim: (quota) => ({ metadata: trimMetadata(quota.metadata), countsGrants: countsGrants(quota) }),
        onChange: (namespace, after, before) =>
          Boolean(after?.countsGrants) !== Boolean(before?.countsGrants) && onChange(namespace),
      },
    );
  }

  /** Resolves within a few seconds, even if the quotas cannot be read. */
  async start(): Promise<void> {
    await Promise.race([this.cache.start(), sleep(this.#runtime.clock, FIRST_LIST_MS)]);
  }

  rationsGrants(namespace: string): boolean {
    return this.cache.in(namespace).some((quota) => quota.countsGrants);
  }
}
