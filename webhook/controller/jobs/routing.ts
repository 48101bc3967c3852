import type { KubeObject } from '../../../lib/kube/objects.ts';
import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import { jobTracing } from '../../policy/job-tracing.ts';
import type { NamespacePolicy } from '../../policy/namespace-policy.ts';
import { markOn } from '../progress/mark.ts';
import type { JobRecord, Route, Routing } from './records.ts';

/** What a Job's route depends on, besides the Job. */
export interface Surroundings {
  policy: NamespacePolicy | undefined;
  /** The cached object with this UID, if it is of a kind that is watched. */
  ownerOf(uid: string): KubeObject | undefined;
  installedAt: number;
}

export interface RoutePlan {
  routing: Routing;
  problems: Problem[];
  /** When the route changes even if nothing else does. */
  wakeAt?: number | undefined;
}

/** How long spans wait in memory for a collector, when the cluster no longer has their Job or its settings. */
export const RETENTION_MS = 60 * 60_000;

export const NO_COLLECTOR: Problem = {
  reason: 'NoCollector',
  message:
    'The namespace is traced, but has no collector: create a JobTracer with a collectorEndpoint, ' +
    "or set OTEL_EXPORTER_OTLP_ENDPOINT on jobtracer's Deployment",
};

// Jobs and settings have a watch each, and either may be behind by as much as a silent connection lasts.
export const WATCH_LAG_MS = 60_000;
const USUAL_LAG_MS = 5000;

const isRouted = (route: Route | undefined): boolean => route !== undefined && route !== 'untraced';

/** A Job made just after tracing was turned off can be heard of first, so a new Job's route alone proves nothing. */
function isUnderWay({ uid, route, firstSeenAt, sent, counts, pods }: JobRecord, now: number): boolean {
  if (isRouted(route) && (now - firstSeenAt >= USUAL_LAG_MS || sent.size > 0 || counts.ended > 0)) return true;
  return pods.values().some((pod) => pod.sent.size > 0 || admittedSpanId(pod.history.pod, uid));
}

function endedBeforeTracing({ route }: JobRecord, history: JobHistory, since: number, now: number): boolean {
  const end = jobEnding(history)?.at;
  if (end === undefined || isRouted(route) || markOn(history.job)) return false;
  return end < since || (route === 'untraced' && end < now - WATCH_LAG_MS);
}

function ownersOf({ owners }: JobRecord, { job }: JobHistory, { ownerOf }: Surroundings): readonly KubeObject[] {
  const references = job.metadata.ownerReferences ?? [];
  const found = references.flatMap(
    ({ uid }) => ownerOf(uid) ?? owners.find(({ metadata }) => metadata.uid === uid) ?? [],
  );
  return found.length > 0 ? found : owners;
}

/**
 * The namespace no longer names a collector for the Job. A trace that has begun is finished at the last one, since
 * the JobTracer goes first when a namespace is deleted. After an hour, or with no last one, it waits for new settings.
 */
function withoutSettings(record: JobRecord, history: JobHistory, owners: Routing['owners'], now: number): RoutePlan {
  const { lastPolicy, policyLostAt = now, endSeenAt, isDone } = record;
  const to = (route: Route) => ({ routing: { route, owners, lastPolicy, policyLostAt }, problems: [] });
  if (!lastPolicy) return to(markOn(history.job) && !isDone ? 'held' : 'untraced');
  const isKept = record.policyLostAt !== undefined && isRouted(record.route);
  if (!isKept && !isUnderWay(record, now)) return to('untraced');
  const until = endSeenAt === undefined ? undefined : Math.max(policyLostAt, endSeenAt) + RETENTION_MS;
  const tracing = jobTracing(history.job, owners, lastPolicy);
  return tracing.isTraced && (until === undefined || now < until) ? { ...to(tracing), wakeAt: until } : to('held');
}

/** Where a Job's spans go now, given where they went before. */
export function routeJob(record: JobRecord, history: JobHistory, surroundings: Surroundings, now: number): RoutePlan {
  const { policy, installedAt } = surroundings;
  const owners = ownersOf(record, history, surroundings);
  const to = (route: Route, problems: Problem[] = []): RoutePlan => ({
    routing: { route, owners, lastPolicy: route === 'untraced' ? undefined : policy, policyLostAt: undefined },
    problems,
  });
  if (policy && endedBeforeTracing(record, history, Math.max(policy.since, installedAt), now)) return to('untraced');
  const tracing = jobTracing(history.job, owners, policy);
  if (tracing.isTraced) return to(tracing, tracing.problems);
  if (tracing.reason === 'bad-collector') return to('held', tracing.problems);
  if (tracing.reason === 'ignored') return to('untraced');
  return { ...withoutSettings(record, history, owners, now), problems: policy && !policy.tracer ? [NO_COLLECTOR] : [] };
}
