// Which of an entry's spans can be sent now, and when to look again.

import { endedPodCount, sidecarStatus } from '../../../lib/kube/fields.ts';
import { SIDECAR } from '../../../lib/kube/names.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { costOf, isSampled, reserved, sampledShare } from '../../../lib/trace/budget.ts';
import { wasPulled } from '../../../lib/trace/history/events.ts';
import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import {
  awaitsExits,
  LATE_EXITS_MS,
  type PodHistory,
  podEnd,
  podHasEnded,
} from '../../../lib/trace/history/pod-history.ts';
import { receiptOf } from '../../../lib/trace/receipt.ts';
import { type ClosedStage, isClosed, type Stage } from '../../../lib/trace/span.ts';
import { admittedSpanId, podSpanIdOf } from '../../../lib/trace/spans/assemble.ts';
import { jobStage, type PodSummary, suspensionStages } from '../../../lib/trace/spans/job.ts';
import { podStages } from '../../../lib/trace/spans/pod.ts';
import { podFailure } from '../../../lib/trace/spans/pod-failure.ts';
import { jobStall, podStall } from '../../../lib/trace/spans/stalls.ts';
import type { Traced } from '../../policy/job-tracing.ts';
import type { Settings } from '../../settings.ts';
import { type Entry, isGone, type JobEntry, type PodEntry } from './records.ts';

export interface Due {
  stages: ClosedStage[];
  /** When more will be due even if nothing changes. */
  wakeAt: number | undefined;
  /** Nothing is due, and nothing will be. */
  isComplete: boolean;
}

export type Limits = Pick<Settings, 'stallMs' | 'spanBudget' | 'onlyNamespace'>;

// Events, pods and Jobs each have their own watch, so a span waits this long for news from the others.
const SETTLE_MS = 2000;
// A kubelet sends its Events one at a time, so in a burst they trail the status. One that is sure to come gets longer.
export const LATE_EVENT_MS = 8000;
// A Job's mark covers its pods, so it waits out a silent watch for those that it counts and we have not seen.
const MISSING_PODS_MS = 60_000;
// A Job that was held for long is not stalled in the moment before its controller acts on the change.
const REACTION_MS = 30_000;
const MOST_RUNS_WHEN_SAMPLED = 3;
// A large Job may queue most of its pods for a node, and those must not take the room of pods that fail.
const MOST_STALLED_OUTSIDE_SAMPLE = 5;

const NOTHING: Due = { stages: [], wakeAt: undefined, isComplete: false };
const COMPLETE: Due = { ...NOTHING, isComplete: true };

type Timed = [stage: ClosedStage, dueAt: number];

function dueOf(timed: Timed[], now: number, isLast: boolean): Due {
  const later = timed.map(([, at]) => at).filter((at) => at > now);
  return {
    stages: timed.filter(([, at]) => at <= now).map(([stage]) => stage),
    wakeAt: later.length > 0 ? Math.min(...later) : undefined,
    isComplete: isLast && timed.length === 0,
  };
}

/** Settles whether the trace has room for a pod. One outside the sample has to end first, as it may yet fail. */
function settleBudget(entry: PodEntry, job: Job, budget: number): boolean | undefined {
  if (entry.isInTrace !== undefined) return entry.isInTrace;
  const { history, owner } = entry;
  const { pod } = history;
  const admittedAs = admittedSpanId(pod, owner.uid) && pod.metadata.annotations?.[SIDECAR];
  const inSample = admittedAs
    ? admittedAs !== 'over-budget'
    : isSampled(podSpanIdOf(pod, owner.uid), sampledShare(job, pod, budget));
  if (!inSample && !podHasEnded(history)) return undefined;
  const kept = inSample ? 0 : reserved(job, pod, budget, owner.tally.running + owner.tally.ended);
  const fits = owner.tally.spans + costOf(pod) + kept <= budget;
  // A sidecar sends its spans whatever we decide, and they need their parent.
  entry.isInTrace = admittedAs === 'injected' || (fits && (inSample || podFailure(history) !== undefined));
  if (entry.isInTrace) owner.tally.spans += costOf(pod);
  else owner.tally.omitted++;
  return entry.isInTrace;
}

/** A Job whose few running pods are stuck, and outside the sample, would otherwise never send a span. */
function admitIfStalled(entry: PodEntry, limits: Limits, now: number): Due | undefined {
  const { tally } = entry.owner;
  const stall = tally.stalled < MOST_STALLED_OUTSIDE_SAMPLE ? podStall(entry.history, limits.stallMs) : undefined;
  if (!stall || stall.end > now) return { ...NOTHING, wakeAt: stall?.end };
  entry.isInTrace = true;
  tally.stalled++;
  tally.spans += costOf(entry.history.pod);
  return undefined;
}

/** The names of the containers that have run, and whose pull no Event has yet reported. */
const awaitingPulled = ({ containers, events }: PodHistory): unknown[] =>
  containers.filter(({ spec, runs }) => runs.length > 0 && !wasPulled(events, spec.name)).map(({ spec }) => spec.name);

function podDue(entry: PodEntry, job: Job, tracing: Traced, limits: Limits, now: number): Due {
  const { history, sent } = entry;
  const { pod } = history;
  const isInTrace = settleBudget(entry, job, limits.spanBudget);
  if (isInTrace === false) return COMPLETE;
  const notYet = isInTrace ? undefined : admitIfStalled(entry, limits, now);
  if (notYet) return notYet;
  const exitsDueAt = awaitsExits(history) ? entry.changedAt + LATE_EXITS_MS : 0;
  if (exitsDueAt > now) return { ...NOTHING, wakeAt: exitsDueAt };

  const hasEnded = podHasEnded(history);
  // Outside the cluster, a sidecar would be another installation's, and send to another collector.
  const hasSidecar =
    !limits.onlyNamespace &&
    pod.metadata.annotations?.[SIDECAR] === 'injected' &&
    admittedSpanId(pod, job.metadata.uid);
  const receipt = hasSidecar && hasEnded ? receiptOf(pod) : undefined;
  const isSampledJob = sampledShare(job, pod, limits.spanBudget) < 1;
  const isOurs = ({ key, type, name, attributes }: Stage): boolean => {
    if (type === 'container' && hasSidecar && (!receipt || receipt.has(name))) return false;
    const isSpare =
      type === 'run' && isSampledJob && Number(attributes['k8s.container.restart_count']) >= MOST_RUNS_WHEN_SAMPLED;
    return !isSpare && !sent.has(key);
  };
  const awaitsReceipt = hasSidecar && !sidecarStatus(pod)?.state?.terminated;
  const unreported = awaitingPulled(history);
  // A node whose clock is ahead must not hold a span back.
  const after = (end: number, waitMs: number) => Math.min(end, entry.changedAt) + waitMs;
  const dueAt = ({ type, name, attributes, end }: ClosedStage): number => {
    if (type === 'container' && awaitsReceipt) return entry.changedAt + SETTLE_MS;
    if (type === 'container' || type === 'run') return 0;
    const isHalfTold = name === 'pull image' && unreported.includes(attributes['k8s.container.name']);
    return after(end, isHalfTold ? LATE_EVENT_MS : SETTLE_MS);
  };
  const stages = podStages(history, tracing.context.failureLogs, entry.owner.history).filter(isClosed).filter(isOurs);
  const timed = stages.map((stage): Timed => [stage, dueAt(stage)]);
  const stall = sent.has('stalled') ? undefined : podStall(history, limits.stallMs);
  const result = dueOf(stall ? [...timed, [stall, stall.end]] : timed, now, hasEnded);
  const closesAt = result.isComplete && unreported.length > 0 ? after(podEnd(history) ?? 0, LATE_EVENT_MS) : 0;
  return closesAt > now ? { ...NOTHING, wakeAt: closesAt } : result;
}

function summarize(entry: JobEntry, job: Job, tracing: Traced, limits: Limits): PodSummary {
  const pods = [...entry.pods];
  if (!tracing.ignoresPods) for (const pod of pods) if (!pod.isDone) settleBudget(pod, job, limits.spanBudget);
  const ending = entry.history && jobEnding(entry.history);
  // A deleted Job's pods are deleted later, if at all. One that is stuck or crashing tells why it never ended.
  const deletion = ending?.outcome === 'Deleted' ? { at: ending.at, graceSeconds: 0 } : undefined;
  const cutShort = (pod: PodHistory) => (podHasEnded(pod) || pod.deletion ? pod : { ...pod, deletion });
  const failures = pods.flatMap(({ history }) => podFailure(cutShort(history)) ?? []);
  return { failures: [...entry.pastFailures, ...failures], omitted: entry.tally.omitted };
}

const hasSeenAllPods = ({ tally }: JobEntry, job: Job): boolean => tally.ended >= endedPodCount(job);

/** A job span that names a failed pod, or counts those left out, waits a moment for the pods' watch to catch up. */
function jobSpanDueAt(entry: JobEntry, history: JobHistory, budget: number): number {
  const [pod] = entry.pods;
  const isSampledJob = pod !== undefined && sampledShare(history.job, pod.history.pod, budget) < 1;
  const needsPods = jobEnding(history)?.outcome === 'Failed' || isSampledJob;
  if (needsPods && entry.tally.awaitingExits > 0) return (entry.endSeenAt ?? 0) + LATE_EXITS_MS;
  const hasPods = entry.tally.running === 0 && hasSeenAllPods(entry, history.job);
  return needsPods && !hasPods ? (entry.endSeenAt ?? 0) + SETTLE_MS : 0;
}

function jobWaits(entry: JobEntry, history: JobHistory, limits: Limits): Timed[] {
  const timed = suspensionStages(history)
    .filter(isClosed)
    .map((stage): Timed => [stage, 0]);
  // Pods that were gone before this replica started may have run until then.
  const lastPodEnd = hasSeenAllPods(entry, history.job)
    ? entry.lastPodEnd
    : Math.max(entry.lastPodEnd ?? 0, entry.firstSeenAt);
  const stall = entry.tally.running > 0 ? undefined : jobStall(history, limits.stallMs, lastPodEnd);
  if (stall) timed.push([stall, Math.max(stall.end, entry.changedAt + Math.min(limits.stallMs, REACTION_MS))]);
  return timed.filter(([{ key }]) => !entry.sent.has(key));
}

function jobDue(entry: JobEntry, history: JobHistory, tracing: Traced, limits: Limits, now: number): Due {
  const { job } = history;
  const timed = tracing.ignoresPods ? [] : jobWaits(entry, history, limits);
  if (entry.endSeenAt === undefined) return dueOf(timed, now, false);
  if (!entry.sent.has('job')) {
    const dueAt = jobSpanDueAt(entry, history, limits.spanBudget);
    if (dueAt > now) return { ...dueOf(timed, now, false), wakeAt: dueAt };
    const stage = jobStage(history, summarize(entry, job, tracing, limits));
    if (isClosed(stage)) timed.push([stage, 0]);
  }
  if (timed.length > 0 || isGone(entry)) return dueOf(timed, now, true);
  if (entry.tally.undone > 0) return NOTHING;
  const givesUpAt = entry.endSeenAt + MISSING_PODS_MS;
  return hasSeenAllPods(entry, job) || givesUpAt <= now ? COMPLETE : { ...NOTHING, wakeAt: givesUpAt };
}

export function due(entry: Entry, tracing: Traced, limits: Limits, now: number): Due {
  const history = entry.kind === 'job' ? entry.history : entry.owner.history;
  if (!history) return NOTHING;
  const isSilent = tracing.context.parent?.sampled === false;
  if (entry.kind === 'job') {
    if (isSilent) return entry.endSeenAt === undefined ? NOTHING : COMPLETE;
    return jobDue(entry, history, tracing, limits, now);
  }
  return isSilent || tracing.ignoresPods ? COMPLETE : podDue(entry, history.job, tracing, limits, now);
}
