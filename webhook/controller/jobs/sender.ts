import { EventEmitter } from 'node:events';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import { spanSignal } from '../../../lib/otlp/spans.ts';
import { spansPerPod } from '../../../lib/trace/budget.ts';
import type { Span } from '../../../lib/trace/span.ts';
import { jobScope, podScope, podSpanIdOf, toSpan } from '../../../lib/trace/spans/assemble.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import { type Due, ExportQueues, type Taken } from '../export/export-queues.ts';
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
  readonly #queues: ExportQueues<Span>;
  readonly #timers = new Map<Entry, NodeJS.Timeout>();
  readonly #entries = new Map<string, Entry>();
  readonly #owners = new WeakMap<Span, Entry>();
  #mode: 'off' | 'on' | 'hurried' = 'off';

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
    this.#queues = new ExportQueues(runtime, spanSignal, {
      collect: (uid) => this.#pack(this.#entries.get(uid) as Entry),
      settle: (destination, taken, outcome, isFinal) => this.#settle(destination, taken, outcome, isFinal),
      displaced: (uid) => this.#wake(this.#entries.get(uid) as Entry, Date.now() + CROWDED_PAUSE_MS),
    });
    runtime.metrics.gauge('jobtracer_queue_depth', () => this.#queues.depth);
  }

  start(): void {
    this.#mode = 'on';
  }

  /** Stops at once, and resolves when the answers to exports under way are in. */
  async stop(): Promise<void> {
    this.#mode = 'off';
    for (const entry of [...this.#timers.keys()]) this.withdraw(entry);
    this.#queues.clear();
    await this.#queues.answered();
    if (this.#mode === 'off') this.#entries.clear();
  }

  /** Before a handover: deleted objects stop waiting for late news, as the next leader may never have seen them. */
  async hurry(gone: Iterable<Entry>): Promise<void> {
    this.#mode = 'hurried';
    for (const entry of gone) this.offer(entry);
    await this.#queues.drained();
  }

  offer(entry: Entry): void {
    if (this.#mode === 'off') return;
    this.#entries.set(entry.uid, entry);
    const tracing = entry.isDone ? undefined : tracingOf(entry);
    if (!tracing) this.withdraw(entry);
    else if (!this.#queues.add(entry.uid, entry.namespace, tracing.destination)) {
      this.#wake(entry, Date.now() + CROWDED_PAUSE_MS);
      this.emit('crowded', entry);
    }
  }

  withdraw(entry: Entry): void {
    this.#wake(entry, undefined);
    this.#queues.remove(entry.uid);
    this.#entries.delete(entry.uid);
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

  #pack(entry: Entry): Due<Span> | undefined {
    const tracing = tracingOf(entry);
    if (!tracing || entry.isDone) return undefined;
    const now = Date.now() + (this.#mode === 'hurried' && isGone(entry) ? LATE_EVENT_MS : 0);
    const { stages, wakeAt, isComplete } = due(entry, tracing, this.#runtime.settings, now);
    this.#wake(entry, wakeAt);
    if (isComplete) {
      if (entry.kind === 'pod' && entry.isInTrace === false)
        this.#runtime.metrics.drop(spansPerPod(entry.history.pod), 'budget');
      finish(entry);
      if (stages.length === 0) this.withdraw(entry);
      this.emit('progress', entry);
    }
    if (stages.length === 0) return undefined;
    const { context } = tracing;
    const pod = entry.kind === 'pod' ? entry.history.pod : undefined;
    const scope = pod ? podScope(context, pod, podSpanIdOf(pod, context.job.uid), 'service') : jobScope(context);
    const spans = stages.map((stage) => toSpan(stage, scope));
    for (const span of spans) this.#owners.set(span, entry);
    return { items: spans, ids: stages.map(({ key }) => key) };
  }

  #settle(destination: Destination, taken: Taken<Span>[], outcome: Outcome, isFinal: boolean): void {
    this.#count(taken, outcome, isFinal);
    const entries = taken.map(({ items, ids }) => {
      const entry = this.#owners.get(items[0] as Span) as Entry;
      if (isFinal) for (const id of ids) entry.sent.add(id);
      this.offer(entry);
      return entry;
    });
    if (isFinal) for (const entry of entries) this.emit('progress', entry);
    // The halves of a batch that was too large tell how it went.
    if (isFinal || outcome.kind === 'retry') this.emit('exported', destination, outcome, entries);
  }

  #count(taken: Taken<Span>[], outcome: Outcome, isFinal: boolean): void {
    const { metrics } = this.#runtime;
    const spans = taken.flatMap(({ items }) => items);
    if (outcome.kind === 'retry') metrics.retried.add(spans.length, { cause: outcome.cause });
    else if (!isFinal) metrics.retried.add(spans.length, { cause: outcome.kind });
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
  #announce(spans: Span[]): void {
    if (!this.#runtime.settings.onlyNamespace) return;
    for (const { attributes, name, traceId } of spans) {
      if (attributes.type === 'job') log.info({ job: name, traceId }, 'sent');
    }
  }
}
