import { setTimeout as sleep } from 'node:timers/promises';
import type { Resource } from '../../lib/kube/client.ts';
import { Informer } from '../../lib/kube/informer.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import type { Runtime } from '../runtime.ts';

/** All that is kept of an object: its identity, and one short flag. */
export interface Flagged<Flag> extends KubeObject {
  flag?: Flag | undefined;
}

// An upgrade may roll the service before its ClusterRole. The watch then goes on trying, and nothing waits for it.
const FIRST_LIST_MS = 3000;

/** Watches a resource across the cluster, and reports each object's flag as it is raised and lowered. */
export async function followFlags<T extends KubeObject, Flag>(
  { kube, metrics }: Runtime,
  resource: Resource,
  flagOf: (object: T) => Flag | undefined,
  onFlag: (object: KubeObject, flag: Flag, isRaised: boolean) => void,
): Promise<void> {
  const report = (object: Flagged<Flag> | undefined, isRaised: boolean) => {
    if (object?.flag) onFlag(object, object.flag, isRaised);
  };
  const informer = new Informer<Flagged<Flag>>(
    { resource },
    {
      trim: (object) => {
        const { name, namespace, uid, resourceVersion, creationTimestamp } = object.metadata;
        return { metadata: { name, namespace, uid, resourceVersion, creationTimestamp }, flag: flagOf(object as T) };
      },
      onChange: (object, before) => {
        if (object.flag === before?.flag) return;
        report(before, false);
        report(object, true);
      },
      onGone: (object) => report(object, false),
    },
  );
  await Promise.race([informer.start(kube, metrics), sleep(FIRST_LIST_MS, undefined, { ref: false })]);
}
