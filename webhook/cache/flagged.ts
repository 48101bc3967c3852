import { sleep } from '../../lib/clock.ts';
import type { Resource } from '../../lib/kube/client.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { informerOf, type Runtime } from '../runtime.ts';

/** All that is kept of an object that has a flag. Of the others nothing is kept. */
export interface Flagged<Flag> extends KubeObject {
  flag: Flag;
}

// An upgrade may roll the service before its ClusterRole. The watch then goes on trying, and nothing waits for it.
export const FIRST_LIST_MS = 3000;

/** Watches a resource across the cluster, and reports each object's flag as it is raised and lowered. */
export async function followFlags<T extends KubeObject, Flag>(
  runtime: Runtime,
  resource: Resource,
  flagOf: (object: T) => Flag | undefined,
  onFlag: (object: KubeObject, flag: Flag, isRaised: boolean) => void,
): Promise<void> {
  function trim(object: T): Flagged<Flag> | undefined {
    const { name, namespace, uid, creationTimestamp } = object.metadata;
    const flag = flagOf(object);
    return flag ? { metadata: { name, namespace, uid, creationTimestamp }, flag } : undefined;
  }
  const store = new ObjectStore(trim, (after, before) => {
    if (after?.flag === before?.flag) return;
    if (before) onFlag(before, before.flag, false);
    if (after) onFlag(after, after.flag, true);
  });
  await Promise.race([informerOf(runtime, { resource }, store).start(), sleep(runtime.clock, FIRST_LIST_MS)]);
}
