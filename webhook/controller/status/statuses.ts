import { isDeepStrictEqual } from 'node:util';
import { BoundedMap } from '../../../lib/bounded-map.ts';
import { pathOf } from '../../../lib/kube/client.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Caches } from '../../cache/caches.ts';
import { sizeOf } from '../../cache/size.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Runtime } from '../../runtime.ts';
import type { WorkQueue } from '../../work-queue.ts';
import { writeQueue } from '../../write-queue.ts';
import { CredentialsError, readCredentials } from '../export/credentials.ts';
import type { AnyRecord, PodRecord } from '../jobs/records.ts';
import { NO_COLLECTOR } from '../jobs/routing.ts';
import { type Findings, NAMESPACE_SHED, statusFor } from './conditions.ts';
import { errorIn } from './export-problems.ts';
import { ADMISSION_MISSED, MISSES_IN_ROW, wasAdmitted } from './missed-admission.ts';
import type { Warnings } from './warnings.ts';

// Gathers a burst of changes into one write, and lets the watch show the write before.
const DELAY_MS = 250;
// A collector that fails every other export must not cause a write for each.
const EXPORT_DELAY_MS = 1000;
const SECRET_RECHECK_MS = 5000;
const MAP_BYTES = 4 * 1024 * 1024;

/** Keeps each JobTracer's status true, and warns a namespace that has none to show its trouble in. */
export class Statuses {
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #warnings: Warnings;
  readonly #queue: WorkQueue;
  readonly #startedAt: number;
  readonly #exportErrors = new BoundedMap<string>(MAP_BYTES, sizeOf);
  /** For each namespace, how many pods in a row have missed admission. */
  readonly #misses = new BoundedMap<number>(MAP_BYTES);
  readonly #judged = new WeakSet<PodRecord>();
  readonly #notReady = new Set<string>();

  constructor(runtime: Runtime, caches: Caches, warnings: Warnings, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#caches = caches;
    this.#warnings = warnings;
    this.#startedAt = runtime.clock.now();
    const write = (namespace: string) => this.#reconcile(namespace);
    this.#queue = writeQueue(runtime, {
      operation: 'status',
      signal,
      concurrency: 4,
      namespaceOf: (name) => name,
      write,
    });
    for (const namespace of [...caches.policies.names(), ...caches.memory.shedNamespaces()]) this.request(namespace);
  }

  /** How many of the JobTracers that apply are not Ready. */
  get notReady(): number {
    return this.#notReady.size;
  }

  request(namespace: string, delayMs = DELAY_MS): void {
    this.#queue.add(namespace, delayMs);
  }

  notePod(record: PodRecord): void {
    const { namespace, job } = record;
    const isAdmitted = this.#judged.has(record) ? undefined : wasAdmitted(record, this.#startedAt);
    if (isAdmitted === undefined) return;
    this.#judged.add(record);
    const { breakers } = this.#caches;
    if (!isAdmitted && (breakers.of(namespace) ?? breakers.of(namespace, job.uid))) return;
    const before = this.#missesIn(namespace);
    const misses = isAdmitted ? 0 : before + 1;
    this.#misses.set(namespace, misses);
    if (before >= MISSES_IN_ROW !== misses >= MISSES_IN_ROW) this.request(namespace);
  }

  noteExport({ key, collector, isJobsOwn }: Destination, outcome: Outcome, records: AnyRecord[]): void {
    const error = errorIn(outcome);
    if (outcome.kind === 'retry' && !isJobsOwn)
      for (const namespace of new Set(records.map((record) => record.namespace)))
        this.#warnWaiting(namespace, outcome.detail);
    if (this.#exportErrors.get(key) === error) return;
    if (error) this.#exportErrors.set(key, error);
    else this.#exportErrors.delete(key);
    if (error) log.warn({ collector: collector.url, error }, 'an export failed');
    else log.info({ collector: collector.url }, 'exports succeed again');
    const { policies } = this.#caches;
    for (const namespace of policies.names())
      if (policies.of(namespace)?.destination?.key === key) this.request(namespace, EXPORT_DELAY_MS);
  }

  /** What an earlier leader reported stands until a pod is admitted. */
  #missesIn(namespace: string): number {
    const wasReported = () =>
      this.#caches.policies
        .tracersIn(namespace)
        .some(({ status }) => status?.conditions?.some(({ reason }) => reason === ADMISSION_MISSED.reason));
    return this.#misses.get(namespace) ?? (wasReported() ? MISSES_IN_ROW : 0);
  }

  /** A namespace that has only the label has no status to show the error in. */
  #warnWaiting(namespace: string, error: string): void {
    const { policies } = this.#caches;
    const object = policies.namespaceObject(namespace);
    const policy = policies.of(namespace);
    if (!object || !policy || policy.tracer) return;
    const message = `Spans wait, as an export to jobtracer's default collector failed: ${error}`;
    this.#warnings.report('Namespace', object.metadata, { reason: 'ExportFailed', message });
  }

  async #secretError(destination: Destination | undefined): Promise<string | undefined> {
    try {
      if (destination?.credentials?.from === 'secret')
        await readCredentials(this.#runtime.kube, destination.credentials);
      return undefined;
    } catch (error) {
      if (error instanceof CredentialsError) return error.message;
      throw error;
    }
  }

  #warnNamespace(name: string, { policy, isLabelled, isShed, missesAdmission }: Findings): void {
    const subject = this.#caches.policies.namespaceObject(name)?.metadata ?? { name };
    if (isLabelled && policy && !policy.destination && !policy.problem)
      this.#warnings.report('Namespace', subject, NO_COLLECTOR);
    if (isShed) this.#warnings.report('Namespace', subject, NAMESPACE_SHED);
    if (missesAdmission && policy && !policy.tracer) this.#warnings.report('Namespace', subject, ADMISSION_MISSED);
  }

  async #reconcile(namespace: string): Promise<void> {
    const { policies, breakers, memory } = this.#caches;
    const { kube, clock } = this.#runtime;
    const policy = policies.of(namespace);
    const secretError = await this.#secretError(policy?.destination);
    // The settings changed while the Secret was read, and that change has asked for its own turn.
    if (policy !== policies.of(namespace)) return;
    if (secretError) this.request(namespace, SECRET_RECHECK_MS);
    const findings: Findings = {
      policy,
      secretError,
      isLabelled: policy?.isLabelled ?? false,
      isShed: memory.isShed(namespace),
      missesAdmission: this.#missesIn(namespace) >= MISSES_IN_ROW,
      exportError: this.#exportErrors.get(policy?.destination?.key ?? ''),
      breaker: breakers.of(namespace),
    };
    this.#warnNamespace(namespace, findings);
    const now = new Date(clock.now());
    const ready = policy?.tracer && statusFor(policy.tracer, findings, now).conditions?.[0];
    if (ready?.status === 'False') this.#notReady.add(namespace);
    else this.#notReady.delete(namespace);
    for (const tracer of policies.tracersIn(namespace)) {
      const status = statusFor(tracer, findings, now);
      if (isDeepStrictEqual(status, tracer.status)) continue;
      await kube.patch(`${pathOf('jobtracers', namespace, tracer.metadata.name)}/status`, { status }).catch((error) => {
        if (!hasStatus(error, 404)) throw error;
      });
    }
  }
}
