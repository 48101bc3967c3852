import type { Clock } from '../lib/clock.ts';
import type { Kube, Selection } from '../lib/kube/client.ts';
import { Informer, type InformerOptions, type Store } from '../lib/kube/informer.ts';
import type { KubeObject } from '../lib/kube/objects.ts';
import type { Metrics } from './metrics.ts';
import type { Settings } from './settings.ts';

/** What nearly every part of the service needs. */
export interface Runtime {
  clock: Clock;
  kube: Kube;
  metrics: Metrics;
  settings: Settings;
}

export type WatchOptions = Omit<InformerOptions, 'kube' | 'clock' | 'onError' | 'onFault'>;

/** An informer that reports its failures to the service's log and metrics. */
export function informerOf<T extends KubeObject>(
  { kube, clock, metrics }: Runtime,
  selection: Selection,
  store: Store<T>,
  options: WatchOptions = {},
): Informer<T> {
  const { resource } = selection;
  return new Informer(selection, store, {
    kube,
    clock,
    onError: (error) => metrics.apiFailed('watch', error, { resource }),
    onFault: (error) => metrics.faulted(error, { resource }),
    ...options,
  });
}
