import { isDeepStrictEqual } from 'node:util';
import { batchOwner } from '../../lib/kube/fields.ts';
import type { Informer, Store } from '../../lib/kube/informer.ts';
import { CONTEXT, JOB_NAME_LABEL } from '../../lib/kube/names.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent, WirePod } from '../../lib/kube/wire.ts';
import { EVENT_SELECTORS, type ObservedEvent, observeEvent } from '../../lib/trace/history/events.ts';
import type { JobStore } from '../controller/jobs/job-store.ts';
import type { ScheduleStore } from '../controller/schedules/schedule-store.ts';
import { informerOf, type Runtime } from '../runtime.ts';
import type { Memory } from './memory.ts';
import { NamespacedCache } from './namespaced-cache.ts';
import type { Policies } from './policies.ts';
import { trimJob, trimPod } from './trim.ts';
import { type CronJob, trimCronJob, type WireCronJob } from './trim-cron-job.ts';
import { WORD } from './trim-metadata.ts';

export interface WorkloadListener {
  /** What a Job's owner says about tracing has changed. */
  onOwner(namespace: string): void;
  onNewPod(pod: Pod): void;
  /** A pod in a shed namespace, of which no record is made. */
  onPassedOver(pod: Pod): void;
  onEvent(aboutUid: string, event: ObservedEvent): void;
  onJobGone(job: Job): void;
}

// A job span's lag is what users see, and the other spans wait for late Events in any case.
const BATCH_MS = { jobs: 20, pods: 200, events: 200 };
const NEED_CHECK_MS = 30_000;
// That a run did not start is known only once a watch has ended, as a silent one looks the same.
const CRON_JOB_WATCH_SECONDS = 6;
const REFUSED_RUNS = 'involvedObject.kind=CronJob,reason=FailedCreate';

/** Watches Jobs, their owners, pods and Events into the JobStore. A standby watches too, so that it can take over. */
export class Workloads {
  readonly owners: NamespacedCache<WireCronJob, CronJob>;
  readonly #runtime: Runtime;
  readonly #memory: Memory;
  readonly #policies: Policies;
  readonly #store: JobStore;
  readonly #schedules: ScheduleStore;
  readonly #listener: WorkloadListener;
  readonly #jobs: Informer<Job>;
  readonly #pods: Informer<WirePod>;
  readonly #unlabelledPods = new Map<string, { informer: Informer<WirePod>; listed: Promise<void> }>();
  readonly #restoring = new Set<string>();
  #startedAt = 0;

  constructor(
    runtime: Runtime,
    memory: Memory,
    policies: Policies,
    store: JobStore,
    schedules: ScheduleStore,
    listener: WorkloadListener,
  ) {
    this.#runtime = runtime;
    this.#memory = memory;
    this.#policies = policies;
    this.#store = store;
    this.#schedules = schedules;
    this.#listener = listener;
    const namespace = runtime.settings.onlyNamespace;
    const onChange = (name: string, after: CronJob | undefined, before: CronJob | undefined) => {
      if (after) schedules.observeCronJob(after);
      else if (before) schedules.removeCronJob(before.metadata.uid);
      if (after && !isDeepStrictEqual(after.metadata.annotations, before?.metadata.annotations)) listener.onOwner(name);
    };
    const watch = {
      watchSeconds: CRON_JOB_WATCH_SECONDS,
      onGap: () => schedules.beginList(),
      onList: () => schedules.endList(),
      onComplete: () => schedules.heard(),
    };
    this.owners = new NamespacedCache(
      runtime,
      memory,
      { resource: 'cronjobs', namespace },
      { trim: (cronJob) => trimCronJob(cronJob, policies.of(cronJob.metadata.namespace)?.labels), onChange, watch },
    );
    this.#jobs = this.#rewinding<Job>('jobs', namespace, undefined, {
      put: (job) => this.#putJob(job),
      remove: (job) => this.#removeJob(job),
      uids: () => store.jobUids(),
      vanish: (uid) => this.#vanish(uid),
    });
    this.#pods = this.#podInformer(namespace, true);
  }

  /** Lists owners before what they own, so that nothing seems ownerless at the start. */
  async start(): Promise<void> {
    await this.owners.start();
    await this.#jobs.start();
    await this.#pods.start();
    await Promise.all([...this.#unlabelledPods.values()].map(({ listed }) => listed));
    this.#startedAt = this.#runtime.clock.now();
    await Promise.all(
      [...Object.values(EVENT_SELECTORS), REFUSED_RUNS].map((selector) => this.#eventInformer(selector).start()),
    );
  }

  /** Reads again the Jobs and pods of a namespace that was shed. */
  async restore(namespace: string): Promise<void> {
    const kept = new Set(this.#store.jobsIn(namespace));
    this.#restoring.add(namespace);
    try {
      await this.#jobs.relist(namespace);
      await this.#pods.relist(namespace);
      await this.#unlabelledPods.get(namespace)?.informer.relist(namespace);
    } catch (error) {
      // Otherwise those Jobs would be sent without their pods.
      this.#store.evictions.revertTo(namespace, kept);
      throw error;
    } finally {
      this.#restoring.delete(namespace);
    }
  }

  /** Nothing, for a Job that is not in the cache even once its watch has caught up. */
  job(uid: string): Job | undefined {
    if (!this.#store.liveJob(uid)) this.#jobs.catchUp();
    return this.#store.liveJob(uid);
  }

  /** No change to the namespace's Jobs or pods before this time is still on its way. */
  completeUntil(namespace: string): number {
    if (this.#restoring.has(namespace)) return 0;
    return Math.max(this.#startedAt, Math.min(this.#jobs.completeUntil, this.#pods.completeUntil));
  }

  /** The pods of a `manualSelector` Job have no label in common, so only its namespace pays for watching all pods. */
  watchUnlabelledPods(namespace: string): void {
    if (this.#unlabelledPods.has(namespace) || !this.#policies.of(namespace)) return;
    if (!this.#store.needsUnlabelledPods(namespace)) return;
    const informer = this.#podInformer(namespace, false);
    this.#unlabelledPods.set(namespace, { informer, listed: informer.start() });
    const stopUnlessNeeded = () => {
      if (this.#store.needsUnlabelledPods(namespace))
        return void this.#runtime.clock.after(NEED_CHECK_MS, stopUnlessNeeded);
      informer.stop();
      this.#unlabelledPods.delete(namespace);
    };
    stopUnlessNeeded();
  }

  #rewinding<T extends KubeObject>(
    resource: 'jobs' | 'pods',
    namespace: string | undefined,
    labelSelector: string | undefined,
    store: Store<T>,
  ): Informer<T> {
    const onGap = () => this.#runtime.metrics.watchGaps.add(1);
    const selection = { resource, namespace, ...(labelSelector && { labelSelector }) };
    return informerOf(this.#runtime, selection, store, { rewinds: true, onGap, batchMs: BATCH_MS[resource] });
  }

  #trimJob(job: Job): Job {
    return trimJob(job, this.#policies.of(job.metadata.namespace)?.labels);
  }

  #putJob(job: Job): void {
    const { uid, namespace } = job.metadata;
    if (this.#memory.isShed(namespace) && !this.#store.find(uid)) return;
    this.#store.observeJob(this.#trimJob(job));
    this.#schedules.observeJob(job);
    if (job.metadata.deletionTimestamp) this.#schedules.observeDeletion(job);
    if (job.spec.manualSelector && this.#store.find(uid)) this.watchUnlabelledPods(namespace);
    this.#memory.enforce();
  }

  /** Also in a shed namespace, as no list would bring the Job back. */
  #removeJob(job: Job): void {
    this.#store.observeJob(this.#trimJob(job), 'seen');
    this.#schedules.observeDeletion(job);
    this.#listener.onJobGone(job);
    this.#memory.enforce();
  }

  /** Every replica counts, as there is often no leader when the API server returns. */
  #vanish(uid: string): void {
    const record = this.#store.find(uid);
    if (this.#store.vanish(uid)) this.#runtime.metrics.vanished.add(1);
    if (record?.kind === 'job' && record.history) this.#listener.onJobGone(record.history.job);
  }

  #observePod(pod: WirePod, hasJobLabel: boolean, departure?: 'seen'): void {
    const { uid, namespace, annotations } = pod.metadata;
    const isKnown = this.#store.find(uid) !== undefined;
    const jobUid = batchOwner(pod.metadata, 'Job')?.uid;
    // An orphaned pod has lost its owner, and may have nothing else to show.
    if (!isKnown && !jobUid && !annotations?.[CONTEXT]) return;
    const trimmed = trimPod(pod);
    if (isKnown || !this.#memory.isShed(namespace) || this.#store.find(jobUid ?? '')) {
      this.#store.observePod(trimmed, departure, hasJobLabel);
      if (!isKnown && !departure) this.#listener.onNewPod(trimmed);
    } else if (!departure) this.#listener.onPassedOver(trimmed);
    this.#memory.enforce();
  }

  #podInformer(namespace: string | undefined, hasJobLabel: boolean): Informer<WirePod> {
    return this.#rewinding<WirePod>('pods', namespace, hasJobLabel ? JOB_NAME_LABEL : `!${JOB_NAME_LABEL}`, {
      put: (pod) => this.#observePod(pod, hasJobLabel),
      remove: (pod) => this.#observePod(pod, hasJobLabel, 'seen'),
      uids: () => this.#store.podUids(namespace, hasJobLabel),
      vanish: (uid) => this.#vanish(uid),
    });
  }

  /** An Event counts for as long as its subject lives, so the subject's record keeps it, and the informer does not. */
  #eventInformer(fieldSelector: string): Informer<KubeEvent> {
    const passOn = (event: KubeEvent): undefined => {
      const { namespace } = event.metadata;
      const { uid } = event.involvedObject;
      const observed = this.#policies.of(namespace) && observeEvent(event);
      if (!observed || !uid || uid.length > WORD) return;
      if (fieldSelector === REFUSED_RUNS) this.#schedules.observeRefusal(uid, observed, namespace);
      else {
        this.#store.observeEvent(uid, observed, namespace);
        this.#listener.onEvent(uid, observed);
      }
      this.#memory.enforce();
    };
    const selection = { resource: 'events', namespace: this.#runtime.settings.onlyNamespace, fieldSelector } as const;
    return informerOf(this.#runtime, selection, new ObjectStore(passOn, () => {}), { batchMs: BATCH_MS.events });
  }
}
