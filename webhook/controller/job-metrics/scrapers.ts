// Prometheus' `increase` misses a counter that first appears at 1. So each scraper is shown a new counter at 0 once.
import { BoundedMap } from '../../../lib/bounded-map.ts';
import type { Counter } from './workload.ts';

const MOST_BYTES = 64 * 1024;

export interface Scrape {
  isShown(counter: Counter): boolean;
  /** The scraper has been sent the whole page. */
  finish(): void;
}

export class Scrapers {
  /** How many scrapes have begun. */
  begun = 0;
  /** The number of the last whole scrape, of each scraper and of any. */
  readonly #finishedBy = new BoundedMap<number>(MOST_BYTES);
  #finished = 0;

  begin(scraper: string): Scrape {
    const number = ++this.begun;
    // A new scraper may be a Prometheus that has moved, and would count again what it saw fall to 0.
    const previous = this.#finishedBy.get(scraper) ?? this.#finished;
    return {
      isShown: ({ bornAt }) => bornAt < previous,
      finish: () => {
        this.#finishedBy.set(scraper, number);
        this.#finished = Math.max(this.#finished, number);
      },
    };
  }
}
