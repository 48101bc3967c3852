import { nextDue } from '../../../lib/trace/schedules/due-times.ts';
import type { Schedule } from '../../../lib/trace/schedules/parse.ts';
import type { Verdict, VerdictReason } from '../../../lib/trace/schedules/verdict.ts';
import type { Caches } from '../../cache/caches.ts';
import { type CronJob, jobFromTemplate } from '../../cache/trim-cron-job.ts';
import type { OmissionCause } from '../../metrics.ts';
import { withInheritedAnnotations } from '../../policy/inherited-annotations.ts';
import { chosenNameOf } from '../../policy/job-annotations.ts';
import { jobTracing } from '../../policy/job-tracing.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';
import {
  type Checkpoint,
  checkpointAt,
  checkpointOf,
  deliveredIn,
  readCheckpoint,
  writeCheckpoint,
} from './checkpoint.ts';
import { plan, type State } from './plan.ts';
import { reasonFor } from './reasons.ts';
import { type ScheduleRecord, scheduleOf } from './records.ts';

export interface SettledVerdict {
  type: Verdict['type'];
  namespace: string;
  workload: string;
  reason: VerdictReason;
  due: number;
}

export interface TracedCronJob {
  namespace: string;
  workload: string;
  isSuspended: boolean;
  /** Absent if it never runs, or its time zone is in doubt. A suspension does not change it. It may search years. */
  nextDue(): number | undefined;
  lastSuccessfulTime: number | undefined;
  /** Before this, the schedule may have been another, or the CronJob not traced. */
  since: number;
  /** A new object after each change. */
  object: CronJob;
  /** Why a due time that may still get a Job is late. */
  lateReason: VerdictReason | undefined;
  /** Absent if it cannot be read, or its time zone is in doubt. */
  schedule: Schedule | undefined;
}

/** Brings the export queues in line with a CronJob's record, which may be gone. */
type Send = (uid: string, record: ScheduleRecord | undefined) => void;

/** Judges every CronJob's due times, on every replica. Only the leader sends, counts and tells. */
export class ScheduleReconciler {
  readonly queue: WorkQueue;
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #listeners: ((verdict: SettledVerdict) => void)[] = [];
  /** Until a Lease says otherwise, what came before this replica is taken to be delivered. */
  #checkpoint: Checkpoint;
  /** Every record has been planned with a horizon at least this late. */
  #settled = 0;
  #isStarted = false;
  #send: Send | undefined;

  constructor(runtime: Runtime, caches: Caches) {
    this.#runtime = runtime;
    this.#caches = caches;
    this.#checkpoint = checkpointAt(runtime.clock.now());
    this.queue = new WorkQueue({
      clock: runtime.clock,
      reconcile: (uid) => this.#reconcile(uid),
      onError: (error, uid) => runtime.metrics.faulted(error, { uid }),
    });
  }

  /** Call it once the caches are full. */
  start(): void {
    this.#isStarted = true;
    for (const { cronJob } of this.#caches.schedules.records()) this.queue.add(cronJob.metadata.uid);
  }

  /** The listener hears of each verdict once, on the leader, whether or not a collector takes it. */
  onVerdict(listener: (verdict: SettledVerdict) => void): void {
    this.#listeners.push(listener);
  }

  /** It takes some microseconds for each, so a caller that goes through many should pause in between. */
  *tracedCronJobs(): Generator<TracedCronJob> {
    const { clock, settings } = this.#runtime;
    for (const record of this.#caches.schedules.records()) {
      const { cronJob, isJudged, goneAt, zoneDoubtUntil, lastRun, anchor, obstacles, cursor, lateDue = 0 } = record;
      if (!isJudged || goneAt !== undefined) continue;
      const schedule = zoneDoubtUntil === undefined ? scheduleOf(cronJob, settings.scheduleTimeZone) : undefined;
      yield {
        namespace: cronJob.metadata.namespace,
        workload: this.#workloadOf(record),
        isSuspended: cronJob.suspend === true,
        nextDue: () => schedule && nextDue(schedule, clock.now(), lastRun || anchor),
        lastSuccessfulTime: cronJob.lastSuccessfulTime,
        since: record.since,
        object: cronJob,
        lateReason:
          schedule && lateDue > cursor
            ? reasonFor({ cronJob, schedule, obstacles, lastRun }, lateDue, clock.now()).reason
            : undefined,
        schedule,
      };
    }
  }

  /** The workload of the CronJob's next Job, which is empty if it has opted out. Nothing, if the CronJob is gone. */
  nextWorkload(uid: string): string | undefined {
    const record = this.#caches.schedules.find(uid);
    if (!record) return undefined;
    const { cronJob } = record;
    const tracing = jobTracing(
      jobFromTemplate(cronJob),
      [cronJob],
      this.#caches.policies.of(cronJob.metadata.namespace),
    );
    return !tracing.isTraced && tracing.reason === 'ignored' ? '' : this.#workloadOf(record);
  }

  reviewNamespace(namespace: string): void {
    for (const { metadata } of this.#caches.workloads.owners.in(namespace)) this.queue.add(metadata.uid);
  }

  /** Plans the records that the new horizon concerns. One pass over all costs less than a timer for each. */
  sweep(): void {
    const { schedules, memory } = this.#caches;
    const { horizon } = schedules;
    if (!this.#isStarted) return;
    for (const { cronJob, wakeAt = Number.POSITIVE_INFINITY } of schedules.records())
      if (wakeAt <= horizon) this.queue.add(cronJob.metadata.uid);
    void this.queue.idle().then(() => {
      this.#settled = Math.max(this.#settled, horizon);
      memory.enforce();
    });
  }

  /** Takes in another replica's checkpoint. */
  follow(text: string | undefined): void {
    this.#checkpoint = readCheckpoint(text) ?? this.#checkpoint;
    for (const record of this.#caches.schedules.owing()) {
      const { uid, namespace } = record.cronJob.metadata;
      if (record.pending.some(({ at }) => at <= deliveredIn(this.#checkpoint, namespace))) this.queue.add(uid);
    }
  }

  /** What the Lease is to say. */
  checkpoint(): string {
    if (this.#send && this.#settled >= this.#checkpoint.settled)
      this.#checkpoint = checkpointOf(this.#settled, this.#caches.schedules.owing());
    return writeCheckpoint(this.#checkpoint);
  }

  lead(signal: AbortSignal, send: Send): void {
    this.#send = send;
    for (const record of this.#caches.schedules.owing()) {
      this.#tell(record, record.pending);
      this.queue.add(record.cronJob.metadata.uid);
    }
    signal.addEventListener('abort', () => {
      this.checkpoint();
      this.#send = undefined;
    });
  }

  #reconcile(uid: string): void {
    const { clock, settings, metrics } = this.#runtime;
    const { schedules } = this.#caches;
    const record = this.#isStarted ? schedules.find(uid) : undefined;
    if (!record) {
      this.#send?.(uid, undefined);
      return;
    }
    const next = plan(this.#stateOf(record), settings, clock.now());
    schedules.apply(uid, next.record);
    if (next.isUnfinished) this.queue.add(uid);
    if (!this.#send) return;
    this.#send(uid, next.record);
    for (const [cause, count] of Object.entries(next.omitted)) metrics.omitVerdicts(count, cause as OmissionCause);
    this.#tell(record, next.verdicts);
  }

  #stateOf(record: ScheduleRecord): State {
    const { schedules, policies, state, memory } = this.#caches;
    const { namespace } = record.cronJob.metadata;
    return {
      record,
      policy: policies.of(namespace),
      installedAt: state.installedAt,
      isShed: memory.isShed(namespace),
      neighbourDoubtsZone: schedules.doubtsZoneIn(namespace),
      horizon: schedules.horizon,
      deliveredUntil: deliveredIn(this.#checkpoint, namespace),
    };
  }

  #tell(record: ScheduleRecord, verdicts: readonly Verdict[]): void {
    const { namespace } = record.cronJob.metadata;
    for (const { type, reason, due, at } of verdicts) {
      if (at <= this.#checkpoint.settled) continue;
      for (const listener of this.#listeners)
        listener({ type, namespace, workload: this.#workloadOf(record), reason, due });
    }
  }

  /** It does not depend on the route, as verdicts that wait for a setting are told of too. */
  #workloadOf({ cronJob }: ScheduleRecord): string {
    return chosenNameOf(withInheritedAnnotations(jobFromTemplate(cronJob), [cronJob]), []) ?? cronJob.metadata.name;
  }
}
