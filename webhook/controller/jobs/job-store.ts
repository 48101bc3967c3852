import { EventEmitter } from 'node:events';
import { batchOwner } from '../../../lib/kube/fields.ts';
import type { Job, KubeObject, Pod } from '../../../lib/kube/objects.ts';
import { costOf } from '../../../lib/trace/budget.ts';
import { contextOnPod } from '../../../lib/trace/context.ts';
import { addEvent, type ObservedEvent } from '../../../lib/trace/history/events.ts';
import { jobEnding, observeJob } from '../../../lib/trace/history/job-history.ts';
import { awaitsExits, observePod, podEnd, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import type { Departure } from '../../cache/workloads.ts';
import { markOn } from '../progress/mark.ts';
import {
  type Entry,
  finish,
  type JobEntry,
  jobOf,
  newJobEntry,
  newPodEntry,
  type PodEntry,
  type Report,
} from './records.ts';

const MOST_PAST_FAILURES = 16;
const MOST_EARLY_SUBJECTS = 2000;
const MOST_EARLY_REPORTS = 10_000;

function setBounded<V>(map: Map<string, V>, key: string, value: V, most: number): void {
  map.set(key, value);
  const [oldest = ''] = map.size > most ? map.keys() : [];
  map.delete(oldest);
}

/** Everything known about each Job and Job pod, including those that have left the cluster and are not yet delivered. */
export class JobStore extends EventEmitter<{ change: [entry: Entry] }> {
  readonly jobs = new Map<string, JobEntry>();
  /** With the time when each left, oldest first. */
  readonly gone = new Map<Entry, number>();
  /** Jobs known only from their pods. */
  readonly unseenJobs = new Set<JobEntry>();
  readonly #jobsByNamespace = new Map<string, Set<JobEntry>>();
  readonly #pods = new Map<string, PodEntry>();
  /** Events that came before their subject did, as each has its own watch. Most are about pods that are not ours. */
  readonly #earlyEvents = new Map<string, ObservedEvent[]>();
  readonly #earlyReports = new Map<string, Report>();
  readonly #obeysMarks: boolean;

  constructor(obeysMarks: boolean) {
    super();
    this.#obeysMarks = obeysMarks;
  }

  find(uid: string): Entry | undefined {
    return this.jobs.get(uid) ?? this.#pods.get(uid);
  }

  jobsIn(namespace: string): Iterable<JobEntry> {
    return this.#jobsByNamespace.get(namespace) ?? [];
  }

  observeJob(job: Job, departure?: Departure, goneAt?: number): void {
    const entry = this.#jobEntry(job.metadata.uid, job.metadata.namespace);
    this.unseenJobs.delete(entry);
    entry.history = observeJob(job, entry.history);
    this.#update(entry, job, departure, goneAt);
    if (jobEnding(entry.history)) entry.endSeenAt ??= entry.changedAt;
    this.emit('change', entry);
  }

  observePod(pod: Pod, departure?: Departure): void {
    const known = this.#pods.get(pod.metadata.uid);
    const hadEnded = known !== undefined && podHasEnded(known.history);
    const awaitedExits = known !== undefined && awaitsExits(known.history);
    const entry = known ?? this.#addPod(pod);
    if (!entry) return;
    if (known) entry.history = observePod(pod, entry.history);
    this.#update(entry, pod, departure);
    const hasEnded = podHasEnded(entry.history);
    entry.wasSeenRunning ||= !hasEnded;
    const justEnded = Number(hasEnded) - Number(hadEnded);
    entry.owner.tally.running -= justEnded;
    entry.owner.tally.ended += justEnded;
    entry.owner.tally.awaitingExits += Number(awaitsExits(entry.history)) - Number(awaitedExits);
    if (justEnded > 0) entry.owner.lastPodEnd = Math.max(entry.owner.lastPodEnd ?? 0, podEnd(entry.history) ?? 0);
    this.emit('change', entry);
  }

  observeEvent(uid: string, event: ObservedEvent, namespace: string): void {
    const entry = this.find(uid);
    if (entry && (entry.isDone || entry.namespace !== namespace)) return;
    if (entry?.history) {
      addEvent(entry.history.events, event);
      this.emit('change', entry);
      return;
    }
    const events = this.#earlyEvents.get(uid) ?? [];
    addEvent(events, event);
    setBounded(this.#earlyEvents, uid, events, MOST_EARLY_SUBJECTS);
  }

  observeReport(uid: string, report: Report): void {
    const entry = this.find(uid);
    if (!entry) {
      setBounded(this.#earlyReports, uid, report, MOST_EARLY_REPORTS);
      return;
    }
    absorb(entry, report);
    this.emit('change', entry);
  }

  /** Whether something that left the cluster before `time` has spans to send. */
  awaitsSince(time: number): boolean {
    for (const [entry, since] of this.gone) {
      if (since >= time) break;
      if (!entry.isDone && (jobOf(entry).route ?? 'untraced') !== 'untraced') return true;
    }
    return false;
  }

  forget(entry: Entry): void {
    this.gone.delete(entry);
    if (entry.kind === 'job') {
      this.jobs.delete(entry.uid);
      this.unseenJobs.delete(entry);
      const neighbours = this.#jobsByNamespace.get(entry.namespace);
      if (neighbours?.delete(entry) && neighbours.size === 0) this.#jobsByNamespace.delete(entry.namespace);
      return;
    }
    const { owner } = entry;
    finish(entry);
    this.#pods.delete(entry.uid);
    owner.pods.delete(entry);
    const failure = owner.isDone ? undefined : podFailure(entry.history);
    if (failure) owner.pastFailures = [...owner.pastFailures.slice(1 - MOST_PAST_FAILURES), failure];
    if (!owner.history && owner.pods.size === 0) this.forget(owner);
  }

  #jobEntry(uid: string, namespace: string): JobEntry {
    const known = this.jobs.get(uid);
    if (known) return known;
    const entry = newJobEntry(uid, namespace);
    this.jobs.set(uid, entry);
    this.#jobsByNamespace.set(namespace, (this.#jobsByNamespace.get(namespace) ?? new Set<JobEntry>()).add(entry));
    this.unseenJobs.add(entry);
    return entry;
  }

  #addPod(pod: Pod): PodEntry | undefined {
    const { namespace, ownerReferences, uid } = pod.metadata;
    // An orphan has no owner. One that has another kind of owner is a copy.
    const jobUid = ownerReferences?.length ? batchOwner(pod.metadata, 'Job')?.uid : contextOnPod(pod)?.job.uid;
    const owner = jobUid === undefined ? undefined : this.#jobEntry(jobUid, namespace);
    const isCopy = !ownerReferences?.length && owner?.history !== undefined && !jobEnding(owner.history);
    if (owner?.namespace !== namespace || isCopy) return undefined;
    const entry = newPodEntry(owner, observePod(pod));
    this.#pods.set(uid, entry);
    owner.pods.add(entry);
    owner.tally.running++;
    owner.tally.undone++;
    return entry;
  }

  #update(entry: Entry, object: KubeObject, departure: Departure | undefined, goneAt?: number): void {
    const { history, uid } = entry;
    if (!history) return;
    entry.changedAt = Date.now();
    for (const event of this.#earlyEvents.get(uid) ?? []) addEvent(history.events, event);
    this.#earlyEvents.delete(uid);
    absorb(entry, this.#earlyReports.get(uid) ?? {});
    this.#earlyReports.delete(uid);
    if (this.#obeysMarks) readMark(entry, object);
    if (!departure) {
      this.gone.delete(entry);
      return;
    }
    // In whole seconds, like the cluster's own times.
    history.goneAt = goneAt ?? Math.floor(entry.changedAt / 1000) * 1000;
    history.wentUnseen = departure === 'unseen';
    this.gone.set(entry, entry.changedAt);
  }
}

function absorb(entry: Entry, { sent = [], done, inTrace }: Report): void {
  // A deleted Job has nowhere to keep a mark but on its pods.
  for (const key of sent) (key === 'job' ? jobOf(entry) : entry).sent.add(key);
  if (entry.kind === 'pod' && entry.isInTrace === undefined && inTrace !== undefined) {
    entry.isInTrace = inTrace;
    if (inTrace) entry.owner.tally.spans += costOf(entry.history.pod);
    else entry.owner.tally.omitted++;
  }
  if (done) finish(entry);
}

function readMark(entry: Entry, object: KubeObject): void {
  const mark = markOn(object);
  if (!mark) return;
  if (mark.done && entry.kind === 'job' && !entry.isDone) entry.coversPods = true;
  entry.isMarkedDone ||= mark.done === true;
  absorb(entry, { ...mark, inTrace: true });
}
