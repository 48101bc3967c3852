import { pathOf } from '../../../lib/kube/client.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Runtime } from '../../runtime.ts';
import type { WorkQueue } from '../../work-queue.ts';
import { writeQueue } from '../../write-queue.ts';
import type { JobStore } from './job-store.ts';
import { type StandIn, standInFor } from './stand-in.ts';

const ASK_AGAIN_MS = 10_000;

/** Asks for Jobs that only their pods tell of. One that the cluster no longer has is replaced by a stand-in. */
export class Lookups {
  readonly #runtime: Runtime;
  readonly #store: JobStore;
  readonly #queue: WorkQueue;

  constructor(runtime: Runtime, store: JobStore) {
    this.#runtime = runtime;
    this.#store = store;
    this.#queue = writeQueue(runtime, {
      operation: 'get',
      concurrency: 2,
      namespaceOf: (uid) => store.find(uid)?.namespace,
      write: (uid) => {
        const record = store.find(uid);
        const standIn = record?.kind === 'job' && !record.history ? standInFor(record) : undefined;
        return standIn && this.#adoptUnlessLive(standIn);
      },
    });
  }

  request(uid: string): void {
    this.#queue.add(uid);
  }

  async #adoptUnlessLive(standIn: StandIn): Promise<void> {
    const { namespace, name, uid } = standIn.job.metadata;
    const live = await this.#runtime.kube.get<Job>(pathOf('jobs', namespace, name)).catch((error) => {
      if (!hasStatus(error, 404)) throw error;
    });
    if (live?.metadata.uid === uid) this.#queue.add(uid, ASK_AGAIN_MS);
    else this.#store.adopt(standIn);
  }
}
