import { pathOf } from '../../lib/kube/client.ts';
import { batchOwner, isBatchKind } from '../../lib/kube/fields.ts';
import type { Job, KubeObject, OwnerReference } from '../../lib/kube/objects.ts';
import type { WireObject, WirePod } from '../../lib/kube/wire.ts';
import type { Caches } from '../cache/caches.ts';
import { trimJob, trimOwner } from '../cache/trim.ts';
import { jobTracing, type Tracing } from '../policy/job-tracing.ts';
import type { NamespacePolicy } from '../policy/namespace-policy.ts';
import type { Runtime } from '../runtime.ts';
import type { Facts } from './decide.ts';
import type { UntouchedReason } from './reasons.ts';
import { randomSpanId } from './span-id.ts';

// A Job and its namespace are fetched side by side, and then its CronJob, all within the webhook's timeout of 2 s.
const FETCH_DEADLINE_MS = 700;
const MOST_FETCHES = 64;

/**
 * Gathers what `decide` needs: from the caches and, for an object that is newer than they are, from the API server.
 * What is fetched is trimmed as the cache would, so that both come to one decision.
 */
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
    const { policies, workloads, breakers, quotas, nodes, memory } = this.#caches;
    const owner = batchOwner(pod.metadata, 'Job');
    if (!owner) return 'not-a-job';
    if (policies.namespaceObject(namespace) && !policies.of(namespace)) return 'namespace-not-traced';
    const cached = workloads.job(owner.uid);
    const [policy, fetched] = await Promise.all([
      this.#policy(namespace),
      cached ? undefined : this.#fetch<Job>('jobs', namespace, owner),
    ]);
    if (!policy) return 'namespace-not-traced';
    const job = fetched ? trimJob(fetched, policy.labels) : (cached ?? workloads.job(owner.uid));
    if (job?.metadata.namespace !== namespace) return 'job-not-found';
    const owners = await this.#owners(job);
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

  /** A namespace that is newer than the cache may be traced from its first moment, as for a chart's pre-install hook. */
  async #policy(namespace: string): Promise<NamespacePolicy | undefined> {
    const { policies } = this.#caches;
    if (policies.namespaceObject(namespace)) return policies.of(namespace);
    const unseen = await this.#get<WireObject>(pathOf('namespaces', undefined, namespace));
    return unseen ? policies.ofUnseen(unseen) : policies.of(namespace);
  }

  async #owners({ metadata }: Job): Promise<KubeObject[]> {
    const owners: KubeObject[] = [];
    for (const reference of metadata.ownerReferences?.filter((owner) => isBatchKind(owner, 'CronJob')) ?? []) {
      const cached = this.#caches.workloads.owners.get(reference.uid);
      const found = cached ?? (await this.#fetch('cronjobs', metadata.namespace, reference));
      if (found) owners.push(cached ?? trimOwner(found));
    }
    return owners;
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

  async #fetch<T extends KubeObject>(resource: 'jobs' | 'cronjobs', namespace: string, { name, uid }: OwnerReference) {
    const object = await this.#get<T>(pathOf(resource, namespace, name));
    return object?.metadata.uid === uid ? object : undefined;
  }

  /** Sibling pods share one request. Nothing, if it fails or too many are under way. */
  async #get<T extends KubeObject>(path: string): Promise<T | undefined> {
    if (!this.#fetches.has(path) && this.#fetches.size < MOST_FETCHES) {
      const fetching = this.#runtime.kube.get<T>(path, FETCH_DEADLINE_MS).catch(() => undefined);
      this.#fetches.set(
        path,
        fetching.finally(() => this.#fetches.delete(path)),
      );
    }
    return this.#fetches.get(path) as Promise<T | undefined> | undefined;
  }
}
