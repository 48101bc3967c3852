import type { Clock } from '../lib/clock.ts';
import type { Kube } from '../lib/kube/client.ts';
import type { Metrics } from './metrics.ts';
import type { Settings } from './settings.ts';

/** What nearly every part of the service needs. */
export interface Runtime {
  clock: Clock;
  kube: Kube;
  metrics: Metrics;
  settings: Settings;
}
