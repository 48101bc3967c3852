import { contextOf, contextOnPod, type JobContext } from '../../trace/context.ts';
import { type JobHistory, jobEnding, observeJob } from '../../trace/history/job-history.ts';
import { addNotice, type Notice, noticeOf } from '../../trace/history/notices.ts';
import {
  awaitsExits,
  type Cause,
  LATE_EXITS_MS,
  observePod,
  type PodHistory,
  podEnd,
  podHasEnded,
} from '../../trace/history/pod-history.ts';
import { batchOwner, endedPodCount } from '../../trace/kube/fields.ts';
import { TRACE_ID } from '../../trace/kube/names.ts';
import type { Job, KubeEvent, Pod } from '../../trace/kube/objects.ts';
import type { Stage } from '../../trace/span.ts';
import { jobScope, podScope, podSpanIdOf, type Scope, toSpan } from '../../trace/spans/assemble.ts';
import { jobStage, suspensionStages } from '../../trace/spans/job.ts';
import { podStages } from '../../trace/spans/pod.ts';
import { podFailure } from '../../trace/spans/pod-failure.ts';
import { podState } from '../../trace/spans/pod-state.ts';
import { jobStall } from '../../trace/spans/stalls.ts';
import { parentOf, resourceOf } from '../../webhook/tracing/job-annotations.ts';
import { standalonePolicy } from '../../webhook/tracing/namespace-policy.ts';
import type { DrawnSpan } from '../waterfall.ts';

/** A Job at one moment. */
export interface Snapshot {
  job: DrawnSpan;
  /** The job span and everything under it. */
  spans: DrawnSpan[];
  state: string;
  /** Why it has no live pod. */
  obstacle: Cause | undefined;
  /** Whether an installed jobtracer has given it its trace ID. */
  isTraced: boolean;
  /** Pods that the Job counts, and the cluster no longer has. */
  missingPods: number;
  hasEvents: boolean;
}

/** What has been seen of one Job, told with the service's own functions. */
export class Story {
  /** False if the user may not read Events. */
  hasEvents = true;
  #history: JobHistory;
  #exitsDueAt = 0;
  readonly #pods = new Map<string, PodHistory>();
  /** By their subject's UID. An Event may arrive before its pod. */
  readonly #notices = new Map<string, Notice[]>();

  constructor(job: Job) {
    this.#history = { ...observeJob(job), notices: this.#noticesOf(job.metadata.uid) };
  }

  get job(): Job {
    return this.#history.job;
  }

  get pods(): Pod[] {
    return [...this.#pods.values()].map(({ pod }) => pod);
  }

  /** Orphaned pods run on, but are no longer the Job's. */
  get isOver(): boolean {
    const hasMoreToTell = (history: PodHistory) => awaitsExits(history) && Date.now() < this.#exitsDueAt;
    const isDone = (history: PodHistory) =>
      (podHasEnded(history) && !hasMoreToTell(history)) || !this.#owns(history.pod);
    return jobEnding(this.#history) !== undefined && this.#pods.values().every(isDone);
  }

  seeJob(job: Job, goneAt?: number): void {
    if (job.metadata.uid === this.job.metadata.uid) this.#history = { ...observeJob(job, this.#history), goneAt };
  }

  seePod(pod: Pod, goneAt?: number): void {
    const { uid } = pod.metadata;
    const before = this.#pods.get(uid);
    if (!before && !this.#owns(pod)) return;
    this.#pods.set(uid, { ...observePod(pod, before), notices: this.#noticesOf(uid), goneAt });
    this.#exitsDueAt = Date.now() + LATE_EXITS_MS;
  }

  seeEvent(event: KubeEvent): void {
    const notice = noticeOf(event);
    if (notice && event.involvedObject.uid) addNotice(this.#noticesOf(event.involvedObject.uid), notice);
  }

  snapshot(now: number): Snapshot {
    const { job } = this;
    const pods = [...this.#pods.values()];
    const context = this.#context(pods);
    const spanIn = (scope: Scope) => (stage: Stage) => ({
      ...toSpan({ ...stage, end: stage.end ?? now }, scope),
      isOngoing: stage.end === undefined,
    });
    const ofJob = spanIn(jobScope(context));
    const ofPod = ({ pod }: PodHistory) => spanIn(podScope(context, pod, podSpanIdOf(pod, context.job.uid), 'service'));
    const failures = pods.flatMap((pod) => podFailure(pod) ?? []);
    const own = ofJob(jobStage(this.#history, { failures, omitted: 0 }));
    // Messages that the service would withhold are shown, since this user can read them in the pod.
    const podSpans = pods.flatMap((pod) => podStages(pod, true, this.#history).map(ofPod(pod)));
    const ends = pods.flatMap((pod) => podEnd(pod) ?? []).sort((a, b) => a - b);
    const live = pods.filter((pod) => !podHasEnded(pod));
    // The Job counts a pod as failed from when its deletion is asked for.
    const counted = pods.filter((pod) => podHasEnded(pod) || pod.deletion);
    const stall = live.length > 0 ? undefined : jobStall(this.#history, 0, ends.at(-1))?.attributes;
    const isWaiting = live.length > 0 ? live.every((pod) => podState(pod).state === 'waiting') : stall || !ends.length;
    return {
      job: own,
      spans: [own, ...suspensionStages(this.#history).map(ofJob), ...podSpans],
      state: jobEnding(this.#history)?.outcome ?? (job.spec.suspend ? 'Suspended' : isWaiting ? 'Waiting' : 'Running'),
      obstacle: stall && { reason: String(stall.reason), message: String(stall.message) },
      isTraced: [job, ...this.pods].some((each) => each.metadata.annotations?.[TRACE_ID] === own.traceId),
      missingPods: Math.max(0, endedPodCount(job) - counted.length),
      hasEvents: this.hasEvents,
    };
  }

  #context(pods: PodHistory[]): JobContext {
    const { job } = this;
    const carried = pods[0] && contextOnPod(pods[0].pod);
    const resource = carried?.resource ?? resourceOf(job, standalonePolicy(undefined).resource, []);
    return contextOf(job, { parent: parentOf(job, []), resource, failureLogs: true });
  }

  #owns(pod: Pod): boolean {
    return batchOwner(pod.metadata, 'Job')?.uid === this.job.metadata.uid;
  }

  #noticesOf(uid: string): Notice[] {
    const notices = this.#notices.get(uid) ?? [];
    this.#notices.set(uid, notices);
    return notices;
  }
}
