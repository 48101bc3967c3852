import { batchOwner, endedPodCount } from '../../lib/kube/fields.ts';
import { TRACE_ID } from '../../lib/kube/names.ts';
import type { Job, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent } from '../../lib/kube/wire.ts';
import { contextOf, contextOnPod, type JobContext } from '../../lib/trace/context.ts';
import { addEvent, type ObservedEvent, observeEvent } from '../../lib/trace/history/events.ts';
import { type JobHistory, jobEnding, observeJob } from '../../lib/trace/history/job-history.ts';
import {
  awaitsExits,
  type Cause,
  LATE_EXITS_MS,
  observePod,
  type PodHistory,
  podEnd,
  podHasEnded,
} from '../../lib/trace/history/pod-history.ts';
import type { Stage } from '../../lib/trace/span.ts';
import { jobScope, podScope, podSpanIdOf, type Scope, toSpan } from '../../lib/trace/spans/assemble.ts';
import { jobStage, suspensionStages } from '../../lib/trace/spans/job.ts';
import { podStages } from '../../lib/trace/spans/pod.ts';
import { podFailure } from '../../lib/trace/spans/pod-failure.ts';
import { podState } from '../../lib/trace/spans/pod-state.ts';
import { jobStall } from '../../lib/trace/spans/stalls.ts';
import { parentOf, resourceOf } from '../../webhook/policy/job-annotations.ts';
import { standalonePolicy } from '../../webhook/policy/namespace-policy.ts';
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
  readonly #events = new Map<string, ObservedEvent[]>();

  constructor(job: Job) {
    this.#history = { ...observeJob(job), events: this.#eventsOf(job.metadata.uid) };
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
    this.#pods.set(uid, { ...observePod(pod, before), events: this.#eventsOf(uid), goneAt });
    this.#exitsDueAt = Date.now() + LATE_EXITS_MS;
  }

  seeEvent(event: KubeEvent): void {
    const observed = observeEvent(event);
    if (observed && event.involvedObject.uid) addEvent(this.#eventsOf(event.involvedObject.uid), observed);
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

  #eventsOf(uid: string): ObservedEvent[] {
    const events = this.#events.get(uid) ?? [];
    this.#events.set(uid, events);
    return events;
  }
}
