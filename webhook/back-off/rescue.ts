import { pathOf } from '../../lib/kube/client.ts';
import { isOurSidecar } from '../../lib/kube/fields.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { admittedSpanId } from '../../lib/trace/spans/assemble.ts';
import type { JobStore } from '../controller/jobs/job-store.ts';
import type { PodRecord } from '../controller/jobs/records.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';
import type { WorkQueue } from '../work-queue.ts';
import { writeQueue } from '../write-queue.ts';
import type { Breakers } from './breakers.ts';
import { sidecarTrouble } from './sidecar-trouble.ts';

/** Frees pods whose sidecar cannot be pulled or run, and spares the namespace's next pods the wait. */
export class Rescue {
  readonly #runtime: Runtime;
  readonly #breakers: Breakers;
  readonly #queue: WorkQueue;
  /** The watch shows a swap a little later than its answer does. */
  readonly #swapped = new WeakSet<PodRecord>();

  constructor(runtime: Runtime, store: Pick<JobStore, 'find'>, breakers: Breakers, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#breakers = breakers;
    this.#queue = writeQueue(runtime, {
      operation: 'rescue',
      signal,
      concurrency: 8,
      namespaceOf: (uid) => store.find(uid)?.namespace,
      write: (uid) => this.#rescue(store.find(uid) as PodRecord),
    });
  }

  request(uid: string): void {
    this.#queue.add(uid);
  }

  #rescue(record: PodRecord): Promise<void> | undefined {
    const { clock, settings } = this.#runtime;
    const { pod } = record.history;
    const trouble = this.#swapped.has(record) ? undefined : sidecarTrouble(record.history);
    const index = pod.spec.initContainers?.findIndex(isOurSidecar) ?? -1;
    if (!trouble || trouble.from > clock.now() || pod.spec.initContainers?.[index]?.image === settings.pauseImage)
      return undefined;
    // A sidecar that was copied into a Job's template says nothing about those that we inject.
    if (admittedSpanId(pod, record.job.uid))
      this.#breakers.trip(record.namespace, { reason: 'sidecar-failed', message: trouble.message });
    return trouble.needsSwap ? this.#swap(record, index, trouble.message) : undefined;
  }

  async #swap(record: PodRecord, index: number, cause: string): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    const { namespace, name, uid } = record.history.pod.metadata;
    try {
      await kube.patch(pathOf('pods', namespace, name), [
        { op: 'test', path: '/metadata/uid', value: uid },
        { op: 'replace', path: `/spec/initContainers/${index}/image`, value: settings.pauseImage },
      ]);
    } catch (error) {
      if (hasStatus(error, 404)) return;
      throw error;
    }
    this.#swapped.add(record);
    metrics.rescues.add(1);
    log.warn({ namespace, pod: name, cause }, 'swapped a sidecar for the pause image');
  }
}
