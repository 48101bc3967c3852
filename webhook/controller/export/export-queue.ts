import { type Clock, sleep } from '../../../lib/clock.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import { messageOf } from '../../../lib/text.ts';
import type { Span } from '../../../lib/trace/span.ts';
import { log } from '../../log.ts';
import type { CollectorClient } from './collector-client.ts';

export interface Parcel<T> {
  item: T;
  spans: Span[];
  /** One for each span. */
  keys: string[];
}

export interface Courier<T> {
  /** Makes the spans that are due for an item. */
  pack(item: T): Parcel<T> | undefined;
  /** Takes the parcels back. Unless `isFinal`, their items are expected to be added again. */
  settle(parcels: Parcel<T>[], outcome: Outcome, isFinal: boolean): void;
}

// Collectors refuse messages over 4 MiB, and proxies often over 1 MiB. Smaller ones also keep admission responsive.
const BATCH_BYTES = 512 * 1024;
const SMALL_BATCH_BYTES = 32 * 1024;
const GROWTH = 1.25;
const ITEMS_PER_TURN = 500;
const FAULT_PAUSE_MS = 1000;

function valueBytes(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((bytes, each) => bytes + valueBytes(each), 8);
  return 16 + (typeof value === 'string' ? Buffer.byteLength(value) : 0);
}

function recordBytes(record: Record<string, unknown>): number {
  let bytes = 0;
  for (const name in record) bytes += Buffer.byteLength(name) + valueBytes(record[name]);
  return bytes;
}

/** A little more than the span takes in protobuf. */
export function estimateBytes({ name, error, attributes, events, resource }: Span): number {
  const own = 96 + valueBytes(name) + valueBytes(error) + recordBytes(attributes) + recordBytes(resource);
  return events.reduce((bytes, event) => bytes + valueBytes(event.name) + recordBytes(event.attributes), own);
}

/**
 * A request that is never answered may be too large as well: for a slow link, or for a proxy that just hangs up.
 * The size grows back, so that one huge span or one outage does not slow the queue for good.
 */
function nextBatchBytes(limit: number, sent: number, outcome: Outcome): number {
  const halved = Math.min(limit, sent) / 2;
  if (outcome.kind === 'too-large') return halved;
  if (outcome.kind === 'retry' && outcome.cause === 'unreachable')
    return Math.min(limit, Math.max(halved, SMALL_BATCH_BYTES));
  return outcome.kind === 'accepted' && sent >= limit ? Math.min(sent * GROWTH, BATCH_BYTES) : limit;
}

/**
 * The queue of one collector. It holds the items that may have spans, not the spans, so it is never larger than
 * the cache, and an item can move to another collector for as long as it waits.
 */
export class ExportQueue<T> {
  readonly waiting = new Set<T>();
  /** Since when every export has had to be retried. */
  failingSince: number | undefined;
  readonly #link: Pick<CollectorClient, 'send' | 'close'>;
  readonly #courier: Courier<T>;
  readonly #clock: Clock;
  #batchBytes = BATCH_BYTES;
  #running: Promise<void> | undefined;
  #exporting: Promise<number | undefined> | undefined;

  constructor(link: Pick<CollectorClient, 'send' | 'close'>, courier: Courier<T>, clock: Clock) {
    this.#clock = clock;
    this.#link = link;
    this.#courier = courier;
  }

  get isIdle(): boolean {
    return this.#running === undefined;
  }

  add(item: T): void {
    this.waiting.add(item);
    this.#running ??= this.#run();
  }

  /** Resolves when the queue is empty, which with a dead collector is never. */
  async drained(): Promise<void> {
    await this.#running;
  }

  /** Resolves once no answer is outstanding. */
  async answered(): Promise<void> {
    await this.#exporting;
  }

  /** An export under way is not cut off, which might repeat its spans. */
  close(): void {
    this.waiting.clear();
    void this.answered().then(() => this.#link.close());
  }

  async #run(): Promise<void> {
    do {
      // Whatever arrives in this turn goes in one request.
      await sleep(this.#clock, 0);
      this.#exporting = this.#export().catch((error) => {
        // The queue serves many Jobs, and must outlive a fault in the handling of one.
        log.error({ error: messageOf(error) }, 'an export could not be completed');
        return FAULT_PAUSE_MS;
      });
      const pauseMs = await this.#exporting;
      if (pauseMs) await sleep(this.#clock, pauseMs);
    } while (this.waiting.size > 0);
    this.#running = undefined;
  }

  #takeBatch(): Parcel<T>[] {
    const parcels: Parcel<T>[] = [];
    let bytes = 0;
    let looked = 0;
    for (const item of this.waiting) {
      this.waiting.delete(item);
      const parcel = this.#courier.pack(item);
      if (parcel) {
        // A span always goes if there is any room, so that none is too large to try.
        const fitting = parcel.spans.findIndex((span) => {
          const isFull = bytes >= this.#batchBytes;
          bytes += estimateBytes(span);
          return isFull;
        });
        if (fitting >= 0) parcel.spans.length = parcel.keys.length = fitting;
        parcels.push(parcel);
      }
      if (bytes >= this.#batchBytes || ++looked >= ITEMS_PER_TURN) break;
    }
    return parcels;
  }

  /** Gives the pause before the next. */
  async #export(): Promise<number | undefined> {
    const parcels = this.#takeBatch();
    if (parcels.length === 0) return undefined;
    const spans = parcels.flatMap((parcel) => parcel.spans);
    const outcome = await this.#link.send(spans);
    const canSplit = outcome.kind === 'too-large' && spans.length > 1;
    const bytes = spans.reduce((sum, span) => sum + estimateBytes(span), 0);
    this.#batchBytes = nextBatchBytes(this.#batchBytes, bytes, outcome);
    this.failingSince = outcome.kind === 'retry' ? (this.failingSince ?? this.#clock.now()) : undefined;
    this.#courier.settle(parcels, outcome, outcome.kind !== 'retry' && !canSplit);
    return outcome.kind === 'retry' ? outcome.afterMs : undefined;
  }
}
