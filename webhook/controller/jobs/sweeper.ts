import { pathOf } from '../../../lib/kube/client.ts';
import type { Job } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Workloads } from '../../cache/workloads.ts';
import type { Runtime } from '../../runtime.ts';
import type { JobStore } from './job-store.ts';
import { type Entry, finish, type JobEntry, jobOf } from './records.ts';
import { RETENTION_MS } from './routing.ts';
import { type StandIn, standInFor } from './stand-in.ts';

const SWEEP_MS = 2000;
// Jobs and pods have a watch each. With TTL 0, a Job can be gone before its pod has been heard of.
const JOB_LINGERS_MS = 15_000;
const JOB_OVERDUE_MS = 10_000;
const POD_AWAITS_JOB_MS = 60_000;
const MOST_LOOKUPS_PER_SWEEP = 20;
const MOST_GONE = 20_000;

/** Keeps the ledger from growing: it forgets what has left the cluster, once that is delivered or has waited too long. */
export class Sweeper {
  readonly #runtime: Runtime;
  readonly #ledger: JobStore;
  readonly #workloads: Pick<Workloads, 'completeUntil'>;
  readonly #onExpired: (entry: Entry) => void;
  readonly #asked = new WeakSet<JobEntry>();

  constructor(
    runtime: Runtime,
    ledger: JobStore,
    workloads: Pick<Workloads, 'completeUntil'>,
    onExpired: (entry: Entry) => void,
  ) {
    this.#runtime = runtime;
    this.#ledger = ledger;
    this.#workloads = workloads;
    this.#onExpired = onExpired;
  }

  start(): void {
    setInterval(() => this.#sweep(Date.now()), SWEEP_MS);
  }

  #sweep(now: number): void {
    const { gone, unseenJobs } = this.#ledger;
    // That a Job or a pod has not been heard of means nothing while its watch may be silent.
    const heardUntil = this.#workloads.completeUntil();
    for (const [entry, since] of gone)
      if (isSpent(entry, since <= heardUntil ? now - since : 0)) this.#ledger.forget(entry);
    this.#expire(now);
    const latest = Math.min(now - JOB_OVERDUE_MS, heardUntil);
    let lookups = 0;
    for (const entry of unseenJobs) {
      if (entry.changedAt > latest || this.#asked.has(entry)) continue;
      this.#asked.add(entry);
      const standIn = standInFor(entry);
      if (standIn) void this.#adopt(entry, standIn);
      if (standIn && ++lookups >= MOST_LOOKUPS_PER_SWEEP) break;
    }
  }

  #expire(now: number): void {
    const { gone } = this.#ledger;
    let excess = gone.size - MOST_GONE;
    for (const [entry, since] of gone) {
      if (excess <= 0 && now - since < RETENTION_MS) break;
      if (!entry.isDone) this.#onExpired(entry);
      finish(entry);
      if (entry.kind === 'pod' || entry.pods.size === 0) this.#ledger.forget(entry);
      excess--;
    }
  }

  async #adopt(entry: JobEntry, standIn: StandIn): Promise<void> {
    const { kube, metrics } = this.#runtime;
    const askLater = () => {
      this.#asked.delete(entry);
      entry.changedAt = Date.now();
    };
    try {
      const live = await kube.get<Job>(pathOf('jobs', entry.namespace, standIn.job.metadata.name)).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
      });
      if (live?.metadata.uid === entry.uid) return askLater();
      if (entry.history) return;
      for (const pod of entry.pods) if (!pod.wasSeenRunning) finish(pod);
      this.#ledger.observeJob(standIn.job, standIn.departure, standIn.goneAt);
    } catch (error) {
      askLater();
      metrics.apiFailed('get', error, { namespace: entry.namespace });
    }
  }
}

function isSpent(entry: Entry, goneMs: number): boolean {
  const { history, route } = jobOf(entry);
  if (!history) return goneMs > POD_AWAITS_JOB_MS;
  const hasNothingToSend = entry.isDone || route === 'untraced' || jobOf(entry).coversPods;
  return hasNothingToSend && (entry.kind === 'pod' || (entry.pods.size === 0 && goneMs > JOB_LINGERS_MS));
}
