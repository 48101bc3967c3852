// Any tenant can create objects without end, so what the caches hold is counted by namespace. Over the limit, the
// namespace that holds the most is shed: it gives up objects, and its new Jobs are passed over until there is room.
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';

export interface Holder {
  /** Drops some of a namespace's objects, until `isEnough` or it has none that it can spare. */
  evict(namespace: string, isEnough: () => boolean): void;
}

interface Hooks {
  /** In the order in which they give up objects. */
  holders(): Holder[];
  /** Reads again what the namespace gave up. It calls `acceptJobs` once the settings that apply to Jobs are back. */
  restore(namespace: string, acceptJobs: () => boolean): Promise<void>;
  onChange(namespace: string): void;
}

// Each shed frees a tenth, so that sorting the objects is not paid for at each new one.
const FULL_AFTER_SHED = 0.9;
const FULL_WITH_ROOM = 0.7;
const CHECK_MS = 30_000;

/** A namespace also comes back if it has become much smaller than another, which is then the one to give way. */
export const hasRoom = (own: number, largest: number, total: number, limit: number): boolean =>
  total < limit * FULL_WITH_ROOM || own < largest / 2;

export class Memory {
  readonly #runtime: Runtime;
  readonly #hooks: Hooks;
  readonly #held = new Map<string, number>();
  /** With the number of the latest shed, by which a restore learns that it was overtaken. */
  readonly #shed = new Map<string, number>();
  readonly #lastHolders: Holder[] = [];
  #sheds = 0;
  #total = 0;
  #isChecking = false;

  constructor(runtime: Runtime, hooks: Hooks) {
    this.#runtime = runtime;
    this.#hooks = hooks;
    runtime.metrics.gauge('jobtracer_namespaces_shed', () => this.#shed.size);
    runtime.metrics.gauge('jobtracer_cache_bytes', () => this.#total);
    runtime.metrics.gauge('jobtracer_cache_limit_bytes', () => runtime.settings.cacheBytes);
  }

  /** It gives up its objects after the caches have. */
  addHolder(holder: Holder): void {
    this.#lastHolders.push(holder);
  }

  charge(namespace: string, bytes: number): void {
    const held = this.#heldBy(namespace) + bytes;
    this.#total += bytes;
    if (held > 0) this.#held.set(namespace, held);
    else this.#held.delete(namespace);
  }

  isShed(namespace: string): boolean {
    return this.#shed.has(namespace);
  }

  shedNamespaces(): Iterable<string> {
    return this.#shed.keys();
  }

  /** Call it after an object was stored, when no cache is in the middle of a change. */
  enforce(): void {
    const { cacheBytes } = this.#runtime.settings;
    if (this.#total <= cacheBytes) return;
    const isEnough = () => this.#total <= cacheBytes * FULL_AFTER_SHED;
    for (const [namespace] of [...this.#held].sort(([, a], [, b]) => b - a)) {
      if (isEnough()) return;
      this.#beginShed(namespace);
      for (const holder of [...this.#hooks.holders(), ...this.#lastHolders])
        if (!isEnough()) holder.evict(namespace, isEnough);
    }
  }

  #heldBy(namespace: string): number {
    return this.#held.get(namespace) ?? 0;
  }

  #beginShed(namespace: string): void {
    const isNew = !this.isShed(namespace);
    this.#shed.set(namespace, ++this.#sheds);
    if (!isNew) return;
    log.warn({ namespace, bytes: this.#heldBy(namespace) }, 'the cache is full, so the largest namespace is shed');
    this.#runtime.metrics.sheds.add(1);
    this.#hooks.onChange(namespace);
    this.#checkLater();
  }

  #checkLater(): void {
    if (this.#isChecking || this.#shed.size === 0) return;
    this.#isChecking = true;
    this.#runtime.clock.after(CHECK_MS, async () => {
      for (const namespace of [...this.#shed.keys()]) await this.#restoreIfRoom(namespace);
      this.#isChecking = false;
      this.#checkLater();
    });
  }

  async #restoreIfRoom(namespace: string): Promise<void> {
    const { settings, metrics } = this.#runtime;
    const largest = this.#held.values().reduce((most, held) => Math.max(most, held), 0);
    if (!hasRoom(this.#heldBy(namespace), largest, this.#total, settings.cacheBytes)) return;
    const shed = this.#shed.get(namespace) ?? 0;
    try {
      await this.#hooks.restore(namespace, () => this.#shed.get(namespace) === shed && this.#shed.delete(namespace));
      if (!this.isShed(namespace)) log.info({ namespace }, 'a namespace that was shed is followed again');
    } catch (error) {
      this.#shed.set(namespace, shed);
      metrics.apiFailed('watch', error, { namespace });
    }
    this.#hooks.onChange(namespace);
  }
}
