import { EventEmitter } from 'node:events';
import * as z from 'zod/mini';
import { pathOf } from '../../lib/kube/client.ts';
import { createdAt } from '../../lib/kube/fields.ts';
import { Informer } from '../../lib/kube/informer.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { hasStatus } from '../../lib/kube/request.ts';
import { clip } from '../../lib/text.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';
import { WorkQueue } from '../work-queue.ts';

const STATE = 'jobtracer-state';
const SWEEP_MS = 5000;
// A ConfigMap holds 1 MiB, and an entry may take 1.5 KiB.
const MOST_SUSPICIONS = 500;

const breakerSchema = z.object({
  /** The skip reason that pods get. */
  reason: z.enum(['sidecar-failed', 'sidecar-refused', 'patch-refused']),
  message: z.string(),
  /** The sidecar that it is about. A new image deserves a new try. */
  image: z.string(),
  until: z.number(),
  /** The Job's pod was refused without our changes too, so its admission will prove nothing. */
  isBlameless: z.optional(z.boolean()),
});

export type Breaker = z.infer<typeof breakerSchema>;
type Finding = Pick<Breaker, 'reason' | 'message' | 'isBlameless'>;
type State = KubeObject & { data?: Record<string, string> };

export const isInForce = ({ until, image }: Breaker, sidecarImage: string): boolean =>
  until > Date.now() && image === sidecarImage;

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
export class Breakers extends EventEmitter<{ change: [namespace: string] }> {
  /** When jobtracer was installed, which is when the ConfigMap was made. */
  installedAt = Math.floor(Date.now() / 1000) * 1000;
  readonly #runtime: Runtime;
  readonly #unwritten = new Map<string, Breaker | undefined>();
  readonly #writer: WorkQueue<typeof STATE>;
  #stored = new Map<string, Breaker>();

  constructor(runtime: Runtime) {
    super();
    this.#runtime = runtime;
    const onError = (error: unknown) => runtime.metrics.apiFailed('breaker', error);
    this.#writer = new WorkQueue({ concurrency: 1, reconcile: () => this.#write(), onError });
    runtime.metrics.gauge(
      'jobtracer_breakers_open',
      () => [...this.#stored.keys()].filter((key) => !key.includes('.') && this.of(key)).length,
    );
  }

  async start(): Promise<void> {
    const { kube, metrics, settings } = this.#runtime;
    const selection = {
      resource: 'configmaps',
      namespace: settings.namespace,
      fieldSelector: `metadata.name=${STATE}`,
    } as const;
    const informer = new Informer<State>(selection, {
      onChange: (state) => {
        this.installedAt = Math.min(this.installedAt, createdAt(state));
        this.#load(readBreakers(state.data));
      },
      onGone: () => this.#load(new Map()),
    });
    await informer.start(kube, metrics);
    if (informer.objects.size === 0) this.#writer.request(STATE);
    setInterval(() => this.#sweep(), SWEEP_MS);
  }

  /** The namespace's open breaker or, given a Job, the suspicion about that Job. */
  of(namespace: string, jobUid?: string): Breaker | undefined {
    const key = jobUid ? `${namespace}.${jobUid}` : namespace;
    const breaker = this.#unwritten.has(key) ? this.#unwritten.get(key) : this.#stored.get(key);
    return breaker && isInForce(breaker, this.#runtime.settings.sidecar.image) ? breaker : undefined;
  }

  trip(namespace: string, finding: Finding): void {
    const open = this.of(namespace);
    if (open && (open.reason === 'patch-refused' || finding.reason !== 'patch-refused')) return;
    log.warn({ namespace, reason: finding.reason, cause: finding.message }, 'injection backs off in a namespace');
    this.#set(namespace, finding);
    this.emit('change', namespace);
  }

  suspect(namespace: string, jobUid: string, finding: Finding | undefined): void {
    if (finding && !this.of(namespace, jobUid)) this.#makeRoom();
    this.#set(`${namespace}.${jobUid}`, finding);
  }

  /** The oldest suspicion goes, which costs its Job one more refusal. It is never another namespace's breaker. */
  #makeRoom(): void {
    const all = new Map([...this.#stored, ...this.#unwritten]);
    const suspicions = [...all].flatMap(([key, breaker]) =>
      breaker && key.includes('.') ? [{ key, ...breaker }] : [],
    );
    if (suspicions.length < MOST_SUSPICIONS) return;
    this.#set(suspicions.reduce((oldest, next) => (next.until < oldest.until ? next : oldest)).key, undefined);
  }

  #set(key: string, finding: Finding | undefined): void {
    const { sidecar, breakerMs } = this.#runtime.settings;
    const until = Date.now() + breakerMs;
    this.#unwritten.set(
      key,
      finding && { ...finding, message: clip(finding.message, 400), image: sidecar.image, until },
    );
    this.#writer.request(STATE);
  }

  #load(stored: Map<string, Breaker>): void {
    const before = this.#stored;
    this.#stored = stored;
    for (const key of new Set([...before.keys(), ...stored.keys()])) {
      if (!key.includes('.') && before.get(key)?.until !== stored.get(key)?.until) this.emit('change', key);
    }
  }

  #sweep(): void {
    for (const [key, { until }] of this.#stored)
      if (until < Date.now() && !this.#unwritten.has(key)) this.#set(key, undefined);
  }

  async #write(): Promise<void> {
    const { kube, settings } = this.#runtime;
    const writing = [...this.#unwritten];
    const data = Object.fromEntries(writing.map(([key, breaker]) => [key, breaker ? JSON.stringify(breaker) : null]));
    try {
      await kube.patch(pathOf('configmaps', settings.namespace, STATE), { data });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      await kube.write('POST', pathOf('configmaps', settings.namespace), { metadata: { name: STATE } });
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
