// The gauges that come from CronJobs. They are read for each scrape, as the next due time moves with the clock.
import { type Clock, sleep } from '../../../lib/clock.ts';
import { nextDues } from '../../../lib/trace/schedules/due-times.ts';
import type { ScheduleReconciler, TracedCronJob } from '../schedules/reconcile.ts';
import { WORKLOADS_PER_SLICE } from './exposition.ts';
import type { SeriesStore } from './series-store.ts';
import type { Schedule, Workload } from './workload.ts';

// After one due time a run may still be at work, and one failure has an alert of its own.
const CHANCES = 3;

/** A search may go through five years, which is too slow to repeat for each scrape. An entry goes with its CronJob. */
const searched = new WeakMap<object, { since: number } & Pick<Schedule, 'nextDueAt' | 'successDueAt'>>();

function dueTimes({ nextDue, object, schedule }: TracedCronJob, since: number, now: number) {
  if (!schedule) return { nextDueAt: undefined, successDueAt: undefined };
  const known = searched.get(object);
  if (known?.since === since && (known.nextDueAt ?? Infinity) > now) return known;
  const successDueAt = known?.since === since ? known.successDueAt : nextDues(schedule, CHANCES, since)[CHANCES - 1];
  const found = { since, nextDueAt: nextDue(), successDueAt };
  searched.set(object, found);
  return found;
}

function scheduleFor(cronJob: TracedCronJob, { lastSuccessAt = 0, schedule }: Workload, now: number): Schedule {
  const { isSuspended, lateReason } = cronJob;
  if (isSuspended) return { nextDueAt: undefined, successDueAt: undefined, lateReason: undefined, suspendedAt: now };
  const suspendedAt = schedule?.suspendedAt ?? 0;
  const { nextDueAt, successDueAt } = dueTimes(cronJob, Math.max(lastSuccessAt, cronJob.since, suspendedAt), now);
  return { nextDueAt, successDueAt, lateReason, suspendedAt };
}

const earlier = (a: number | undefined, b: number | undefined) => (a === undefined ? b : Math.min(a, b ?? a));

/** For CronJobs that share a workload's name. */
const merged = (a: Schedule, b: Schedule): Schedule => ({
  nextDueAt: earlier(a.nextDueAt, b.nextDueAt),
  successDueAt: earlier(a.successDueAt, b.successDueAt),
  lateReason: a.lateReason ?? b.lateReason,
  suspendedAt: Math.min(a.suspendedAt, b.suspendedAt),
});

export class CronJobs {
  readonly #clock: Clock;
  readonly #store: SeriesStore;
  readonly #source: Pick<ScheduleReconciler, 'tracedCronJobs'>;
  #refreshing: Promise<void> | undefined;

  constructor(clock: Clock, store: SeriesStore, source: Pick<ScheduleReconciler, 'tracedCronJobs'>) {
    this.#clock = clock;
    this.#store = store;
    this.#source = source;
  }

  /** Callers at the same time share one pass. */
  refresh(): Promise<void> {
    this.#refreshing ??= this.#read().finally(() => {
      this.#refreshing = undefined;
    });
    return this.#refreshing;
  }

  async #read(): Promise<void> {
    const now = this.#clock.now();
    const schedules = new Map<Workload, Schedule>();
    let count = 0;
    for (const cronJob of this.#source.tracedCronJobs()) {
      const workload = this.#store.workload(cronJob.namespace, cronJob.workload, 'cronJob', now);
      if (cronJob.lastSuccessfulTime !== undefined) this.#store.noteSuccess(workload, cronJob.lastSuccessfulTime);
      const [known, own] = [schedules.get(workload), scheduleFor(cronJob, workload, now)];
      schedules.set(workload, known ? merged(known, own) : own);
      if (++count % WORKLOADS_PER_SLICE === 0) await sleep(this.#clock, 0);
    }
    for (const workload of this.#store.all()) this.#store.setSchedule(workload, schedules.get(workload), now);
  }
}
