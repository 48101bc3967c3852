import { BoundedMap } from '../../lib/bounded-map.ts';
import { pathOf } from '../../lib/kube/client.ts';
import { batchOwner, isOurSidecar } from '../../lib/kube/fields.ts';
import type { Pod } from '../../lib/kube/objects.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { observePod, type PodHistory } from '../../lib/trace/history/pod-history.ts';
import { admittedSpanId } from '../../lib/trace/spans/assemble.ts';
import { sizeOf } from '../cache/size.ts';
import type { JobStore } from '../controller/jobs/job-store.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';
import type { WorkQueue } from '../work-queue.ts';
import { writeQueue } from '../write-queue.ts';
import type { Breakers } from './breakers.ts';
import { sidecarTrouble } from './sidecar-trouble.ts';

const MAP_BYTES = 4 * 1024 * 1024;

/** Frees pods whose sidecar cannot be pulled or run, and spares the namespace's next pods the wait. */
export class Rescue {
  readonly #runtime: Runtime;
  readonly #store: Pick<JobStore, 'find'>;
  readonly #breakers: Breakers;
  readonly #queue: WorkQueue;
  /** The watch shows a swap a little later than its answer does. */
  readonly #swapped = new BoundedMap<true>(MAP_BYTES);
  /** Stuck pods that have no record. One that is dropped from here comes again with the kubelet's next try. */
  readonly #unrecorded = new BoundedMap<PodHistory>(MAP_BYTES, sizeOf);

  constructor(runtime: Runtime, store: Pick<JobStore, 'find'>, breakers: Breakers, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#store = store;
    this.#breakers = breakers;
    this.#queue = writeQueue(runtime, {
      operation: 'rescue',
      signal,
      concurrency: 8,
      namespaceOf: (uid) => this.#historyOf(uid)?.pod.metadata.namespace,
      write: (uid) => this.#rescue(this.#historyOf(uid) as PodHistory),
    });
  }

  request(uid: string): void {
    this.#queue.add(uid);
  }

  /** For a pod that has no record, and so no plan, since its namespace is shed. */
  consider(pod: Pod): void {
    const history = observePod(pod);
    if (!sidecarTrouble(history)) return void this.#unrecorded.delete(pod.metadata.uid);
    this.#unrecorded.set(pod.metadata.uid, history);
    this.request(pod.metadata.uid);
  }

  #historyOf(uid: string): PodHistory | undefined {
    const record = this.#store.find(uid);
    return record?.kind === 'pod' ? record.history : this.#unrecorded.get(uid);
  }

  #rescue(history: PodHistory): Promise<void> | undefined {
    const { clock, settings } = this.#runtime;
    const { pod } = history;
    const trouble = this.#swapped.get(pod.metadata.uid) ? undefined : sidecarTrouble(history);
    const index = pod.spec.initContainers?.findIndex(isOurSidecar) ?? -1;
    if (!trouble || trouble.from > clock.now() || pod.spec.initContainers?.[index]?.image === settings.pauseImage)
      return undefined;
    // A sidecar that was copied into a Job's template says nothing about those that we inject.
    if (admittedSpanId(pod, batchOwner(pod.metadata, 'Job')?.uid ?? ''))
      this.#breakers.trip(pod.metadata.namespace, { reason: 'sidecar-failed', message: trouble.message });
    return trouble.needsSwap ? this.#swap(pod, index, trouble.message) : undefined;
  }

  async #swap({ metadata: { namespace, name, uid } }: Pod, index: number, cause: string): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    try {
      await kube.patch(pathOf('pods', namespace, name), [
        { op: 'test', path: '/metadata/uid', value: uid },
        { op: 'replace', path: `/spec/initContainers/${index}/image`, value: settings.pauseImage },
      ]);
    } catch (error) {
      if (hasStatus(error, 404)) return;
      throw error;
    }
    this.#swapped.set(uid, true);
    metrics.rescues.add(1);
    log.warn({ namespace, pod: name, cause }, 'swapped a sidecar for the pause image');
  }
}
