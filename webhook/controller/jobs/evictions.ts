import { BoundedMap } from '../../../lib/bounded-map.ts';
import { sizeOf } from '../../cache/size.ts';
import { type Progress, progressOf } from '../progress/progress.ts';
import type { RecordIndex } from './record-index.ts';
import { type AnyRecord, isGone, type JobRecord, jobOf } from './records.ts';
import type { StoredJob } from './stored-records.ts';

const PROGRESS_BYTES = 4 * 1024 * 1024;

const wouldBeLost = (record: AnyRecord): boolean =>
  isGone(record) && !record.isDone && jobOf(record).route !== 'untraced';

const costOf = (job: JobRecord): number => (wouldBeLost(job) ? 2 : Number(job.counts.running > 0));

/** The part of the JobStore that drops Jobs with no tombstone, so that a new list brings them back. */
export class Evictions {
  readonly #index: RecordIndex;
  readonly #drop: (job: StoredJob) => void;
  /** What was delivered of evicted records, and may not be in their marks yet. */
  readonly #progress = new BoundedMap<Progress>(PROGRESS_BYTES, sizeOf);

  constructor(index: RecordIndex, drop: (job: StoredJob) => void) {
    this.#index = index;
    this.#drop = drop;
  }

  /** Those that will be missed least go first. */
  evict(namespace: string, isEnough: () => boolean, onLost: (record: AnyRecord) => void): void {
    this.#index.tombstones.evict(namespace, isEnough);
    for (const job of [...this.#index.jobsIn(namespace)].reverse().sort((a, b) => costOf(a) - costOf(b))) {
      if (isEnough()) return;
      for (const record of [job, ...job.pods]) if (wouldBeLost(record)) onLost(record);
      this.#evict(job);
    }
  }

  /** Drops the Jobs that have come since `kept`, but for those that no list would bring back. */
  revertTo(namespace: string, kept: ReadonlySet<JobRecord>): void {
    for (const job of [...this.#index.jobsIn(namespace)])
      if (!kept.has(job) && ![job, ...job.pods].some(isGone)) this.#evict(job);
  }

  takeProgress(uid: string): Progress | undefined {
    return this.#progress.delete(uid);
  }

  #evict(job: StoredJob): void {
    for (const record of job.isMarkedDone ? [] : [job, ...job.pods])
      if (record.isDone || record.sent.size > 0) this.#progress.set(record.uid, progressOf(record));
    this.#drop(job);
  }
}
