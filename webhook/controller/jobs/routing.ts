import { type JobHistory, jobEnding } from '../../../lib/trace/history/job-history.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import { jobTracing } from '../../policy/job-tracing.ts';
import type { NamespacePolicy } from '../../policy/namespace-policy.ts';
import { markOn } from '../progress/mark.ts';
import type { JobEntry, Route } from './records.ts';

export interface Routing {
  route: Route;
  problems: Problem[];
}

/** How long spans wait in memory for a collector, when the cluster no longer has their Job or its settings. */
export const RETENTION_MS = 60 * 60_000;

const UNTRACED: Routing = { route: 'untraced', problems: [] };

export const NO_COLLECTOR: Problem = {
  reason: 'NoCollector',
  message:
    'The namespace has the label tracepusher/enabled, but no collector: create a JobTracer with a collectorEndpoint, ' +
    "or set OTEL_EXPORTER_OTLP_ENDPOINT on jobtracer's Deployment",
};

// Jobs and settings have a watch each, and either may be behind by as much as a silent connection lasts.
const WATCH_LAG_MS = 60_000;
const USUAL_LAG_MS = 5000;

/** A Job made just after tracing was turned off can be heard of first, so a new Job's route alone proves nothing. */
function isUnderWay({ uid, route, firstSeenAt, sent, tally, pods }: JobEntry, now: number): boolean {
  const isRouted = route !== 'untraced';
  if (isRouted && (now - firstSeenAt >= USUAL_LAG_MS || sent.size > 0 || tally.ended > 0)) return true;
  return pods.values().some((pod) => pod.sent.size > 0 || admittedSpanId(pod.history.pod, uid));
}

/** A trace that has begun is finished, even if the JobTracer goes first, as it does when its namespace is deleted. */
function keptPolicy(entry: JobEntry, now: number): NamespacePolicy | undefined {
  const { lastPolicy, endSeenAt = now } = entry;
  return lastPolicy && now - endSeenAt < RETENTION_MS && isUnderWay(entry, now) ? lastPolicy : undefined;
}

function endedBeforeTracing({ route }: JobEntry, history: JobHistory, since: number, now: number): boolean {
  const end = jobEnding(history)?.at;
  const hasBegun = (route !== undefined && route !== 'untraced') || markOn(history.job) !== undefined;
  if (hasBegun || end === undefined) return false;
  return end < since || (route === 'untraced' && end < now - WATCH_LAG_MS);
}

/** Where a Job's spans go now, given where they went before. */
export function routeJob(
  entry: JobEntry,
  current: NamespacePolicy | undefined,
  installedAt: number,
  now: number,
): Routing {
  const { history, cronJob } = entry;
  const policy = current ?? keptPolicy(entry, now);
  if (!history || !policy) return UNTRACED;
  if (endedBeforeTracing(entry, history, Math.max(policy.since, installedAt), now)) return UNTRACED;

  const tracing = jobTracing(history.job, cronJob, policy);
  if (tracing.isTraced) return { route: tracing, problems: tracing.problems };
  if (tracing.reason === 'bad-collector') return { route: 'held', problems: tracing.problems };
  return { route: 'untraced', problems: tracing.reason === 'no-collector' && !policy.tracer ? [NO_COLLECTOR] : [] };
}
