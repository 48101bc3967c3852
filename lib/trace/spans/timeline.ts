// When a Job had pods. Each pod is added once it has ended, so a change to one pod costs no pass over the others.
import { createdAt } from '../../kube/fields.ts';
import { clip, copyOf } from '../../text.ts';
import { type PodHistory, podEnd } from '../history/pod-history.ts';
import { unwrap } from './causes.ts';
import { sidecarStopMs } from './own-sidecar.ts';
import { type PodFailure, podFailure } from './pod-failure.ts';

/** A time during which the Job had at least one pod throughout. All but `start` describes the last pod to end. */
export interface Stretch {
  start: number;
  end: number;
  podUid: string;
  failure: PodFailure | undefined;
  /** How long after `end` our sidecar exited. */
  sidecarMs: number;
  /** Whether the span budget has room for the wait that follows. */
  isInTrace: boolean;
}

export interface Timeline {
  /** In order, with time between each and the next. */
  stretches: Stretch[];
  latestFailure: PodFailure | undefined;
}

/** What one observer knows of a Job's pods. */
export interface PodsSeen extends Timeline {
  /** When the oldest pod that has not ended was created. */
  liveSince: number | undefined;
  /** The pods that have not ended. It costs a pass over all the Job's pods. */
  live(): PodHistory[];
  /** Whether the Job counts ended pods that the observer has never seen. */
  hasMissing: boolean;
  /** When the observer first saw the Job. */
  watchedSince: number;
}

const MOST_STRETCHES = 1000;
const LONGEST_MESSAGE = 300;

/** An upper bound. A failure has a message of two bytes a character, and three names. */
export const bytesIn = ({ stretches, latestFailure }: Timeline): number =>
  (stretches.length + 1) * (latestFailure ? 1600 : 200);

export const newTimeline = (): Timeline => ({ stretches: [], latestFailure: undefined });

const shortened = (failure: PodFailure): PodFailure => ({
  ...failure,
  message: copyOf(clip(unwrap(failure.message), LONGEST_MESSAGE)),
  logs: undefined,
});

/** Of two pods that end in the same second, a failed one decides what the Job controller does next. */
const later = (a: Stretch, b: Stretch): Stretch => (b.end > a.end || (b.end === a.end && !a.failure) ? b : a);

/** Changes `timeline` in place. Pods may come in any order. */
export function addEndedPod(timeline: Timeline, history: PodHistory, isInTrace: boolean): void {
  const { stretches } = timeline;
  const whole = podFailure(history);
  const failure = whole && shortened(whole);
  if (failure && failure.at >= (timeline.latestFailure?.at ?? 0)) timeline.latestFailure = failure;
  const start = createdAt(history.pod);
  const podUid = history.pod.metadata.uid;
  const own = { podUid, start, end: podEnd(history) ?? start, failure, sidecarMs: sidecarStopMs(history), isInTrace };
  const first = stretches.findLastIndex(({ end }) => end < own.start) + 1;
  const touching = stretches.slice(first, stretches.findLastIndex((each) => each.start <= own.end) + 1);
  const merged = { ...[...touching, own].reduce(later), start: Math.min(start, touching[0]?.start ?? start) };
  stretches.splice(first, touching.length, merged);
  if (stretches.length > MOST_STRETCHES) mergeUntil(timeline, stretches[1]?.start ?? 0);
}

/** Records that the span budget has no room for a pod, and so none for the wait that follows it. */
export function omitPod({ stretches }: Timeline, uid: string): void {
  const stretch = stretches.findLast(({ podUid }) => podUid === uid);
  if (stretch) stretch.isInTrace = false;
}

/** Joins the stretches that begin by `time`, once the waits between them are no longer needed. */
export function mergeUntil({ stretches }: Timeline, time: number): void {
  const count = stretches.findLastIndex(({ start }) => start <= time) + 1;
  const [first, last] = [stretches[0], stretches[count - 1]];
  if (first && last && first !== last) stretches.splice(0, count, { ...last, start: first.start });
}
