import { BoundedMap } from '../../../lib/bounded-map.ts';
import type { Clock } from '../../../lib/clock.ts';
import { batchOwner, isUnstarted } from '../../../lib/kube/fields.ts';
import type { Job, Pod } from '../../../lib/kube/objects.ts';
import { contextOnPod } from '../../../lib/trace/context.ts';
import { addEvent, type ObservedEvent } from '../../../lib/trace/history/events.ts';
import { jobEnding, observeJob } from '../../../lib/trace/history/job-history.ts';
import { observePod, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { seriesKey } from '../../../lib/trace/sent.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import { sizeOf } from '../../cache/size.ts';
import type { Progress } from '../progress/progress.ts';
import { Evictions } from './evictions.ts';
import type { Plan } from './plan.ts';
import { RecordIndex } from './record-index.ts';
import { RecordQueries } from './record-queries.ts';
import { type Departure, isGone, type Route, tracingOf } from './records.ts';
import type { StandIn } from './stand-in.ts';
import {
  absorb,
  absorbMark,
  admit,
  finish,
  newJob,
  newPod,
  type StoredJob,
  type StoredPod,
  type StoredRecord,
  setHistory,
} from './stored-records.ts';

interface Options {
  clock: Pick<Clock, 'now'>;
  /** False outside the cluster, where marks are another installation's. */
  obeysMarks: boolean;
  /** The plan for this key may have changed, or its record is no more. */
  onChange?(uid: string): void;
  charge?(namespace: string, bytes: number): void;
}

const MOST_PAST_FAILURES = 16;
const EARLY_BYTES = 4 * 1024 * 1024;

const keyOf = (route: Route | undefined) => (typeof route === 'object' ? route.destination.key : route);

/** Everything known about each Job and Job pod, including those that have left the cluster and are not yet delivered. */
export class JobStore extends RecordQueries {
  readonly evictions: Evictions;
  readonly #options: Options;
  /** Each has its own watch, so these can come before their subject. Most such Events are about other pods. */
  readonly #earlyEvents = new BoundedMap<ObservedEvent[]>(EARLY_BYTES, sizeOf);
  readonly #earlyProgress = new BoundedMap<Progress>(EARLY_BYTES, sizeOf);

  constructor(options: Options) {
    super(new RecordIndex(options.charge ?? (() => {})));
    this.#options = options;
    this.evictions = new Evictions(this.index, (job) => this.#drop(job));
  }

  observeJob(job: Job, departure?: Departure, goneAt?: number): void {
    const { uid, namespace, resourceVersion } = job.metadata;
    const isTombstone = this.index.tombstones.has(uid);
    if (isTombstone && departure) this.index.tombstones.addDeleted(uid);
    if (isTombstone) return;
    if (resourceVersion && !departure && resourceVersion === this.liveJob(uid)?.metadata.resourceVersion) return;
    const namesake = this.index.jobs.get(uid);
    // A pod in another namespace may have named this Job as its owner.
    if (namesake && namesake.namespace !== namespace) this.#drop(namesake);
    const record = this.#jobRecord(uid, namespace);
    const standing = `${record.isMarkedDone} ${record.history && isGone(record)}`;
    if (!record.history) record.wasSeenNew = !departure && isUnstarted(job);
    record.history = { ...observeJob(job, record.history), ...this.#leaving(departure, goneAt) };
    if (jobEnding(record.history)) record.endSeenAt ??= this.#options.clock.now();
    this.#observed(record);
    // Most changes to a Job do not concern its pods, of which there may be thousands.
    if (standing !== `${record.isMarkedDone} ${isGone(record)}`) this.#changePods(record);
  }

  observePod(pod: Pod, departure?: Departure, hasJobLabel = true): void {
    const { uid, resourceVersion } = pod.metadata;
    const known = this.index.pods.get(uid);
    const isSame = resourceVersion && resourceVersion === known?.history.pod.metadata.resourceVersion;
    if (known && isSame && !departure && !isGone(known)) return;
    const history = { ...observePod(pod, known?.history), ...this.#leaving(departure) };
    // Exits that were given up on are not awaited again.
    if (known && !isGone(known) && podHasEnded(known.history)) history.awaitsExits = false;
    const job = known?.job ?? this.#jobOfNewPod(pod, podHasEnded(history));
    if (!job) return;
    const { running } = job.counts;
    if (known) setHistory(known, history);
    const record = known ?? this.index.add(newPod(job, history, hasJobLabel, this.#options.clock.now()));
    record.hasJobLabel = hasJobLabel;
    this.#observed(record);
    if (!known || running !== job.counts.running || job.endSeenAt !== undefined) this.#options.onChange?.(job.uid);
  }

  /** A list lacks the object. Gives whether that hides the outcome of a traced Job or pod. */
  vanish(uid: string): boolean {
    const record = this.index.find(uid);
    if (!record?.history) {
      this.index.tombstones.addDeleted(uid);
      return false;
    }
    const hadEnded = record.kind === 'job' ? record.endSeenAt !== undefined : podHasEnded(record.history);
    if (record.kind === 'job') this.observeJob(record.history.job, 'unseen');
    else this.observePod(record.history.pod, 'unseen', record.hasJobLabel);
    return !hadEnded && !record.isDone && tracingOf(record) !== undefined;
  }

  /** The Job's CronJob has deleted it to make way for the next run. */
  observeReplacement(uid: string): void {
    const record = this.index.jobs.get(uid);
    if (!record?.history) return;
    record.history = { ...record.history, wasReplaced: true };
    this.#changed(record);
  }

  observeEvent(uid: string, event: ObservedEvent, namespace: string): void {
    const record = this.index.find(uid);
    if (record ? record.isDone || record.namespace !== namespace : this.index.tombstones.has(uid)) return;
    const events = record?.history?.events ?? this.#earlyEvents.get(uid) ?? [];
    addEvent(events, event);
    if (record?.history) this.#historyChanged(record);
    else this.#earlyEvents.set(uid, events);
  }

  /** Records what has been delivered, by this replica or another. */
  progress(uid: string, progress: Progress): void {
    const record = this.index.find(uid);
    if (!this.knows(uid)) this.#earlyProgress.set(uid, progress);
    if (!record) return;
    const job = record.kind === 'job' ? record : record.job;
    const hadSentJob = job.sent.has('job');
    absorb(record, progress);
    record.progressedAt = job.progressedAt = this.#options.clock.now();
    this.#changed(record);
    if (record !== job && job.endSeenAt !== undefined) this.#options.onChange?.(job.uid);
    // A deleted Job gets no mark, so its pods must tell that its span is sent.
    if (isGone(job) && hadSentJob !== job.sent.has('job')) this.#changePods(job);
  }

  /** Records that the job metrics have counted a Job's run, so that its mark can say so. */
  count(uid: string, reason: string): void {
    const record = this.index.jobs.get(uid);
    if (!record || record.countedAs !== undefined) return;
    record.countedAs = reason;
    this.#changed(record);
  }

  /** Records a plan's decisions. */
  apply(uid: string, { routing, admission, givesUpOnExits, finish }: Omit<Plan, 'send'>): void {
    const record = this.index.find(uid);
    if (record?.kind === 'job' && routing) {
      const hasMoved = keyOf(record.route) !== keyOf(routing.route);
      this.index.update(Object.assign(record, routing));
      if (hasMoved) this.#changePods(record);
    }
    if (record?.kind === 'pod' && admission) admit(record, admission);
    if (record?.kind === 'pod' && givesUpOnExits) {
      setHistory(record, { ...record.history, awaitsExits: false });
      this.#changed(record);
      this.#changed(record.job);
    }
    if (finish) this.progress(uid, { done: true });
  }

  /** Takes the Job that its pods tell of for the real one, which this replica never saw. */
  adopt({ job, departure, goneAt }: StandIn): void {
    const record = this.index.jobs.get(job.metadata.uid);
    if (!record || record.history) return;
    // A pod that had ended when it was first seen may have been sent under its Job's mark.
    for (const pod of record.pods) if (!pod.wasSeenRunning) finish(pod);
    if (this.index.tombstones.wasDeleted(record.uid)) absorb(record, { sent: ['job'], done: true });
    // Whoever sent the job span had sent the waits before it.
    if (record.sent.has('job')) absorb(record, { sent: [seriesKey('gap', this.#options.clock.now())] });
    this.observeJob(job, departure, goneAt);
  }

  /** Drops a record for good. A Job takes its pods with it, and leaves a tombstone. */
  forget(uid: string): void {
    const record = this.index.find(uid);
    if (record?.kind === 'pod') this.#forgetPod(record);
    if (record?.kind !== 'job') return;
    this.#drop(record);
    if (isGone(record)) this.index.tombstones.addDeleted(uid);
    else if (record.history) this.index.tombstones.add(uid, record.namespace);
  }

  #leaving(departure: Departure | undefined, at?: number) {
    // In whole seconds, like the cluster's own times.
    const goneAt = departure && (at ?? Math.floor(this.#options.clock.now() / 1000) * 1000);
    return { goneAt, wentUnseen: departure === 'unseen' };
  }

  #jobRecord(uid: string, namespace: string): StoredJob {
    return this.index.jobs.get(uid) ?? this.index.add(newJob(uid, namespace, this.#options.clock.now()));
  }

  #jobOfNewPod(pod: Pod, hasEnded: boolean): StoredJob | undefined {
    const { namespace, ownerReferences } = pod.metadata;
    const { tombstones } = this.index;
    // An orphan has no owner. One that has another kind of owner is a copy.
    const uid = ownerReferences?.length ? batchOwner(pod.metadata, 'Job')?.uid : contextOnPod(pod)?.job.uid;
    if (!uid || tombstones.has(uid) || (hasEnded && tombstones.wasDeleted(uid)) || this.index.pods.has(uid)) return;
    const job = this.#jobRecord(uid, namespace);
    if (!job.history) this.index.update(job);
    const isCopy = !ownerReferences?.length && job.history !== undefined && !jobEnding(job.history);
    return job.namespace === namespace && !isCopy ? job : undefined;
  }

  #observed(record: StoredRecord): void {
    record.changedAt = this.#options.clock.now();
    for (const event of this.#earlyEvents.delete(record.uid) ?? []) addEvent(record.history?.events ?? [], event);
    for (const earlier of [this.#earlyProgress.delete(record.uid), this.evictions.takeProgress(record.uid)])
      if (earlier) absorb(record, earlier);
    if (this.#options.obeysMarks) absorbMark(record);
    this.#historyChanged(record);
  }

  #historyChanged(record: StoredRecord): void {
    record.historyBytes = sizeOf(record.history);
    this.#changed(record);
  }

  #changed(record: StoredRecord): void {
    this.index.update(record);
    this.#options.onChange?.(record.uid);
  }

  #changePods({ pods }: StoredJob): void {
    for (const { uid } of pods) this.#options.onChange?.(uid);
  }

  #forgetPod(pod: StoredPod): void {
    const { job } = pod;
    const failure = job.isDone ? undefined : podFailure(pod.history);
    if (failure) job.pastFailures = [...job.pastFailures.slice(1 - MOST_PAST_FAILURES), failure];
    finish(pod);
    job.pods.delete(pod);
    this.#drop(pod);
    this.#changed(job);
  }

  #drop(record: StoredRecord): void {
    if (record.kind === 'job') for (const pod of record.pods) this.#drop(pod);
    this.index.delete(record);
    this.#options.onChange?.(record.uid);
  }
}
