import { isGone } from './records.ts';
import { bytesOf, type StoredJob, type StoredPod, type StoredRecord } from './stored-records.ts';
import { Tombstones } from './tombstones.ts';

/** Where the JobStore keeps its records: by UID and by namespace, with each namespace charged for what it holds. */
export class RecordIndex {
  readonly jobs = new Map<string, StoredJob>();
  readonly pods = new Map<string, StoredPod>();
  /** Those that have left the cluster, in the order in which they left. */
  readonly gone = new Set<StoredRecord>();
  readonly tombstones: Tombstones;
  readonly #jobsByNamespace = new Map<string, Set<StoredJob>>();
  readonly #charge: (namespace: string, bytes: number) => void;

  constructor(charge: (namespace: string, bytes: number) => void) {
    this.#charge = charge;
    this.tombstones = new Tombstones(charge);
  }

  find(uid: string): StoredRecord | undefined {
    return this.pods.get(uid) ?? this.jobs.get(uid);
  }

  jobsIn(namespace: string): IteratorObject<StoredJob> {
    return (this.#jobsByNamespace.get(namespace) ?? []).values();
  }

  add<R extends StoredRecord>(record: R): R {
    const { uid, namespace } = record;
    if (record.kind === 'pod') this.pods.set(uid, record);
    else {
      this.jobs.set(uid, record);
      this.#jobsByNamespace.set(namespace, (this.#jobsByNamespace.get(namespace) ?? new Set<StoredJob>()).add(record));
    }
    return record;
  }

  /** Call it after a change to the record. */
  update(record: StoredRecord): void {
    const bytes = bytesOf(record);
    this.#charge(record.namespace, bytes - record.bytes);
    record.bytes = bytes;
    if (isGone(record)) this.gone.add(record);
    else this.gone.delete(record);
  }

  delete(record: StoredRecord): void {
    this.#charge(record.namespace, -record.bytes);
    this.gone.delete(record);
    if (record.kind === 'pod') return void this.pods.delete(record.uid);
    this.jobs.delete(record.uid);
    const neighbours = this.#jobsByNamespace.get(record.namespace);
    if (neighbours?.delete(record) && neighbours.size === 0) this.#jobsByNamespace.delete(record.namespace);
  }
}
