// The waits of a Job that has no pod and is not suspended: `create pod`, `backoff` and `finish`.
import { createdAt, otherManager, timeOf, trueCondition } from '../../kube/fields.ts';
import { foldIntoEvents, latest } from '../history/events.ts';
import { CLOCK_SLACK_MS, type JobHistory, jobEnding, motiveAt } from '../history/job-history.ts';
import type { Cause } from '../history/pod-history.ts';
import { seriesKey } from '../sent.ts';
import type { Stage } from '../span.ts';
import { causeAttributes, describe, failedBy } from './causes.ts';
import { sidecarAttributes } from './own-sidecar.ts';
import { knownSuspensions, resumedAt } from './suspensions.ts';
import type { PodsSeen, Stretch } from './timeline.ts';

interface Gap {
  start: number;
  /** Absent while it goes on. */
  end: number | undefined;
  /** Whether no pod and no suspension follows it. */
  isLast: boolean;
  /** The pods that ended as it began. Absent after the Job's creation or a suspension. */
  after: Stretch | undefined;
}

type Cover = { start: number; end: number; pods?: Stretch };

function coversOf(history: JobHistory, { stretches, liveSince }: PodsSeen): Cover[] {
  const covers: Cover[] = stretches.map((pods) => ({ start: pods.start, end: pods.end, pods }));
  for (const { start, end = Infinity } of knownSuspensions(history)) covers.push({ start, end });
  // Even if a suspension's start is lost, its end separates it from the wait that follows.
  const resumed = resumedAt(history.job);
  if (resumed) covers.push({ start: resumed, end: resumed });
  if (liveSince !== undefined) covers.push({ start: liveSince, end: Infinity });
  return covers.sort((a, b) => a.start - b.start);
}

function gapsIn(history: JobHistory, pods: PodsSeen): Gap[] {
  const end = jobEnding(history)?.at;
  const gaps: Gap[] = [];
  let [start, after]: [number, Stretch | undefined] = [createdAt(history.job), undefined];
  for (const cover of coversOf(history, pods)) {
    if (cover.start >= (end ?? Infinity)) break;
    if (cover.start > start) gaps.push({ start, end: cover.start, isLast: false, after });
    if (cover.end >= start) [start, after] = [cover.end, cover.pods];
  }
  if (start < (end ?? Infinity)) gaps.push({ start, end, isLast: true, after });
  return gaps;
}

/** Whether the Job needed no more pods once those before this gap had ended. */
function wasDecided(history: JobHistory, { start, after }: Gap): boolean {
  const { job } = history;
  if (otherManager(job) && !after) return false;
  const verdicts = ['SuccessCriteriaMet', 'FailureTarget', 'Complete', 'Failed'];
  const verdict = verdicts.map((type) => trueCondition(job, type)).find(Boolean);
  if (verdict)
    return verdict.reason !== 'DeadlineExceeded' || (after !== undefined && motiveAt(history, start) === 'deadline');
  return (job.status?.succeeded ?? 0) >= (job.spec.completions ?? 1);
}

/** Whether pods or a suspension that the observer never saw may have filled part of the gap. */
function isDoubtful({ job }: JobHistory, { start, end = Infinity, isLast, after }: Gap, pods: PodsSeen): boolean {
  if (end - start <= CLOCK_SLACK_MS) return false;
  // While the Job goes on, a pod that it counts may be only a moment behind on its own watch.
  if (start >= pods.watchedSince) return pods.hasMissing && isLast && end < Infinity && !after;
  const turnedAt = timeOf(job.status?.conditions?.find(({ type }) => type === 'Suspended')?.lastTransitionTime) ?? 0;
  const mayHideSuspension = start < turnedAt && turnedAt < pods.watchedSince;
  return mayHideSuspension || pods.hasMissing;
}

const DOUBT = { reason: 'Unknown', message: 'Pods that are no longer in the cluster may have run in this time' };

/** The failure that the Job controller backs off from. A pod that it deleted itself, to suspend the Job, is none. */
function failureBefore(history: JobHistory, { after }: Gap): Cause | undefined {
  const failure = after?.failure;
  if (!failure || (failure.deletedAt && motiveAt(history, failure.deletedAt) === 'suspended')) return undefined;
  return { reason: 'PodFailed', message: `pod ${failure.pod}: ${describe(failure)}` };
}

/** What a Job that needs a pod was waiting for. */
function waitForPod(history: JobHistory, gap: Gap, doubt: Cause | undefined) {
  const { start, end, isLast } = gap;
  const failure = failureBefore(history, gap);
  const refusals = history.events.filter(
    ({ reason, first, last }) => reason === 'FailedCreate' && last >= start && first <= (end ?? first),
  );
  const refusal = latest(refusals);
  const manager = otherManager(history.job);
  const managed = manager ? { reason: 'ManagedBy', message: `The Job is run by ${manager}` } : undefined;
  const wasRefusedToTheEnd = refusal && isLast && end !== undefined;
  return {
    name: failure ? 'backoff' : 'create pod',
    ...(wasRefusedToTheEnd
      ? failedBy(refusal)
      : { attributes: causeAttributes(refusal ?? doubt ?? failure ?? managed) }),
    events: foldIntoEvents(refusals),
  };
}

function stageOf(history: JobHistory, gap: Gap, doubt: Cause | undefined): Stage {
  const { start, end, isLast, after } = gap;
  const isFinish = isLast && wasDecided(history, gap);
  const wait = isFinish ? { name: 'finish', attributes: causeAttributes(doubt) } : waitForPod(history, gap, doubt);
  const sidecarMs = Math.min(after?.sidecarMs ?? 0, (end ?? Infinity) - start);
  return {
    // A gap's end is a time on the object that ends it. Its start may be on a pod that has since been deleted.
    key: isLast ? 'finish' : seriesKey('gap', end ?? 0),
    type: 'wait',
    start,
    end,
    ...wait,
    attributes: { ...wait.attributes, ...sidecarAttributes(sidecarMs) },
  };
}

/** `sentUntil` is the end of the last such wait that has been delivered. */
export function gapStages(history: JobHistory, pods: PodsSeen, sentUntil = 0): Stage[] {
  return gapsIn(history, pods).flatMap((whole) => {
    const gap = { ...whole, start: Math.max(whole.start, sentUntil) };
    const end = gap.end ?? Infinity;
    if (end <= gap.start || (gap.after?.isInTrace === false && !gap.isLast)) return [];
    if (!isDoubtful(history, gap, pods)) return stageOf(history, gap, undefined);
    // If a doubtful gap that is already over was real, whoever watched then has sent it.
    const isWorthSending = end > pods.watchedSince || (gap.isLast && gap.after !== undefined);
    return isWorthSending ? stageOf(history, gap, DOUBT) : [];
  });
}
