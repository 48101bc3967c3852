import { pathOf } from '../../../lib/kube/client.ts';
import { isOurSidecar } from '../../../lib/kube/fields.ts';
import { Informer } from '../../../lib/kube/informer.ts';
import type { KubeObject, OwnerReference } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import { podHasEnded } from '../../../lib/trace/history/pod-history.ts';
import { admittedSpanId } from '../../../lib/trace/spans/assemble.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';
import { type PodEntry, tracingOf } from '../jobs/records.ts';
import {
  bindingFor,
  type Grantee,
  granteeOf,
  grantName,
  MANAGED_BY,
  ownerReference,
  podsIn,
  type Role,
  roleFor,
} from './grant-objects.ts';

interface Grant extends Grantee {
  wanted: Set<PodEntry>;
  role: Role | undefined;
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

const needsWatch = (entry: PodEntry): boolean =>
  !podHasEnded(entry.history) &&
  entry.history.pod.spec.initContainers?.some(isOurSidecar) === true &&
  (tracingOf(entry) !== undefined ||
    entry.history.pod.spec.initContainers.find(isOurSidecar)?.restartPolicy !== 'Always') &&
  admittedSpanId(entry.history.pod, entry.owner.uid) !== undefined;

/** Lets each ServiceAccount watch its own pods that have a sidecar, by name, for as long as they run. */
export class Grants {
  readonly #runtime: Runtime;
  readonly #grants = new Map<string, Grant>();
  readonly #queue: WorkQueue<Grant>;
  #owner: OwnerReference | undefined;
  #isLeading = false;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#queue = new WorkQueue({
      concurrency: 8,
      reconcile: (grant) => this.#reconcile(grant),
      onError: (error, { namespace }) => runtime.metrics.apiFailed('grant', error, { namespace }),
    });
  }

  async watch(): Promise<void> {
    const follow = <T extends KubeObject>(
      resource: 'roles' | 'rolebindings',
      apply: (grant: Grant, object: T, isGone: boolean) => void,
    ) => {
      const update = (object: T, isGone: boolean) => {
        const grantee = granteeOf(object);
        if (!grantee) return;
        const grant = this.#grantOf(grantee);
        apply(grant, object, isGone);
        this.#plan(grant, REVOKE_DELAY_MS);
      };
      const handlers = { onChange: (object: T) => update(object, false), onGone: (object: T) => update(object, true) };
      return new Informer<T>({ resource, labelSelector: `${MANAGED_BY}=jobtracer` }, handlers).start(
        this.#runtime.kube,
        this.#runtime.metrics,
      );
    };
    await Promise.all([
      follow<Role>('roles', setRole),
      follow('rolebindings', (grant, _binding, isGone) => {
        grant.isBound = !isGone;
      }),
    ]);
  }

  lead(isLeading: boolean): void {
    this.#isLeading = isLeading;
    this.#queue.cancelAll();
    for (const grant of this.#grants.values()) this.#plan(grant, 0);
  }

  consider(entry: PodEntry): void {
    const { spec } = entry.history.pod;
    if (!spec.initContainers) return;
    const isWanted = needsWatch(entry);
    const grantee = { namespace: entry.namespace, serviceAccount: spec.serviceAccountName ?? 'default' };
    const grant = isWanted ? this.#grantOf(grantee) : this.#grants.get(keyOf(grantee));
    if (!grant || grant.wanted.has(entry) === isWanted) return;
    if (isWanted) grant.wanted.add(entry);
    else grant.wanted.delete(entry);
    // The more pods share a Role, the more of them each write serves.
    const paceMs = Math.min(grant.wanted.size * PACE_MS_PER_POD, REVOKE_DELAY_MS);
    this.#plan(grant, isWanted ? Math.max(0, grant.writtenAt + paceMs - Date.now()) : REVOKE_DELAY_MS);
  }

  #grantOf(grantee: Grantee): Grant {
    const grant = this.#grants.get(keyOf(grantee)) ?? {
      ...grantee,
      wanted: new Set(),
      role: undefined,
      isBound: false,
      version: 0,
      writtenAt: Date.now() - REVOKE_DELAY_MS,
    };
    this.#grants.set(keyOf(grantee), grant);
    return grant;
  }

  #plan(grant: Grant, delayMs: number): void {
    if (grant.wanted.size === 0 && !grant.role && !grant.isBound) this.#grants.delete(keyOf(grant));
    else if (this.#isLeading) this.#queue.request(grant, delayMs);
  }

  async #reconcile(grant: Grant): Promise<void> {
    if (!this.#isLeading || this.#grants.get(keyOf(grant)) !== grant) return;
    const pods = [...grant.wanted].map(({ history }) => history.pod.metadata.name).sort();
    try {
      if (pods.join() !== podsIn(grant.role).join()) await this.#writeRole(grant, pods);
      if (pods.length > 0 && !grant.isBound) await this.#bind(grant);
    } catch (error) {
      this.#owner = undefined;
      throw error;
    }
    if (grant.wanted.size > 0) return;
    const keepMs = grant.writtenAt + EMPTY_ROLE_MS - Date.now();
    if (keepMs > 0 && grant.role) this.#plan(grant, keepMs);
    else await this.#remove(grant);
  }

  async #clusterRole(): Promise<OwnerReference> {
    this.#owner ??= ownerReference(await this.#runtime.kube.get(pathOf('clusterroles', undefined, 'jobtracer')));
    return this.#owner;
  }

  async #writeRole(grant: Grant, pods: string[]): Promise<void> {
    const { kube } = this.#runtime;
    const role = roleFor(grant, pods, await this.#clusterRole());
    grant.writtenAt = Date.now();
    // An update creates a Role that is not there.
    setRole(grant, await kube.write<Role>('PUT', pathOf('roles', grant.namespace, grantName(grant)), role), false);
  }

  async #bind(grant: Grant): Promise<void> {
    const binding = bindingFor(grant, await this.#clusterRole());
    await this.#runtime.kube.write('PUT', pathOf('rolebindings', grant.namespace, grantName(grant)), binding);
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
    this.#plan(grant, 0);
  }
}

const keyOf = ({ namespace, serviceAccount }: Grantee): string => `${namespace}/${serviceAccount}`;

function setRole(grant: Grant, role: Role, isGone: boolean): void {
  const version = Number(role.metadata.resourceVersion);
  if (version < grant.version) return;
  grant.version = version;
  grant.role = isGone ? undefined : role;
}
