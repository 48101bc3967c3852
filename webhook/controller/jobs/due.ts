// Which of a record's spans can be sent now, and when to look again.
import { batchOwner, otherManager, sidecarStatus } from '../../../lib/kube/fields.ts';
import { SIDECAR } from '../../../lib/kube/names.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { sampledShare } from '../../../lib/trace/budget.ts';
import { wasPulled } from '../../../lib/trace/history/events.ts';
import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import { type PodHistory, podEnd, podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { receiptOf } from '../../../lib/trace/receipt.ts';
import { hasSent } from '../../../lib/trace/sent.ts';
import { type ClosedStage, isClosed, type Stage } from '../../../lib/trace/span.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import { podStall } from '../../../lib/trace/spans/stalls.ts';
import type { Traced } from '../../policy/job-tracing.ts';
import type { Settings } from '../../settings.ts';
import { type Admission, admissionOf, omittedPods } from './budget.ts';
import { progressDue } from './progress-due.ts';
import { type AnyRecord, isGone, type JobRecord, type PodRecord } from './records.ts';
import { hasSeenAllPods, missesPods, ownStageOf, podStagesOf, stallOf, waitStagesOf } from './stages.ts';

export interface Due {
  stages: ClosedStage[];
  /** When more will be due even if nothing changes. */
  wakeAt: number | undefined;
  /** Nothing is due, and nothing will be. */
  isComplete: boolean;
  /** Whether a pod is in the trace, if that was open and is settled now. */
  admission?: Admission | undefined;
}

export type Limits = Pick<Settings, 'stallMs' | 'progressMs' | 'spanBudget' | 'onlyNamespace' | 'jobMetrics'>;

// Events, pods and Jobs each have their own watch, so a span waits this long for news from the others.
export const SETTLE_MS = 2000;
// A kubelet sends its Events one at a time, so in a burst they trail the status. One that is sure to come gets longer.
export const LATE_EVENT_MS = 8000;
// Late exits never come from a node that is lost, but its pods are then deleted, which ends the wait.
const LATE_EXITS_MS = 30_000;
// A Job's mark covers its pods, and its waits lie between them, so it waits out a silent watch for those not yet seen.
const MISSING_PODS_MS = 60_000;
// A Job that was held for long is not stalled in the moment before its controller acts on the change.
const REACTION_MS = 30_000;
const MOST_RUNS_WHEN_SAMPLED = 3;
// A large Job may queue most of its pods for a node, and those must not take the room of pods that fail.
const MOST_STALLED_OUTSIDE_SAMPLE = 5;

export const NOTHING: Due = { stages: [], wakeAt: undefined, isComplete: false };
const COMPLETE: Due = { ...NOTHING, isComplete: true };

type Timed = [stage: ClosedStage, dueAt: number];

function dueOf(timed: Timed[], now: number, isLast: boolean, wakeAt?: number): Due {
  const later = timed.map(([, at]) => at).filter((at) => at > now);
  if (wakeAt !== undefined) later.push(wakeAt);
  return {
    stages: timed.filter(([, at]) => at <= now).map(([stage]) => stage),
    wakeAt: later.length > 0 ? Math.min(...later) : undefined,
    isComplete: isLast && timed.length === 0,
  };
}

/** When to give up on the exits that a pod awaits. */
export const exitsDueAt = ({ history, changedAt }: PodRecord): number | undefined =>
  history.awaitsExits && !podHasEnded(history) ? changedAt + LATE_EXITS_MS : undefined;

/** The names of the containers that have run, and whose pull no Event has yet reported. */
const awaitingPulled = ({ containers, events }: PodHistory): unknown[] =>
  containers.filter(({ spec, runs }) => runs.length > 0 && !wasPulled(events, spec.name)).map(({ spec }) => spec.name);

function shownPodDue(record: PodRecord, job: Job, tracing: Traced, limits: Limits, now: number): Due {
  const { history, sent, changedAt } = record;
  const { pod } = history;
  const hasEnded = podHasEnded(history);
  // Outside the cluster, a sidecar would be another installation's, and send to another collector.
  const hasSidecar =
    !limits.onlyNamespace &&
    pod.metadata.annotations?.[SIDECAR] === 'injected' &&
    admittedSpanId(pod, job.metadata.uid);
  const receipt = hasSidecar && hasEnded ? receiptOf(pod) : undefined;
  const isSampledJob = sampledShare(job, pod, limits.spanBudget) < 1;
  const isOurs = ({ key, type, name }: Stage): boolean => {
    if (type === 'container' && hasSidecar && (!receipt || receipt.has(name))) return false;
    return !sent.has(key);
  };
  const awaitsReceipt = hasSidecar && !sidecarStatus(pod)?.state?.terminated;
  const unreported = awaitingPulled(history);
  // A node whose clock is ahead must not hold a span back.
  const after = (end: number, waitMs: number) => Math.min(end, changedAt) + waitMs;
  const dueAt = ({ type, name, attributes, end }: ClosedStage): number => {
    if (type === 'container' && awaitsReceipt) return changedAt + SETTLE_MS;
    if (type === 'container' || type === 'run') return 0;
    const isHalfTold = name === 'pull image' && unreported.includes(attributes['k8s.container.name']);
    return after(end, isHalfTold ? LATE_EVENT_MS : SETTLE_MS);
  };
  const stages = podStagesOf(record, tracing.context, isSampledJob ? MOST_RUNS_WHEN_SAMPLED : undefined)
    .filter(isClosed)
    .filter(isOurs);
  const timed = stages.map((stage): Timed => [stage, dueAt(stage)]);
  const stall = sent.has('stalled') ? undefined : podStall(history, limits.stallMs);
  const result = dueOf(stall ? [...timed, [stall, stall.end]] : timed, now, hasEnded);
  const closesAt = result.isComplete && unreported.length > 0 ? after(podEnd(history) ?? 0, LATE_EVENT_MS) : 0;
  return closesAt > now ? { ...NOTHING, wakeAt: closesAt } : result;
}

function podDue(record: PodRecord, job: Job, tracing: Traced, limits: Limits, now: number): Due {
  const { budget } = record.job;
  if (record.isInTrace !== undefined)
    return record.isInTrace ? shownPodDue(record, job, tracing, limits, now) : COMPLETE;
  const admission = admissionOf(record, job, budget, limits);
  if (admission === 'omitted') return { ...COMPLETE, admission };
  if (!admission) {
    // A Job whose few running pods are stuck, and outside the sample, would otherwise never send a span.
    const stall = budget.stalled < MOST_STALLED_OUTSIDE_SAMPLE ? podStall(record.history, limits.stallMs) : undefined;
    if (!stall || stall.end > now) return { ...NOTHING, wakeAt: stall?.end };
  }
  return { ...shownPodDue(record, job, tracing, limits, now), admission: admission ?? 'stalled' };
}

/** A job span that names a failed pod, or counts those left out, waits a moment for the pods' watch to catch up. */
export function jobSpanDueAt(record: JobRecord, history: JobHistory, budget: number): number {
  const { counts, endSeenAt = 0 } = record;
  // The Job that replaces a CronJob's deleted one comes a moment later.
  if (jobEnding(history)?.reason === 'Deleted' && batchOwner(history.job.metadata, 'CronJob'))
    return endSeenAt + SETTLE_MS;
  const [pod] = record.pods;
  const isSampledJob = pod !== undefined && sampledShare(history.job, pod.history.pod, budget) < 1;
  if (jobEnding(history)?.outcome !== 'Failed' && !isSampledJob) return 0;
  if (counts.awaitingExits > 0) return endSeenAt + LATE_EXITS_MS + SETTLE_MS;
  return counts.running === 0 && hasSeenAllPods(record, history.job) ? 0 : endSeenAt + SETTLE_MS;
}

/** Whether the Job counts pods, ended or not, of which their own watch has yet to tell. */
function expectsPods(record: JobRecord, job: Job): boolean {
  const { running, ended } = record.counts;
  return missesPods(record, job) || (running + ended === 0 && Boolean(job.status?.active) && !otherManager(job));
}

/** A wait is a time with no pod, so it is not sent until the pods' watch has had time to say otherwise. */
export function waitDueAt(record: JobRecord, history: JobHistory, { key, name, end }: ClosedStage): number {
  const { endSeenAt, changedAt } = record;
  if (endSeenAt === undefined) return (name === 'suspended' ? Math.min(end, changedAt) : end) + SETTLE_MS;
  if (expectsPods(record, history.job)) return endSeenAt + (key === 'finish' ? MISSING_PODS_MS : SETTLE_MS);
  return history.job.status?.active && key === 'finish' ? endSeenAt + SETTLE_MS : 0;
}

function jobWaits(record: JobRecord, history: JobHistory, limits: Limits): Timed[] {
  const timed = waitStagesOf(record, history)
    .filter(isClosed)
    .map((stage): Timed => [stage, waitDueAt(record, history, stage)]);
  const stall = stallOf(record, history, limits.stallMs);
  if (stall) timed.push([stall, Math.max(stall.end, record.changedAt + Math.min(limits.stallMs, REACTION_MS))]);
  return timed.filter(([{ key }]) => !hasSent(record.sent, key));
}

/** For an ended Job that has nothing of its own left to send. A deleted one gets no mark that must cover its pods. */
function completion(record: JobRecord, job: Job, endSeenAt: number, now: number): Due {
  if (record.counts.undone > 0 && !isGone(record)) return NOTHING;
  const awaitsPods = isGone(record) ? expectsPods(record, job) : !hasSeenAllPods(record, job);
  const givesUpAt = endSeenAt + MISSING_PODS_MS;
  return awaitsPods && givesUpAt > now ? { ...NOTHING, wakeAt: givesUpAt } : COMPLETE;
}

function jobDue(record: JobRecord, history: JobHistory, tracing: Traced, limits: Limits, now: number): Due {
  const { job } = history;
  const timed = tracing.ignoresPods ? [] : jobWaits(record, history, limits);
  const progress = progressDue(record, history, tracing, limits, now);
  for (const stage of progress.stages) timed.push([stage, 0]);
  if (record.endSeenAt === undefined) return dueOf(timed, now, false, progress.wakeAt);
  if (!record.sent.has('job')) {
    const dueAt = jobSpanDueAt(record, history, limits.spanBudget);
    if (dueAt > now) return dueOf(timed, now, false, dueAt);
    const omitted = tracing.ignoresPods ? 0 : omittedPods(record, job, limits);
    const stage = ownStageOf(record, history, tracing.context, omitted);
    if (isClosed(stage)) timed.push([stage, 0]);
  }
  return timed.length > 0 ? dueOf(timed, now, true) : completion(record, job, record.endSeenAt, now);
}

export function due(record: AnyRecord, tracing: Traced, limits: Limits, now: number): Due {
  const history = record.kind === 'job' ? record.history : record.job.history;
  if (!history) return NOTHING;
  const isSilent = tracing.context.parent?.sampled === false;
  if (record.kind === 'job') {
    if (isSilent) return record.endSeenAt === undefined ? NOTHING : COMPLETE;
    return jobDue(record, history, tracing, limits, now);
  }
  return isSilent || tracing.ignoresPods ? COMPLETE : podDue(record, history.job, tracing, limits, now);
}
