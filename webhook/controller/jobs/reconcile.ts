import type { ClosedStage } from '../../../lib/trace/span.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';
import type { JobMetrics } from '../job-metrics/job-metrics.ts';
import type { JobStore } from './job-store.ts';
import { Lookups } from './lookups.ts';
import { type Plan, plan, type State } from './plan.ts';
import type { AnyRecord } from './records.ts';

/** What carries out the leader's part of a plan. */
export interface Leader {
  readonly role: 'leader' | 'leaving';
  carryOut(record: AnyRecord, plan: Plan): void;
  /** The record is no more. */
  release(uid: string): void;
}

/** What a plan depends on, besides its record. */
export interface Context {
  stateOf(record: AnyRecord): State;
  leader(): Leader | undefined;
  /** Absent unless they are turned on. */
  jobMetrics: Pick<JobMetrics, 'observe' | 'release'> | undefined;
}

/** The one path from a change to its effects. A throw costs its key a retry with back-off, and nothing else. */
export class JobReconciler {
  readonly queue: WorkQueue;
  readonly #runtime: Runtime;
  readonly #store: JobStore;
  readonly #context: Context;
  readonly #lookups: Lookups;

  constructor(runtime: Runtime, store: JobStore, context: Context) {
    this.#runtime = runtime;
    this.#store = store;
    this.#context = context;
    this.#lookups = new Lookups(runtime, store);
    this.queue = new WorkQueue({
      clock: runtime.clock,
      reconcile: (uid) => void this.reconcile(uid),
      onError: (error, uid) => runtime.metrics.faulted(error, { namespace: store.find(uid)?.namespace, uid }),
    });
  }

  /** Gives the stages that are due, which an export queue asks for when it has room for them. */
  reconcile(uid: string): ClosedStage[] {
    const { clock, settings } = this.#runtime;
    const record = this.#store.find(uid);
    const leader = this.#context.leader();
    if (!record) {
      leader?.release(uid);
      this.#context.jobMetrics?.release(uid);
      return [];
    }
    const now = clock.now();
    const next = plan(this.#context.stateOf(record), settings, now);
    if (next.wakeAt !== undefined) this.queue.add(uid, next.wakeAt - now);
    if (next.lookUp) this.#lookups.request(uid);
    this.#store.apply(uid, next);
    leader?.carryOut(record, next);
    const readAt = this.#context.jobMetrics?.observe(record, next.forget === true);
    if (readAt !== undefined) this.queue.add(uid, readAt - now);
    if (next.forget) this.#store.forget(uid);
    return next.send;
  }
}
