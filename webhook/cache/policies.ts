import { EventEmitter } from 'node:events';
import type { Selection } from '../../lib/kube/client.ts';
import { Informer } from '../../lib/kube/informer.ts';
import { ENABLED_LABEL } from '../../lib/kube/names.ts';
import type { LimitRange } from '../../lib/kube/objects.ts';
import type { WireObject } from '../../lib/kube/wire.ts';
import {
  isExempt,
  type JobTracer,
  type NamespacePolicy,
  namespacePolicy,
  standalonePolicy,
} from '../policy/namespace-policy.ts';
import type { Runtime } from '../runtime.ts';

type ByNamespace<T> = Map<string, Map<string, T>>;

/** What users have set for each namespace: its label, its JobTracers and its LimitRanges. */
export class Policies extends EventEmitter<{ change: [namespace: string] }> {
  readonly #runtime: Runtime;
  readonly #policies = new Map<string, NamespacePolicy>();
  readonly #namespaces: ByNamespace<WireObject> = new Map();
  readonly #tracers: ByNamespace<JobTracer> = new Map();
  readonly #limitRanges: ByNamespace<LimitRange> = new Map();

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
  }

  async start(): Promise<void> {
    const { onlyNamespace, defaultDestination } = this.#runtime.settings;
    if (onlyNamespace) {
      this.#policies.set(onlyNamespace, standalonePolicy(defaultDestination));
      return;
    }
    const refresh = (namespace: string) => this.#refresh(namespace);
    await Promise.all([
      this.#follow({ resource: 'namespaces', labelSelector: ENABLED_LABEL }, this.#namespaces, refresh),
      this.#follow({ resource: 'jobtracers' }, this.#tracers, refresh),
      this.#follow({ resource: 'limitranges' }, this.#limitRanges),
    ]);
  }

  /** Nothing, for a namespace that is not traced. */
  of(namespace: string): NamespacePolicy | undefined {
    return this.#policies.get(namespace);
  }

  /** The namespaces that have the label or a JobTracer. */
  names(): Set<string> {
    return new Set([...this.#namespaces.keys(), ...this.#tracers.keys()]);
  }

  namespaceObject(name: string): WireObject | undefined {
    return this.#namespaces.get(name)?.values().next().value;
  }

  tracersIn(namespace: string): JobTracer[] {
    return [...(this.#tracers.get(namespace)?.values() ?? [])];
  }

  limitRangesIn(namespace: string): LimitRange[] {
    return [...(this.#limitRanges.get(namespace)?.values() ?? [])];
  }

  #follow<T extends WireObject>(selection: Selection, index: ByNamespace<T>, onChange?: (namespace: string) => void) {
    const update = (object: T, isGone: boolean) => {
      const { name, namespace = name, uid } = object.metadata;
      const objects = index.get(namespace) ?? new Map<string, T>();
      if (isGone) objects.delete(uid);
      else objects.set(uid, object);
      if (objects.size > 0) index.set(namespace, objects);
      else index.delete(namespace);
      onChange?.(namespace);
    };
    const informer = new Informer<T>(selection, {
      onChange: (object) => update(object, false),
      onGone: (object) => update(object, true),
    });
    return informer.start(this.#runtime.kube, this.#runtime.metrics);
  }

  #refresh(name: string): void {
    const policy = namespacePolicy(this.namespaceObject(name), this.tracersIn(name), this.#runtime.settings);
    if (policy && !isExempt(name, this.#runtime.settings.namespace)) this.#policies.set(name, policy);
    else this.#policies.delete(name);
    this.emit('change', name);
  }
}
