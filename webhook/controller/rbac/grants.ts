import { pathOf } from '../../../lib/kube/client.ts';
import { ObjectStore } from '../../../lib/kube/object-store.ts';
import type { KubeObject, OwnerReference, Pod } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Quotas } from '../../cache/quotas.ts';
import { informerOf, type Runtime } from '../../runtime.ts';
import type { WorkQueue } from '../../work-queue.ts';
import { writeQueue } from '../../write-queue.ts';
import {
  bindingFor,
  digestOf,
  type Grantee,
  grantName,
  MANAGED_BY,
  ownerReference,
  roleFor,
  type Seen,
  trimGrant,
} from './grant-objects.ts';

interface Grant extends Grantee {
  /** The names of the pods that need it, by UID. */
  wanted: Map<string, string>;
  /** The digest of the pods that its Role names. Absent if there is no Role. */
  role: string | undefined;
  isBound: boolean;
  /** The newest version of the Role that is known, so that the watch cannot undo what a write has shown. */
  version: number;
  writtenAt: number;
}

// A pod that ends is often followed by another, and one write then serves both.
const REVOKE_DELAY_MS = 1000;
const PACE_MS_PER_POD = 50;
// A Role with no rules grants nothing, and keeping it saves the next Job three writes.
const EMPTY_ROLE_MS = 10 * 60_000;
const NO_PODS = digestOf([]);

const keyOf = ({ namespace, serviceAccount }: Grantee): string => `${namespace}/${serviceAccount}`;

/** Lets each ServiceAccount watch its own pods that have a sidecar, by name, for as long as they run. */
export class Grants {
  readonly #runtime: Runtime;
  readonly #quotas: Pick<Quotas, 'rationsGrants'>;
  readonly #signal: AbortSignal;
  readonly #grants = new Map<string, Grant>();
  readonly #byPod = new Map<string, Grant>();
  readonly #queue: WorkQueue;
  #owner: OwnerReference | undefined;
  #isStarted = false;

  constructor(runtime: Runtime, quotas: Pick<Quotas, 'rationsGrants'>, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#quotas = quotas;
    this.#signal = signal;
    this.#queue = writeQueue(runtime, {
      operation: 'grant',
      signal,
      concurrency: 8,
      namespaceOf: (key) => this.#grants.get(key)?.namespace,
      write: (key) => this.#reconcile(this.#grants.get(key) as Grant),
    });
  }

  /** Reads the Roles and bindings that exist, and writes from then on. */
  async start(): Promise<void> {
    if (this.#signal.aborted) return;
    await Promise.all([
      this.#follow('roles', (grant, { version, pods }, isGone) => {
        if (version < grant.version && !isGone) return;
        Object.assign(grant, { version: Math.max(version, grant.version), role: isGone ? undefined : pods });
      }),
      this.#follow('rolebindings', (grant, _seen, isGone) => {
        grant.isBound = !isGone;
      }),
    ]);
    this.#isStarted = true;
    for (const grant of this.#grants.values()) this.#request(grant, 0);
  }

  /** Gives a pod its grant, or with no `pod` takes it away. */
  set(uid: string, pod: Pod | undefined): void {
    const known = this.#byPod.get(uid);
    if (known && !pod) {
      this.#byPod.delete(uid);
      known.wanted.delete(uid);
      this.#request(known, REVOKE_DELAY_MS);
    }
    if (known || !pod) return;
    const grant = this.#grantOf({
      namespace: pod.metadata.namespace,
      serviceAccount: pod.spec.serviceAccountName ?? 'default',
    });
    this.#byPod.set(uid, grant);
    grant.wanted.set(uid, pod.metadata.name);
    // The more pods share a Role, the more of them each write serves.
    const paceMs = Math.min(grant.wanted.size * PACE_MS_PER_POD, REVOKE_DELAY_MS);
    this.#request(grant, grant.writtenAt + paceMs - this.#runtime.clock.monotonic());
  }

  /** Call it when the namespace's quotas have changed. */
  reviewNamespace(namespace: string): void {
    for (const grant of this.#grants.values()) if (grant.namespace === namespace) this.#request(grant, 0);
  }

  #follow(
    resource: 'roles' | 'rolebindings',
    apply: (grant: Grant, seen: Seen, isGone: boolean) => void,
  ): Promise<void> {
    const store = new ObjectStore<KubeObject, Seen>(trimGrant, (after, before) => {
      const seen = (after ?? before) as Seen;
      const grant = this.#grantOf(seen);
      apply(grant, seen, !after);
      this.#request(grant, REVOKE_DELAY_MS);
    });
    const informer = informerOf(this.#runtime, { resource, labelSelector: `${MANAGED_BY}=jobtracer` }, store);
    this.#signal.addEventListener('abort', () => informer.stop());
    return informer.start();
  }

  #grantOf({ namespace, serviceAccount }: Grantee): Grant {
    const key = keyOf({ namespace, serviceAccount });
    const writtenAt = this.#runtime.clock.monotonic() - REVOKE_DELAY_MS;
    const grant = this.#grants.get(key) ?? {
      namespace,
      serviceAccount,
      wanted: new Map(),
      role: undefined,
      isBound: false,
      version: 0,
      writtenAt,
    };
    this.#grants.set(key, grant);
    return grant;
  }

  #request(grant: Grant, delayMs: number): void {
    if (this.#isStarted) this.#queue.add(keyOf(grant), delayMs);
  }

  #reconcile(grant: Grant): Promise<void> | undefined {
    // A quota on Roles is the tenant's to use. Sidecars that lose their grant leave their spans to the service.
    const isRationed = this.#quotas.rationsGrants(grant.namespace);
    const pods = isRationed ? [] : [...grant.wanted.values()].sort();
    const keepMs = isRationed || !grant.role ? 0 : grant.writtenAt + EMPTY_ROLE_MS - this.#runtime.clock.monotonic();
    if (!isRationed && digestOf(pods) !== (grant.role ?? NO_PODS))
      return this.#asOwner((owner) => this.#writeRole(grant, pods, owner));
    if (pods.length > 0) return grant.isBound ? undefined : this.#asOwner((owner) => this.#bind(grant, owner));
    if (keepMs > 0) this.#request(grant, keepMs);
    else if (grant.role || grant.isBound) return this.#remove(grant);
    else if (grant.wanted.size === 0) this.#grants.delete(keyOf(grant));
    return undefined;
  }

  /** A failure may be for an owner that was replaced, so the next write reads it again. */
  async #asOwner(write: (owner: OwnerReference) => Promise<void>): Promise<void> {
    try {
      this.#owner ??= ownerReference(await this.#runtime.kube.get(pathOf('clusterroles', undefined, 'jobtracer')));
      await write(this.#owner);
    } catch (error) {
      this.#owner = undefined;
      throw error;
    }
  }

  async #writeRole(grant: Grant, pods: string[], owner: OwnerReference): Promise<void> {
    const { kube, clock } = this.#runtime;
    grant.writtenAt = clock.monotonic();
    // An update creates a Role that is not there.
    const path = pathOf('roles', grant.namespace, grantName(grant));
    const seen = trimGrant(await kube.write<KubeObject>('PUT', path, roleFor(grant, pods, owner)));
    if (seen && seen.version >= grant.version) Object.assign(grant, { version: seen.version, role: seen.pods });
    if (pods.length > 0 && !grant.isBound) await this.#bind(grant, owner);
    if (grant.wanted.size === 0) this.#request(grant, REVOKE_DELAY_MS);
  }

  async #bind(grant: Grant, owner: OwnerReference): Promise<void> {
    await this.#runtime.kube.write(
      'PUT',
      pathOf('rolebindings', grant.namespace, grantName(grant)),
      bindingFor(grant, owner),
    );
    grant.isBound = true;
  }

  async #remove(grant: Grant): Promise<void> {
    const remove = (resource: 'roles' | 'rolebindings') =>
      this.#runtime.kube.write('DELETE', pathOf(resource, grant.namespace, grantName(grant))).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
      });
    if (grant.isBound) await remove('rolebindings');
    grant.isBound = false;
    if (grant.role) await remove('roles');
    grant.role = undefined;
    this.#request(grant, REVOKE_DELAY_MS);
  }
}
