import { Caches } from '../cache/caches.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';
import { JobMetrics } from './job-metrics/job-metrics.ts';
import type { State } from './jobs/plan.ts';
import { JobReconciler } from './jobs/reconcile.ts';
import { type AnyRecord, isOwed } from './jobs/records.ts';
import { unsentSpans } from './jobs/retention.ts';
import { Election } from './leader/election.ts';
import { ScheduleReconciler } from './schedules/reconcile.ts';
import { Term, type TermOptions } from './term.ts';

/** Follows every Job on every replica. While it leads, a Term also sends spans and writes to the cluster. */
export class Controller {
  readonly caches: Caches;
  readonly schedules: ScheduleReconciler;
  /** Absent unless they are turned on. */
  readonly jobMetrics: JobMetrics | undefined;
  readonly #runtime: Runtime;
  readonly #connect: TermOptions['connect'];
  readonly #reconciler: JobReconciler;
  /** Absent outside the cluster, where the one process always leads. */
  readonly #election: Election | undefined;
  readonly #stopped = new AbortController();
  #term: Term | undefined;

  constructor(runtime: Runtime, connect?: TermOptions['connect']) {
    const { clock, metrics, settings } = runtime;
    this.#runtime = runtime;
    this.#connect = connect;
    this.caches = new Caches(runtime, {
      onRecord: (uid) => this.#reconciler.queue.add(uid),
      onPolicy: (namespace) => {
        for (const { uid } of this.caches.jobs.jobsIn(namespace)) this.#reconciler.queue.add(uid);
      },
      onStatus: (namespace) => this.#term?.statuses.request(namespace),
      onPassedOver: (pod) => this.#term?.writers?.rescue.consider(pod),
      onQuota: (namespace) => this.#term?.writers?.grants.reviewNamespace(namespace),
      onSchedule: (uid) => this.schedules.queue.add(uid),
      onSchedules: (namespace) => this.schedules.reviewNamespace(namespace),
      onHorizon: () => this.schedules.sweep(),
      onLost: (record) => {
        const mayBeTraced = isOwed(record) || this.caches.policies.of(record.namespace);
        if (this.#term && mayBeTraced) metrics.drop(unsentSpans(record, settings, clock.now()), 'shed');
      },
    });
    this.schedules = new ScheduleReconciler(runtime, this.caches);
    const { jobs } = this.caches;
    this.jobMetrics = settings.jobMetrics ? new JobMetrics(runtime, this.caches, this.schedules) : undefined;
    this.#reconciler = new JobReconciler(runtime, jobs, {
      stateOf: (record) => this.#stateOf(record),
      leader: () => this.#term,
      jobMetrics: this.jobMetrics,
    });
    this.#election = settings.onlyNamespace
      ? undefined
      : new Election(runtime, {
          onElected: (signal, shownUntil, verdicts) => {
            this.jobMetrics?.lead(signal, shownUntil, verdicts);
            this.#lead(signal);
          },
          onReport: (uid, progress) => jobs.progress(uid, progress),
          onCheckpoint: (text) => this.schedules.follow(text),
          checkpoint: () => this.schedules.checkpoint(),
          holdsOlderThan: (ageMs) =>
            jobs.gone().some((record) => record.changedAt < clock.now() - ageMs && isOwed(record)),
        });
    metrics.gauge('jobtracer_leader', () => Number(this.#term !== undefined));
    metrics.gauge('jobtracer_queue_depth', () => this.#term?.exports.depth ?? 0);
    metrics.gauge('jobtracer_jobtracers_not_ready', () => this.#term?.statuses.notReady ?? 0);
  }

  /** Resolves once the caches are full. */
  async start(): Promise<void> {
    await this.caches.startSettings();
    // The Lease is watched before the Jobs are listed, so that no report about them is missed.
    await this.#election?.watch();
    await this.caches.workloads.start();
    this.schedules.start();
    if (this.jobMetrics) {
      this.jobMetrics.start(this.#stopped.signal);
      for (const { uid } of this.caches.jobs.records()) this.#reconciler.queue.add(uid);
    }
    await this.#reconciler.queue.idle();
    if (this.#election) this.#election.campaign();
    else if (!this.#stopped.signal.aborted) this.#lead(this.#stopped.signal);
  }

  async stop(): Promise<void> {
    this.#election?.retire();
    this.caches.state.retire();
    if (this.#term) {
      await this.#term.handOver();
      const objects = this.caches.jobs.gone().filter(isOwed).toArray().length;
      if (objects > 0)
        log.warn(
          { objects },
          'deleted Jobs and pods are not delivered yet, and only a standby that saw them can send them',
        );
    }
    this.#stopped.abort();
    await this.#election?.release(this.jobMetrics?.unscraped());
  }

  #stateOf(record: AnyRecord): State {
    const { policies, workloads, state } = this.caches;
    return {
      record,
      role: this.#term?.role ?? 'standby',
      policy: policies.of(record.namespace),
      ownerOf: (uid) => workloads.owners.get(uid),
      installedAt: state.installedAt,
      heardUntil: workloads.completeUntil(record.namespace),
    };
  }

  #lead(signal: AbortSignal): void {
    log.info('leading');
    const options = { signal, feed: this.#election?.feed, schedules: this.schedules, connect: this.#connect };
    this.#term = new Term(this.#runtime, this.caches, this.#reconciler, options);
    signal.addEventListener('abort', () => {
      this.#term = undefined;
      log.info('not leading');
    });
  }
}
