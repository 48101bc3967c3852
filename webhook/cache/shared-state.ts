import { pathOf } from '../../lib/kube/client.ts';
import { createdAt, timeOf } from '../../lib/kube/fields.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { KubeObject, StringMap } from '../../lib/kube/objects.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { informerOf, type Runtime } from '../runtime.ts';
import { FORMAT, FORMAT_VERSION, isKnownFormat } from '../stored-format.ts';
import type { WorkQueue } from '../work-queue.ts';
import { writeQueue } from '../write-queue.ts';

const STATE = 'jobtracer-state';
/** When the first ConfigMap was made, which matters once it has been made again. */
const INSTALLED_AT = 'tracepusher/installed-at';
// An uninstall deletes the ConfigMap a moment before it stops the replicas.
const REMAKE_DELAY_MS = 3000;

export type StateObject = KubeObject & { data?: StringMap };

/** Null removes an entry. */
type Changes = Record<string, string | null>;

/** Something that keeps entries in the ConfigMap. */
export interface StatePart {
  /** `state` is absent if the ConfigMap is missing, or in a later release's format. */
  observe(state: StateObject | undefined): void;
  /** What it has to write, and what to call once that is stored. */
  unwritten(): { data?: Changes; annotations?: Changes; onWritten(): void };
}

const installTimeIn = (state: StateObject): number =>
  timeOf(state.metadata.annotations?.[INSTALLED_AT]) ?? createdAt(state);

/** The ConfigMap that the replicas share. Every replica watches it, writes to it, and makes it again if it is deleted. */
export class SharedState {
  /** When jobtracer was installed, which is when the ConfigMap was first made. */
  installedAt: number;
  readonly #runtime: Runtime;
  readonly #parts: StatePart[] = [];
  readonly #writer: WorkQueue;
  #isRetired = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.installedAt = Math.floor(runtime.clock.now() / 1000) * 1000;
    this.#writer = writeQueue(runtime, {
      operation: 'breaker',
      concurrency: 1,
      namespaceOf: () => runtime.settings.namespace,
      write: () => this.#write(),
    });
  }

  attach(part: StatePart): void {
    this.#parts.push(part);
  }

  async start(): Promise<void> {
    const { namespace } = this.#runtime.settings;
    const store = new ObjectStore<StateObject, StateObject>(
      (state) => state,
      (state) => this.#observe(state),
    );
    const selection = { resource: 'configmaps', namespace, fieldSelector: `metadata.name=${STATE}` } as const;
    await informerOf(this.#runtime, selection, store).start();
    if (store.size === 0) this.save();
  }

  /** Writes what the parts have not written yet. */
  save(): void {
    this.#writer.add(STATE);
  }

  /** A replica that is stopping does not make the ConfigMap again. */
  retire(): void {
    this.#isRetired = true;
  }

  #observe(state: StateObject | undefined): void {
    if (state) this.installedAt = Math.min(this.installedAt, installTimeIn(state));
    // A write makes the ConfigMap again, and gives it the time of the first, whoever has made it.
    if (!state || installTimeIn(state) > this.installedAt) this.#writer.add(STATE, REMAKE_DELAY_MS);
    for (const part of this.#parts) part.observe(state && isKnownFormat(state) ? state : undefined);
  }

  async #write(): Promise<void> {
    const { kube, settings } = this.#runtime;
    const changes = this.#parts.map((part) => part.unwritten());
    const own = { [FORMAT]: FORMAT_VERSION, [INSTALLED_AT]: new Date(this.installedAt).toISOString() };
    try {
      await kube.patch(pathOf('configmaps', settings.namespace, STATE), {
        metadata: { annotations: Object.assign({}, own, ...changes.map(({ annotations }) => annotations)) },
        data: Object.assign({}, ...changes.map(({ data }) => data)),
      });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      if (this.#isRetired) return;
      const state = { metadata: { name: STATE, annotations: own } };
      await kube.write('POST', pathOf('configmaps', settings.namespace), state).catch((failure) => {
        // The other replica was first.
        if (!hasStatus(failure, 409)) throw failure;
      });
      return this.#write();
    }
    for (const { onWritten } of changes) onWritten();
  }
}
