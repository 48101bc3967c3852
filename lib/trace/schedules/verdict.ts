// What is said of a due time that got no Job, and the span that says it.
import { hash } from 'node:crypto';
import { type JobContext, traceIdIn, workloadName } from '../context.ts';
import { deriveSpanId, jobSpanIdOf } from '../ids.ts';
import type { Link, Span } from '../span.ts';
import { jobScope } from '../spans/assemble.ts';

export const VERDICT_REASONS = ['StillRunning', 'CreateRefused', 'Suspended', 'NotCreated'] as const;
export type VerdictReason = (typeof VERDICT_REASONS)[number];

export interface Verdict {
  type: 'late' | 'missed';
  due: number;
  /** When the run became late, or could no longer start. */
  at: number;
  reason: VerdictReason;
  message: string;
  /** The Job in the way. */
  blocker?: { name: string; uid: string } | undefined;
}

/** Each due time has a trace of its own. Replicas of different releases must agree, so this derivation is frozen. */
export function verdictIds(cronJobUid: string, due: number, type: Verdict['type']): Link {
  const seed = `${cronJobUid}/${due / 1000}`;
  return { traceId: hash('sha256', seed).slice(0, 32), spanId: deriveSpanId(seed, type) };
}

/** `context` is the one that the CronJob's Job would have had. */
export function verdictSpan(verdict: Verdict, cronJobUid: string, context: JobContext): Span {
  const { type, due, reason, message, blocker } = verdict;
  const scope = jobScope(context);
  const { 'k8s.job.name': _name, 'k8s.job.uid': _uid, ...resource } = scope.resource;
  return {
    ...verdictIds(cronJobUid, due, type),
    name: workloadName(context),
    start: due,
    end: verdict.at,
    error: reason === 'Suspended' ? undefined : `${reason}: ${message}`,
    attributes: {
      type,
      ...scope.attributes,
      'jobtracer.cronjob.scheduled_time': new Date(due).toISOString(),
      reason,
      message,
    },
    events: [],
    links: blocker && [{ traceId: traceIdIn({ ...context, job: blocker }), spanId: jobSpanIdOf(blocker.uid) }],
    resource,
  };
}
