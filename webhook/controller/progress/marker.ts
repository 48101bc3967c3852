import { pathOf } from '../../../lib/kube/client.ts';
import { SENT } from '../../../lib/kube/names.ts';
import type { KubeObject, StringMap } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Runtime } from '../../runtime.ts';
import type { WorkQueue } from '../../work-queue.ts';
import { writeQueue } from '../../write-queue.ts';
import type { JobStore } from '../jobs/job-store.ts';
import { type AnyRecord, objectOf } from '../jobs/records.ts';
import { wantedMark } from './wanted-mark.ts';

// When Jobs come or end close together, the API server is busy with those, and their marks would slow the rest.
const BURST_GAP_MS = 100;
const BURST_DELAY_MS = { first: 500, last: 3000 };

/** Records on each object what has been delivered of it, so that the next leader sends only the rest. */
export class Marker {
  readonly #runtime: Runtime;
  readonly #store: Pick<JobStore, 'find'>;
  readonly #queue: WorkQueue;
  /** The watch shows a write a little later than its answer does. */
  readonly #written = new WeakMap<AnyRecord, string | undefined>();
  readonly #latest = {
    first: { uid: '', at: Number.NEGATIVE_INFINITY, delayMs: 0 },
    last: { uid: '', at: Number.NEGATIVE_INFINITY, delayMs: 0 },
  };

  constructor(runtime: Runtime, store: Pick<JobStore, 'find'>, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#store = store;
    const namespaceOf = (uid: string) => store.find(uid)?.namespace;
    this.#queue = writeQueue(runtime, {
      operation: 'mark',
      signal,
      concurrency: 8,
      namespaceOf,
      write: (uid) => this.#write(uid),
    });
  }

  request({ uid, isDone }: AnyRecord, delayMs: number): void {
    this.#queue.add(uid, delayMs || this.#burstDelay(uid, isDone ? 'last' : 'first'));
  }

  cancel(uid: string): void {
    this.#queue.cancel(uid);
  }

  flush(): Promise<void> {
    return this.#queue.flush();
  }

  #burstDelay(uid: string, mark: 'first' | 'last'): number {
    const now = this.#runtime.clock.monotonic();
    const latest = this.#latest[mark];
    if (uid !== latest.uid)
      Object.assign(latest, { uid, at: now, delayMs: now - latest.at < BURST_GAP_MS ? BURST_DELAY_MS[mark] : 0 });
    return latest.delayMs;
  }

  #write(uid: string): Promise<void> | undefined {
    const record = this.#store.find(uid);
    const annotations = record && wantedMark(record);
    const object = record && objectOf(record);
    if (!annotations || !object || this.#written.get(record) === annotations[SENT]) return undefined;
    return this.#patch(record, object, annotations);
  }

  async #patch(record: AnyRecord, { metadata }: KubeObject, annotations: StringMap): Promise<void> {
    const { namespace, name, uid } = metadata;
    try {
      // With the UID, the patch cannot land on a new object of the same name.
      await this.#runtime.kube.patch(pathOf(record.kind === 'job' ? 'jobs' : 'pods', namespace, name), {
        metadata: { uid, annotations },
      });
    } catch (error) {
      // It is gone, or it was replaced, which is a conflict or an invalid change of the UID.
      const isReplaced = hasStatus(error, 409, 422) && /\buid\b/i.test(String(error));
      if (!hasStatus(error, 404) && !isReplaced) throw error;
    }
    this.#written.set(record, annotations[SENT]);
  }
}
