// A backend hears of a span only when it ends, so `running` and `overdue` spans report on a Job that goes on.
import { createdAt, trueCondition } from '../../kube/fields.ts';
import { earliest, latest } from '../history/events.ts';
import { type JobHistory, jobEnding, MOST_SUSPENSIONS } from '../history/job-history.ts';
import type { PodHistory } from '../history/pod-history.ts';
import { seriesKey } from '../sent.ts';
import type { Attributes, ClosedStage } from '../span.ts';
import { describe } from './causes.ts';
import { failedRuns, type PodFailure } from './pod-failure.ts';
import { type PodState, podState } from './pod-state.ts';
import { rootCauseAttributes } from './root-cause.ts';
import { knownSuspensions, resumedAt } from './suspensions.ts';
import type { PodsSeen } from './timeline.ts';

// Some backends drop a span that ended over an hour ago, and Kubernetes keeps an Event for as long.
const HOUR_MS = 3_600_000;
const LATE_MS = 60_000;

/** One of the times at which a `running` span is due. */
export interface Tick {
  /** 1 for the first. 0 stands for the Job's start. */
  number: number;
  at: number;
  previous: number;
  next: number;
}

/** The last tick by `now`. The first comes `firstMs` after `since`, and each interval is twice the last, up to an hour. */
export function tickAt(since: number, firstMs: number, now: number): Tick {
  let tick = { number: 0, at: since, previous: since, next: since + firstMs };
  while (tick.next <= now) {
    const interval = Math.min(2 * (tick.next - tick.at), HOUR_MS);
    const skipped = interval === HOUR_MS ? Math.floor((now - tick.next) / HOUR_MS) : 0;
    const at = tick.next + skipped * HOUR_MS;
    tick = { number: tick.number + 1 + skipped, at, previous: skipped ? at - HOUR_MS : tick.at, next: at + interval };
  }
  return tick;
}

/** The Job's last tick, counted from its creation or resumption. One that is suspended or has ended has none. */
export function runningTick(history: JobHistory, firstMs: number, now: number): Tick | undefined {
  const { job } = history;
  if (firstMs <= 0 || job.spec.suspend || trueCondition(job, 'Suspended') || jobEnding(history)) return undefined;
  return tickAt(resumedAt(job) ?? createdAt(job), firstMs, now);
}

const LIVE_STATES = ['running', 'not ready', 'starting', 'waiting', 'terminating'] as const;

function podsInWords({ job, events }: JobHistory, states: Map<string, PodState[]>, lastPodEnd: number): string {
  const counts = LIVE_STATES.flatMap((state) => {
    const why = states.get(state)?.find((each) => each.why)?.why;
    return states.has(state) ? `${states.get(state)?.length} ${state}${why ? ` (${describe(why)})` : ''}` : [];
  });
  if (counts.length > 0) return `Pods: ${counts.join(', ')}`;
  const refusal = latest(events.filter(({ reason, last }) => reason === 'FailedCreate' && last >= lastPodEnd));
  if (refusal) return `No pod (${describe(refusal)})`;
  return job.status?.active ? `Pods: ${job.status.active} active` : 'No pod';
}

function latestFailureIn(live: PodHistory[], { latestFailure }: PodsSeen): PodFailure | undefined {
  return live.flatMap(failedRuns).reduce((last, each) => (last && last.at > each.at ? last : each), latestFailure);
}

/** What the Job is doing, in counts and in a sentence. */
function presentOf(history: JobHistory, pods: PodsSeen): Attributes & { message: string } {
  const { spec, status: { succeeded = 0, failed = 0, failedIndexes } = {} } = history.job;
  const live = pods.live();
  const states = Map.groupBy(live.map(podState), ({ state }) => state);
  const count = (state: PodState['state']) => states.get(state)?.length ?? 0;
  const failure = latestFailureIn(live, pods);
  const sentences = [
    podsInWords(history, states, pods.stretches.at(-1)?.end ?? 0),
    `${succeeded}${spec.completions === undefined ? '' : ` of ${spec.completions}`} completed${failed ? `, ${failed} failed` : ''}`,
    failure && `Latest failure: pod ${failure.pod}: ${describe(failure)}`,
  ];
  return {
    message: sentences.filter(Boolean).join('. '),
    'jobtracer.pods.running': count('running'),
    'jobtracer.pods.not_ready': count('not ready'),
    'jobtracer.pods.starting': count('starting'),
    'jobtracer.pods.waiting': count('waiting'),
    'jobtracer.pods.terminating': count('terminating'),
    'jobtracer.pods.succeeded': succeeded,
    'jobtracer.pods.failed': failed,
    'jobtracer.job.completions': spec.completions,
    'jobtracer.job.failed_indexes': failedIndexes || undefined,
    ...rootCauseAttributes(failure, false),
  };
}

export function runningStage(history: JobHistory, pods: PodsSeen, tick: Tick, now: number): ClosedStage {
  // It describes the present, so one that is made long after its tick, as after an outage, ends now.
  const end = now - tick.at > LATE_MS ? Math.floor(now / 1000) * 1000 : tick.at;
  const attributes = {
    ...presentOf(history, pods),
    'jobtracer.job.age_seconds': (end - createdAt(history.job)) / 1000,
  };
  return {
    key: seriesKey('running', tick.at),
    type: 'progress',
    name: 'running',
    start: tick.previous,
    end,
    attributes,
  };
}

/** The periods in which the Job is known not to have been suspended. Time that is in doubt is left out. */
function activePeriods(history: JobHistory, watchedSince: number): [start: number, end: number][] {
  const created = createdAt(history.job);
  const suspensions = knownSuspensions(history);
  const resumed = resumedAt(history.job);
  const [first] = suspensions;
  if (!first && !resumed) return [[created, Infinity]];
  const periods = suspensions.flatMap(({ end }, position): [number, number][] =>
    end === undefined ? [] : [[end, suspensions[position + 1]?.start ?? Infinity]],
  );
  if (resumed && !suspensions.some(({ end }) => end === resumed)) periods.push([resumed, Infinity]);
  // The first suspension that is known is the Job's first, if it was seen to begin or no earlier Event can have expired.
  const told = earliest(history.events.filter(({ reason }) => reason === 'Suspended'))?.first;
  const wasSeen = first && first.start >= watchedSince && suspensions.length < MOST_SUSPENSIONS;
  const firstStart = told !== undefined && told - created < HOUR_MS ? told : wasSeen ? first.start : created;
  return [[created, Math.min(firstStart, first?.start ?? firstStart)], ...periods];
}

/** When the Job has run for `expectedMs`, or will have if nothing changes. Absent if it ended or was suspended first. */
export function overdueAt(history: JobHistory, expectedMs: number, watchedSince: number): number | undefined {
  const ended = jobEnding(history)?.at ?? Infinity;
  let left = expectedMs;
  for (const [start, end] of activePeriods(history, watchedSince)) {
    if (start + left < Math.min(end, ended)) return start + left;
    left -= Math.max(0, Math.min(end, ended) - start);
  }
  return undefined;
}

/** `tracepusher/expected-duration`, as typed and in milliseconds. */
export interface ExpectedDuration {
  text: string;
  ms: number;
}

export function overdueStage(
  history: JobHistory,
  pods: PodsSeen | undefined,
  expected: ExpectedDuration,
  at: number,
): ClosedStage {
  // If the Job has ended meanwhile, its present state says nothing about that moment.
  const present = jobEnding(history) || !pods ? undefined : presentOf(history, pods);
  const message = [`The Job has run for longer than the expected ${expected.text}`, present?.message];
  const cause = { reason: 'Overdue', message: message.filter(Boolean).join('. ') };
  return {
    key: 'overdue',
    type: 'progress',
    name: 'overdue',
    start: createdAt(history.job),
    end: at,
    error: describe(cause),
    attributes: {
      ...present,
      ...cause,
      'error.type': cause.reason,
      'jobtracer.job.expected_seconds': expected.ms / 1000,
    },
  };
}
