import { type Clock, sleep } from '../../../lib/clock.ts';
import { workloadName } from '../../../lib/trace/context.ts';
import type { Caches } from '../../cache/caches.ts';
import type { Runtime } from '../../runtime.ts';
import { type AnyRecord, type JobRecord, jobOf, type PodRecord } from '../jobs/records.ts';
import type { Unscraped } from '../leader/lease.ts';
import type { ScheduleReconciler, SettledVerdict } from '../schedules/reconcile.ts';
import { CronJobs } from './cron-jobs.ts';
import { exposition } from './exposition.ts';
import { labelText, OVERFLOW } from './labels.ts';
import { isHistory, readJob, readPod, runIncrements, type Subject, subjectOf, waitIncrement } from './readings.ts';
import { Scrapers } from './scrapers.ts';
import { type Member, SeriesStore } from './series-store.ts';
import { readUnshown, writeUnshown } from './unshown.ts';
import type { Counter, Increment, Run, Workload } from './workload.ts';

const SWEEP_MS = 60_000;
// What a standby holds for the case that the leader does not get to show it.
const STANDBY_MS = 5 * 60_000;
const MOST_ON_STANDBY = 20_000;

/**
 * The series of /metrics/jobs. Every replica follows the gauges, but only the leader counts and shows anything, so that
 * a sum over the replicas has each run once.
 */
export class JobMetrics {
  readonly #store: SeriesStore;
  readonly #cronJobs: CronJobs;
  readonly #clock: Clock;
  readonly #spanBudget: number;
  readonly #caches: Caches;
  readonly #schedules: ScheduleReconciler;
  readonly #scrapers = new Scrapers();
  readonly #takenPods = new WeakSet<PodRecord>();
  /** In whole seconds, like the cluster's own times. Waits that ended earlier were another replica's to count. */
  readonly #since: number;
  /** Times are by the monotonic clock. What `isHistory` was counted before this replica saw it. */
  #onStandby: { at: number; workload: Workload; increment: Increment; isHistory?: true }[] = [];
  #isListed = false;
  #leads = false;
  /** What happened until then has been shown, by this replica or an earlier leader, or may have been. */
  #shownUntil: number;

  constructor({ clock, settings }: Runtime, caches: Caches, schedules: ScheduleReconciler) {
    this.#clock = clock;
    this.#spanBudget = settings.spanBudget;
    this.#caches = caches;
    this.#schedules = schedules;
    this.#since = Math.floor(clock.now() / 1000) * 1000;
    this.#shownUntil = clock.monotonic();
    this.#store = new SeriesStore(caches.memory);
    this.#cronJobs = new CronJobs(clock, this.#store, schedules);
    caches.memory.addHolder(this.#store);
    schedules.onVerdict((verdict) => this.#takeVerdict(verdict));
  }

  unscraped(): Unscraped {
    const ms = Math.min(this.#clock.monotonic() - this.#shownUntil, STANDBY_MS);
    return { ms, verdicts: writeUnshown(this.#store.all()) };
  }

  /** Call it once pods and Events are listed, as a root cause is told from them. */
  start(stopped: AbortSignal): void {
    this.#isListed = true;
    const sweep = async () => {
      if (stopped.aborted) return;
      this.#clock.after(SWEEP_MS, sweep);
      await this.#cronJobs.refresh();
      this.#sweep();
    };
    this.#clock.after(SWEEP_MS, sweep);
  }

  /** Counts from now on, and what happened after `shownUntil`, which the last leader cannot have shown, and its `verdicts`. */
  lead(signal: AbortSignal, shownUntil: number | undefined, verdicts: string | undefined): void {
    this.#leads = true;
    this.#shownUntil = shownUntil ?? this.#shownUntil;
    for (const { at, workload, increment, isHistory } of this.#onStandby.splice(0))
      if (shownUntil === undefined ? !isHistory : at > shownUntil) this.#count(workload, [increment]);
    for (const [namespace, name, family, reason, amount] of readUnshown(verdicts)) {
      const workload = this.#store.workload(namespace, name, 'cronJob', this.#clock.now());
      this.#count(workload, [{ family, labels: labelText({ reason }), amount }]);
    }
    signal.addEventListener('abort', () => {
      this.#leads = false;
    });
  }

  /** Takes what is new of a record, or all that is left if it `isLast`. Gives when to be called again. */
  observe(record: AnyRecord, isLast: boolean): number | undefined {
    if (!this.#isListed && !isLast) return undefined;
    const subject = subjectOf(jobOf(record));
    if (!subject) return void (record.kind === 'job' && this.#store.leave(record.uid, this.#clock.now()));
    const member = this.#memberOf(subject);
    const now = isLast ? Infinity : this.#clock.now();
    if (record.kind === 'pod') return this.#takePod(record, subject, member, now);
    if (isLast) for (const pod of record.pods) this.#takePod(pod, subject, member, now);
    return this.#takeJob(record, subject, member, now);
  }

  /** The record is no more. A Job that was evicted may still run, but nothing would tell of its end. */
  release(uid: string): void {
    const member = this.#store.member(uid);
    if (member) this.#store.setState(member, false, undefined);
  }

  /** The page, in slices between which admission gets its turn. */
  async *page(scraper: string): AsyncGenerator<string> {
    if (!this.#leads) return;
    await this.#cronJobs.refresh();
    const scrape = this.#scrapers.begin(scraper);
    const show = (counter: Counter) => {
      const isShown = scrape.isShown(counter);
      if (isShown) this.#store.noteShown(counter);
      return isShown;
    };
    for (const slice of exposition(this.#store.all(), show)) {
      this.#shownUntil = this.#clock.monotonic();
      if (slice) yield slice;
      await sleep(this.#clock, 0);
    }
    scrape.finish();
  }

  #memberOf(subject: Subject): Member {
    const { record, context } = subject;
    const known = this.#store.member(record.uid);
    const name = workloadName(context);
    // A Job may be given another name while it runs. Once it has ended, it stays where it was counted.
    if (known && (known.countedAs !== undefined || [name, OVERFLOW].includes(known.workload.name))) return known;
    const now = this.#clock.now();
    this.#store.leave(record.uid, now);
    const workload = this.#store.workload(record.namespace, name, context.cronJob ? 'cronJob' : 'job', now);
    const isOld = known?.isHistory ?? isHistory(subject);
    const waitsUntil = known?.waitsUntil ?? (isOld ? Infinity : this.#since - 1);
    const owner = context.cronJob && {
      uid: context.cronJob.uid,
      workload: this.#schedules.nextWorkload(context.cronJob.uid),
    };
    return this.#store.join(record.uid, workload, { isHistory: isOld, waitsUntil, owner });
  }

  #takeJob(record: JobRecord, subject: Subject, member: Member, now: number): number | undefined {
    const { isRunning = false, overdue, run, waits, wakeAt } = readJob(subject, member, this.#spanBudget, now);
    this.#store.setState(member, isRunning, overdue);
    this.#store.noteWaits(member, waits.at(-1)?.end ?? 0);
    this.#count(member.workload, waits.map(waitIncrement));
    if (run) this.#store.noteRun(member, run);
    if (run && !member.isHistory) this.#count(member.workload, runIncrements(run));
    if (run && member.isHistory && record.countedAs !== undefined) this.#holdRecent(member.workload, run);
    // Also for a record that was evicted and listed again, which is not done until it has this.
    if (member.countedAs !== undefined) this.#caches.jobs.count(record.uid, member.countedAs);
    return wakeAt;
  }

  #takePod(pod: PodRecord, subject: Subject, { workload, isHistory }: Member, now: number): number | undefined {
    const reading = isHistory || this.#takenPods.has(pod) ? undefined : readPod(pod, subject, this.#since, now);
    if (!reading || reading.wakeAt !== undefined) return reading?.wakeAt;
    this.#takenPods.add(pod);
    this.#count(workload, reading.waits.map(waitIncrement));
    return undefined;
  }

  #takeVerdict({ type, namespace, workload: name, reason, due }: SettledVerdict): void {
    const workload = this.#store.workload(namespace, name, 'cronJob', this.#clock.now());
    if (type === 'missed' && reason !== 'Suspended') this.#store.noteMissed(workload, { at: due, reason });
    this.#count(workload, [{ family: type, labels: labelText({ reason }), amount: 1 }]);
  }

  /** In a rollout, the leader that counted a run may stop before it is scraped, and leave only new replicas. */
  #holdRecent(workload: Workload, run: Run): void {
    const ageMs = this.#clock.now() - run.end;
    if (this.#leads || ageMs > STANDBY_MS || this.#onStandby.length > MOST_ON_STANDBY) return;
    const at = this.#clock.monotonic() - Math.max(0, ageMs);
    for (const increment of runIncrements(run)) this.#onStandby.push({ at, workload, increment, isHistory: true });
  }

  #count(workload: Workload, increments: Increment[]): void {
    for (const increment of increments) {
      if (this.#leads) this.#store.add(workload, increment, this.#scrapers.begun);
      else this.#onStandby.push({ at: this.#clock.monotonic(), workload, increment });
    }
    if (this.#onStandby.length > MOST_ON_STANDBY) this.#onStandby.splice(0, MOST_ON_STANDBY / 10);
  }

  /** Its CronJob has opted out or been renamed. No success would ever follow a failed Job that remains. */
  #isLeftBehind({ owner, workload }: Member): boolean {
    if (owner?.workload === undefined || workload.schedule) return false;
    return (this.#schedules.nextWorkload(owner.uid) ?? owner.workload) !== owner.workload;
  }

  #sweep(): void {
    const { jobs, memory, policies } = this.#caches;
    const oldest = this.#clock.monotonic() - STANDBY_MS;
    this.#onStandby = this.#onStandby.filter(({ at }) => at > oldest);
    // A shed namespace's Jobs will be listed again, and must then not be counted again.
    const exists = (uid: string, member: Member) => {
      const { namespace } = member.workload;
      if (jobs.find(uid)) return true;
      if (!policies.of(namespace)) return false;
      return memory.isShed(namespace) || (jobs.knows(uid) && !this.#isLeftBehind(member));
    };
    this.#store.expire(exists, this.#clock.now());
    memory.enforce();
  }
}
