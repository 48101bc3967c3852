import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Due, Taken } from './source.ts';

// Collectors refuse messages over 4 MiB, and proxies often over 1 MiB. Smaller ones also keep admission responsive.
export const BATCH_BYTES = 512 * 1024;
const SMALL_BATCH_BYTES = 32 * 1024;
const GROWTH = 1.25;

/**
 * A request that is never answered may be too large as well: for a slow network, or for a proxy that just hangs up.
 * The size grows back, so that one huge item or one outage does not slow the queue for good.
 */
export function nextBatchBytes(limit: number, sent: number, outcome: Outcome): number {
  const halved = Math.min(limit, sent) / 2;
  if (outcome.kind === 'too-large') return halved;
  if (outcome.kind === 'retry' && outcome.cause === 'unreachable')
    return Math.min(limit, Math.max(halved, SMALL_BATCH_BYTES));
  return outcome.kind === 'accepted' && sent >= limit ? Math.min(sent * GROWTH, BATCH_BYTES) : limit;
}

export interface Part<T, E> {
  entry: E;
  taken: Taken<T>;
  /** Whether the key has due items that this request lacks. */
  hasMore: boolean;
}

/** The content of one request, while it is put together. */
export class Batch<T, E extends { key: string }> {
  readonly parts: Part<T, E>[] = [];
  readonly items: T[] = [];
  bytes = 0;
  readonly #mostBytes: number;
  readonly #mostItems: number;
  readonly #estimateBytes: (item: T) => number;

  constructor(mostBytes: number, mostItems: number, estimateBytes: (item: T) => number) {
    this.#mostBytes = mostBytes;
    this.#mostItems = mostItems;
    this.#estimateBytes = estimateBytes;
  }

  get isFull(): boolean {
    return this.bytes >= this.#mostBytes || this.items.length >= this.#mostItems;
  }

  /** Takes what fits, of a key that has `dueCount` items in all. An item goes if there is any room, so none is too large to try. */
  take(entry: E, { items, ids }: Due<T>, dueCount: number): void {
    let { bytes } = this;
    let count = 0;
    const most = Math.min(items.length, this.#mostItems - this.items.length);
    while (count < most && bytes < this.#mostBytes) bytes += this.#estimateBytes(items[count++] as T);
    const taken = { key: entry.key, items: items.slice(0, count), ids: ids.slice(0, count) };
    this.bytes = bytes;
    this.items.push(...taken.items);
    this.parts.push({ entry, taken, hasMore: count < dueCount });
  }
}
