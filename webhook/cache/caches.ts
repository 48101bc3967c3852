import { Breakers } from '../back-off/breakers.ts';
import type { Runtime } from '../runtime.ts';
import { Policies } from './policies.ts';
import { Workloads } from './workloads.ts';

/** The service's copy of the cluster, which admission and the controller share. */
export interface Caches {
  policies: Policies;
  workloads: Workloads;
  breakers: Breakers;
}

export function createCaches(runtime: Runtime): Caches {
  const policies = new Policies(runtime);
  return { policies, workloads: new Workloads(runtime, policies), breakers: new Breakers(runtime) };
}
