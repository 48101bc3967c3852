import type { Holder, Memory } from '../../cache/memory.ts';
import { labelText, MOST_RUN_SERIES, MOST_WORKLOADS, OTHER, OVERFLOW } from './labels.ts';
import type { Taken } from './readings.ts';
import type { Counter, Increment, Run, Schedule, Trouble, Workload } from './workload.ts';

/** Ties a Job to its workload for as long as the cluster has the Job, which outlasts its record. */
export interface Member extends Taken {
  readonly workload: Workload;
  /** An earlier leader has counted it. */
  readonly isHistory: boolean;
  /** Its CronJob, and the workload that this had when the Job joined. */
  readonly owner: { uid: string; workload: string | undefined } | undefined;
  isRunning: boolean;
  overdue: string | undefined;
}

// A workload's name is held twice, at up to two bytes a character, and one copy may be doubled by escapes.
const workloadBytes = (name: string): number => 1000 + 6 * name.length;
const counterBytes = (labels: string): number => 168 + labels.length;
const MEMBER_BYTES = 384;

/** A workload of plain Jobs may come back, and with a short TTL it is gone as soon as it has failed. */
const KEPT_MS = { job: 60 * 60_000, cronJob: 10 * 60_000 };

const later = (known: Trouble | undefined, next: Trouble): Trouble => (known && known.at > next.at ? known : next);

/** Every workload's series. Nothing else changes them, and each namespace is charged for its own. */
export class SeriesStore implements Holder {
  readonly #memory: Pick<Memory, 'charge'>;
  readonly #byNamespace = new Map<string, Map<string, Workload>>();
  readonly #members = new Map<string, Member>();

  constructor(memory: Pick<Memory, 'charge'>) {
    this.#memory = memory;
  }

  all(): Workload[] {
    return [...this.#byNamespace.values().flatMap((workloads) => workloads.values())];
  }

  #find(namespace: string, name: string): Workload | undefined {
    return this.#byNamespace.get(namespace)?.get(name);
  }

  /** Makes it if it is new, or gives the namespace's overflow if there is no room. */
  workload(namespace: string, name: string, kind: Workload['kind'], now: number): Workload {
    const isFull = (this.#byNamespace.get(namespace)?.size ?? 0) >= MOST_WORKLOADS[kind];
    const known = this.#find(namespace, name) ?? (isFull ? this.#find(namespace, OVERFLOW) : undefined);
    return known ?? this.#create(namespace, isFull ? OVERFLOW : name, kind, now);
  }

  member(uid: string): Member | undefined {
    return this.#members.get(uid);
  }

  join(uid: string, workload: Workload, start: Pick<Member, 'isHistory' | 'waitsUntil' | 'owner'>): Member {
    const { isHistory, waitsUntil, owner } = start;
    const member = {
      workload,
      isHistory,
      waitsUntil,
      owner,
      countedAs: undefined,
      isRunning: false,
      overdue: undefined,
    };
    this.#members.set(uid, member);
    workload.jobs++;
    this.#charge(workload, MEMBER_BYTES);
    return member;
  }

  leave(uid: string, now: number): void {
    const member = this.#members.get(uid);
    if (!member) return;
    const { workload } = member;
    this.setState(member, false, undefined);
    this.#members.delete(uid);
    workload.jobs--;
    workload.keptUntil = now + KEPT_MS[workload.kind];
    this.#charge(workload, -MEMBER_BYTES);
  }

  setState(member: Member, isRunning: boolean, overdue: string | undefined): void {
    const { workload } = member;
    workload.running += Number(isRunning) - Number(member.isRunning);
    member.isRunning = isRunning;
    if (overdue === member.overdue) return;
    const counts = workload.overdue ?? new Map<string, number>();
    const step = (reason: string, by: number) => {
      const count = (counts.get(reason) ?? 0) + by;
      if (count > 0) counts.set(reason, count);
      else counts.delete(reason);
    };
    if (member.overdue !== undefined) step(member.overdue, -1);
    member.overdue = overdue !== undefined && counts.size >= MOST_RUN_SERIES && !counts.has(overdue) ? OTHER : overdue;
    if (member.overdue !== undefined) step(member.overdue, 1);
    workload.overdue = counts.size > 0 ? counts : undefined;
  }

  noteWaits(member: Member, until: number): void {
    member.waitsUntil = Math.max(member.waitsUntil, until);
  }

  /** Runs may come in any order. One that was deleted, or whose outcome is unknown, is neither success nor failure. */
  noteRun(member: Member, { outcome, reason, start, end }: Run): void {
    const { workload } = member;
    member.countedAs = reason;
    if (outcome === 'Complete') this.noteSuccess(workload, end);
    else if (outcome === 'Failed') workload.lastFailure = later(workload.lastFailure, { at: end, reason });
    else return;
    if (end >= (workload.lastRun?.end ?? 0)) workload.lastRun = { start, end };
  }

  noteSuccess(workload: Workload, at: number): void {
    workload.lastSuccessAt = Math.max(workload.lastSuccessAt ?? 0, at);
  }

  /** `at` is the due time. */
  noteMissed(workload: Workload, missed: Trouble): void {
    workload.lastMissed = later(workload.lastMissed, missed);
  }

  /** With no schedule, the workload's CronJob is gone. */
  setSchedule(workload: Workload, schedule: Schedule | undefined, now: number): void {
    if (workload.schedule && !schedule) workload.keptUntil = now + KEPT_MS[workload.kind];
    workload.schedule = schedule;
    if (schedule) workload.kind = 'cronJob';
  }

  add(workload: Workload, increment: Increment, scrapesBegun: number): void {
    if (workload !== this.#find(workload.namespace, workload.name)) return;
    const { family, amount } = increment;
    const siblings = workload.counters.filter((each) => each.family === family);
    const isFull = siblings.length >= MOST_RUN_SERIES && !siblings.some((each) => each.labels === increment.labels);
    const labels = isFull ? increment.labels.replace(/reason="[^"]+"/, `reason="${OTHER}"`) : increment.labels;
    const counter = siblings.find((each) => each.labels === labels);
    if (counter) {
      counter.sum += amount;
      counter.count++;
      return;
    }
    workload.counters.push({ family, labels, sum: amount, count: 1, shown: 0, bornAt: scrapesBegun });
    this.#charge(workload, counterBytes(labels));
  }

  noteShown(counter: Counter): void {
    counter.shown = counter.sum;
  }

  /** Lets go of the Jobs that are no more, and then of the workloads that have had none for long enough. */
  expire(exists: (uid: string, member: Member) => boolean, now: number): void {
    for (const [uid, member] of this.#members) if (!exists(uid, member)) this.leave(uid, now);
    for (const workload of this.all())
      if (workload.jobs === 0 && !workload.schedule && workload.keptUntil <= now) this.#drop(workload);
  }

  evict(namespace: string): void {
    if (!this.#byNamespace.has(namespace)) return;
    for (const [uid, { workload }] of this.#members) if (workload.namespace === namespace) this.#members.delete(uid);
    for (const workload of this.#byNamespace.get(namespace)?.values() ?? []) this.#drop(workload);
  }

  #create(namespace: string, name: string, kind: Workload['kind'], now: number): Workload {
    const workload: Workload = {
      namespace,
      name,
      kind,
      labels: labelText({ namespace, workload: name }).slice(1),
      counters: [],
      running: 0,
      overdue: undefined,
      lastRun: undefined,
      lastSuccessAt: undefined,
      lastFailure: undefined,
      lastMissed: undefined,
      schedule: undefined,
      jobs: 0,
      keptUntil: now + KEPT_MS[kind],
      bytes: 0,
    };
    this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? new Map()).set(name, workload));
    this.#charge(workload, workloadBytes(name));
    return workload;
  }

  #drop(workload: Workload): void {
    const neighbours = this.#byNamespace.get(workload.namespace);
    if (neighbours?.delete(workload.name) && neighbours.size === 0) this.#byNamespace.delete(workload.namespace);
    this.#charge(workload, -workload.bytes);
  }

  #charge(workload: Workload, bytes: number): void {
    workload.bytes += bytes;
    this.#memory.charge(workload.namespace, bytes);
  }
}
