import type { Selection } from '../../lib/kube/client.ts';
import type { Informer } from '../../lib/kube/informer.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { informerOf, type Runtime, type WatchOptions } from '../runtime.ts';
import type { Holder, Memory } from './memory.ts';
import { sizeOf } from './size.ts';

interface Options<Wire, Kept> {
  trim(object: Wire): Kept;
  onChange?(namespace: string, after: Kept | undefined, before: Kept | undefined): void;
  /** Whether the object stays even when its namespace is shed. */
  isEssential?(object: Kept): boolean;
  watch?: WatchOptions;
}

// Its places in the two indexes.
const ENTRY_BYTES = 160;

const namespaceOf = ({ metadata }: KubeObject): string => metadata.namespace ?? metadata.name;

/** The trimmed objects of one resource, by UID and by namespace. They count toward their namespace's memory. */
export class NamespacedCache<Wire extends KubeObject, Kept extends KubeObject = Wire> implements Holder {
  readonly #memory: Memory;
  readonly #options: Options<Wire, Kept>;
  readonly #store: ObjectStore<Wire, Kept>;
  readonly #informer: Informer<Wire>;
  readonly #byNamespace = new Map<string, Map<string, Kept>>();
  readonly #incomplete = new Set<string>();

  constructor(runtime: Runtime, memory: Memory, selection: Selection, options: Options<Wire, Kept>) {
    this.#memory = memory;
    this.#options = options;
    this.#store = new ObjectStore(options.trim, (after, before, uid) => this.#index(after, before, uid));
    this.#informer = informerOf(runtime, selection, this.#store, options.watch);
    runtime.metrics.held(selection.resource, () => this.#store.size);
  }

  start(): Promise<void> {
    return this.#informer.start();
  }

  get(uid: string): Kept | undefined {
    return this.#store.get(uid);
  }

  in(namespace: string): Kept[] {
    return [...(this.#byNamespace.get(namespace)?.values() ?? [])];
  }

  namespaces(): Iterable<string> {
    return this.#byNamespace.keys();
  }

  evict(namespace: string, isEnough: () => boolean): void {
    for (const object of this.in(namespace).reverse()) {
      if (isEnough()) return;
      if (this.#options.isEssential?.(object)) continue;
      this.#incomplete.add(namespace);
      this.#store.vanish(object.metadata.uid);
    }
  }

  /** Reads again what `evict` dropped. */
  async restore(namespace: string): Promise<void> {
    if (!this.#incomplete.delete(namespace)) return;
    await this.#informer.relist(namespace).catch((error) => {
      this.#incomplete.add(namespace);
      throw error;
    });
  }

  #index(after: Kept | undefined, before: Kept | undefined, uid: string): void {
    const namespace = namespaceOf((after ?? before) as Kept);
    const objects = this.#byNamespace.get(namespace) ?? new Map<string, Kept>();
    if (after) objects.set(uid, after);
    else objects.delete(uid);
    if (objects.size > 0) this.#byNamespace.set(namespace, objects);
    else this.#byNamespace.delete(namespace);
    const bytesOf = (object: Kept | undefined) => (object ? ENTRY_BYTES + sizeOf(object) : 0);
    this.#memory.charge(namespace, bytesOf(after) - bytesOf(before));
    this.#options.onChange?.(namespace, after, before);
    if (after) this.#memory.enforce();
  }
}
