import { isDeepStrictEqual } from 'node:util';
import type { LimitRange } from '../../lib/kube/objects.ts';
import type { WireObject } from '../../lib/kube/wire.ts';
import {
  isExempt,
  type JobTracer,
  type Namespace,
  type NamespacePolicy,
  namespacePolicy,
  oldest,
  standalonePolicy,
} from '../policy/namespace-policy.ts';
import type { Runtime } from '../runtime.ts';
import type { Memory } from './memory.ts';
import { NamespacedCache } from './namespaced-cache.ts';
import { SelectorHistory } from './selector-history.ts';
import type { SharedState } from './shared-state.ts';
import { trimJobTracer, trimLimitRange, trimNamespace } from './trim-settings.ts';

export interface PolicyListener {
  /** How the namespace is traced has changed. */
  onPolicy(namespace: string): void;
  /** Something has changed that its JobTracers' statuses may have to tell. */
  onStatus(namespace: string): void;
}

/** A write to a JobTracer's status changes the object, and nothing that it means. */
const meaningOf = (policy: NamespacePolicy | undefined) => policy && { ...policy, tracer: policy.tracer?.metadata.uid };

/** What users have set for each namespace: its labels, its JobTracers and its LimitRanges. */
export class Policies {
  /** Those that a shed namespace may have to give up. */
  readonly evictable: [NamespacedCache<LimitRange>, NamespacedCache<JobTracer>];
  readonly #runtime: Runtime;
  readonly #listener: PolicyListener;
  readonly #policies = new Map<string, NamespacePolicy>();
  /** The JobTracer that applies in each namespace, so that a change to one of many costs no pass over the others. */
  readonly #applying = new Map<string, JobTracer>();
  readonly #history: SelectorHistory;
  readonly #namespaces: NamespacedCache<WireObject, Namespace>;
  readonly #tracers: NamespacedCache<JobTracer>;
  readonly #limitRanges: NamespacedCache<LimitRange>;

  constructor(runtime: Runtime, memory: Memory, state: SharedState, listener: PolicyListener) {
    this.#runtime = runtime;
    this.#listener = listener;
    this.#history = new SelectorHistory(runtime, state, (namespace) => {
      for (const name of namespace ? [namespace] : this.#namespaces.namespaces()) this.#refresh(name);
    });
    this.#namespaces = new NamespacedCache(
      runtime,
      memory,
      { resource: 'namespaces' },
      {
        trim: (namespace) => this.#trim(namespace),
        onChange: (name, after, before) => {
          this.#history.observeNamespace(name, after, before);
          this.#refresh(name);
        },
      },
    );
    this.#tracers = new NamespacedCache(
      runtime,
      memory,
      { resource: 'jobtracers' },
      {
        trim: trimJobTracer,
        onChange: (namespace, after, before) => this.#observeTracer(namespace, after, before),
        isEssential: (tracer) => this.#applying.get(tracer.metadata.namespace) === tracer,
      },
    );
    this.#limitRanges = new NamespacedCache(runtime, memory, { resource: 'limitranges' }, { trim: trimLimitRange });
    this.evictable = [this.#limitRanges, this.#tracers];
  }

  async start(): Promise<void> {
    const { onlyNamespace, defaultDestination } = this.#runtime.settings;
    if (onlyNamespace) return void this.#policies.set(onlyNamespace, standalonePolicy(defaultDestination));
    this.#history.start();
    // The JobTracers say which of a namespace's labels are wanted.
    await Promise.all([this.#tracers.start(), this.#limitRanges.start()]);
    await this.#namespaces.start();
  }

  /** Nothing, for a namespace that is not traced. */
  of(namespace: string): NamespacePolicy | undefined {
    return this.#policies.get(namespace);
  }

  /** For a namespace that is so new that the watch has not shown it. Nothing is kept. */
  ofUnseen(namespace: WireObject): NamespacePolicy | undefined {
    return this.#policyFor(namespace.metadata.name, this.#trim(namespace));
  }

  /** The namespaces that are traced or have a JobTracer. */
  names(): Set<string> {
    return new Set([...this.#policies.keys(), ...this.#tracers.namespaces()]);
  }

  namespaceObject(name: string): Namespace | undefined {
    return this.#namespaces.in(name)[0];
  }

  tracersIn(namespace: string): JobTracer[] {
    return this.#tracers.in(namespace);
  }

  limitRangesIn(namespace: string): LimitRange[] {
    return this.#limitRanges.in(namespace);
  }

  #observeTracer(namespace: string, after: JobTracer | undefined, before: JobTracer | undefined): void {
    const current = this.#applying.get(namespace);
    const hasLeft = current === before && (!after || after.metadata.deletionTimestamp);
    const rivals = [current === before ? undefined : current, after].filter((tracer) => tracer !== undefined);
    const next = oldest(hasLeft ? this.tracersIn(namespace) : rivals);
    if (next) this.#applying.set(namespace, next);
    else this.#applying.delete(namespace);
    if (next === current) this.#listener.onStatus(namespace);
    else this.#refresh(namespace);
  }

  #trim(namespace: WireObject): Namespace {
    const { namespaceSelector, defaults } = this.#runtime.settings;
    const copied = this.#applying.get(namespace.metadata.name)?.spec?.labels ?? defaults?.labels;
    return trimNamespace(namespace, namespaceSelector, copied);
  }

  #policyFor(name: string, namespace: Namespace | undefined): NamespacePolicy | undefined {
    const { settings } = this.#runtime;
    if (isExempt(name, settings.namespace)) return undefined;
    const tracer = this.#applying.get(name);
    return namespacePolicy(namespace, tracer ? [tracer] : [], settings, namespace && this.#history.sinceFor(namespace));
  }

  #refresh(name: string): void {
    const policy = this.#policyFor(name, this.namespaceObject(name));
    this.#listener.onStatus(name);
    if (isDeepStrictEqual(meaningOf(policy), meaningOf(this.of(name)))) return;
    if (policy) this.#policies.set(name, policy);
    else this.#policies.delete(name);
    this.#listener.onPolicy(name);
  }
}
