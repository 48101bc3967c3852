import { hash } from 'node:crypto';
import { pathOf } from '../../../lib/kube/client.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import { log } from '../../log.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';

const MOST_REMEMBERED = 5000;
// The API server deletes an Event after an hour, and the problem may last longer.
const REMEMBERED_MS = 15 * 60_000;
const API_VERSIONS = { Job: 'batch/v1', Namespace: 'v1' };

function eventFor(kind: keyof typeof API_VERSIONS, { metadata }: KubeObject, { reason, message }: Problem) {
  // A namespace's Event goes into that namespace, where its users look.
  const { name, namespace = name, uid } = metadata;
  const now = new Date().toISOString();
  return {
    // The same problem gets the same name, so a new leader does not report it again.
    metadata: { namespace, name: `jobtracer.${hash('sha256', `${uid} ${reason} ${message}`).slice(0, 24)}` },
    involvedObject: { apiVersion: API_VERSIONS[kind], kind, namespace, name, uid },
    type: 'Warning',
    reason,
    message,
    source: { component: 'jobtracer' },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
}

/** Tells users what is wrong where they will look: in an Event, or in the log if the service writes nothing. */
export class Warnings {
  readonly #runtime: Runtime;
  readonly #reported = new Map<string, number>();
  readonly #queue: WorkQueue<ReturnType<typeof eventFor>>;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#queue = new WorkQueue({
      concurrency: 2,
      async reconcile(event) {
        await runtime.kube.write('POST', pathOf('events', event.metadata.namespace), event).catch((error) => {
          // It is there already, or its namespace is going. Asking again would change neither.
          if (!hasStatus(error, 403, 404, 409, 422)) throw error;
        });
      },
      onError: (error) => runtime.metrics.apiFailed('event', error),
    });
  }

  report(kind: keyof typeof API_VERSIONS, object: KubeObject, problem: Problem): void {
    const event = eventFor(kind, object, problem);
    if ((this.#reported.get(event.metadata.name) ?? 0) > Date.now() - REMEMBERED_MS) return;
    if (this.#reported.size >= MOST_REMEMBERED) this.#reported.clear();
    this.#reported.set(event.metadata.name, Date.now());
    if (this.#runtime.settings.onlyNamespace)
      log.warn({ job: object.metadata.name, reason: problem.reason }, problem.message);
    else this.#queue.request(event);
  }
}
