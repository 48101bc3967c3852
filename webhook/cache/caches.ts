import { Breakers } from '../back-off/breakers.ts';
import { Refusals } from '../back-off/refusals.ts';
import { JobStore } from '../controller/jobs/job-store.ts';
import type { AnyRecord } from '../controller/jobs/records.ts';
import { ScheduleStore } from '../controller/schedules/schedule-store.ts';
import type { Runtime } from '../runtime.ts';
import { Memory } from './memory.ts';
import { Nodes } from './nodes.ts';
import { Policies, type PolicyListener } from './policies.ts';
import { Quotas } from './quotas.ts';
import { SharedState } from './shared-state.ts';
import { type WorkloadListener, Workloads } from './workloads.ts';

export interface CacheListener extends PolicyListener, Pick<WorkloadListener, 'onPassedOver'> {
  /** A Job's or a pod's record has changed, or is no more. */
  onRecord(uid: string): void;
  /** A record that the cluster no longer has is about to be evicted. */
  onLost(record: AnyRecord): void;
  onQuota(namespace: string): void;
  /** A CronJob's record has changed. */
  onSchedule(uid: string): void;
  /** The namespace's settings have changed, or it was shed or restored. */
  onSchedules(namespace: string): void;
  onHorizon(): void;
}

/** The service's copy of the cluster, which admission and the controller share. */
export class Caches {
  readonly memory: Memory;
  readonly state: SharedState;
  readonly jobs: JobStore;
  readonly schedules: ScheduleStore;
  readonly policies: Policies;
  readonly workloads: Workloads;
  readonly breakers: Breakers;
  readonly refusals: Refusals;
  readonly quotas: Quotas;
  readonly nodes: Nodes;
  readonly #isInCluster: boolean;

  constructor(runtime: Runtime, listener: CacheListener) {
    const { clock, metrics, settings } = runtime;
    this.#isInCluster = !settings.onlyNamespace;
    const settingCaches = () => [this.workloads.owners, this.quotas.cache, ...this.policies.evictable];
    this.memory = new Memory(runtime, {
      holders: () => [
        { evict: (name, isEnough) => this.jobs.evictions.evict(name, isEnough, listener.onLost) },
        this.schedules,
        ...settingCaches(),
      ],
      restore: async (namespace, acceptJobs) => {
        for (const cache of settingCaches()) await cache.restore(namespace);
        if (acceptJobs()) await this.workloads.restore(namespace);
      },
      onChange: (namespace) => {
        listener.onStatus(namespace);
        listener.onSchedules(namespace);
      },
    });
    this.jobs = new JobStore({
      clock,
      obeysMarks: this.#isInCluster,
      onChange: listener.onRecord,
      charge: (namespace, bytes) => this.memory.charge(namespace, bytes),
    });
    for (const kind of ['jobs', 'pods', 'tombstones'] as const) metrics.held(kind, () => this.jobs.sizes[kind]);
    this.schedules = new ScheduleStore({
      clock,
      assumedZone: settings.scheduleTimeZone,
      charge: (namespace, bytes) => this.memory.charge(namespace, bytes),
      onChange: listener.onSchedule,
      onHorizon: listener.onHorizon,
      onReplaced: (uid) => this.jobs.observeReplacement(uid),
      onLost: (verdicts) => metrics.omitVerdicts(verdicts, 'backlog'),
    });
    this.state = new SharedState(runtime);
    this.policies = new Policies(runtime, this.memory, this.state, {
      onStatus: listener.onStatus,
      onPolicy: (namespace) => {
        this.workloads.watchUnlabelledPods(namespace);
        listener.onPolicy(namespace);
        listener.onSchedules(namespace);
      },
    });
    this.breakers = new Breakers(runtime, this.state, listener.onStatus);
    this.refusals = new Refusals(clock, this.breakers, (uid) => this.jobs.liveJob(uid) !== undefined);
    this.workloads = new Workloads(runtime, this.memory, this.policies, this.jobs, this.schedules, {
      onOwner: listener.onPolicy,
      onNewPod: (pod) => this.refusals.podAppeared(pod),
      onPassedOver: listener.onPassedOver,
      onEvent: (uid, event) => this.refusals.observeEvent(uid, event),
      onJobGone: (job) => this.refusals.jobLeft(job),
    });
    this.quotas = new Quotas(runtime, this.memory, listener.onQuota);
    this.nodes = new Nodes(runtime);
  }

  /** Everything that a Job's route depends on, which must be known before the first Job is. */
  async startSettings(): Promise<void> {
    if (this.#isInCluster) await this.state.start();
    const forAdmission = this.#isInCluster ? [this.breakers, this.quotas, this.nodes] : [];
    await Promise.all([this.policies, ...forAdmission].map((cache) => cache.start()));
  }
}
