import { systemClock } from '../../lib/clock.ts';
import { batchOwner, endedPodCount } from '../../lib/kube/fields.ts';
import { TRACE_ID } from '../../lib/kube/names.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent } from '../../lib/kube/wire.ts';
import { contextOf, contextOnPod, type JobContext } from '../../lib/trace/context.ts';
import { observeEvent } from '../../lib/trace/history/events.ts';
import { type JobHistory, jobEnding } from '../../lib/trace/history/job-history.ts';
import { type Cause, podHasEnded } from '../../lib/trace/history/pod-history.ts';
import type { Stage } from '../../lib/trace/span.ts';
import { toSpan } from '../../lib/trace/spans/assemble.ts';
import { podState } from '../../lib/trace/spans/pod-state.ts';
import { trimJob, trimPod } from '../../webhook/cache/trim.ts';
import type { Limits } from '../../webhook/controller/jobs/due.ts';
import { JobStore } from '../../webhook/controller/jobs/job-store.ts';
import { plan } from '../../webhook/controller/jobs/plan.ts';
import { progressDue } from '../../webhook/controller/jobs/progress-due.ts';
import type { AnyRecord, Departure, JobRecord } from '../../webhook/controller/jobs/records.ts';
import { ownStageOf, podStagesOf, scopeOf, stallOf, waitStagesOf } from '../../webhook/controller/jobs/stages.ts';
import { withInheritedAnnotations } from '../../webhook/policy/inherited-annotations.ts';
import { chosenNameOf, expectedDurationOf, parentOf, resourceOf } from '../../webhook/policy/job-annotations.ts';
import { standalonePolicy } from '../../webhook/policy/namespace-policy.ts';
import { readSettings } from '../../webhook/settings.ts';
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

// The command is a replica that never leads, of a namespace that it does not trace.
const ONLOOKER = {
  role: 'standby',
  policy: undefined,
  ownerOf: () => undefined,
  installedAt: 0,
  heardUntil: 0,
} as const;

/** One Job, in the service's own store. It draws the stages that the service sends, and those that are still open. */
export class Story {
  /** False if the user may not read Events. */
  hasEvents = true;
  /** The Job's CronJob, if the user may read it. The Job inherits its annotations. */
  owners: KubeObject[] = [];
  /** The Job as it was first read, with the fields that the store does not keep. */
  readonly job: Job;
  readonly store = new JobStore({ clock: systemClock, obeysMarks: false });
  readonly #record: JobRecord;
  readonly #limits: Limits;

  constructor(job: Job) {
    this.job = job;
    this.store.observeJob(trimJob(job));
    this.#record = this.store.find(job.metadata.uid) as JobRecord;
    const { JOBTRACER_PROGRESS_SECONDS } = process.env;
    this.#limits = readSettings({ JOBTRACER_PROGRESS_SECONDS }, job.metadata.namespace);
  }

  /** Orphaned pods run on, but are no longer the Job's. */
  get isOver(): boolean {
    const { pods, endSeenAt } = this.#record;
    return (
      endSeenAt !== undefined && pods.values().every(({ history }) => podHasEnded(history) || !this.#owns(history.pod))
    );
  }

  seeJob(job: Job, departure?: Departure): void {
    if (job.metadata.uid === this.#record.uid) this.store.observeJob(trimJob(job), departure);
  }

  seePod(pod: Pod, departure?: Departure): void {
    if (this.#owns(pod) || this.store.find(pod.metadata.uid)) this.store.observePod(trimPod(pod), departure);
  }

  seeEvent(event: KubeEvent): void {
    const observed = observeEvent(event);
    const { uid } = event.involvedObject;
    if (observed && uid) this.store.observeEvent(uid, observed, this.#record.namespace);
  }

  /** Lets time pass, after which the plan stops waiting for what the kubelet has not reported. */
  advance(now: number): void {
    for (const record of this.#record.pods)
      this.store.apply(record.uid, plan({ ...ONLOOKER, record }, this.#limits, now));
  }

  snapshot(now: number): Snapshot {
    const record = this.#record;
    const history = record.history as JobHistory;
    const job = withInheritedAnnotations(history.job, this.owners);
    const pods = [...record.pods];
    const context = this.#context(job);
    const drawn = (owner: AnyRecord, stages: Stage[]) => {
      const scope = scopeOf(owner, context);
      return stages.map((stage) => ({
        ...toSpan({ ...stage, end: stage.end ?? now }, scope),
        isOngoing: stage.end === undefined,
      }));
    };
    const tracing = { expectedDuration: expectedDurationOf(job, []), ignoresPods: false };
    const progress = progressDue(record, history, tracing, this.#limits, now).stages;
    const ofJob = drawn(record, [
      ownStageOf(record, history, context, 0),
      ...waitStagesOf(record, history),
      ...progress,
    ]);
    const own = ofJob[0] as DrawnSpan;
    const live = pods.filter((pod) => !podHasEnded(pod.history));
    // The Job counts a pod as failed from when its deletion is asked for.
    const counted = pods.filter((pod) => podHasEnded(pod.history) || pod.history.deletion);
    // A refusal is shown even if it came before this command started, and pods that are gone may have followed it.
    const stall = stallOf({ ...record, firstSeenAt: 0 }, history, 0)?.attributes;
    const isWaiting =
      live.length > 0 ? live.every((pod) => podState(pod.history).state === 'waiting') : stall || pods.length === 0;
    return {
      job: own,
      spans: [...ofJob, ...pods.flatMap((pod) => drawn(pod, podStagesOf(pod, context)))],
      state: jobEnding(history)?.outcome ?? (job.spec.suspend ? 'Suspended' : isWaiting ? 'Waiting' : 'Running'),
      obstacle: stall && { reason: String(stall.reason), message: String(stall.message) },
      isTraced: [job, ...pods.map((pod) => pod.history.pod)].some(
        (each) => each.metadata.annotations?.[TRACE_ID] === own.traceId,
      ),
      missingPods: Math.max(0, endedPodCount(job) - counted.length),
      hasEvents: this.hasEvents,
    };
  }

  /** Messages that the service would withhold are shown, since this user can read them in the pod. */
  #context(job: Job): JobContext {
    const [first] = this.#record.pods;
    const resource =
      (first && contextOnPod(first.history.pod))?.resource ?? resourceOf(job, standalonePolicy(undefined).resource, []);
    return contextOf(job, { workload: chosenNameOf(job, []), parent: parentOf(job, []), resource, failureLogs: true });
  }

  #owns(pod: Pod): boolean {
    return batchOwner(pod.metadata, 'Job')?.uid === this.#record.uid;
  }
}
