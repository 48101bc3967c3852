import { verdictSpan } from '../../../lib/trace/schedules/verdict.ts';
import type { Span } from '../../../lib/trace/span.ts';
import type { Due, ExportSource, Taken } from '../export/source.ts';
import { verdictKey } from './records.ts';
import type { ScheduleStore } from './schedule-store.ts';

// Verdicts share the export queues with the spans of Jobs and pods, whose keys are bare UIDs.
const PREFIX = 'cronjob/';

export const exportKeyOf = (cronJobUid: string): string => PREFIX + cronJobUid;

export const isVerdictKey = (key: string): boolean => key.startsWith(PREFIX);

/** Makes verdicts' spans for the export queues, and records which have left. */
export class VerdictSource implements Pick<ExportSource<Span>, 'collect' | 'displaced'> {
  readonly #store: ScheduleStore;
  readonly #retry: (uid: string) => void;

  constructor(store: ScheduleStore, retry: (uid: string) => void) {
    this.#store = store;
    this.#retry = retry;
  }

  collect(key: string): Due<Span> | undefined {
    const uid = key.slice(PREFIX.length);
    const { pending, tracing } = this.#store.find(uid) ?? {};
    if (!pending || !tracing) return undefined;
    return {
      items: pending.map((verdict) => verdictSpan(verdict, uid, tracing.context)),
      ids: pending.map(verdictKey),
    };
  }

  /** The collector has accepted them, or they are dropped. */
  finish({ key, ids }: Taken<Span>): void {
    this.#store.settle(key.slice(PREFIX.length), ids);
  }

  displaced(key: string): void {
    this.#retry(key.slice(PREFIX.length));
  }
}
