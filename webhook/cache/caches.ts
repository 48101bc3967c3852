import { Breakers } from '../back-off/breakers.ts';
import type { Runtime } from '../runtime.ts';
import { Nodes } from './nodes.ts';
import { Policies } from './policies.ts';
import { Quotas } from './quotas.ts';
import { Workloads } from './workloads.ts';

/** The service's copy of the cluster, which admission and the controller share. */
export interface Caches {
  policies: Policies;
  workloads: Workloads;
  breakers: Breakers;
  quotas: Quotas;
  nodes: Nodes;
}

export function createCaches(runtime: Runtime): Caches {
  const policies = new Policies(runtime);
  return {
    policies,
    workloads: new Workloads(runtime, policies),
    breakers: new Breakers(runtime),
    quotas: new Quotas(runtime),
    nodes: new Nodes(runtime),
  };
}
