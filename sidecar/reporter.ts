import { writeFileSync } from 'node:fs';
import { batchOwner } from '../lib/kube/fields.ts';
import { TERMINATION_MESSAGE_PATH } from '../lib/kube/names.ts';
import type { Pod } from '../lib/kube/objects.ts';
import { Connection } from '../lib/otlp/connection.ts';
import { spanSignal } from '../lib/otlp/spans.ts';
import { observePod, type PodHistory } from '../lib/trace/history/pod-history.ts';
import { formatReceipt, receiptOf } from '../lib/trace/receipt.ts';
import { isClosed, type Span } from '../lib/trace/span.ts';
import { podScope, toSpan } from '../lib/trace/spans/assemble.ts';
import { containerStages, isWorkloadSidecar } from '../lib/trace/spans/containers.ts';
import { onDeparture } from './departures.ts';
import type { Identity } from './identity.ts';

// The final status and SIGTERM arrive within milliseconds of each other, in either order.
// An export that left later than this might be cut off with no answer, and the service would then repeat it.
const FINAL_STATUS_MS = 400;

/** Sends each container's span once it has ended for good, and keeps the receipt. */
export class Reporter {
  readonly #identity: Identity;
  readonly #connection: Connection<Span>;
  readonly #accepted = new Set<string>();
  #history: PodHistory | undefined;
  #isSending = false;
  #awaitsAnswer = false;
  #hasGivenUp = false;
  #lastStart = Number.POSITIVE_INFINITY;
  #retry: NodeJS.Timeout | undefined;
  #onFinished: (() => void) | undefined;

  constructor(identity: Identity) {
    this.#identity = identity;
    this.#connection = new Connection(spanSignal, identity.collector);
    onDeparture(() => {
      this.#awaitsAnswer = this.#isSending;
    });
  }

  observe(pod: Pod): void {
    if (!this.#history) {
      // A copy of a traced pod that missed admission carries the IDs of the original.
      if (batchOwner(pod.metadata, 'Job')?.uid !== this.#identity.context.job.uid) return;
      for (const name of receiptOf(pod)) this.#accepted.add(name);
      // The status keeps one earlier run's receipt, so each run passes it on.
      if (this.#accepted.size > 0) this.#writeReceipt(pod);
    }
    this.#history = observePod(pod, this.#history);
    if (!this.#retry) void this.#advance();
  }

  /** Calls back when there is nothing more worth waiting for. */
  finish(onFinished: () => void): void {
    this.#onFinished = onFinished;
    this.#lastStart = Date.now() + FINAL_STATUS_MS;
    // A collector that has just failed, or asked for a pause, is not worth holding the pod for.
    if (this.#retry) this.#hasGivenUp = true;
    setTimeout(() => {
      this.#hasGivenUp = true;
      if (!this.#awaitsAnswer) onFinished();
    }, FINAL_STATUS_MS);
    void this.#advance();
  }

  #writeReceipt(pod: Pod): void {
    writeFileSync(TERMINATION_MESSAGE_PATH, formatReceipt(pod, this.#accepted));
  }

  #unsent(history: PodHistory): Span[] {
    const { context, traceId, podSpanId } = this.#identity;
    const stages = containerStages(history, context.failureLogs)
      .filter(isClosed)
      .filter(({ type, name }) => type === 'container' && !this.#accepted.has(name));
    if (stages.length === 0) return [];
    const scope = { ...podScope(context, history.pod, podSpanId, 'sidecar'), traceId };
    return stages.map((stage) => toSpan(stage, scope));
  }

  /** A deleted pod's final status is published only after the sidecar has gone, as is that of other sidecars. */
  #expectsMore(): boolean {
    if (!this.#history || this.#history.deletion || this.#hasGivenUp) return false;
    return this.#history.containers.some((each) => !isWorkloadSidecar(each) && !this.#accepted.has(each.spec.name));
  }

  async #advance(): Promise<void> {
    if (this.#isSending) return;
    clearTimeout(this.#retry);
    this.#retry = undefined;
    const history = this.#hasGivenUp ? undefined : this.#history;
    const spans = history ? this.#unsent(history) : [];
    if (!history || spans.length === 0) {
      if (!this.#expectsMore()) this.#onFinished?.();
      return;
    }
    this.#isSending = true;
    const outcome = await this.#connection.send(spans, () => Date.now() > this.#lastStart);
    this.#isSending = false;
    this.#awaitsAnswer = false;
    if (outcome.kind === 'retry' && !this.#onFinished) {
      this.#retry = setTimeout(() => this.#advance(), outcome.afterMs);
      return;
    }
    // A partial success is never sent again. Any other failure is left to the service, which counts it.
    if (outcome.kind === 'accepted') {
      for (const { name } of spans) this.#accepted.add(name);
      this.#writeReceipt(history.pod);
    } else this.#hasGivenUp = true;
    return this.#advance();
  }
}
