import { isDeepStrictEqual } from 'node:util';
import { pathOf } from '../../../lib/kube/client.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Caches } from '../../cache/caches.ts';
import { log } from '../../log.ts';
import type { Destination } from '../../policy/destination.ts';
import { isLabelled } from '../../policy/namespace-policy.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';
import { CredentialsError, readCredentials } from '../export/credentials.ts';
import type { Entry } from '../jobs/records.ts';
import { NO_COLLECTOR } from '../jobs/routing.ts';
import { statusFor } from './conditions.ts';
import { errorIn } from './export-problems.ts';
import type { Warnings } from './warnings.ts';

// Gathers a burst of changes into one write, and lets the watch show the write before.
const DELAY_MS = 250;
// A collector that fails every other export must not cause a write for each.
const EXPORT_DELAY_MS = 1000;
const SECRET_RECHECK_MS = 5000;
const MOST_ERRORS = 10_000;

/** Keeps each JobTracer's status true, and warns a labelled namespace that has no collector. */
export class Statuses {
  readonly #runtime: Runtime;
  readonly #caches: Caches;
  readonly #warnings: Warnings;
  readonly #queue: WorkQueue<string>;
  readonly #exportErrors = new Map<string, string>();
  #isLeading = false;

  constructor(runtime: Runtime, caches: Caches, warnings: Warnings) {
    this.#runtime = runtime;
    this.#caches = caches;
    this.#warnings = warnings;
    this.#queue = new WorkQueue({
      concurrency: 4,
      reconcile: (namespace) => this.#reconcile(namespace),
      onError: (error, namespace) => runtime.metrics.apiFailed('status', error, { namespace }),
    });
    caches.policies.on('change', (namespace) => this.#request(namespace));
    caches.breakers.on('change', (namespace) => this.#request(namespace));
  }

  lead(isLeading: boolean): void {
    this.#isLeading = isLeading;
    this.#queue.cancelAll();
    this.#exportErrors.clear();
    for (const namespace of this.#caches.policies.names()) this.#request(namespace);
  }

  noteExport({ key, collector, isJobsOwn }: Destination, outcome: Outcome, entries: Entry[]): void {
    const error = errorIn(outcome);
    if (outcome.kind === 'retry' && !isJobsOwn)
      for (const namespace of new Set(entries.map((entry) => entry.namespace)))
        this.#warnWaiting(namespace, outcome.detail);
    if (this.#exportErrors.get(key) === error) return;
    if (this.#exportErrors.size >= MOST_ERRORS) this.#exportErrors.clear();
    if (error) this.#exportErrors.set(key, error);
    else this.#exportErrors.delete(key);
    if (error) log.warn({ collector: collector.url, error }, 'an export failed');
    else log.info({ collector: collector.url }, 'exports succeed again');
    const { policies } = this.#caches;
    for (const namespace of policies.names())
      if (policies.of(namespace)?.destination?.key === key) this.#request(namespace, EXPORT_DELAY_MS);
  }

  /** A namespace that has only the label has no status to show the error in. */
  #warnWaiting(namespace: string, error: string): void {
    const { policies } = this.#caches;
    const object = policies.namespaceObject(namespace);
    if (!object || !this.#isLeading || policies.of(namespace)?.tracer) return;
    const message = `Spans wait, as an export to jobtracer's default collector failed: ${error}`;
    this.#warnings.report('Namespace', object, { reason: 'ExportFailed', message });
  }

  #request(namespace: string, delayMs = DELAY_MS): void {
    if (this.#isLeading) this.#queue.request(namespace, delayMs);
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

  async #reconcile(namespace: string): Promise<void> {
    const { policies, breakers } = this.#caches;
    const policy = policies.of(namespace);
    const object = policies.namespaceObject(namespace);
    const labelled = object && isLabelled(object) ? object : undefined;
    if (labelled && policy && !policy.destination && !policy.problem)
      this.#warnings.report('Namespace', labelled, NO_COLLECTOR);
    const findings = {
      policy,
      isLabelled: labelled !== undefined,
      secretError: await this.#secretError(policy?.destination),
      exportError: this.#exportErrors.get(policy?.destination?.key ?? ''),
      breaker: breakers.of(namespace),
    };
    if (findings.secretError) this.#request(namespace, SECRET_RECHECK_MS);
    // The settings changed while the Secret was read, and that change has asked for its own turn.
    if (policy !== policies.of(namespace)) return;
    for (const tracer of policies.tracersIn(namespace)) {
      const status = statusFor(tracer, findings, new Date());
      if (isDeepStrictEqual(status, tracer.status)) continue;
      await this.#runtime.kube
        .patch(`${pathOf('jobtracers', namespace, tracer.metadata.name)}/status`, { status })
        .catch((error) => {
          if (!hasStatus(error, 404)) throw error;
        });
    }
  }
}
