// Marks are written late, arrive on other watches, and vanish with their objects. So each renewal of the Lease also
// tells the standbys what has been delivered since the one before.
import * as z from 'zod/mini';
import { type AnyRecord, isGone, jobOf } from '../jobs/records.ts';
import { type Progress, progressOf, progressSchema } from './progress.ts';

// An object's annotations may have 256 KiB in all.
const PAGE_BYTES = 128 * 1024;

const pageSchema = z.record(z.string(), progressSchema);

export function readPage(text: string | undefined): [uid: string, report: Progress][] {
  try {
    return Object.entries(pageSchema.parse(JSON.parse(text ?? '{}')));
  } catch {
    return [];
  }
}

function reportOf(record: AnyRecord): Progress | undefined {
  if (jobOf(record).isMarkedDone || record.isMarkedDone || (record.sent.size === 0 && !record.isDone)) return undefined;
  // Only its mark ends a Job that still exists, as that also covers its pods.
  return progressOf(record.kind === 'job' && !isGone(record) ? { ...record, isDone: false } : record);
}

/** The leader's reports that have not been published yet. */
export class LeaseFeed {
  readonly #pending = new Map<string, string>();
  #reported = new WeakMap<AnyRecord, string>();
  #bytes = 0;

  get fillsPage(): boolean {
    return this.#bytes >= PAGE_BYTES;
  }

  report(record: AnyRecord): void {
    // A new key may replace an earlier one of its series, so the count alone does not show a change.
    // Report deleted objects again, because a standby that started later has not seen their earlier reports.
    const stage = `${record.sent.size} ${[...record.sent].at(-1)} ${record.isDone} ${isGone(record)} ${isGone(jobOf(record)) && jobOf(record).sent.size}`;
    const report = this.#reported.get(record) === stage ? undefined : reportOf(record);
    if (!report) return;
    this.#reported.set(record, stage);
    const line = `"${record.uid}":${JSON.stringify(report)}`;
    this.#bytes += line.length - (this.#pending.get(record.uid)?.length ?? 0);
    this.#pending.set(record.uid, line);
  }

  /** Lets every record be reported once more. */
  reopen(): void {
    this.#reported = new WeakMap();
  }

  /** The oldest reports. They stay pending unless `write` succeeds. */
  async publish<T>(write: (page: string) => Promise<T>): Promise<T> {
    const page = new Map<string, string>();
    let bytes = 0;
    for (const [uid, line] of this.#pending) {
      if (bytes >= PAGE_BYTES) break;
      page.set(uid, line);
      bytes += line.length;
    }
    const result = await write(`{${[...page.values()].join()}}`);
    for (const [uid, line] of page) {
      if (this.#pending.get(uid) !== line) continue;
      this.#pending.delete(uid);
      this.#bytes -= line.length;
    }
    return result;
  }
}
