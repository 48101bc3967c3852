import { EventEmitter } from 'node:events';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import { messageOf } from '../../../lib/text.ts';
import { spansPerPod } from '../../../lib/trace/budget.ts';
import { jobScope, podScope, podSpanIdOf, toSpan } from '../../../lib/trace/spans/assemble.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import type { Parcel } from '../export/export-queue.ts';
import { ExportQueues } from '../export/export-queues.ts';
import { due, LATE_EVENT_MS } from './due.ts';
import { type Entry, finish, isGone, tracingOf } from './records.ts';

interface News {
  /** More of an entry is delivered, or it is done. */
  progress: [entry: Entry];
  exported: [destination: Destination, outcome: Outcome, entries: Entry[]];
  crowded: [entry: Entry];
}

const CROWDED_PAUSE_MS = 2000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Turns entries into spans and delivers them. Only the leader's is switched on. */
export class Sender extends EventEmitter<News> {
  readonly #runtime: Runtime;
  readonly #outboxes: ExportQueues<Entry>;
  readonly #timers = new Map<Entry, NodeJS.Timeout>();
  readonly #inFlight = new Set<Entry>();
  #mode: 'off' | 'on' | 'hurried' = 'off';

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
    this.#outboxes = new ExportQueues(
      runtime,
      (destination) => ({
        pack: (entry) => this.#packSafely(entry),
        settle: (parcels, outcome, isFinal) => this.#settle(destination, parcels, outcome, isFinal),
      }),
      (entry) => this.#wake(entry, Date.now() + CROWDED_PAUSE_MS),
    );
    runtime.metrics.gauge('jobtracer_queue_depth', () =>
      this.#outboxes.all().reduce((sum, { waiting }) => sum + waiting.size, this.#inFlight.size),
    );
  }

  start(): void {
    this.#mode = 'on';
  }

  /** Stops at once, and resolves when the answers to exports under way are in. */
  async stop(): Promise<void> {
    this.#mode = 'off';
    for (const entry of [...this.#timers.keys()]) this.withdraw(entry);
    for (const outbox of this.#outboxes.all()) outbox.waiting.clear();
    await Promise.all(this.#outboxes.all().map((outbox) => outbox.answered()));
  }

  /** Before a handover: deleted objects stop waiting for late news, as the next leader may never have seen them. */
  async hurry(gone: Iterable<Entry>): Promise<void> {
    this.#mode = 'hurried';
    for (const entry of gone) this.offer(entry);
    await Promise.all(this.#outboxes.all().map((outbox) => outbox.drained()));
  }

  offer(entry: Entry): void {
    if (this.#mode === 'off' || this.#inFlight.has(entry)) return;
    const tracing = entry.isDone ? undefined : tracingOf(entry);
    if (!tracing) this.withdraw(entry);
    else if (!this.#outboxes.add(entry, entry.namespace, tracing.destination)) {
      this.#wake(entry, Date.now() + CROWDED_PAUSE_MS);
      this.emit('crowded', entry);
    }
  }

  withdraw(entry: Entry): void {
    this.#wake(entry, undefined);
    this.#outboxes.remove(entry);
  }

  /** How many spans would be lost with this entry. */
  unsent(entry: Entry): number {
    const tracing = tracingOf(entry);
    if (entry.isDone) return 0;
    if (!tracing) return entry.kind === 'pod' ? spansPerPod(entry.history.pod) : 1;
    return due(entry, tracing, this.#runtime.settings, Date.now() + LATE_EVENT_MS).stages.length;
  }

  #wake(entry: Entry, at: number | undefined): void {
    clearTimeout(this.#timers.get(entry));
    if (at === undefined) this.#timers.delete(entry);
    else
      this.#timers.set(
        entry,
        setTimeout(() => this.offer(entry), Math.min(Math.max(0, at - Date.now()), LONGEST_TIMER_MS)),
      );
  }

  /** One odd object must not stop the queue for every other. */
  #packSafely(entry: Entry): Parcel<Entry> | undefined {
    try {
      return this.#pack(entry);
    } catch (error) {
      log.error({ namespace: entry.namespace, uid: entry.uid, error: messageOf(error) }, 'spans could not be made');
      return undefined;
    }
  }

  #pack(entry: Entry): Parcel<Entry> | undefined {
    const tracing = tracingOf(entry);
    if (!tracing || entry.isDone) return undefined;
    const now = Date.now() + (this.#mode === 'hurried' && isGone(entry) ? LATE_EVENT_MS : 0);
    const { stages, wakeAt, isComplete } = due(entry, tracing, this.#runtime.settings, now);
    this.#wake(entry, wakeAt);
    if (isComplete) {
      if (entry.kind === 'pod' && entry.isInTrace === false)
        this.#runtime.metrics.drop(spansPerPod(entry.history.pod), 'budget');
      finish(entry);
      this.emit('progress', entry);
    }
    if (stages.length === 0) return undefined;
    const { context } = tracing;
    const pod = entry.kind === 'pod' ? entry.history.pod : undefined;
    const scope = pod ? podScope(context, pod, podSpanIdOf(pod, context.job.uid), 'service') : jobScope(context);
    const spans = stages.map((stage) => toSpan(stage, scope));
    this.#inFlight.add(entry);
    return { item: entry, spans, keys: stages.map(({ key }) => key) };
  }

  #settle(destination: Destination, parcels: Parcel<Entry>[], outcome: Outcome, isFinal: boolean): void {
    this.#count(parcels, outcome, isFinal);
    const entries = parcels.map(({ item }) => item);
    // The record comes first, so that a listener's fault leaves no entry in flight.
    for (const { item, keys } of parcels) {
      this.#inFlight.delete(item);
      if (isFinal) for (const key of keys) item.sent.add(key);
      this.offer(item);
    }
    if (isFinal) for (const entry of entries) this.emit('progress', entry);
    // The halves of a batch that was too large tell how it went.
    if (isFinal || outcome.kind === 'retry') this.emit('exported', destination, outcome, entries);
  }

  #count(parcels: Parcel<Entry>[], outcome: Outcome, isFinal: boolean): void {
    const { metrics } = this.#runtime;
    const spans = parcels.flatMap((parcel) => parcel.spans);
    if (outcome.kind === 'retry') metrics.retried.add(spans.length, { cause: outcome.cause });
    else if (!isFinal) metrics.retried.add(spans.length, { cause: 'too-large' });
    else if (outcome.kind !== 'accepted') metrics.drop(spans.length, outcome.kind);
    else {
      metrics.sent.add(spans.length - outcome.rejected);
      this.#announce(spans);
      if (outcome.rejected > 0) metrics.drop(outcome.rejected, 'rejected');
      for (const { attributes, end } of spans) {
        if (attributes.type === 'job' || attributes.type === 'pod')
          metrics.lagSeconds.record(Math.max(0, Date.now() - end) / 1000);
      }
    }
  }

  /** Outside the cluster, someone is watching and wants the trace ID. */
  #announce(spans: Parcel<Entry>['spans']): void {
    if (!this.#runtime.settings.onlyNamespace) return;
    for (const { attributes, name, traceId } of spans) {
      if (attributes.type === 'job') log.info({ job: name, traceId }, 'sent');
    }
  }
}
