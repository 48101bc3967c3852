// The JobStore's own, writable view of its records, and the changes to them that need no index.
import { completionIndex, createdAt } from '../../../lib/kube/fields.ts';
import { clip } from '../../../lib/text.ts';
import { type PodHistory, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { addSent, sentUntil } from '../../../lib/trace/sent.ts';
import { hasSucceeded } from '../../../lib/trace/spans/pod-failure.ts';
import { addEndedPod, bytesIn, mergeUntil, newTimeline, omitPod } from '../../../lib/trace/spans/timeline.ts';
import { sizeOf } from '../../cache/size.ts';
import { WORD } from '../../cache/trim-metadata.ts';
import { markOn } from '../progress/mark.ts';
import type { Progress } from '../progress/progress.ts';
import { type Admission, charged } from './budget.ts';
import { type JobRecord, objectOf, type PodCount, type PodRecord, tracingOf } from './records.ts';

type Stored<R, Own> = { -readonly [K in Exclude<keyof R, keyof Own | 'sent'>]: R[K] } & Own & {
    sent: Set<string>;
    /** What its namespace is charged for it. */
    bytes: number;
    /** The part of that for its history, which is measured only when it changes. */
    historyBytes: number;
  };

export interface StoredJob
  extends Stored<
    JobRecord,
    { pods: Set<StoredPod>; counts: Record<PodCount, number>; liveByCreation: Map<number, number> }
  > {}
export interface StoredPod extends Stored<PodRecord, { job: StoredJob }> {}
export type StoredRecord = StoredJob | StoredPod;

// The record itself, its sets, its places in the indexes and queues, and its timer.
const RECORD_BYTES = { job: 2100, pod: 1000 };
const KEY_BYTES = 96;
const NO_BUDGET = { spans: 0, omitted: 0, stalled: 0 };
const NONE: readonly never[] = [];

export function newJob(uid: string, namespace: string, now: number): StoredJob {
  return {
    kind: 'job',
    uid,
    namespace,
    sent: new Set(),
    isDone: false,
    isMarkedDone: false,
    changedAt: now,
    progressedAt: now,
    bytes: 0,
    historyBytes: 0,
    history: undefined,
    route: undefined,
    owners: NONE,
    lastPolicy: undefined,
    policyLostAt: undefined,
    firstSeenAt: now,
    wasSeenNew: false,
    succeededIndexes: 0n,
    endSeenAt: undefined,
    pods: new Set(),
    timeline: newTimeline(),
    liveByCreation: new Map(),
    counts: { running: 0, ended: 0, surplus: 0, awaitingExits: 0, undone: 0 },
    budget: NO_BUDGET,
    pastFailures: NONE,
    coversPods: false,
    countedAs: undefined,
  };
}

export function newPod(job: StoredJob, history: PodHistory, hasJobLabel: boolean, now: number): StoredPod {
  const pod: StoredPod = {
    kind: 'pod',
    uid: history.pod.metadata.uid,
    namespace: job.namespace,
    sent: new Set(),
    isDone: false,
    isMarkedDone: false,
    changedAt: now,
    progressedAt: now,
    bytes: 0,
    historyBytes: 0,
    job,
    history,
    hasJobLabel,
    wasSeenRunning: false,
    isInTrace: undefined,
  };
  job.pods.add(pod);
  job.counts.undone++;
  count(pod, 1);
  if (podHasEnded(history)) noteEnd(job, history, true);
  return pod;
}

// Bounds `succeededIndexes` to 512 bytes.
const MOST_INDEXES = 4096;

function noteEnd(job: StoredJob, history: PodHistory, isInTrace: boolean): void {
  addEndedPod(job.timeline, history, isInTrace);
  const index = completionIndex(history.pod);
  if (index === undefined || index >= MOST_INDEXES || !hasSucceeded(history)) return;
  const bit = 1n << BigInt(index);
  if (job.succeededIndexes & bit) job.counts.surplus++;
  job.succeededIndexes |= bit;
}

function count(pod: StoredPod, step: 1 | -1): void {
  const { job, history } = pod;
  const hasEnded = podHasEnded(history);
  job.counts[hasEnded ? 'ended' : 'running'] += step;
  if (hasEnded) return;
  if (history.awaitsExits) job.counts.awaitingExits += step;
  else pod.wasSeenRunning = true;
  const created = createdAt(history.pod);
  const siblings = (job.liveByCreation.get(created) ?? 0) + step;
  if (siblings > 0) job.liveByCreation.set(created, siblings);
  else job.liveByCreation.delete(created);
}

export function setHistory(pod: StoredPod, history: PodHistory): void {
  if (podHasEnded(history) && !podHasEnded(pod.history)) noteEnd(pod.job, history, pod.isInTrace !== false);
  count(pod, -1);
  pod.history = history;
  count(pod, 1);
}

export function finish(record: StoredRecord): void {
  if (record.kind === 'pod' && !record.isDone) record.job.counts.undone--;
  record.isDone = true;
}

export function admit(pod: StoredPod, admission: Admission): void {
  if (pod.isInTrace !== undefined) return;
  pod.isInTrace = admission !== 'omitted';
  if (!pod.isInTrace) omitPod(pod.job.timeline, pod.uid);
  pod.job.budget = charged(pod.job.budget, pod.history.pod, admission);
}

export function absorb(record: StoredRecord, { sent = [], done, inTrace }: Progress): void {
  // A deleted Job has nowhere to keep a mark but on its pods.
  for (const key of sent) addSent((key === 'job' && record.kind === 'pod' ? record.job : record).sent, key);
  if (record.kind === 'job' && sent.length > 0) mergeUntil(record.timeline, sentUntil(record.sent, 'gap'));
  if (record.kind === 'pod' && inTrace !== undefined) admit(record, inTrace ? 'shown' : 'omitted');
  if (done) finish(record);
}

// A mark is edited by whoever may edit its object, and each new one adds to the keys that are known.
const MOST_SENT_KEYS = 4096;

export function absorbMark(record: StoredRecord): void {
  const object = objectOf(record);
  const mark = object && markOn(object);
  if (!mark) return;
  if (mark.done && record.kind === 'job' && !record.isDone) record.coversPods = true;
  if (record.kind === 'job' && mark.counted !== undefined) record.countedAs ??= clip(mark.counted, WORD);
  record.isMarkedDone ||= mark.done === true;
  const sent = mark.sent
    ?.filter(({ length }) => length <= KEY_BYTES)
    .slice(0, Math.max(0, MOST_SENT_KEYS - record.sent.size));
  absorb(record, { sent, done: mark.done, inTrace: true });
}

export function bytesOf(record: StoredRecord): number {
  const own = RECORD_BYTES[record.kind] + record.sent.size * KEY_BYTES + record.historyBytes;
  if (record.kind === 'pod') return own;
  const tracing = tracingOf(record);
  const hasOwnResource = tracing && tracing.context.resource !== tracing.policy.resource;
  const ofRoute =
    (hasOwnResource ? sizeOf(tracing.context.resource) : 0) +
    (tracing?.destination.isJobsOwn ? sizeOf(tracing.destination) : 0);
  return own + ofRoute + bytesIn(record.timeline) + sizeOf(record.pastFailures) + sizeOf(record.owners);
}
