// The client library's informer stops for good on most errors, does not page, and keys objects by name.
import { backoffMs } from '../backoff.ts';
import { type Clock, sleep } from '../clock.ts';
import { messageOf } from '../text.ts';
import { Throttle } from '../throttle.ts';
import type { Kube, Selection } from './client.ts';
import type { KubeObject } from './objects.ts';
import { ApiError, hasStatus, retryAfterMsOf } from './request.ts';
import type { WatchEvent } from './watch.ts';

/** What an informer keeps up to date. Objects are known by their UID. */
export interface Store<T> {
  put(object: T): void;
  /** A watch has shown the object's deletion. */
  remove(object: T): void;
  /** The objects that it takes to be in the cluster. */
  uids(): Iterable<string>;
  /** A new list shows that the object left while no watch ran. */
  vanish(uid: string): void;
}

export interface InformerOptions {
  kube: Pick<Kube, 'list' | 'watch'>;
  clock: Clock;
  /** A list or a watch has failed, and will be tried again. */
  onError(error: unknown): void;
  /** The store has thrown for one object. The watch goes on for the others. */
  onFault(error: unknown): void;
  /** After a watch has expired, go on from the oldest state that the server has, so as to see every change since. */
  rewinds?: boolean;
  /** A watch has expired, and what came and went before the next one is unknown. */
  onGap?(): void;
  /** A full list is in. */
  onList?(): void;
  /** A watch has run to its end. */
  onComplete?(): void;
  /** How long each watch lasts, if `onComplete` is needed more often than usual. */
  watchSeconds?: number;
  /** For how long an event may wait, so as to be handled with others. */
  batchMs?: number;
}

const FIRST_PAUSE_MS = 200;
// An API server that is away costs nothing to try, and admission needs fresh caches. One that refuses us is spared.
export const LONGEST_PAUSE_MS = { away: 2000, refusing: 30_000 };
const HEALTHY_WATCH_MS = 5000;

/** Our version has expired, or it is ahead of the server's, as after a restore. */
const isUnknownVersion = (error: unknown): boolean =>
  hasStatus(error, 410) || (hasStatus(error, 504) && /resource version/i.test(messageOf(error)));

/** Only the message tells. If its wording changes, the next list is simply of the present. */
const oldestVersionIn = (error: unknown): string | undefined =>
  /too old resource version: \d+ \((\d+)\)/.exec(messageOf(error))?.[1];

/** A resource whose CRD is missing counts as away: asking is as cheap, and it must be noticed as soon as it is back. */
const isAway = (error: unknown): boolean =>
  error !== undefined && (!(error instanceof ApiError) || error.status === 404);

/** Lists and watches the selected objects into a store, until it is stopped. */
export class Informer<T extends KubeObject> {
  /** When a watch last ran to its end, which shows that it was not silent. */
  completeUntil = 0;
  readonly #selection: Selection;
  readonly #store: Store<T>;
  readonly #options: InformerOptions;
  readonly #stopped = new AbortController();
  /** For each `relist` under way, the objects of which the watch has brought newer states. */
  readonly #overtaken = new Set<Set<string>>();
  readonly #throttle: Throttle;
  #version: string | undefined;
  /** The version to list at, until a watch from there has worked. */
  #rewoundTo: string | undefined;

  constructor(selection: Selection, store: Store<T>, options: InformerOptions) {
    this.#selection = selection;
    this.#store = store;
    this.#options = options;
    this.#throttle = new Throttle(options.clock, options.batchMs ?? 0);
  }

  /** Resolves once the first list is in. */
  start(): Promise<void> {
    return new Promise((onListed) => void this.#run(onListed));
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Hands over the events that wait for others. */
  catchUp(): void {
    this.#throttle.flush();
  }

  /** Gives the store one namespace's objects again, while the watch goes on. It throws if that fails. */
  async relist(namespace: string): Promise<void> {
    if (!this.#version) throw new Error('a full list is under way');
    const overtaken = new Set<string>();
    this.#overtaken.add(overtaken);
    const put = (object: T) => overtaken.has(object.metadata.uid) || this.#guarded(() => this.#store.put(object));
    try {
      // A list of the present could be ahead of the watch, whose next events would then turn objects back.
      await this.#options.kube.list<T>({ ...this.#selection, namespace }, put, this.#version);
    } finally {
      this.#overtaken.delete(overtaken);
    }
  }

  async #run(onListed: () => void): Promise<void> {
    const { clock, onError } = this.#options;
    const { signal } = this.#stopped;
    const failures = { away: 0, refusing: 0 };
    while (!signal.aborted) {
      let watchedSince = Number.POSITIVE_INFINITY;
      let error: unknown;
      try {
        this.#version ??= await this.#list();
        onListed();
        watchedSince = clock.monotonic();
        await this.#watch(this.#version);
      } catch (caught) {
        error = caught;
      }
      if (signal.aborted) return;
      if (isUnknownVersion(error)) this.#expire(error);
      else if (error) onError(error);
      const kind = isAway(error) ? 'away' : 'refusing';
      if (clock.monotonic() - watchedSince > HEALTHY_WATCH_MS) failures.away = failures.refusing = 0;
      else
        await sleep(
          clock,
          Math.max(backoffMs(++failures[kind], FIRST_PAUSE_MS, LONGEST_PAUSE_MS[kind]), retryAfterMsOf(error)),
        );
    }
  }

  #expire(error: unknown): void {
    const { rewinds, onGap } = this.#options;
    if (this.#version) onGap?.();
    this.#version = undefined;
    // In a busy cluster the oldest version can expire during its list, time after time.
    this.#rewoundTo = rewinds && !this.#rewoundTo ? oldestVersionIn(error) : undefined;
  }

  async #watch(from: string): Promise<void> {
    const { kube, clock, watchSeconds, onComplete } = this.#options;
    const onEvent = ({ type, object }: WatchEvent<T>) => {
      this.#version = object.metadata.resourceVersion;
      this.#rewoundTo = undefined;
      if (type !== 'BOOKMARK') this.#apply(object, type === 'DELETED');
    };
    await kube.watch<T>(this.#selection, from, this.#stopped.signal, onEvent, {
      seconds: watchSeconds,
      throttle: this.#throttle,
    });
    this.completeUntil = clock.now();
    onComplete?.();
  }

  async #list(): Promise<string> {
    const missing = new Set(this.#store.uids());
    const onObject = (object: T) => {
      missing.delete(object.metadata.uid);
      this.#apply(object, false);
    };
    const version = await this.#options.kube.list<T>(this.#selection, onObject, this.#rewoundTo);
    for (const uid of missing) this.#guarded(() => this.#store.vanish(uid));
    this.#options.onList?.();
    return version;
  }

  #apply(object: T, isGone: boolean): void {
    for (const overtaken of this.#overtaken) overtaken.add(object.metadata.uid);
    this.#guarded(() => (isGone ? this.#store.remove(object) : this.#store.put(object)));
  }

  #guarded(handle: () => void): void {
    try {
      if (!this.#stopped.signal.aborted) handle();
    } catch (error) {
      this.#options.onFault(error);
    }
  }
}
