import { pathOf } from '../../lib/kube/client.ts';
import { batchOwner } from '../../lib/kube/fields.ts';
import type { Job, KubeObject, OwnerReference } from '../../lib/kube/objects.ts';
import type { WirePod } from '../../lib/kube/wire.ts';
import type { Caches } from '../cache/caches.ts';
import { trimJob, trimOwner } from '../cache/trim.ts';
import { isWatchedOwner } from '../cache/workloads.ts';
import { jobTracing, type Tracing } from '../policy/job-tracing.ts';
import type { NamespacePolicy } from '../policy/namespace-policy.ts';
import type { Runtime } from '../runtime.ts';
import type { Facts } from './decide.ts';
import type { UntouchedReason } from './reasons.ts';
import { randomSpanId } from './span-id.ts';

// A Job and its CronJob together stay within the webhook's timeout of 2 s.
const FETCH_DEADLINE_MS = 700;
const MOST_FETCHES = 64;

/** Gathers what `decide` needs: from the caches and, for a Job that is newer than they are, from the API server. */
export class FactFinder {
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #fetches = new Map<string, Promise<KubeObject | undefined>>();
  readonly #tracings = new WeakMap<Job, { policy: NamespacePolicy; owners: KubeObject[]; tracing: Tracing }>();

  constructor(runtime: Runtime, caches: Caches) {
    this.#runtime = runtime;
    this.#caches = caches;
  }

  async about(pod: WirePod, namespace: string): Promise<Facts | UntouchedReason> {
    const { policies, jobs, workloads, breakers, quotas, nodes, memory } = this.#caches;
    const owner = batchOwner(pod.metadata, 'Job');
    if (!owner) return 'not-a-job';
    const policy = policies.of(namespace);
    if (!policy) return 'namespace-not-traced';
    const job =
      jobs.liveJob(owner.uid) ?? (await this.#fetch('jobs', namespace, owner, trimJob)) ?? jobs.liveJob(owner.uid);
    if (job?.metadata.namespace !== namespace) return 'job-not-found';
    const owners: KubeObject[] = [];
    for (const reference of job.metadata.ownerReferences?.filter(isWatchedOwner) ?? []) {
      const found =
        workloads.owners.get(reference.uid) ?? (await this.#fetch('cronjobs', namespace, reference, trimOwner));
      if (found) owners.push(found);
    }
    return {
      pod,
      job,
      tracing: this.#tracing(job, owners, policy),
      limitRanges: policies.limitRangesIn(namespace),
      rationsGrants: quotas.rationsGrants(namespace),
      unfitNodes: nodes.unfit,
      backOff: [
        breakers.of(namespace)?.reason,
        breakers.of(namespace, owner.uid)?.reason,
        memory.isShed(namespace) ? 'namespace-shed' : undefined,
      ],
      newSpanId: randomSpanId(),
      settings: this.#runtime.settings,
    };
  }

  #tracing(job: Job, owners: KubeObject[], policy: NamespacePolicy): Tracing {
    const known = this.#tracings.get(job);
    const hasSameOwners =
      known?.owners.length === owners.length && owners.every((each, index) => each === known.owners[index]);
    if (hasSameOwners && known.policy === policy) return known.tracing;
    const tracing = jobTracing(job, owners, policy);
    this.#tracings.set(job, { policy, owners, tracing });
    return tracing;
  }

  /** Sibling pods share one request. The object is trimmed as the cache would, so that both come to one decision. */
  async #fetch<T extends KubeObject>(
    resource: 'jobs' | 'cronjobs',
    namespace: string,
    { name, uid }: OwnerReference,
    trim: (object: T) => T,
  ) {
    const path = pathOf(resource, namespace, name);
    if (!this.#fetches.has(path) && this.#fetches.size < MOST_FETCHES) {
      const fetching = this.#runtime.kube.get<T>(path, FETCH_DEADLINE_MS).then(trim, () => undefined);
      this.#fetches.set(
        path,
        fetching.finally(() => this.#fetches.delete(path)),
      );
    }
    const object = await this.#fetches.get(path);
    return object?.metadata.uid === uid ? (object as T) : undefined;
  }
}
