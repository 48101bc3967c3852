const ENTRY_BYTES = 96;
const FULL_AFTER_DROPPING = 0.95;

/** A map that holds at most `mostBytes`, by dropping the entries that were set longest ago. */
export class BoundedMap<V> {
  readonly #entries = new Map<string, { value: V; bytes: number }>();
  readonly #mostBytes: number;
  readonly #bytesOf: (value: V) => number;
  #bytes = 0;

  /** `bytesOf` is for values that hold more than a number or a shared object. */
  constructor(mostBytes: number, bytesOf: (value: V) => number = () => 0) {
    this.#mostBytes = mostBytes;
    this.#bytesOf = bytesOf;
  }

  get(key: string): V | undefined {
    return this.#entries.get(key)?.value;
  }

  set(key: string, value: V): void {
    this.delete(key);
    const bytes = ENTRY_BYTES + 2 * key.length + this.#bytesOf(value);
    this.#entries.set(key, { value, bytes });
    this.#bytes += bytes;
    if (this.#bytes <= this.#mostBytes) return;
    // Finding the oldest entry means passing over the places of dropped ones, so several go at a time.
    for (const oldest of this.#entries.keys()) {
      if (this.#bytes <= this.#mostBytes * FULL_AFTER_DROPPING) return;
      this.delete(oldest);
    }
  }

  /** Gives the value that it removed. */
  delete(key: string): V | undefined {
    const entry = this.#entries.get(key);
    this.#entries.delete(key);
    this.#bytes -= entry?.bytes ?? 0;
    return entry?.value;
  }
}
