import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import { CollectorClient } from './collector-client.ts';
import { type Courier, ExportQueue } from './export-queue.ts';

interface Open<K> {
  outbox: ExportQueue<K>;
  /** The namespace that it counts against, if a Job chose it. */
  chargedTo: string | undefined;
  usedAt: number;
}

const IDLE_MS = 60_000;
// Dead collectors take turns with those that wait, or a few old mistakes would block a namespace for good.
const TURN_MS = 30_000;

/** One queue for each collector, so that a dead one delays no other. */
export class ExportQueues<K> {
  readonly #runtime: Runtime;
  readonly #courierFor: (destination: Destination) => Courier<K>;
  readonly #onDisplaced: (entry: K) => void;
  readonly #open = new Map<string, Open<K>>();
  /** The queue that each item was last added to, until `remove`. */
  readonly #placed = new Map<K, ExportQueue<K>>();

  constructor(runtime: Runtime, courierFor: (destination: Destination) => Courier<K>, onDisplaced: (entry: K) => void) {
    this.#runtime = runtime;
    this.#courierFor = courierFor;
    this.#onDisplaced = onDisplaced;
    this.#closeUnused();
  }

  all(): ExportQueue<K>[] {
    return [...this.#open.values()].map(({ outbox }) => outbox);
  }

  /** False if the namespace's Jobs already keep as many collectors busy as they may. */
  add(entry: K, namespace: string, destination: Destination): boolean {
    const open = this.#open.get(destination.key) ?? this.#create(destination, namespace);
    if (this.#placed.get(entry) !== open?.outbox) this.remove(entry);
    if (!open) return false;
    open.usedAt = this.#runtime.clock.now();
    open.outbox.add(entry);
    this.#placed.set(entry, open.outbox);
    return true;
  }

  remove(entry: K): void {
    this.#placed.get(entry)?.waiting.delete(entry);
    this.#placed.delete(entry);
  }

  #create(destination: Destination, namespace: string): Open<K> | undefined {
    const chargedTo = destination.isJobsOwn ? namespace : undefined;
    if (chargedTo && !this.#makeRoom(chargedTo)) return undefined;
    const outbox = new ExportQueue(
      new CollectorClient(this.#runtime.kube, destination),
      this.#courierFor(destination),
      this.#runtime.clock,
    );
    const open = { outbox, chargedTo, usedAt: this.#runtime.clock.now() };
    this.#open.set(destination.key, open);
    return open;
  }

  #makeRoom(namespace: string): boolean {
    const charged = [...this.#open].filter(([, { chargedTo }]) => chargedTo === namespace);
    if (charged.length < this.#runtime.settings.collectorsPerNamespace) return true;
    const now = this.#runtime.clock.now();
    const spare =
      charged.find(([, { outbox }]) => outbox.isIdle) ??
      charged.find(([, { outbox }]) => now - (outbox.failingSince ?? now) > TURN_MS);
    if (spare) this.#close(...spare);
    return spare !== undefined;
  }

  #closeUnused(): void {
    this.#runtime.clock.after(IDLE_MS, () => this.#closeUnused());
    for (const [key, open] of this.#open)
      if (open.outbox.isIdle && open.usedAt < this.#runtime.clock.now() - IDLE_MS) this.#close(key, open);
  }

  #close(key: string, { outbox }: Open<K>): void {
    this.#open.delete(key);
    for (const entry of outbox.waiting) this.#onDisplaced(entry);
    outbox.close();
  }
}
