import type { KubeObject } from '../../../lib/kube/objects.ts';
import type { JobHistory } from '../../../lib/trace/history/job-history.ts';
import type { PodHistory } from '../../../lib/trace/history/pod-history.ts';
import type { PodFailure } from '../../../lib/trace/spans/pod-failure.ts';
import type { Traced } from '../../policy/job-tracing.ts';
import type { NamespacePolicy } from '../../policy/namespace-policy.ts';

/** What has been delivered of one object. Spans are not stored: they are made from its history when they can be sent. */
interface Progress {
  uid: string;
  namespace: string;
  /** The keys of its stages that need not be sent again. */
  sent: Set<string>;
  isDone: boolean;
  /** Whether its mark in the cluster says that it is done. */
  isMarkedDone: boolean;
  /** When this replica last saw it change. */
  changedAt: number;
}

/** Where a Job's spans go. `held` ones wait for a setting to be corrected. */
export type Route = Traced | 'held' | 'untraced';

export interface JobEntry extends Progress {
  kind: 'job';
  /** Absent while only its pods have been seen. */
  history: JobHistory | undefined;
  /** Kept, as a CronJob is deleted before its Jobs. */
  cronJob: KubeObject | undefined;
  route: Route | undefined;
  /** Its namespace's settings, when that was last traced. */
  lastPolicy: NamespacePolicy | undefined;
  firstSeenAt: number;
  /** When this replica first saw that it had ended. */
  endSeenAt: number | undefined;
  pods: Set<PodEntry>;
  lastPodEnd: number | undefined;
  /** Counts, so that no change to a pod costs a pass over its siblings. */
  tally: Record<'running' | 'ended' | 'awaitingExits' | 'undone' | 'spans' | 'omitted' | 'stalled', number>;
  /** The latest failures among pods that have been forgotten. */
  pastFailures: PodFailure[];
  /** Another leader finished it, so its pods need no marks of their own. */
  coversPods: boolean;
}

export interface PodEntry extends Progress {
  kind: 'pod';
  owner: JobEntry;
  history: PodHistory;
  wasSeenRunning: boolean;
  /** Whether the span budget has room for it, once that is settled. */
  isInTrace: boolean | undefined;
}

/** What another replica has delivered of an entry. */
export interface Report {
  sent?: string[] | undefined;
  done?: boolean | undefined;
  inTrace?: boolean | undefined;
}

export type Entry = JobEntry | PodEntry;

export const jobOf = (entry: Entry): JobEntry => (entry.kind === 'job' ? entry : entry.owner);

export const isGone = (entry: Entry): boolean => entry.history?.goneAt !== undefined;

export const tracingOf = (entry: Entry): Traced | undefined => {
  const { route } = jobOf(entry);
  return typeof route === 'object' ? route : undefined;
};

const progress = (uid: string, namespace: string): Progress => ({
  uid,
  namespace,
  sent: new Set(),
  isDone: false,
  isMarkedDone: false,
  changedAt: Date.now(),
});

export const newJobEntry = (uid: string, namespace: string): JobEntry => ({
  kind: 'job',
  ...progress(uid, namespace),
  history: undefined,
  cronJob: undefined,
  route: undefined,
  lastPolicy: undefined,
  firstSeenAt: Date.now(),
  endSeenAt: undefined,
  pods: new Set(),
  lastPodEnd: undefined,
  tally: { running: 0, ended: 0, awaitingExits: 0, undone: 0, spans: 0, omitted: 0, stalled: 0 },
  pastFailures: [],
  coversPods: false,
});

export const newPodEntry = (owner: JobEntry, history: PodHistory): PodEntry => ({
  kind: 'pod',
  ...progress(history.pod.metadata.uid, owner.namespace),
  owner,
  history,
  wasSeenRunning: false,
  isInTrace: undefined,
});

export function finish(entry: Entry): void {
  if (entry.kind === 'pod' && !entry.isDone) entry.owner.tally.undone--;
  entry.isDone = true;
}
