import { backoffMs } from '../lib/backoff.ts';
import { BoundedMap } from '../lib/bounded-map.ts';
import { sleep } from '../lib/clock.ts';
import { ApiError, hasStatus, retryAfterMsOf } from '../lib/kube/request.ts';
import type { Runtime } from './runtime.ts';
import { WorkQueue } from './work-queue.ts';

interface Options {
  /** Its label in `jobtracer_api_errors_total`. */
  operation: string;
  signal?: AbortSignal | undefined;
  concurrency: number;
  /** Nothing, if the key is no longer known. */
  namespaceOf(key: string): string | undefined;
  /** Nothing, if the cluster is already as it should be. */
  write(key: string): Promise<unknown> | undefined;
}

const FIRST_REST_MS = 60;
const LONGEST_REST_MS = 2000;
// A few refusals may each be about one object. More in a row are about the namespace, as when a policy refuses us.
const REFUSALS_BEFORE_PAUSE = 5;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
// After a pause, a key that has been refused lets the others try first.
const YIELD_MS = 500;
const REFUSALS_BYTES = 1024 * 1024;

const isOutage = (error: unknown): boolean => !(error instanceof ApiError) || hasStatus(error, 429, 502, 503, 504);

/**
 * A work queue of requests to the API server. Each key's own back-off would still let thousands of keys fall on a
 * server in trouble, or on a namespace that refuses them all, so it also slows down as a whole and by namespace.
 */
export function writeQueue({ clock, metrics }: Runtime, options: Options): WorkQueue {
  const { operation, signal, concurrency, namespaceOf, write } = options;
  const refusals = new BoundedMap<{ inRow: number; nextTryAt: number }>(REFUSALS_BYTES, () => 48);
  const refusedKeys = new BoundedMap<true>(REFUSALS_BYTES);
  let outageFailures = 0;

  function pauseAfter(namespace: string, inRow: number): void {
    const excess = inRow - REFUSALS_BEFORE_PAUSE + 1;
    const pauseMs = excess > 0 ? backoffMs(excess, FIRST_PAUSE_MS, LONGEST_PAUSE_MS) : 0;
    refusals.set(namespace, { inRow, nextTryAt: clock.monotonic() + pauseMs });
  }

  async function settle(request: Promise<unknown>, key: string, namespace: string): Promise<void> {
    try {
      await request;
      outageFailures = 0;
      refusals.delete(namespace);
    } catch (error) {
      metrics.apiFailed(operation, error, { namespace });
      const restMs = isOutage(error) && backoffMs(++outageFailures, FIRST_REST_MS, LONGEST_REST_MS);
      if (restMs) await sleep(clock, Math.max(restMs, retryAfterMsOf(error)));
      else {
        refusedKeys.set(key, true);
        pauseAfter(namespace, (refusals.get(namespace)?.inRow ?? 0) + 1);
      }
      throw error;
    }
  }

  function reconcile(key: string): Promise<void> | void {
    const namespace = namespaceOf(key);
    if (namespace === undefined) return;
    const refused = refusals.get(namespace);
    const yieldsMs = refused && refused.inRow >= REFUSALS_BEFORE_PAUSE && refusedKeys.get(key) ? YIELD_MS : 0;
    const waitMs = (refused?.nextTryAt ?? 0) + yieldsMs - clock.monotonic();
    if (waitMs > 0) return queue.add(key, waitMs);
    const request = write(key);
    if (request && refused) pauseAfter(namespace, refused.inRow);
    return request && settle(request, key, namespace);
  }

  const queue = new WorkQueue({ clock, signal, concurrency, reconcile, onError() {} });
  return queue;
}
