import { hash } from 'node:crypto';
import { BoundedMap } from '../../../lib/bounded-map.ts';
import { pathOf } from '../../../lib/kube/client.ts';
import type { Metadata } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import { sizeOf } from '../../cache/size.ts';
import { log } from '../../log.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import type { Runtime } from '../../runtime.ts';
import type { WorkQueue } from '../../work-queue.ts';
import { writeQueue } from '../../write-queue.ts';

type Subject = Pick<Metadata, 'name'> & Partial<Metadata>;
type Warning = ReturnType<typeof eventFor>;

const REPORTED_BYTES = 2 * 1024 * 1024;
const UNWRITTEN_BYTES = 4 * 1024 * 1024;
// The API server deletes an Event after an hour, and the problem may last longer.
const REMEMBERED_MS = 15 * 60_000;
const API_VERSIONS = { Job: 'batch/v1', Namespace: 'v1' };

function eventFor(eventName: string, kind: keyof typeof API_VERSIONS, subject: Subject, problem: Problem, now: number) {
  // A namespace's Event goes into that namespace, where its users look.
  const { name, namespace = name, uid } = subject;
  const time = new Date(now).toISOString();
  return {
    metadata: { namespace, name: eventName },
    involvedObject: { apiVersion: API_VERSIONS[kind], kind, namespace, name, uid },
    type: 'Warning',
    ...problem,
    source: { component: 'jobtracer' },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
}

/** Tells users what is wrong where they will look: in an Event, or in the log if the service writes nothing. */
export class Warnings {
  readonly #runtime: Runtime;
  readonly #reportedAt = new BoundedMap<number>(REPORTED_BYTES);
  readonly #unwritten = new BoundedMap<Warning>(UNWRITTEN_BYTES, sizeOf);
  readonly #queue: WorkQueue;

  constructor(runtime: Runtime, signal: AbortSignal) {
    this.#runtime = runtime;
    this.#queue = writeQueue(runtime, {
      operation: 'event',
      signal,
      concurrency: 2,
      namespaceOf: (name) => this.#unwritten.get(name)?.metadata.namespace,
      write: (name) => this.#write(this.#unwritten.get(name) as Warning),
    });
  }

  report(kind: keyof typeof API_VERSIONS, subject: Subject, problem: Problem): void {
    const { clock, settings } = this.#runtime;
    const now = clock.now();
    // The same problem gets the same name, so a new leader does not report it again.
    const name = `jobtracer.${hash('sha256', `${subject.uid ?? subject.name} ${problem.reason} ${problem.message}`).slice(0, 24)}`;
    if (now - (this.#reportedAt.get(name) ?? Number.NEGATIVE_INFINITY) < REMEMBERED_MS) return;
    this.#reportedAt.set(name, now);
    if (settings.onlyNamespace) log.warn({ job: subject.name, reason: problem.reason }, problem.message);
    else {
      this.#unwritten.set(name, eventFor(name, kind, subject, problem, now));
      this.#queue.add(name);
    }
  }

  async #write(event: Warning): Promise<void> {
    await this.#runtime.kube.write('POST', pathOf('events', event.metadata.namespace), event).catch((error) => {
      // It is there already, or its namespace is going. Asking again would change neither.
      if (!hasStatus(error, 403, 404, 409, 422)) throw error;
    });
    this.#unwritten.delete(event.metadata.name);
  }
}
