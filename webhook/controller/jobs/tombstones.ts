import { BoundedMap } from '../../../lib/bounded-map.ts';

/** A UID, and its place in two tables that may be half empty. */
export const TOMBSTONE_BYTES = 200;
const DELETED_BYTES = 8 * 1024 * 1024;

interface Group {
  namespace: string;
  uids: Set<string>;
}

/** The Jobs of which nothing more will be sent. Knowing their UIDs keeps their pods from being taken for orphans. */
export class Tombstones {
  readonly #charge: (namespace: string, bytes: number) => void;
  readonly #byNamespace = new Map<string, Group>();
  readonly #byUid = new Map<string, Group>();
  /** A Job's pods are deleted some time after it. */
  readonly #deleted = new BoundedMap<true>(DELETED_BYTES);

  constructor(charge: (namespace: string, bytes: number) => void) {
    this.#charge = charge;
  }

  get size(): number {
    return this.#byUid.size;
  }

  /** Those that are still in the cluster. */
  uids(): Iterable<string> {
    return this.#byUid.keys();
  }

  has(uid: string): boolean {
    return this.#byUid.has(uid);
  }

  wasDeleted(uid: string): boolean {
    return this.#deleted.get(uid) === true;
  }

  add(uid: string, namespace: string): void {
    const group = this.#byNamespace.get(namespace) ?? { namespace, uids: new Set() };
    this.#byNamespace.set(namespace, group);
    this.#byUid.set(uid, group);
    group.uids.add(uid);
    this.#charge(namespace, TOMBSTONE_BYTES);
  }

  addDeleted(uid: string): void {
    this.#remove(uid);
    this.#deleted.set(uid, true);
  }

  evict(namespace: string, isEnough: () => boolean): void {
    for (const uid of this.#byNamespace.get(namespace)?.uids ?? []) {
      if (isEnough()) return;
      this.#remove(uid);
    }
  }

  #remove(uid: string): void {
    const group = this.#byUid.get(uid);
    if (!group) return;
    this.#byUid.delete(uid);
    group.uids.delete(uid);
    if (group.uids.size === 0) this.#byNamespace.delete(group.namespace);
    this.#charge(group.namespace, -TOMBSTONE_BYTES);
  }
}
