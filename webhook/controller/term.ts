import { sleep } from '../../lib/clock.ts';
import type { Outcome } from '../../lib/otlp/outcome.ts';
import { spanSignal } from '../../lib/otlp/spans.ts';
import type { Span } from '../../lib/trace/span.ts';
import { Rescue } from '../back-off/rescue.ts';
import type { Caches } from '../cache/caches.ts';
import type { Destination } from '../policy/destination.ts';
import type { Problem } from '../policy/job-annotations.ts';
import type { Runtime } from '../runtime.ts';
import { type Client, ExportQueues } from './export/export-queues.ts';
import type { Plan } from './jobs/plan.ts';
import type { JobReconciler, Leader } from './jobs/reconcile.ts';
import { type AnyRecord, jobOf, tracingOf } from './jobs/records.ts';
import { SpanSource } from './jobs/span-source.ts';
import type { LeaseFeed } from './progress/lease-feed.ts';
import { Marker } from './progress/marker.ts';
import { Grants } from './rbac/grants.ts';
import type { ScheduleReconciler } from './schedules/reconcile.ts';
import type { ScheduleRecord } from './schedules/records.ts';
import { lateLink } from './schedules/runs.ts';
import { exportKeyOf, VerdictSource } from './schedules/verdict-source.ts';
import { exportProblem } from './status/export-problems.ts';
import { Statuses } from './status/statuses.ts';
import { Warnings } from './status/warnings.ts';

export interface TermOptions {
  /** Aborted when this replica stops leading. */
  signal: AbortSignal;
  /** Absent outside the cluster, where the service writes nothing. */
  feed: LeaseFeed | undefined;
  schedules: ScheduleReconciler;
  /** Replaces the way to collectors. */
  connect: ((destination: Destination) => Client<Span>) | undefined;
}

const CROWDED_PAUSE_MS = 2000;
// Together within the pod's grace period of 30 s.
const LAST_EXPORTS_MS = 3000;
const LAST_ANSWERS_MS = 3000;
const LAST_MARKS_MS = 15_000;

/** One spell as the leader: everything that sends or writes. All of it ends with the signal. */
export class Term implements Leader {
  role: Leader['role'] = 'leader';
  readonly exports: ExportQueues<Span>;
  readonly statuses: Statuses;
  readonly writers: { feed: LeaseFeed; marker: Marker; grants: Grants; rescue: Rescue } | undefined;
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #reconciler: JobReconciler;
  readonly #warnings: Warnings;
  #isSending = true;

  constructor(runtime: Runtime, caches: Caches, reconciler: JobReconciler, options: TermOptions) {
    const { signal, feed, schedules, connect } = options;
    const { jobs, breakers, quotas } = caches;
    this.#runtime = runtime;
    this.#caches = caches;
    this.#reconciler = reconciler;
    this.#warnings = new Warnings(runtime, signal);
    this.statuses = new Statuses(runtime, caches, this.#warnings, signal);
    this.writers = feed && {
      feed,
      marker: new Marker(runtime, jobs, signal),
      grants: new Grants(runtime, quotas, signal),
      rescue: new Rescue(runtime, jobs, breakers, signal),
    };
    const verdicts = new VerdictSource(caches.schedules, (uid) => schedules.queue.add(uid, CROWDED_PAUSE_MS));
    const source = new SpanSource(runtime, jobs, verdicts, {
      linksOf: (record) => this.#linksOf(record),
      dueStages: (uid) => reconciler.reconcile(uid),
      displaced: (uid) => reconciler.queue.add(uid, CROWDED_PAUSE_MS),
      exported: (destination, outcome, records) => this.#exported(destination, outcome, records),
    });
    this.exports = new ExportQueues(runtime, spanSignal, source, connect);
    signal.addEventListener('abort', () => this.exports.clear());
    for (const { uid } of jobs.records()) reconciler.queue.add(uid);
    schedules.lead(signal, (uid, record) => this.#sendVerdicts(uid, record) || verdicts.displaced(exportKeyOf(uid)));
    // Until every pod has been planned, a grant that is still needed would look spare.
    void reconciler.queue.idle().then(() => this.writers?.grants.start());
  }

  carryOut(record: AnyRecord, { send, mark, grant, rescue, warn = [], drop }: Plan): void {
    if (send.length > 0) this.#send(record);
    else this.exports.remove(record.uid);
    if (drop) this.#runtime.metrics.drop(drop.spans, drop.cause);
    for (const problem of warn) this.#warn(record, problem);
    if (!this.writers) return;
    this.writers.feed.report(record);
    if (mark !== undefined) this.writers.marker.request(record, mark);
    else if (record.isMarkedDone) this.writers.marker.cancel(record.uid);
    if (record.kind !== 'pod') return;
    if (grant !== undefined) this.writers.grants.set(record.uid, grant ? record.history.pod : undefined);
    if (rescue) this.writers.rescue.request(record.uid);
    this.statuses.notePod(record);
  }

  release(uid: string): void {
    this.exports.remove(uid);
    this.writers?.marker.cancel(uid);
    this.writers?.grants.set(uid, undefined);
  }

  /** Finishes what it can, so that the next leader neither misses nor repeats a span. */
  async handOver(): Promise<void> {
    const { jobs } = this.#caches;
    const { queue } = this.#reconciler;
    const within = (limitMs: number, work: unknown) => Promise.race([work, sleep(this.#runtime.clock, limitMs)]);
    this.role = 'leaving';
    for (const { uid } of jobs.gone()) queue.add(uid);
    await within(
      LAST_EXPORTS_MS,
      queue.idle().then(() => this.exports.drained()),
    );
    this.#isSending = false;
    this.exports.clear();
    await within(
      LAST_ANSWERS_MS,
      this.exports.answered().then(() => queue.idle()),
    );
    await within(LAST_MARKS_MS, this.writers?.marker.flush());
    // A standby that started a moment ago has missed earlier reports, and the last marks may not have reached it.
    this.writers?.feed.reopen();
    for (const record of jobs.records()) this.writers?.feed.report(record);
  }

  #send(record: AnyRecord): void {
    const destination = this.#isSending && tracingOf(record)?.destination;
    if (!destination || this.exports.add(record.uid, record.namespace, destination)) return;
    this.#reconciler.queue.add(record.uid, CROWDED_PAUSE_MS);
    const message = `Jobs in this namespace keep ${this.#runtime.settings.collectorsPerNamespace} collectors busy already, so this one's spans wait`;
    this.#warn(record, { reason: 'TooManyCollectors', message });
  }

  /** False if they must wait for their namespace to have a collector less. */
  #sendVerdicts(uid: string, record: ScheduleRecord | undefined): boolean {
    const destination = this.#isSending && record?.tracing?.destination;
    if (destination) return this.exports.add(exportKeyOf(uid), record.cronJob.metadata.namespace, destination);
    this.exports.remove(exportKeyOf(uid));
    return true;
  }

  #linksOf(record: AnyRecord): Span['links'] {
    const job = jobOf(record).history?.job;
    const owner = job && this.#caches.schedules.ownerOf(job);
    const link = owner && lateLink(owner, job, this.#runtime.settings);
    return link && [link];
  }

  #exported(destination: Destination, outcome: Outcome, records: AnyRecord[]): void {
    this.statuses.noteExport(destination, outcome, records);
    const problem = exportProblem(destination, outcome);
    if (problem) for (const job of new Set(records.map(jobOf))) this.#warn(job, problem);
  }

  #warn(record: AnyRecord, problem: Problem): void {
    const job = jobOf(record).history?.job;
    if (job) this.#warnings.report('Job', job.metadata, problem);
  }
}
