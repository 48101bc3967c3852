import type { Store } from './informer.ts';
import type { KubeObject } from './objects.ts';

/** Keeps what `trim` gives of each object, and nothing of an object for which it gives nothing. */
export class ObjectStore<Wire extends KubeObject, Kept> implements Store<Wire> {
  readonly #objects = new Map<string, Kept>();
  readonly #trim: (object: Wire) => Kept | undefined;
  readonly #onChange: (after: Kept | undefined, before: Kept | undefined, uid: string) => void;

  constructor(
    trim: (object: Wire) => Kept | undefined,
    onChange: (after: Kept | undefined, before: Kept | undefined, uid: string) => void,
  ) {
    this.#trim = trim;
    this.#onChange = onChange;
  }

  get size(): number {
    return this.#objects.size;
  }

  get(uid: string): Kept | undefined {
    return this.#objects.get(uid);
  }

  uids(): Iterable<string> {
    return this.#objects.keys();
  }

  put(object: Wire): void {
    this.#set(object.metadata.uid, this.#trim(object));
  }

  remove(object: Wire): void {
    this.vanish(object.metadata.uid);
  }

  vanish(uid: string): void {
    this.#set(uid, undefined);
  }

  #set(uid: string, after: Kept | undefined): void {
    const before = this.#objects.get(uid);
    if (after === undefined) this.#objects.delete(uid);
    else this.#objects.set(uid, after);
    if (after !== before) this.#onChange(after, before, uid);
  }
}
