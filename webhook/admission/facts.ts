import { pathOf } from '../../lib/kube/client.ts';
import { batchOwner } from '../../lib/kube/fields.ts';
import type { Job, KubeObject, OwnerReference } from '../../lib/kube/objects.ts';
import type { WirePod } from '../../lib/kube/wire.ts';
import type { Caches } from '../cache/caches.ts';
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
  readonly #tracings = new WeakMap<
    Job,
    { policy: NamespacePolicy; cronJob: KubeObject | undefined; tracing: Tracing }
  >();

  constructor(runtime: Runtime, caches: Caches) {
    this.#runtime = runtime;
    this.#caches = caches;
  }

  async about(pod: WirePod, namespace: string): Promise<Facts | UntouchedReason> {
    const { policies, workloads, breakers, quotas, nodes } = this.#caches;
    const owner = batchOwner(pod.metadata, 'Job');
    if (!owner) return 'not-a-job';
    const policy = policies.of(namespace);
    if (!policy) return 'namespace-not-traced';
    const job =
      workloads.job(owner.uid) ?? (await this.#fetch<Job>('jobs', namespace, owner)) ?? workloads.job(owner.uid);
    if (job?.metadata.namespace !== namespace) return 'job-not-found';
    const cronOwner = batchOwner(job.metadata, 'CronJob');
    const cronJob =
      cronOwner && (workloads.cronJob(cronOwner.uid) ?? (await this.#fetch('cronjobs', namespace, cronOwner)));
    return {
      pod,
      job,
      tracing: this.#tracing(job, cronJob, policy),
      limitRanges: policies.limitRangesIn(namespace),
      rationsGrants: quotas.rationsGrants(namespace),
      unfitNodes: nodes.unfit,
      backOff: [breakers.of(namespace)?.reason, breakers.of(namespace, owner.uid)?.reason],
      newSpanId: randomSpanId(),
      settings: this.#runtime.settings,
    };
  }

  #tracing(job: Job, cronJob: KubeObject | undefined, policy: NamespacePolicy): Tracing {
    const known = this.#tracings.get(job);
    if (known?.policy === policy && known.cronJob === cronJob) return known.tracing;
    const tracing = jobTracing(job, cronJob, policy);
    this.#tracings.set(job, { policy, cronJob, tracing });
    return tracing;
  }

  /** Sibling pods share one request. */
  async #fetch<T extends KubeObject>(resource: 'jobs' | 'cronjobs', namespace: string, { name, uid }: OwnerReference) {
    const path = pathOf(resource, namespace, name);
    if (!this.#fetches.has(path) && this.#fetches.size < MOST_FETCHES) {
      const fetching = this.#runtime.kube.get<T>(path, FETCH_DEADLINE_MS).catch(() => undefined);
      this.#fetches.set(
        path,
        fetching.finally(() => this.#fetches.delete(path)),
      );
    }
    const object = await this.#fetches.get(path);
    return object?.metadata.uid === uid ? (object as T) : undefined;
  }
}
