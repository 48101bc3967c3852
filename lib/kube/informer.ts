// The client library's informer stops for good on most errors, does not page, and keys objects by name.
import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../../webhook/log.ts';
import type { Metrics } from '../../webhook/metrics.ts';
import { backoffMs } from '../backoff.ts';
import { messageOf } from '../text.ts';
import type { Kube, Selection } from './client.ts';
import type { KubeObject } from './objects.ts';
import { ApiError, hasStatus } from './request.ts';

export interface Handlers<T> {
  /** After a watch has expired, go on from the oldest state that the server has, so as to see every change since. */
  rewinds?: boolean;
  /** A watch has expired, and what came and went before the next one is unknown. */
  onGap?: () => void;
  /** Gives the part worth keeping, or nothing for an object of no interest. */
  trim?: (object: T) => T | undefined;
  onChange?: (object: T, before: T | undefined) => void;
  /** `wasSeen` is false when a new list shows that the object left while no watch ran. */
  onGone?: (object: T, wasSeen: boolean) => void;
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

/** Keeps a copy of the selected objects, by UID, until it is stopped. */
export class Informer<T extends KubeObject> {
  readonly objects = new Map<string, T>();
  /** When a watch last ran to its end, which shows that it was not silent. */
  completeUntil = 0;
  readonly #selection: Selection;
  readonly #handlers: Handlers<T>;
  readonly #stopped = new AbortController();
  #version: string | undefined;
  /** The version to list at, until a watch from there has worked. */
  #rewoundTo: string | undefined;

  constructor(selection: Selection, handlers: Handlers<T>) {
    this.#selection = selection;
    this.#handlers = handlers;
  }

  /** Resolves once the first list is in. */
  start(kube: Kube, metrics: Metrics): Promise<void> {
    return new Promise((onListed) => void this.#run(kube, metrics, onListed));
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #run(kube: Kube, metrics: Metrics, onListed: () => void): Promise<void> {
    const { signal } = this.#stopped;
    const failures = { away: 0, refusing: 0 };
    while (!signal.aborted) {
      let watchedSince = Number.POSITIVE_INFINITY;
      let error: unknown;
      try {
        this.#version ??= await this.#list(kube);
        onListed();
        watchedSince = Date.now();
        await this.#watch(kube, this.#version);
      } catch (caught) {
        error = caught;
      }
      if (signal.aborted) return;
      if (isUnknownVersion(error)) this.#expire(error);
      else if (error) metrics.apiFailed('watch', error, { resource: this.#selection.resource });
      const kind = error && !(error instanceof ApiError) ? 'away' : 'refusing';
      if (Date.now() - watchedSince > HEALTHY_WATCH_MS) failures.away = failures.refusing = 0;
      else await sleep(backoffMs(++failures[kind], FIRST_PAUSE_MS, LONGEST_PAUSE_MS[kind]));
    }
  }

  #expire(error: unknown): void {
    const { rewinds, onGap } = this.#handlers;
    if (this.#version) onGap?.();
    this.#version = undefined;
    // In a busy cluster the oldest version can expire during its list, time after time.
    this.#rewoundTo = rewinds && !this.#rewoundTo ? oldestVersionIn(error) : undefined;
  }

  async #watch(kube: Kube, from: string): Promise<void> {
    await kube.watch<T>(this.#selection, from, this.#stopped.signal, ({ type, object }) => {
      this.#version = object.metadata.resourceVersion;
      this.#rewoundTo = undefined;
      if (type !== 'BOOKMARK') this.#apply(object, type === 'DELETED');
    });
    this.completeUntil = Date.now();
  }

  async #list(kube: Kube): Promise<string> {
    const missing = new Map(this.objects);
    const onObject = (object: T) => {
      const { uid, resourceVersion } = object.metadata;
      if (missing.get(uid)?.metadata.resourceVersion !== resourceVersion) this.#apply(object, false);
      missing.delete(uid);
    };
    const version = await kube.list<T>(this.#selection, onObject, this.#rewoundTo);
    for (const [uid, object] of missing) {
      this.objects.delete(uid);
      this.#guarded(() => this.#handlers.onGone?.(object, false));
    }
    return version;
  }

  #apply(raw: T, isGone: boolean): void {
    this.#guarded(() => {
      const { trim, onChange, onGone } = this.#handlers;
      const object = trim ? trim(raw) : raw;
      const before = this.objects.get(raw.metadata.uid);
      if (!object || isGone) this.objects.delete(raw.metadata.uid);
      else this.objects.set(raw.metadata.uid, object);
      if (object && isGone) onGone?.(object, true);
      else if (object) onChange?.(object, before);
    });
  }

  /** One odd object must not stop the watch for every other. */
  #guarded(handle: () => void): void {
    try {
      handle();
    } catch (error) {
      log.error({ resource: this.#selection.resource, error: messageOf(error) }, 'an object could not be handled');
    }
  }
}
