import * as z from 'zod/mini';
import { clip } from '../../lib/text.ts';
import type { SharedState, StateObject, StatePart } from '../cache/shared-state.ts';
import { log } from '../log.ts';
import type { Runtime } from '../runtime.ts';

const SWEEP_MS = 5000;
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

const repositoryOf = (image: string): string => image.replace(/(:[^:/@]+)?(@.*)?$/, '');

/** A new sidecar deserves a new try where it could make a difference. A policy that refuses one refuses its next tag. */
export function isInForce({ reason, until, image }: Breaker, sidecarImage: string, now: number): boolean {
  const isSame =
    reason === 'sidecar-failed' ? image === sidecarImage : repositoryOf(image) === repositoryOf(sidecarImage);
  return until > now && (isSame || reason === 'patch-refused');
}

export function readBreakers(data: StateObject['data']): Map<string, Breaker> {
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
 * Where injection has backed off, in the ConfigMap that the replicas share. The key of a namespace's breaker is its
 * name. A suspicion, which holds for one Job until it is proved, is under `<namespace>.<Job UID>`.
 */
export class Breakers implements StatePart {
  readonly #runtime: Runtime;
  readonly #state: SharedState;
  readonly #onChange: (namespace: string) => void;
  readonly #unwritten = new Map<string, Breaker | undefined>();
  #stored = new Map<string, Breaker>();

  constructor(runtime: Runtime, state: SharedState, onChange: (namespace: string) => void) {
    this.#runtime = runtime;
    this.#state = state;
    this.#onChange = onChange;
    state.attach(this);
    runtime.metrics.gauge(
      'jobtracer_breakers_open',
      () => [...this.#stored.keys()].filter((key) => !key.includes('.') && this.of(key)).length,
    );
  }

  start(): void {
    this.#sweep();
  }

  observe(state: StateObject | undefined): void {
    this.#load(readBreakers(state?.data));
  }

  unwritten(): ReturnType<StatePart['unwritten']> {
    const writing = [...this.#unwritten];
    const data = Object.fromEntries(writing.map(([key, breaker]) => [key, breaker ? JSON.stringify(breaker) : null]));
    return { data, onWritten: () => this.#noteWritten(writing) };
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
    this.#state.save();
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

  #noteWritten(writing: [string, Breaker | undefined][]): void {
    const stored = new Map(this.#stored);
    for (const [key, breaker] of writing) {
      if (breaker) stored.set(key, breaker);
      else stored.delete(key);
      if (this.#unwritten.get(key) === breaker) this.#unwritten.delete(key);
    }
    this.#load(stored);
  }
}
