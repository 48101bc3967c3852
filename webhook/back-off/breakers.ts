import * as z from 'zod/mini';
import { pathOf } from '../../lib/kube/client.ts';
import { createdAt, timeOf } from '../../lib/kube/fields.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { clip } from '../../lib/text.ts';
import { log } from '../log.ts';
import { informerOf, type Runtime } from '../runtime.ts';
import { FORMAT, FORMAT_VERSION, isKnownFormat } from '../stored-format.ts';
import type { WorkQueue } from '../work-queue.ts';
import { writeQueue } from '../write-queue.ts';

const STATE = 'jobtracer-state';
/** When the first ConfigMap was made, which matters once it has been made again. */
const INSTALLED_AT = 'tracepusher/installed-at';
const SWEEP_MS = 5000;
// An uninstall deletes the ConfigMap a moment before it stops the replicas.
const REMAKE_DELAY_MS = 3000;
// A ConfigMap holds 1 MiB, and an entry may take 1.5 KiB.
const MOST_SUSPICIONS = 500;

const breakerSchema = z.object({
  /** The skip reason that pods get. */
  reason: z.enum(['sidecar-failed', 'sidecar-refused', 'patch-refused']),
  message: z.string(),
  /** The sidecar that it is about. */
  image: z.string(),
  until: z.number(),
  /** The Job's pod was refused without our changes too, so its admission will prove nothing. */
  isBlameless: z.optional(z.boolean()),
  /** The Job's pod was refused, and then admitted with fewer of our changes. */
  isConfirmed: z.optional(z.boolean()),
});

export type Breaker = z.infer<typeof breakerSchema>;
type Finding = Pick<Breaker, 'reason' | 'message' | 'isBlameless' | 'isConfirmed'>;
type State = KubeObject & { data?: Record<string, string> };

const repositoryOf = (image: string): string => image.replace(/(:[^:/@]+)?(@.*)?$/, '');

/** A new sidecar deserves a new try where it could make a difference. A policy that refuses one refuses its next tag. */
export function isInForce({ reason, until, image }: Breaker, sidecarImage: string, now: number): boolean {
  const isSame =
    reason === 'sidecar-failed' ? image === sidecarImage : repositoryOf(image) === repositoryOf(sidecarImage);
  return until > now && (isSame || reason === 'patch-refused');
}

const installTimeIn = (state: State): number => timeOf(state.metadata.annotations?.[INSTALLED_AT]) ?? createdAt(state);

export function readBreakers(data: State['data']): Map<string, Breaker> {
  const entries = Object.entries(data ?? {}).flatMap(([key, text]) => {
    try {
      return [[key, breakerSchema.parse(JSON.parse(text))] as const];
    } catch {
      return [];
    }
  });
  return new Map(entries);
}

/**
 * Where injection has backed off, in a ConfigMap that the replicas share. The key of a namespace's breaker is its
 * name. A suspicion, which holds for one Job until it is proved, is under `<namespace>.<Job UID>`.
 */
export class Breakers {
  /** When jobtracer was installed, which is when the ConfigMap was first made. */
  installedAt: number;
  readonly #runtime: Runtime;
  readonly #onChange: (namespace: string) => void;
  readonly #unwritten = new Map<string, Breaker | undefined>();
  readonly #writer: WorkQueue;
  #stored = new Map<string, Breaker>();
  #isRetired = false;

  constructor(runtime: Runtime, onChange: (namespace: string) => void) {
    this.#runtime = runtime;
    this.#onChange = onChange;
    this.installedAt = Math.floor(runtime.clock.now() / 1000) * 1000;
    const namespaceOf = () => runtime.settings.namespace;
    this.#writer = writeQueue(runtime, {
      operation: 'breaker',
      concurrency: 1,
      namespaceOf,
      write: () => this.#write(),
    });
    runtime.metrics.gauge(
      'jobtracer_breakers_open',
      () => [...this.#stored.keys()].filter((key) => !key.includes('.') && this.of(key)).length,
    );
  }

  async start(): Promise<void> {
    const { namespace } = this.#runtime.settings;
    const store = new ObjectStore<State, State>(
      (state) => state,
      (state) => this.#observe(state),
    );
    await informerOf(
      this.#runtime,
      { resource: 'configmaps', namespace, fieldSelector: `metadata.name=${STATE}` },
      store,
    ).start();
    if (store.size === 0) this.#writer.add(STATE);
    this.#sweep();
  }

  /** A replica that is stopping does not make the ConfigMap again. */
  retire(): void {
    this.#isRetired = true;
  }

  /** The namespace's open breaker or, given a Job, the suspicion about that Job. */
  of(namespace: string, jobUid?: string): Breaker | undefined {
    const key = jobUid ? `${namespace}.${jobUid}` : namespace;
    const breaker = this.#unwritten.has(key) ? this.#unwritten.get(key) : this.#stored.get(key);
    return breaker && isInForce(breaker, this.#runtime.settings.sidecar.image, this.#runtime.clock.now())
      ? breaker
      : undefined;
  }

  trip(namespace: string, finding: Finding): void {
    const open = this.of(namespace);
    if (open && (open.reason === 'patch-refused' || finding.reason !== 'patch-refused')) return;
    log.warn({ namespace, reason: finding.reason, cause: finding.message }, 'injection backs off in a namespace');
    this.#set(namespace, finding);
    this.#onChange(namespace);
  }

  suspect(namespace: string, jobUid: string, finding: Finding | undefined): void {
    if (finding && !this.of(namespace, jobUid)) this.#makeRoom();
    this.#set(`${namespace}.${jobUid}`, finding);
  }

  /**
   * The Job's pod was admitted with fewer of our changes. Whatever refused it may just have passed, so the breaker
   * opens only if this Job was refused after another had got in that way.
   */
  confirm(namespace: string, jobUid: string, finding: Finding): void {
    const suspectedUntil = this.of(namespace, jobUid)?.until ?? 0;
    const isSecond = this.#suspicions().some(({ key, until, isConfirmed, reason }) => {
      const isInNamespace = key.startsWith(`${namespace}.`) && this.of(namespace, key.slice(namespace.length + 1));
      return isInNamespace && isConfirmed && reason === finding.reason && until <= suspectedUntil;
    });
    if (isSecond) this.trip(namespace, finding);
    this.suspect(namespace, jobUid, isSecond ? undefined : { ...finding, isConfirmed: true });
  }

  #suspicions(): (Breaker & { key: string })[] {
    const all = new Map([...this.#stored, ...this.#unwritten]);
    return [...all].flatMap(([key, breaker]) => (breaker && key.includes('.') ? [{ key, ...breaker }] : []));
  }

  /** The oldest suspicion goes, which costs its Job one more refusal. It is never another namespace's breaker. */
  #makeRoom(): void {
    const suspicions = this.#suspicions();
    if (suspicions.length < MOST_SUSPICIONS) return;
    this.#set(suspicions.reduce((oldest, next) => (next.until < oldest.until ? next : oldest)).key, undefined);
  }

  #set(key: string, finding: Finding | undefined): void {
    const { sidecar, breakerMs } = this.#runtime.settings;
    const until = this.#runtime.clock.now() + breakerMs;
    this.#unwritten.set(
      key,
      finding && { ...finding, message: clip(finding.message, 400), image: sidecar.image, until },
    );
    this.#writer.add(STATE);
  }

  #observe(state: State | undefined): void {
    if (state) this.installedAt = Math.min(this.installedAt, installTimeIn(state));
    // A write makes the ConfigMap again, and gives it the time of the first, whoever has made it.
    if (!state || installTimeIn(state) > this.installedAt) this.#writer.add(STATE, REMAKE_DELAY_MS);
    this.#load(readBreakers(state && isKnownFormat(state) ? state.data : undefined));
  }

  #load(stored: Map<string, Breaker>): void {
    const before = this.#stored;
    this.#stored = stored;
    for (const key of new Set([...before.keys(), ...stored.keys()])) {
      if (!key.includes('.') && before.get(key)?.until !== stored.get(key)?.until) this.#onChange(key);
    }
  }

  #sweep(): void {
    const { clock } = this.#runtime;
    clock.after(SWEEP_MS, () => this.#sweep());
    for (const [key, { until }] of this.#stored)
      if (until < clock.now() && !this.#unwritten.has(key)) this.#set(key, undefined);
  }

  async #write(): Promise<void> {
    const { kube, settings } = this.#runtime;
    const writing = [...this.#unwritten];
    const data = Object.fromEntries(writing.map(([key, breaker]) => [key, breaker ? JSON.stringify(breaker) : null]));
    const annotations = { [FORMAT]: FORMAT_VERSION, [INSTALLED_AT]: new Date(this.installedAt).toISOString() };
    try {
      await kube.patch(pathOf('configmaps', settings.namespace, STATE), { metadata: { annotations }, data });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      if (this.#isRetired) return;
      const state = { metadata: { name: STATE, annotations } };
      await kube.write('POST', pathOf('configmaps', settings.namespace), state).catch((failure) => {
        // The other replica was first.
        if (!hasStatus(failure, 409)) throw failure;
      });
      return this.#write();
    }
    const stored = new Map(this.#stored);
    for (const [key, breaker] of writing) {
      if (breaker) stored.set(key, breaker);
      else stored.delete(key);
      if (this.#unwritten.get(key) === breaker) this.#unwritten.delete(key);
    }
    this.#load(stored);
  }
}
