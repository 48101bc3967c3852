// Marks are written late, arrive on other watches, and vanish with their objects. So each renewal of the Lease also
// tells the standbys what has been delivered since the one before.
import * as z from 'zod/mini';
import { type Entry, isGone, jobOf, type Report } from '../jobs/records.ts';

// An object's annotations may have 256 KiB in all.
const PAGE_BYTES = 128 * 1024;

const pageSchema = z.record(
  z.string(),
  z.object({ sent: z.optional(z.array(z.string())), done: z.optional(z.boolean()), inTrace: z.optional(z.boolean()) }),
);

export function readPage(text: string | undefined): [uid: string, report: Report][] {
  try {
    return Object.entries(pageSchema.parse(JSON.parse(text ?? '{}')));
  } catch {
    return [];
  }
}

function reportOf(entry: Entry): Report | undefined {
  if (jobOf(entry).isMarkedDone || entry.isMarkedDone || (entry.sent.size === 0 && !entry.isDone)) return undefined;
  if (entry.kind === 'pod') {
    // A replica that started after the Job was deleted knows of it only through its pods.
    const ofJob = isGone(entry.owner) && entry.owner.sent.has('job') ? ['job'] : [];
    const sent = [...(entry.isDone ? [] : entry.sent), ...ofJob];
    return { inTrace: entry.isInTrace, done: entry.isDone || undefined, sent: sent.length > 0 ? sent : undefined };
  }
  // Only its mark ends a Job that still exists, as that also covers its pods.
  return { sent: [...entry.sent], done: (entry.isDone && isGone(entry)) || undefined };
}

/** The leader's reports that have not been published yet. */
export class LeaseFeed {
  readonly #pending = new Map<string, string>();
  #posted = new WeakMap<Entry, string>();
  #bytes = 0;

  get fillsPage(): boolean {
    return this.#bytes >= PAGE_BYTES;
  }

  post(entry: Entry): void {
    // A deletion is news too, for a standby that started after the last report.
    const stage = `${entry.sent.size} ${entry.isDone} ${isGone(entry)} ${isGone(jobOf(entry)) && jobOf(entry).sent.size}`;
    const report = this.#posted.get(entry) === stage ? undefined : reportOf(entry);
    if (!report) return;
    this.#posted.set(entry, stage);
    const line = `"${entry.uid}":${JSON.stringify(report)}`;
    this.#bytes += line.length - (this.#pending.get(entry.uid)?.length ?? 0);
    this.#pending.set(entry.uid, line);
  }

  /** Lets every entry be posted once more. */
  reopen(): void {
    this.#posted = new WeakMap();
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
