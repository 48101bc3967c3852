import type { Clock } from '../../../lib/clock.ts';
import { batchOwner, createdAt, dueTimeOf } from '../../../lib/kube/fields.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import type { ObservedEvent } from '../../../lib/trace/history/events.ts';
import type { Holder } from '../../cache/memory.ts';
import { sizeOf } from '../../cache/size.ts';
import type { CronJob } from '../../cache/trim-cron-job.ts';
import { type Moment, withCronJob, withRefusal, withRun } from './observe.ts';
import { REACTION_MS } from './reasons.ts';
import { NONE, namesZone, type ScheduleRecord, verdictKey } from './records.ts';
import { isReplacement } from './runs.ts';

interface Options {
  clock: Pick<Clock, 'now'>;
  assumedZone: string;
  charge(namespace: string, bytes: number): void;
  /** The plan for this CronJob may have changed. */
  onChange(uid: string): void;
  onHorizon(): void;
  onReplaced(jobUid: string): void;
  /** These many verdicts were dropped for want of memory. */
  onLost(verdicts: number): void;
}

// A record's own fields, and its place in the index.
const RECORD_BYTES = 480;

/** The cache has paid for a CronJob that is still in the cluster. */
function bytesOf(record: ScheduleRecord | undefined): number {
  if (!record) return 0;
  const { runs, obstacles, lateRuns, pending, tracing, goneAt, cronJob } = record;
  const parts = [runs, obstacles, lateRuns, pending, tracing?.context, goneAt && cronJob];
  return parts.reduce<number>((sum, part) => sum + (part === NONE ? 0 : sizeOf(part)), RECORD_BYTES);
}

/** Everything known about each CronJob's due times, including the verdicts of deleted ones that are not yet delivered. */
export class ScheduleStore implements Holder {
  /** Every Job that was made for a time up to here has been heard of. */
  horizon = 0;
  readonly #options: Options;
  readonly #records = new Map<string, ScheduleRecord>();
  readonly #owing = new Set<string>();
  /** For each namespace, how many CronJobs have runs that contradict the assumed time zone. */
  readonly #doubters = new Map<string, number>();
  #isListing = true;

  constructor(options: Options) {
    this.#options = options;
  }

  find(uid: string): ScheduleRecord | undefined {
    return this.#records.get(uid);
  }

  /** The record of the Job's CronJob. */
  ownerOf({ metadata }: Job): ScheduleRecord | undefined {
    return this.#in(metadata.namespace, batchOwner(metadata, 'CronJob')?.uid);
  }

  records(): IteratorObject<ScheduleRecord> {
    return this.#records.values();
  }

  /** Those with verdicts that are not known to be delivered. */
  owing(): ScheduleRecord[] {
    return [...this.#owing].flatMap((uid) => this.find(uid) ?? []);
  }

  doubtsZoneIn(namespace: string): boolean {
    return this.#doubters.has(namespace);
  }

  /** The watch has expired, so the next news comes from a list. */
  beginList(): void {
    this.#isListing = true;
  }

  endList(): void {
    this.#isListing = false;
  }

  /** A watch of CronJobs has run to its end, which shows that no change until now was missed. */
  heard(): void {
    this.horizon = this.#options.clock.now() - REACTION_MS;
    this.#options.onHorizon();
  }

  observeCronJob(cronJob: CronJob): void {
    const known = this.find(cronJob.metadata.uid);
    // One that is back was only evicted, and what it did meanwhile was not seen.
    const moment = { ...this.#moment(), isListed: this.#isListing || known?.goneAt !== undefined };
    this.#observed({ ...withCronJob(known, cronJob, moment), goneAt: undefined });
  }

  removeCronJob(uid: string): void {
    const record = this.find(uid);
    if (record?.pending.length) this.#observed({ ...record, goneAt: this.#options.clock.now() });
    else this.apply(uid, undefined);
    this.#options.onChange(uid);
  }

  observeJob(job: Job): void {
    const record = this.ownerOf(job);
    const due = record && dueTimeOf(job);
    if (!record || due === undefined || record.runs.some((run) => run.due === due && run.createdAt)) return;
    const moment = this.#moment();
    // Only a list brings older runs, which may tell of the time zone.
    if (due <= record.anchor && record.isJudged !== undefined) return;
    const { lastDeleted } = record;
    if (lastDeleted && lastDeleted.uid !== job.metadata.uid && moment.now - lastDeleted.at <= REACTION_MS)
      this.#options.onReplaced(lastDeleted.uid);
    const run = { due, createdAt: createdAt(job), seenAt: moment.now };
    this.#observed(withRun({ ...record, lastDeleted: undefined }, run, moment));
  }

  /** `Replace` deletes a Job, and makes the new one just afterwards. */
  observeDeletion(job: Job): void {
    const record = this.ownerOf(job);
    if (record?.cronJob.concurrencyPolicy !== 'Replace' || dueTimeOf(job) === undefined) return;
    const { now, assumedZone } = this.#moment();
    const { uid } = job.metadata;
    if (isReplacement(record, job, assumedZone, now)) this.#options.onReplaced(uid);
    else this.apply(record.cronJob.metadata.uid, { ...record, lastDeleted: { uid, at: now } });
  }

  observeRefusal(uid: string, event: ObservedEvent, namespace: string): void {
    const record = this.#in(namespace, uid);
    if (record) this.#observed(withRefusal(record, event));
  }

  /** Records that verdicts need not be sent again. */
  settle(uid: string, keys: string[]): void {
    const record = this.find(uid);
    if (record)
      this.#observed({ ...record, pending: record.pending.filter((each) => !keys.includes(verdictKey(each))) });
  }

  /** Replaces a record, or with nothing drops it. */
  apply(uid: string, after: ScheduleRecord | undefined): void {
    const before = this.find(uid);
    const namespace = (after ?? before)?.cronJob.metadata.namespace;
    if (namespace === undefined) return;
    if (after) this.#records.set(uid, after);
    else this.#records.delete(uid);
    if (after?.pending.length) this.#owing.add(uid);
    else this.#owing.delete(uid);
    const doubts = (record?: ScheduleRecord) =>
      Number(record !== undefined && (record.zoneDoubtUntil ?? 0) > record.lastRun && !namesZone(record.cronJob));
    const doubters = (this.#doubters.get(namespace) ?? 0) + doubts(after) - doubts(before);
    if (doubters > 0) this.#doubters.set(namespace, doubters);
    else this.#doubters.delete(namespace);
    this.#options.charge(namespace, bytesOf(after) - bytesOf(before));
  }

  /** Drops verdicts. The records go with their CronJobs. */
  evict(namespace: string, isEnough: () => boolean): void {
    for (const record of this.owing()) {
      if (isEnough()) return;
      if (record.cronJob.metadata.namespace !== namespace) continue;
      this.#options.onLost(record.pending.length);
      this.#observed({ ...record, pending: NONE, tracing: undefined });
    }
  }

  /** An object in another namespace may name a CronJob's UID too. */
  #in(namespace: string, uid = ''): ScheduleRecord | undefined {
    const record = this.find(uid);
    return record?.cronJob.metadata.namespace === namespace ? record : undefined;
  }

  #moment(): Moment {
    const { clock, assumedZone } = this.#options;
    return { now: clock.now(), horizon: this.horizon, isListed: this.#isListing, assumedZone };
  }

  #observed(record: ScheduleRecord): void {
    const { uid } = record.cronJob.metadata;
    this.apply(uid, record);
    this.#options.onChange(uid);
  }
}
