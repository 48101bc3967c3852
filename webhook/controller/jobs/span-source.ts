import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { ClosedStage, Span } from '../../../lib/trace/span.ts';
import { toSpan } from '../../../lib/trace/spans/assemble.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import type { Due, ExportSource, Taken } from '../export/source.ts';
import { isVerdictKey, type VerdictSource } from '../schedules/verdict-source.ts';
import type { JobStore } from './job-store.ts';
import { type AnyRecord, tracingOf } from './records.ts';
import { scopeOf } from './stages.ts';

interface Hooks {
  dueStages(uid: string): ClosedStage[];
  displaced(uid: string): void;
  /** Those of the job span. */
  linksOf(record: AnyRecord): Span['links'];
  /** A request has ended in a way that users may have to hear of. */
  exported(destination: Destination, outcome: Outcome, records: AnyRecord[]): void;
}

/** Makes spans for the export queues, and records what became of them. */
export class SpanSource implements ExportSource<Span> {
  readonly #runtime: Runtime;
  readonly #store: JobStore;
  readonly #verdicts: VerdictSource;
  readonly #hooks: Hooks;

  constructor(runtime: Runtime, store: JobStore, verdicts: VerdictSource, hooks: Hooks) {
    this.#verdicts = verdicts;
    this.#runtime = runtime;
    this.#store = store;
    this.#hooks = hooks;
  }

  collect(uid: string): Due<Span> | undefined {
    if (isVerdictKey(uid)) return this.#verdicts.collect(uid);
    const queuedFor = this.#destinationKey(uid);
    const stages = this.#hooks.dueStages(uid);
    const record = this.#store.find(uid);
    const tracing = record && tracingOf(record);
    // If the plan has just moved the Job to another collector, that one's queue has the key now.
    if (!tracing || tracing.destination.key !== queuedFor || stages.length === 0) return undefined;
    const scope = scopeOf(record, tracing.context);
    const spanOf = (stage: ClosedStage): Span =>
      stage.type === 'job' ? { ...toSpan(stage, scope), links: this.#hooks.linksOf(record) } : toSpan(stage, scope);
    return { items: stages.map(spanOf), ids: stages.map(({ key }) => key) };
  }

  settle(destination: Destination, taken: Taken<Span>[], outcome: Outcome, isFinal: boolean): void {
    for (const each of isFinal ? taken : []) {
      if (isVerdictKey(each.key)) this.#verdicts.finish(each);
      else this.#store.progress(each.key, { sent: each.ids });
    }
    this.#count(
      taken.flatMap(({ items }) => items),
      outcome,
      isFinal,
    );
    // Of a request that is being split, its parts tell how it went.
    if (!isFinal && outcome.kind !== 'retry') return;
    this.#hooks.exported(
      destination,
      outcome,
      taken.flatMap(({ key }) => this.#store.find(key) ?? []),
    );
  }

  displaced(uid: string): void {
    (isVerdictKey(uid) ? this.#verdicts : this.#hooks).displaced(uid);
  }

  #destinationKey(uid: string): string | undefined {
    const record = this.#store.find(uid);
    return record && tracingOf(record)?.destination.key;
  }

  #count(spans: Span[], outcome: Outcome, isFinal: boolean): void {
    const { metrics } = this.#runtime;
    if (outcome.kind === 'accepted') this.#countAccepted(spans, outcome.rejected);
    else if (outcome.kind === 'retry') metrics.retried.add(spans.length, { cause: outcome.cause });
    else if (isFinal) metrics.drop(spans.length, outcome.kind);
    else metrics.retried.add(spans.length, { cause: outcome.kind });
  }

  #countAccepted(spans: Span[], rejected: number): void {
    const { metrics, clock, settings } = this.#runtime;
    metrics.sent.add(spans.length - rejected);
    if (rejected > 0) metrics.drop(rejected, 'rejected');
    const now = clock.now();
    for (const {
      attributes: { type },
      end,
      resource,
      traceId,
    } of spans) {
      if (type === 'job' || type === 'pod') metrics.lagSeconds.record(Math.max(0, now - end) / 1000);
      // Outside the cluster, someone is watching and wants the trace ID.
      if (type === 'job' && settings.onlyNamespace) log.info({ job: resource['k8s.job.name'], traceId }, 'sent');
    }
  }
}
