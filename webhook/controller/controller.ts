import { setTimeout as sleep } from 'node:timers/promises';
import { batchOwner } from '../../lib/kube/fields.ts';
import { podHasEnded } from '../../lib/trace/history/pod-history.ts';
import { Rescue } from '../back-off/rescue.ts';
import type { Caches } from '../cache/caches.ts';
import type { Departure } from '../cache/workloads.ts';
import { log } from '../log.ts';
import type { Problem } from '../policy/job-annotations.ts';
import type { Runtime } from '../runtime.ts';
import { JobStore } from './jobs/job-store.ts';
import { type Entry, finish, isGone, type JobEntry, jobOf, type Route, tracingOf } from './jobs/records.ts';
import { routeJob } from './jobs/routing.ts';
import { Sender } from './jobs/sender.ts';
import { Sweeper } from './jobs/sweeper.ts';
import { Election } from './leader/election.ts';
import { Marker } from './progress/marker.ts';
import { Grants } from './rbac/grants.ts';
import { exportProblem } from './status/export-problems.ts';
import { Statuses } from './status/statuses.ts';
import { Warnings } from './status/warnings.ts';

// Together within the pod's grace period of 30 s.
const LAST_EXPORTS_MS = 3000;
const LAST_ANSWERS_MS = 3000;
const LAST_MARKS_MS = 15_000;

const routeKey = (route: Route | undefined) => (typeof route === 'object' ? route.destination.key : route);

/** Follows every Job on every replica. On the leader it also sends spans and writes to the cluster. */
export class Controller {
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #ledger: JobStore;
  readonly #sender: Sender;
  readonly #warnings: Warnings;
  readonly #statuses: Statuses;
  /** Absent outside the cluster, where the service writes nothing. */
  readonly #writers: { election: Election; marker: Marker; grants: Grants; rescue: Rescue } | undefined;
  readonly #standings = new WeakMap<JobEntry, string>();
  #isLeading = false;

  /** Listens from now on, so it is made before the caches are started. */
  constructor(runtime: Runtime, caches: Caches) {
    const { policies, workloads, breakers } = caches;
    const isInCluster = !runtime.settings.onlyNamespace;
    this.#runtime = runtime;
    this.#caches = caches;
    this.#ledger = new JobStore(isInCluster);
    this.#sender = new Sender(runtime);
    this.#warnings = new Warnings(runtime);
    this.#statuses = new Statuses(runtime, caches, this.#warnings);
    this.#writers = isInCluster
      ? {
          election: new Election(runtime, (ageMs) => this.#ledger.awaitsSince(Date.now() - ageMs)),
          marker: new Marker(runtime),
          grants: new Grants(runtime),
          rescue: new Rescue(runtime, breakers),
        }
      : undefined;
    runtime.metrics.gauge('jobtracer_leader', () => Number(this.#isLeading));

    workloads.on('job', (job, departure) => {
      this.#countVanished(job.metadata.uid, departure);
      this.#ledger.observeJob(job, departure);
    });
    workloads.on('pod', (pod, departure) => {
      this.#countVanished(pod.metadata.uid, departure);
      this.#ledger.observePod(pod, departure);
    });
    workloads.on('event', (uid, event, namespace) => this.#ledger.observeEvent(uid, event, namespace));
    workloads.on('cronJob', ({ metadata }) => this.#rerouteNamespace(metadata.namespace));
    policies.on('change', (namespace) => this.#rerouteNamespace(namespace));
    this.#ledger.on('change', (entry) => (entry.kind === 'job' ? this.#reroute(entry) : this.#review(entry)));
    this.#sender.on('progress', (entry) => {
      this.#record(entry);
      // A deleted Job gets no mark that would cover its pods.
      if (entry.kind === 'job' && isGone(entry)) for (const pod of entry.pods) this.#record(pod);
    });
    this.#sender.on('crowded', (entry) => {
      const message = `Jobs in this namespace keep ${runtime.settings.collectorsPerNamespace} collectors busy already, so this one's spans wait`;
      this.#warn(entry, { reason: 'TooManyCollectors', message });
    });
    this.#sender.on('exported', (destination, outcome, entries) => {
      this.#statuses.noteExport(destination, outcome, entries);
      const problem = exportProblem(destination, outcome);
      if (problem) for (const job of new Set(entries.map(jobOf))) this.#warn(job, problem);
    });
  }

  /** Call it before the caches are filled. */
  async listen(): Promise<void> {
    const election = this.#writers?.election;
    election?.on('elected', () => this.#lead(true));
    election?.on('deposed', () => this.#lead(false));
    election?.on('report', (uid, report) => this.#ledger.observeReport(uid, report));
    await election?.watch();
  }

  /** Call it once the caches are full. */
  async start(): Promise<void> {
    new Sweeper(this.#runtime, this.#ledger, this.#caches.workloads, (entry) => this.#expire(entry)).start();
    if (!this.#writers) return this.#lead(true);
    await this.#writers.grants.watch();
    this.#writers.election.campaign();
  }

  /** Hands over so that the next leader neither misses nor repeats a span. */
  async stop(): Promise<void> {
    this.#writers?.election.retire();
    if (this.#isLeading) {
      await Promise.race([this.#sender.hurry(this.#ledger.gone.keys()), sleep(LAST_EXPORTS_MS)]);
      await Promise.race([this.#sender.stop(), sleep(LAST_ANSWERS_MS)]);
      await Promise.race([this.#writers?.marker.flush(), sleep(LAST_MARKS_MS)]);
      this.#repost();
      const left = [...this.#ledger.gone.keys()].filter(
        (entry) => !entry.isDone && jobOf(entry).route !== 'untraced',
      ).length;
      if (left > 0)
        log.warn(
          { objects: left },
          'deleted Jobs and pods are not delivered yet, and only a standby that saw them can send them',
        );
      this.#lead(false);
    }
    await this.#writers?.election.release();
  }

  /** A standby that started a moment ago has missed earlier reports, and the last marks may not have reached it. */
  #repost(): void {
    const bulletin = this.#writers?.election.bulletin;
    bulletin?.reopen();
    for (const job of this.#ledger.jobs.values()) for (const entry of [job, ...job.pods]) bulletin?.post(entry);
  }

  #lead(isLeading: boolean): void {
    this.#isLeading = isLeading;
    log.info(isLeading ? 'leading' : 'not leading');
    this.#writers?.grants.lead(isLeading);
    this.#statuses.lead(isLeading);
    if (!isLeading) {
      void this.#sender.stop();
      this.#writers?.marker.stop();
      this.#writers?.rescue.stop();
      return;
    }
    this.#sender.start();
    for (const job of this.#ledger.jobs.values()) this.#reroute(job, true);
  }

  #rerouteNamespace(namespace: string): void {
    for (const job of this.#ledger.jobsIn(namespace)) if (!job.isMarkedDone) this.#reroute(job);
  }

  #reroute(job: JobEntry, withPods = false): void {
    const { policies, workloads, breakers } = this.#caches;
    const before = job.route;
    if (job.history) {
      job.cronJob = workloads.cronJob(batchOwner(job.history.job.metadata, 'CronJob')?.uid ?? '') ?? job.cronJob;
      const policy = policies.of(job.namespace);
      const { route, problems } = routeJob(job, policy, breakers.installedAt, Date.now());
      job.route = route;
      job.lastPolicy = policy ?? job.lastPolicy;
      if (!job.isDone) for (const problem of problems) this.#warn(job, problem);
    }
    this.#review(job);
    // Most changes to a Job do not concern its pods, of which there may be thousands.
    const standing = `${job.isMarkedDone} ${isGone(job)}`;
    const hasMoved = routeKey(before) !== routeKey(job.route) || this.#standings.get(job) !== standing;
    this.#standings.set(job, standing);
    if (withPods || hasMoved) {
      for (const pod of job.pods) this.#review(pod);
    }
  }

  #review(entry: Entry): void {
    if (entry.kind === 'pod') {
      if (entry.owner.coversPods) finish(entry);
      this.#writers?.grants.consider(entry);
      if (this.#isLeading) this.#writers?.rescue.consider(entry);
    }
    this.#sender.offer(entry);
    this.#record(entry);
  }

  /** Lets the next leader know how far an entry has got. */
  #record(entry: Entry): void {
    if (!this.#isLeading) return;
    const job = jobOf(entry);
    if (entry.kind === 'pod' && job.endSeenAt !== undefined) this.#sender.offer(job);
    this.#writers?.marker.consider(entry);
    this.#writers?.election.bulletin.post(entry);
  }

  /** Every replica counts, as there is often no leader when the API server returns. */
  #countVanished(uid: string, departure: Departure | undefined): void {
    const entry = departure === 'unseen' ? this.#ledger.find(uid) : undefined;
    if (!entry || entry.isDone || !tracingOf(entry)) return;
    const hadEnded = entry.kind === 'job' ? entry.endSeenAt !== undefined : podHasEnded(entry.history);
    if (!hadEnded) this.#runtime.metrics.vanished.add(1);
  }

  #warn(entry: Entry, problem: Problem): void {
    const job = jobOf(entry).history?.job;
    if (job && this.#isLeading) this.#warnings.report('Job', job, problem);
  }

  #expire(entry: Entry): void {
    if (this.#isLeading) this.#runtime.metrics.drop(this.#sender.unsent(entry), 'expired');
    this.#sender.withdraw(entry);
  }
}
