// What is known of each Job and pod. Only the JobStore changes a record, so these types are read-only.
import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { JobHistory } from '../../../lib/trace/history/job-history.ts';
import type { PodHistory } from '../../../lib/trace/history/pod-history.ts';
import type { PodFailure } from '../../../lib/trace/spans/pod-failure.ts';
import type { Timeline } from '../../../lib/trace/spans/timeline.ts';
import type { Traced } from '../../policy/job-tracing.ts';
import type { NamespacePolicy } from '../../policy/namespace-policy.ts';

/** How an object left: in a watch event, or between two watches. */
export type Departure = 'seen' | 'unseen';

/** Spans are not stored. They are made from the history when they can be sent. Times are by this replica's clock. */
interface CommonRecord {
  readonly uid: string;
  readonly namespace: string;
  /** The keys of its stages that need not be sent again. */
  readonly sent: ReadonlySet<string>;
  readonly isDone: boolean;
  /** Whether its mark in the cluster says that it is done. */
  readonly isMarkedDone: boolean;
  /** When it was last seen to change, which for an object that has left the cluster is when it left. */
  readonly changedAt: number;
  /** When more of it was last known to be delivered. */
  readonly progressedAt: number;
}

/** Where a Job's spans go. `held` ones wait for a setting to be corrected or restored. */
export type Route = Traced | 'held' | 'untraced';

/** A Job's route, and what the next one is decided from. */
export interface Routing {
  readonly route: Route | undefined;
  /** Those that could be read. They are kept, as an owner is deleted before its Jobs. */
  readonly owners: readonly KubeObject[];
  /** Its namespace's settings when those last named a collector for it, and since when they no longer do. */
  readonly lastPolicy: NamespacePolicy | undefined;
  readonly policyLostAt: number | undefined;
}

/** How much of the span budget a Job's pods have taken, and how many were left out or let in for a stall. */
export type Budget = Readonly<Record<'spans' | 'omitted' | 'stalled', number>>;

/** A `surplus` pod has succeeded for an index that had succeeded already. The Job's status does not count it. */
export type PodCount = 'running' | 'ended' | 'surplus' | 'awaitingExits' | 'undone';

export interface JobRecord extends CommonRecord, Routing {
  readonly kind: 'job';
  /** Absent while only its pods have been seen. */
  readonly history: JobHistory | undefined;
  readonly firstSeenAt: number;
  /** Its first state was one from before it started, however late that was heard of. So no part of it was missed. */
  readonly wasSeenNew: boolean;
  /** One bit for each index. */
  readonly succeededIndexes: bigint;
  /** When this replica first saw that it had ended. */
  readonly endSeenAt: number | undefined;
  readonly pods: ReadonlySet<PodRecord>;
  /** When it had pods that have ended, those that have been forgotten included. */
  readonly timeline: Timeline;
  /** For each creation time, how many pods of that time have not ended. */
  readonly liveByCreation: ReadonlyMap<number, number>;
  /** So that no change to a pod costs a pass over its siblings. `ended` includes pods that have been forgotten. */
  readonly counts: Readonly<Record<PodCount, number>>;
  readonly budget: Budget;
  /** The latest failures among pods that have been forgotten. */
  readonly pastFailures: readonly PodFailure[];
  /** Another leader finished it, so its pods need no marks of their own. */
  readonly coversPods: boolean;
  /** The root cause under which the job metrics have counted it, which is empty for a success. */
  readonly countedAs: string | undefined;
}

export interface PodRecord extends CommonRecord {
  readonly kind: 'pod';
  readonly job: JobRecord;
  readonly history: PodHistory;
  readonly hasJobLabel: boolean;
  readonly wasSeenRunning: boolean;
  /** Whether the span budget has room for it, once that is settled. */
  readonly isInTrace: boolean | undefined;
}

export type AnyRecord = JobRecord | PodRecord;

export const jobOf = (record: AnyRecord): JobRecord => (record.kind === 'job' ? record : record.job);

export const objectOf = (record: AnyRecord): KubeObject | undefined =>
  record.kind === 'job' ? record.history?.job : record.history.pod;

export const isGone = (record: AnyRecord): boolean => record.history?.goneAt !== undefined;

export const tracingOf = (record: AnyRecord): Traced | undefined => {
  const { route } = jobOf(record);
  return typeof route === 'object' ? route : undefined;
};

/** Whether it has spans that are, or may become, ours to send. */
export const isOwed = (record: AnyRecord): boolean => {
  const { route = 'untraced', coversPods } = jobOf(record);
  return !record.isDone && !coversPods && route !== 'untraced';
};
