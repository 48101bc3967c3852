import { pathOf } from '../../../lib/kube/client.ts';
import { SENT, TRACE_ID } from '../../../lib/kube/names.ts';
import type { KubeObject, StringMap } from '../../../lib/kube/objects.ts';
import { hasStatus } from '../../../lib/kube/request.ts';
import { traceIdIn } from '../../../lib/trace/context.ts';
import { formatTraceparent } from '../../../lib/trace/ids.ts';
import { parentOf } from '../../policy/job-annotations.ts';
import type { Runtime } from '../../runtime.ts';
import { WorkQueue } from '../../work-queue.ts';
import { type Entry, isGone, type JobEntry, type PodEntry } from '../jobs/records.ts';
import type { Mark } from './mark.ts';

// Each mark is a write. A short wait lets a Job's final mark stand for its pods' marks, and a long one spares a
// running pod a mark for its waits. Meanwhile the bulletin keeps the standbys informed.
const ENDED_DELAY_MS = 10_000;
const RUNNING_DELAY_MS = 10 * 60_000;
// When Jobs end close together, the API server is busy with those endings, and their marks would slow the rest.
const BURST_GAP_MS = 100;
const BURST_DELAY_MS = 3000;

const objectOf = (entry: Entry): KubeObject | undefined =>
  entry.kind === 'job' ? entry.history?.job : entry.history.pod;

/** A held Job is marked too, so that it is not taken for history if its JobTracer is replaced. */
function jobAnnotations({ uid, history, route, isDone, sent }: JobEntry): StringMap | undefined {
  if (!history || route === undefined || route === 'untraced') return undefined;
  const parent = parentOf(history.job, []);
  const progress = isDone ? { done: true } : { sent: [...sent].sort() };
  const mark: Mark = { v: 1, uid, parent: parent && formatTraceparent(parent), ...progress };
  return { [TRACE_ID]: traceIdIn({ parent, job: { uid } }), [SENT]: JSON.stringify(mark) };
}

function podAnnotations({ uid, owner, sent, isDone, isInTrace }: PodEntry): StringMap | undefined {
  const isCovered = owner.isMarkedDone || (owner.isDone && !isGone(owner));
  if (isCovered || !(isDone ? isInTrace : sent.size > 0)) return undefined;
  const keys = [...(isDone ? [] : sent), ...(owner.sent.has('job') && !isDone ? ['job'] : [])];
  const mark: Mark = { v: 1, uid, ...(isDone ? { done: true } : { sent: keys.sort() }) };
  return { [SENT]: JSON.stringify(mark) };
}

function wanted(entry: Entry): StringMap | undefined {
  if (entry.isMarkedDone || isGone(entry)) return undefined;
  const annotations = entry.kind === 'job' ? jobAnnotations(entry) : podAnnotations(entry);
  return annotations?.[SENT] === objectOf(entry)?.metadata.annotations?.[SENT] ? undefined : annotations;
}

function delayFor(entry: Entry): number {
  if (entry.kind === 'job')
    return entry.isDone || (entry.sent.size === 0 && entry.endSeenAt === undefined) ? 0 : ENDED_DELAY_MS;
  const isRare = (key: string) => key === 'stalled' || key.startsWith('run/');
  return entry.isDone || isGone(entry.owner) || [...entry.sent].some(isRare) ? ENDED_DELAY_MS : RUNNING_DELAY_MS;
}

/** Records on each object what has been delivered of it, so that the next leader sends only the rest. */
export class Marker {
  readonly #runtime: Runtime;
  readonly #queue: WorkQueue<Entry>;
  /** The watch shows a write a little later than its answer does. */
  readonly #written = new WeakMap<Entry, string | undefined>();
  #lastDone = { uid: '', at: 0, delayMs: 0 };

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    this.#queue = new WorkQueue({
      concurrency: 8,
      reconcile: (entry) => this.#write(entry),
      onError: (error, { namespace, uid }) => runtime.metrics.apiFailed('mark', error, { namespace, uid }),
    });
  }

  consider(entry: Entry): void {
    if (wanted(entry)) this.#queue.request(entry, delayFor(entry) || this.#burstDelay(entry));
    else if (entry.isDone || isGone(entry)) this.#queue.cancel(entry);
  }

  flush(): Promise<void> {
    return this.#queue.flush();
  }

  stop(): void {
    this.#queue.cancelAll();
  }

  #burstDelay(entry: Entry): number {
    if (!entry.isDone) return 0;
    const { uid, at, delayMs } = this.#lastDone;
    if (uid === entry.uid) return delayMs;
    this.#lastDone = { uid: entry.uid, at: Date.now(), delayMs: Date.now() - at < BURST_GAP_MS ? BURST_DELAY_MS : 0 };
    return this.#lastDone.delayMs;
  }

  async #write(entry: Entry): Promise<void> {
    const annotations = wanted(entry);
    const object = objectOf(entry);
    if (!annotations || !object || this.#written.get(entry) === annotations[SENT]) return;
    const { namespace, name, uid } = object.metadata;
    try {
      // With the UID, the patch cannot land on a new object of the same name.
      await this.#runtime.kube.patch(pathOf(entry.kind === 'job' ? 'jobs' : 'pods', namespace, name), {
        metadata: { uid, annotations },
      });
    } catch (error) {
      // It is gone, or it was replaced, which is a conflict or an invalid change of the UID.
      const isReplaced = hasStatus(error, 409, 422) && /\buid\b/i.test(String(error));
      if (!hasStatus(error, 404) && !isReplaced) throw error;
    }
    this.#written.set(entry, annotations[SENT]);
  }
}
