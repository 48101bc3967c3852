// The limits on what `explain` reads, over all of its files together. Below them, its time is linear in the input.

export const MOST_BYTES = 16 * 1024 * 1024;
export const MOST_VALUES = 1_000_000;
export const MOST_DEPTH = 100;
export const MOST_WORKLOADS = 10_000;

export const SIZE_LIMIT = `${MOST_BYTES / 1024 / 1024} MiB`;

/** Counts values and the bytes of their text. A part that is reached several times, as by an alias, counts each time. */
export class Allowance {
  #bytes = MOST_BYTES;
  #values = MOST_VALUES;
  readonly #counted: string;

  /** `counted` begins the error's sentence, by saying what is too large. */
  constructor(counted: string) {
    this.#counted = counted;
  }

  /** Throws as soon as a limit is passed, and names `place`. */
  spend(value: unknown, place: string, key = '', depth = 1): void {
    this.#bytes -= Buffer.byteLength(key) + (typeof value === 'string' ? Buffer.byteLength(value) : 0);
    if (this.#bytes < 0) this.#refuse(place, SIZE_LIMIT);
    if (--this.#values < 0) this.#refuse(place, `${MOST_VALUES.toLocaleString('en')} values`);
    if (depth > MOST_DEPTH) this.#refuse(place, `${MOST_DEPTH} levels of nesting`);
    if (typeof value !== 'object' || value === null) return;
    if (Array.isArray(value)) for (const item of value) this.spend(item, place, '', depth + 1);
    else for (const [name, item] of Object.entries(value)) this.spend(item, place, name, depth + 1);
  }

  #refuse(place: string, limit: string): never {
    throw new Error(`${place}: ${this.#counted} is past the limit of ${limit}`);
  }
}

export const inputAllowance = (): Allowance => new Allowance('the input, with any aliases written out,');
