import * as z from 'zod/mini';
import { timeOf } from '../../lib/kube/fields.ts';
import type { StringMap } from '../../lib/kube/objects.ts';
import type { Namespace } from '../policy/namespace-policy.ts';
import { NO_SELECTOR, namespaceSelector, type Period, selectedSince, selects } from '../policy/namespace-selector.ts';
import type { Runtime } from '../runtime.ts';
import type { SharedState, StateObject, StatePart } from './shared-state.ts';

/** The last few selectors, each with the time when it began to apply. */
const SELECTORS = 'tracepusher/selectors';
/** Before a namespace's name: when a change to its labels made the selector match it. */
const SELECTED_AT = 'selected-at.tracepusher/';
// With the longest selectors and names, the two take 150 of the 256 KiB that annotations may.
const MOST_PERIODS = 8;
const MOST_NAMESPACES = 1000;
// No rollout that succeeds keeps an old replica for this long.
const ROLLOUT_MS = 10 * 60_000;

const periodsSchema = z.array(z.object({ selector: z.string(), since: z.iso.datetime() }));

function readPeriods(text = '[]'): Period[] {
  try {
    return periodsSchema.parse(JSON.parse(text)).map(({ selector, since }) => {
      const parsed = namespaceSelector(selector);
      return { selector: 'problem' in parsed ? NO_SELECTOR : parsed, since: Date.parse(since) };
    });
  } catch {
    return [];
  }
}

const stamp = (time: number): string => new Date(time).toISOString();

const writePeriods = (periods: Period[]): string =>
  JSON.stringify(periods.map(({ selector, since }) => ({ selector: selector.text, since: stamp(since) })));

/**
 * Since when the selector has traced each namespace. It is stored, so that a replica that starts later can tell Jobs
 * that ended before then, which are not sent, from Jobs that ended while no replica ran, which are.
 */
export class SelectorHistory implements StatePart {
  readonly #runtime: Runtime;
  readonly #state: SharedState;
  readonly #onChange: (namespace?: string) => void;
  readonly #selectedAt = new Map<string, number>();
  /** The annotations that this replica has changed, and not written yet. */
  readonly #unwritten = new Map<string, string | null>();
  /** It ends with this replica's selector, once that has started. */
  #periods: Period[] = [];
  #stateUid: string | undefined;
  #hasStarted = false;
  #isDisplaced = false;

  /** `onChange` gets no name if any namespace may be affected. */
  constructor(runtime: Runtime, state: SharedState, onChange: (namespace?: string) => void) {
    this.#runtime = runtime;
    this.#state = state;
    this.#onChange = onChange;
    state.attach(this);
  }

  /** Call it once the ConfigMap has been read. A selector other than the last begins now. */
  start(): void {
    this.#hasStarted = true;
    if (this.#endsWithOwn(this.#periods)) return;
    const own = { selector: this.#runtime.settings.namespaceSelector, since: this.#thisSecond() };
    this.#periods = [...this.#periods, own].slice(-MOST_PERIODS);
    this.#set(SELECTORS, writePeriods(this.#periods));
  }

  /** Nothing, if the selector does not select the namespace. */
  sinceFor({ metadata, relabelledAt }: Namespace): number | undefined {
    const since = selectedSince(this.#periods, metadata.labels);
    return since === undefined ? undefined : Math.max(since, relabelledAt, this.#selectedAt.get(metadata.name) ?? 0);
  }

  /** The API server keeps no time for a label that was removed, so the time of such a change is stored here. */
  observeNamespace(name: string, after: Namespace | undefined, before: Namespace | undefined): void {
    const isSelected = ({ metadata }: Namespace) => selects(this.#runtime.settings.namespaceSelector, metadata.labels);
    if (!after) this.#forget(name);
    if (!after || !before || isSelected(before) || !isSelected(after)) return;
    const now = this.#thisSecond();
    this.#remember(name, now);
    this.#set(SELECTED_AT + name, stamp(now));
  }

  observe(state: StateObject | undefined): void {
    const annotations = state?.metadata.annotations ?? {};
    if (this.#hasStarted && state?.metadata.uid !== this.#stateUid) this.#restore(state !== undefined);
    this.#stateUid = state?.metadata.uid;
    if (!state) return;
    this.#observeNamespaceTimes(annotations);
    this.#observePeriods(readPeriods(annotations[SELECTORS]));
  }

  unwritten(): ReturnType<StatePart['unwritten']> {
    const writing = [...this.#unwritten];
    const onWritten = () => {
      for (const [name, value] of writing) if (this.#unwritten.get(name) === value) this.#unwritten.delete(name);
    };
    return { annotations: Object.fromEntries(writing), onWritten };
  }

  #observePeriods(stored: Period[]): void {
    const wasDisplaced = this.#isDisplaced;
    this.#isDisplaced = this.#hasStarted && !this.#endsWithOwn(stored);
    if (this.#isDisplaced) {
      if (!wasDisplaced) this.#runtime.clock.after(ROLLOUT_MS, () => this.#reclaim());
    } else if (writePeriods(stored) !== writePeriods(this.#periods)) {
      this.#periods = stored;
      this.#onChange();
    }
  }

  /** A rollout to another selector was given up. Left stored, its time would let a later rollout send history. */
  #reclaim(): void {
    if (this.#isDisplaced) this.#set(SELECTORS, writePeriods(this.#periods));
    this.#isDisplaced = false;
  }

  #observeNamespaceTimes(annotations: StringMap): void {
    for (const [annotation, value] of Object.entries(annotations)) {
      const name = annotation.slice(SELECTED_AT.length);
      const time = annotation.startsWith(SELECTED_AT) && !this.#unwritten.has(annotation) ? timeOf(value) : undefined;
      if (time === undefined || time <= (this.#selectedAt.get(name) ?? 0)) continue;
      this.#remember(name, time);
      this.#onChange(name);
    }
  }

  /** The ConfigMap was deleted. If none has taken its place yet, these go into the write that makes one. */
  #restore(isRemade: boolean): void {
    if (this.#periods.length > 0) this.#unwritten.set(SELECTORS, writePeriods(this.#periods));
    for (const [name, time] of this.#selectedAt) this.#unwritten.set(SELECTED_AT + name, stamp(time));
    if (isRemade && this.#unwritten.size > 0) this.#state.save();
  }

  #remember(name: string, time: number): void {
    this.#selectedAt.set(name, time);
    if (this.#selectedAt.size <= MOST_NAMESPACES) return;
    const [oldest] = [...this.#selectedAt].reduce((best, next) => (next[1] < best[1] ? next : best));
    this.#forget(oldest);
  }

  #forget(name: string): void {
    if (this.#selectedAt.delete(name)) this.#set(SELECTED_AT + name, null);
  }

  #set(annotation: string, value: string | null): void {
    this.#unwritten.set(annotation, value);
    this.#state.save();
  }

  #endsWithOwn(periods: Period[]): boolean {
    return (periods.at(-1)?.selector.text ?? '') === this.#runtime.settings.namespaceSelector.text;
  }

  /** A Job's end is known only to the second. */
  #thisSecond(): number {
    return Math.floor(this.#runtime.clock.now() / 1000) * 1000;
  }
}
