import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { backoffMs } from '../../../lib/backoff.ts';
import type { Timer } from '../../../lib/clock.ts';
import { pathOf } from '../../../lib/kube/client.ts';
import type { Informer } from '../../../lib/kube/informer.ts';
import { hasStatus, retryAfterMsOf } from '../../../lib/kube/request.ts';
import { informerOf, type Runtime } from '../../runtime.ts';
import { isKnownFormat } from '../../stored-format.ts';
import { LeaseFeed, readPage } from '../progress/lease-feed.ts';
import type { Progress } from '../progress/progress.ts';
import {
  DELIVERED,
  DURATION_SECONDS,
  LEASE,
  type Lease,
  nextLease,
  UNSCRAPED_MS,
  UNSCRAPED_VERDICTS,
  type Unscraped,
  VERDICTS,
  WATCHED_MS,
} from './lease.ts';

export interface Candidate {
  /**
   * The signal is aborted when this replica stops leading. No other replica has shown job metrics since `shownUntil`,
   * by the monotonic clock. That is absent if no other has been seen to lead since this one last did.
   * `verdicts` are those that the last leader left in the Lease, which only the one that takes it from there gets.
   */
  onElected(signal: AbortSignal, shownUntil: number | undefined, verdicts: string | undefined): void;
  /** What another replica has delivered. */
  onReport(uid: string, progress: Progress): void;
  /** How far another replica has got with CronJobs' verdicts. A 0.1.0 replica does not say. */
  onCheckpoint(text: string | undefined): void;
  checkpoint(): string;
  /** Whether an object that was deleted that long ago still waits to be sent. */
  holdsOlderThan(ageMs: number): boolean;
}

const TICK_MS = 250;
const RENEW_MS = 2000;
const WRITE_DEADLINE_MS = 3000;
const LONGEST_PAUSE_MS = 2000;
// A leader gives up well before another may take over, by its own clock.
const GIVE_UP_MS = 10_000;
// Of two standbys, the older one has seen more of what was deleted, so a young one lets it go first.
const YOUNG_MS = 30_000;
const COURTESY_MS = 500;
// More than a Lease can be out of date, so that two replicas never both think themselves the older.
const SENIORITY_MS = 5000;

/** Leader election on a Lease. It compares only times that it took itself, as the nodes' clocks may differ. */
export class Election {
  readonly feed = new LeaseFeed();
  readonly #runtime: Runtime;
  readonly #candidate: Candidate;
  readonly #informer: Informer<Lease>;
  readonly #identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
  /** The last one seen. It binds even after it is deleted, as its holder still leads and will make it again. */
  #lease: Lease | undefined;
  #exists = false;
  #seenAt: number;
  #shownUntil: number | undefined;
  #unscraped: Unscraped | undefined;
  /** Whether this replica holds spans that the leader is too young to know of. */
  #knowsMore = false;
  /** Absent unless leading. `renewedAt` is when the last successful renewal began. */
  #term: { renewedAt: number; ended: AbortController } | undefined;
  #retry = { failures: 0, at: 0 };
  #writing: Promise<void> | undefined;
  #campaign: { since: number; timer?: Timer } | undefined;
  #isRetiring = false;

  constructor(runtime: Runtime, candidate: Candidate) {
    this.#runtime = runtime;
    this.#candidate = candidate;
    this.#seenAt = runtime.clock.monotonic();
    const vanish = (uid: string) => {
      if (uid === this.#lease?.metadata.uid) this.#exists = false;
    };
    this.#informer = informerOf<Lease>(
      runtime,
      { resource: 'leases', namespace: runtime.settings.namespace, fieldSelector: `metadata.name=${LEASE}` },
      {
        put: (lease) => this.#observe(lease),
        remove: ({ metadata }) => vanish(metadata.uid),
        uids: () => (this.#lease ? [this.#lease.metadata.uid] : []),
        vanish,
      },
      { rewinds: true },
    );
  }

  watch(): Promise<void> {
    return this.#informer.start();
  }

  campaign(): void {
    if (this.#isRetiring) return;
    this.#campaign = { since: this.#runtime.clock.monotonic() };
    this.#tickAgain();
  }

  /** A leader goes on renewing until it calls `release`. */
  retire(): void {
    this.#isRetiring = true;
  }

  /** Publishes the rest of the feed, and then frees the Lease. */
  async release(unscraped?: Unscraped): Promise<void> {
    this.#unscraped = unscraped;
    this.retire();
    this.#campaign?.timer?.cancel();
    this.#informer.stop();
    this.#stepDown();
    await this.#writing;
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    try {
      while (this.feed.fillsPage) await this.#write(this.#identity);
      await this.#write('');
    } catch (error) {
      this.#runtime.metrics.apiFailed('lease', error);
    }
  }

  #watchedMs(): number {
    return this.#campaign ? this.#runtime.clock.monotonic() - this.#campaign.since : 0;
  }

  /** `isLatest` overrules the order of versions, which a restore of the cluster turns back. */
  #observe(lease: Lease, isLatest = false): void {
    const { annotations, resourceVersion, uid } = lease.metadata;
    const { holderIdentity } = lease.spec;
    if (holderIdentity !== this.#identity && isKnownFormat(lease)) {
      for (const [about, progress] of readPage(annotations?.[DELIVERED])) this.#candidate.onReport(about, progress);
      this.#candidate.onCheckpoint(annotations?.[VERDICTS]);
    }
    const lead =
      uid === this.#lease?.metadata.uid ? Number(resourceVersion) - Number(this.#lease.metadata.resourceVersion) : 1;
    if (lead === 0 || (lead < 0 && !isLatest)) return;
    const isFirst = !this.#lease;
    this.#lease = lease;
    this.#exists = true;
    this.#seenAt = this.#runtime.clock.monotonic();
    this.#knowsMore = false;
    if (holderIdentity === this.#identity) return;
    this.#stepDown();
    // A holder may be scraped until its next renewal. One that gives the Lease up says when it last was.
    const shownMs = holderIdentity ? RENEW_MS : -Number(annotations?.[UNSCRAPED_MS]) || 0;
    if (!isFirst) this.#shownUntil = this.#seenAt + shownMs;
    const theirsMs = Number(annotations?.[WATCHED_MS]);
    this.#knowsMore = this.#watchedMs() > theirsMs + SENIORITY_MS && this.#candidate.holdsOlderThan(theirsMs);
    this.#tick();
  }

  #stepDown(): void {
    this.#term?.ended.abort();
    this.#term = undefined;
  }

  #shouldWrite(now: number): boolean {
    if (!this.#campaign || now < this.#retry.at) return false;
    if (this.#term) return now - this.#term.renewedAt >= RENEW_MS || this.feed.fillsPage || !this.#exists;
    if (this.#isRetiring) return false;
    const { holderIdentity, leaseDurationSeconds = DURATION_SECONDS } = this.#lease?.spec ?? {};
    if (!this.#lease || holderIdentity === this.#identity || this.#knowsMore) return true;
    const vacantMs = now - this.#seenAt - (holderIdentity ? leaseDurationSeconds * 1000 : 0);
    if (vacantMs < 0) return false;
    return vacantMs >= COURTESY_MS || this.#watchedMs() >= YOUNG_MS || this.#candidate.holdsOlderThan(SENIORITY_MS);
  }

  #tickAgain(): void {
    if (this.#campaign) this.#campaign.timer = this.#runtime.clock.after(TICK_MS, () => this.#tickAgain());
    this.#tick();
  }

  #tick(): void {
    const now = this.#runtime.clock.monotonic();
    if (now - (this.#term?.renewedAt ?? now) > GIVE_UP_MS) this.#stepDown();
    if (this.#writing || !this.#shouldWrite(now)) return;
    this.#writing = this.#claim(now).finally(() => {
      this.#writing = undefined;
    });
  }

  async #claim(began: number): Promise<void> {
    const { metrics, clock } = this.#runtime;
    const holder = this.#lease?.spec.holderIdentity;
    const left = this.#lease && isKnownFormat(this.#lease) ? this.#lease.metadata.annotations : undefined;
    try {
      await this.#write(this.#identity);
    } catch (error) {
      const failures = this.#retry.failures + 1;
      const pauseMs = Math.max(backoffMs(failures, TICK_MS, LONGEST_PAUSE_MS), retryAfterMsOf(error));
      this.#retry = { failures, at: clock.monotonic() + pauseMs };
      if (hasStatus(error, 404, 409)) return this.#reread();
      // When the API server returns, the old leader gets the first chance, as it knows what it has not marked yet.
      this.#seenAt = clock.monotonic();
      return metrics.apiFailed('lease', error);
    }
    this.#retry = { failures: 0, at: 0 };
    if (holder && holder !== this.#identity) metrics.abruptTakeovers.add(1);
    // The watch may have shown a later holder before the answer came.
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    if (this.#term) this.#term.renewedAt = began;
    else if (!this.#isRetiring) {
      this.#term = { renewedAt: began, ended: new AbortController() };
      this.#candidate.onElected(this.#term.ended.signal, this.#shownUntil, left?.[UNSCRAPED_VERDICTS]);
      this.#shownUntil = undefined;
    }
  }

  /** A conflict means that the watch is behind. */
  async #reread(): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    try {
      this.#observe(await kube.get<Lease>(pathOf('leases', settings.namespace, LEASE), WRITE_DEADLINE_MS), true);
    } catch (error) {
      if (hasStatus(error, 404)) this.#exists = false;
      else metrics.apiFailed('lease', error);
    }
  }

  async #write(holderIdentity: string): Promise<void> {
    const { kube, clock, settings } = this.#runtime;
    const before = this.#exists ? this.#lease : undefined;
    const path = pathOf('leases', settings.namespace, before && LEASE);
    const write = (page: string) => {
      const reports = { [DELIVERED]: page, [VERDICTS]: this.#candidate.checkpoint() };
      const lease = nextLease(before, holderIdentity, reports, this.#watchedMs(), clock.now(), this.#unscraped);
      return kube.write<Lease>(before ? 'PUT' : 'POST', path, lease, WRITE_DEADLINE_MS);
    };
    this.#observe(await this.feed.publish(write));
  }
}
