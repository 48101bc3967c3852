// What the export queues ask of the code that uses them.
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Destination } from '../../policy/destination.ts';

export interface Due<T> {
  items: T[];
  /** One for each item: unique within its key, and the same each time that the item is collected. */
  ids: string[];
}

/** The part of a key's due items that went into one request. */
export interface Taken<T> extends Due<T> {
  key: string;
}

/** Each method may call `add` and `remove`. */
export interface ExportSource<T> {
  /** The items that are due now and not yet settled for good. A key that gives none, or throws, leaves the queue. */
  collect(key: string): Due<T> | undefined;
  /**
   * Reports one request. With `isFinal`, its items were accepted or are dropped, and must not be collected again.
   * Without it they are tried again, and `outcome.kind` says why: `retry` for a failure that users should hear of,
   * and `too-large` or `refused` for a request that is being split. A key with items left stays in the queue by itself.
   * If this throws, it is called again for each key alone.
   */
  settle(destination: Destination, taken: Taken<T>[], outcome: Outcome, isFinal: boolean): void;
  /** The key's queue was closed to give another collector a turn. Add the key again after a pause. */
  displaced(key: string): void;
}

/** The way to one collector. It gets one request at a time. */
export interface Client<T> {
  /** A `retry` outcome gives the pause before the next request. */
  send(items: T[]): Promise<Outcome>;
  close(): void;
}
