import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { backoffMs } from '../../../lib/backoff.ts';
import { pathOf } from '../../../lib/kube/client.ts';
import { Informer } from '../../../lib/kube/informer.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Runtime } from '../../runtime.ts';
import type { Report } from '../jobs/records.ts';
import { LeaseFeed, readPage } from '../progress/lease-feed.ts';
import { DELIVERED, DURATION_SECONDS, LEASE, type Lease, nextLease, WATCHED_MS } from './lease.ts';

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
export class Election extends EventEmitter<{ elected: []; deposed: []; report: [uid: string, report: Report] }> {
  readonly bulletin = new LeaseFeed();
  readonly #runtime: Runtime;
  readonly #holdsOlderThan: (ageMs: number) => boolean;
  readonly #informer: Informer<Lease>;
  readonly #identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
  #lease: Lease | undefined;
  #seenAt = performance.now();
  /** Whether this replica holds spans that the leader is too young to know of. */
  #knowsMore = false;
  /** When the last successful renewal began. Absent unless leading. */
  #renewedAt: number | undefined;
  #retry = { failures: 0, at: 0 };
  #writing: Promise<void> | undefined;
  #campaign: { since: number; timer: NodeJS.Timeout } | undefined;
  #isRetiring = false;

  /** `holdsOlderThan` tells whether an object that was deleted that long ago still waits to be sent. */
  constructor(runtime: Runtime, holdsOlderThan: (ageMs: number) => boolean) {
    super();
    this.#runtime = runtime;
    this.#holdsOlderThan = holdsOlderThan;
    this.#informer = new Informer<Lease>(
      { resource: 'leases', namespace: runtime.settings.namespace, fieldSelector: `metadata.name=${LEASE}` },
      {
        rewinds: true,
        onChange: (lease) => this.#observe(lease),
        onGone: ({ metadata }) => {
          if (metadata.uid === this.#lease?.metadata.uid) this.#lease = undefined;
        },
      },
    );
  }

  /** Call it before the caches are filled, so that no report about what they hold is missed. */
  watch(): Promise<void> {
    return this.#informer.start(this.#runtime.kube, this.#runtime.metrics);
  }

  campaign(): void {
    if (this.#isRetiring) return;
    this.#campaign = { since: performance.now(), timer: setInterval(() => this.#tick(), TICK_MS) };
    this.#tick();
  }

  /** A leader goes on renewing until it calls `release`. */
  retire(): void {
    this.#isRetiring = true;
  }

  /** Publishes the rest of the bulletin, and then frees the Lease. */
  async release(): Promise<void> {
    this.retire();
    clearInterval(this.#campaign?.timer);
    this.#informer.stop();
    await this.#writing;
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    this.#renewedAt = undefined;
    try {
      while (this.bulletin.fillsPage) await this.#write(this.#identity);
      await this.#write('');
    } catch (error) {
      this.#runtime.metrics.apiFailed('lease', error);
    }
  }

  #watchedMs(): number {
    return this.#campaign ? performance.now() - this.#campaign.since : 0;
  }

  /** `isLatest` overrules the order of versions, which a restore of the cluster turns back. */
  #observe(lease: Lease, isLatest = false): void {
    const { annotations, resourceVersion, uid } = lease.metadata;
    const { holderIdentity } = lease.spec;
    if (holderIdentity !== this.#identity) {
      for (const [about, report] of readPage(annotations?.[DELIVERED])) this.emit('report', about, report);
    }
    const lead =
      uid === this.#lease?.metadata.uid ? Number(resourceVersion) - Number(this.#lease.metadata.resourceVersion) : 1;
    if (lead === 0 || (lead < 0 && !isLatest)) return;
    this.#lease = lease;
    this.#seenAt = performance.now();
    this.#knowsMore = false;
    if (holderIdentity === this.#identity) return;
    this.#stepDown();
    const theirsMs = Number(annotations?.[WATCHED_MS]);
    this.#knowsMore = this.#watchedMs() > theirsMs + SENIORITY_MS && this.#holdsOlderThan(theirsMs);
    this.#tick();
  }

  #stepDown(): void {
    if (this.#renewedAt === undefined) return;
    this.#renewedAt = undefined;
    this.emit('deposed');
  }

  #shouldWrite(now: number): boolean {
    if (!this.#campaign || now < this.#retry.at) return false;
    if (this.#renewedAt !== undefined) return now - this.#renewedAt >= RENEW_MS || this.bulletin.fillsPage;
    if (this.#isRetiring) return false;
    const { holderIdentity, leaseDurationSeconds = DURATION_SECONDS } = this.#lease?.spec ?? {};
    if (!this.#lease || holderIdentity === this.#identity || this.#knowsMore) return true;
    const vacantMs = now - this.#seenAt - (holderIdentity ? leaseDurationSeconds * 1000 : 0);
    if (vacantMs < 0) return false;
    return vacantMs >= COURTESY_MS || this.#watchedMs() >= YOUNG_MS || this.#holdsOlderThan(SENIORITY_MS);
  }

  #tick(): void {
    const now = performance.now();
    if (now - (this.#renewedAt ?? now) > GIVE_UP_MS) this.#stepDown();
    if (this.#writing || !this.#shouldWrite(now)) return;
    this.#writing = this.#claim(now).finally(() => {
      this.#writing = undefined;
    });
  }

  async #claim(began: number): Promise<void> {
    const { metrics } = this.#runtime;
    const holder = this.#lease?.spec.holderIdentity;
    try {
      await this.#write(this.#identity);
    } catch (error) {
      const failures = this.#retry.failures + 1;
      this.#retry = { failures, at: performance.now() + backoffMs(failures, TICK_MS, LONGEST_PAUSE_MS) };
      if (hasStatus(error, 409)) return this.#reread();
      // When the API server returns, the old leader gets the first chance, as it knows what it has not marked yet.
      this.#seenAt = performance.now();
      return metrics.apiFailed('lease', error);
    }
    this.#retry = { failures: 0, at: 0 };
    if (holder && holder !== this.#identity) metrics.abruptTakeovers.add(1);
    // The watch may have shown a later holder before the answer came.
    if (this.#lease?.spec.holderIdentity !== this.#identity) return;
    const isNew = this.#renewedAt === undefined;
    this.#renewedAt = began;
    if (isNew && !this.#isRetiring) this.emit('elected');
  }

  /** A conflict means that the watch is behind. */
  async #reread(): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    try {
      this.#observe(await kube.get<Lease>(pathOf('leases', settings.namespace, LEASE), WRITE_DEADLINE_MS), true);
    } catch (error) {
      if (hasStatus(error, 404)) this.#lease = undefined;
      else metrics.apiFailed('lease', error);
    }
  }

  async #write(holderIdentity: string): Promise<void> {
    const { kube, settings } = this.#runtime;
    const before = this.#lease;
    const path = pathOf('leases', settings.namespace, before && LEASE);
    const write = (page: string) => {
      const lease = nextLease(before, holderIdentity, page, this.#watchedMs());
      return kube.write<Lease>(before ? 'PUT' : 'POST', path, lease, WRITE_DEADLINE_MS);
    };
    this.#observe(await this.bulletin.publish(write));
  }
}
