// Every decision about a Job or a pod, as one function with no I/O and no clock. The JobReconciler carries it out.
import { spansPerPod } from '../../../lib/trace/budget.ts';
import type { ClosedStage } from '../../../lib/trace/span.ts';
import { sidecarTrouble } from '../../back-off/sidecar-trouble.ts';
import type { DropCause } from '../../metrics.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import { markDelayMs } from '../progress/wanted-mark.ts';
import { needsGrant } from '../rbac/grant-objects.ts';
import type { Admission } from './budget.ts';
import { due, exitsDueAt, LATE_EVENT_MS, type Limits, NOTHING } from './due.ts';
import { type AnyRecord, isGone, type JobRecord, type PodRecord, type Routing, tracingOf } from './records.ts';
import { expiresAt, forgetAt, lookUpAt, podsHeardAt, unsentSpans } from './retention.ts';
import { routeJob, type Surroundings } from './routing.ts';

export interface State extends Surroundings {
  record: AnyRecord;
  /** A leader that is `leaving` hands over within seconds. */
  role: 'standby' | 'leader' | 'leaving';
  /** No change to a Job or a pod before this time is still on its way. */
  heardUntil: number;
}

export interface Plan {
  // To be recorded in the store, on every replica.
  routing?: Routing | undefined;
  admission?: Admission | undefined;
  givesUpOnExits?: boolean;
  /** Nothing more of it is to be sent. */
  finish?: boolean;
  /** Ask the API server for a Job that only its pods tell of. */
  lookUp?: boolean;
  forget?: boolean;

  // To be done by the leader.
  send: ClosedStage[];
  /** Bring its mark up to date within this many milliseconds. */
  mark?: number | undefined;
  /** Whether a pod's sidecar may watch it. */
  grant?: boolean;
  /** Free a pod from its sidecar. */
  rescue?: boolean;
  warn?: Problem[] | undefined;
  drop?: { spans: number; cause: DropCause } | undefined;

  /** When the plan changes even if nothing else does. */
  wakeAt?: number | undefined;
}

const isDue = (at: number | undefined, now: number): boolean => at !== undefined && at <= now;

function earliestAfter(now: number, ...times: (number | undefined)[]): number | undefined {
  const later = times.filter((at): at is number => at !== undefined && at > now);
  return later.length > 0 ? Math.min(...later) : undefined;
}

function planDelivery(record: AnyRecord, { role, heardUntil }: State, settings: Limits, now: number): Plan {
  const writesMarks = !settings.onlyNamespace;
  const expiry = expiresAt(record);
  if (isDue(expiry, now))
    return { send: [], finish: true, drop: { spans: unsentSpans(record, settings, now), cause: 'expired' } };
  const spentAt = forgetAt(record, writesMarks, heardUntil, now);
  const forget = isDue(spentAt, now);
  if (role === 'standby' || forget) return { send: [], forget, wakeAt: earliestAfter(now, expiry, spentAt) };

  const tracing = record.isDone ? undefined : tracingOf(record);
  // The next leader may never have seen a deleted object, so at a handover it stops waiting for late news.
  const horizon = role === 'leaving' && isGone(record) ? now + LATE_EVENT_MS : now;
  const { stages, wakeAt, isComplete, admission } = tracing ? due(record, tracing, settings, horizon) : NOTHING;
  const isOmitted = record.kind === 'pod' && admission === 'omitted';
  // A Job's last mark must hold its root cause, even if no span has had to wait for that.
  const awaitsCount = settings.jobMetrics && record.kind === 'job' && record.countedAs === undefined;
  return {
    send: stages,
    admission,
    finish: isComplete && !awaitsCount,
    mark: writesMarks && !isComplete ? markDelayMs(record) : undefined,
    drop: isOmitted ? { spans: spansPerPod(record.history.pod), cause: 'budget' } : undefined,
    wakeAt: earliestAfter(now, wakeAt, expiry, spentAt),
  };
}

function planJob(record: JobRecord, state: State, settings: Limits, now: number): Plan {
  const routed = record.history && routeJob(record, record.history, state, now);
  const plan = planDelivery({ ...record, ...routed?.routing }, state, settings, now);
  const holdsUntil = plan.finish && !plan.drop ? podsHeardAt(record, state.heardUntil, now) : undefined;
  if (holdsUntil) Object.assign(plan, { finish: false, wakeAt: holdsUntil });
  const overdueAt = lookUpAt(record, state.heardUntil, now);
  plan.routing = routed?.routing;
  plan.warn = record.isDone ? undefined : routed?.problems;
  plan.lookUp = isDue(overdueAt, now);
  plan.wakeAt = earliestAfter(now, plan.wakeAt, routed?.wakeAt, overdueAt);
  return plan;
}

function planPod(record: PodRecord, state: State, settings: Limits, now: number): Plan {
  const exitsAt = exitsDueAt(record);
  if (isDue(exitsAt, now)) return { send: [], givesUpOnExits: true };
  if (record.job.coversPods && !record.isDone) return { send: [], finish: true };
  const plan = planDelivery(record, state, settings, now);
  const troubleAt = state.role === 'standby' ? undefined : sidecarTrouble(record.history)?.from;
  plan.grant = needsGrant(record);
  plan.rescue = isDue(troubleAt, now);
  plan.wakeAt = earliestAfter(now, plan.wakeAt, exitsAt, troubleAt);
  return plan;
}

/** A plan that finishes a record or gives up on its exits changes it, and so is followed by another. */
export const plan = (state: State, settings: Limits, now: number): Plan =>
  state.record.kind === 'job'
    ? planJob(state.record, state, settings, now)
    : planPod(state.record, state, settings, now);
