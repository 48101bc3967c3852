// What an object's mark should say, and how soon.
import { SENT, TRACE_ID } from '../../../lib/kube/names.ts';
import type { StringMap } from '../../../lib/kube/objects.ts';
import { traceIdIn } from '../../../lib/trace/context.ts';
import { formatTraceparent } from '../../../lib/trace/ids.ts';
import { parentOf } from '../../policy/job-annotations.ts';
import { type AnyRecord, isGone, type JobRecord, objectOf, type PodRecord } from '../jobs/records.ts';
import type { Mark } from './mark.ts';
import { progressOf } from './progress.ts';

// Each mark is a write. A short wait lets a Job's final mark stand for its pods' marks, and a long one spares a
// running pod a mark for its waits. Meanwhile the Lease's feed keeps the standbys informed.
const ENDED_DELAY_MS = 10_000;
const RUNNING_DELAY_MS = 10 * 60_000;

/** A held Job is marked too, so that it is not taken for history if its JobTracer is replaced. */
function jobAnnotations(record: JobRecord): StringMap | undefined {
  const { uid, history, route } = record;
  if (!history || route === undefined || route === 'untraced') return undefined;
  const parent = parentOf(history.job, []);
  const given = parent && formatTraceparent(parent);
  const mark: Mark = { v: 1, uid, parent: given, ...progressOf(record), counted: record.countedAs };
  return { [TRACE_ID]: traceIdIn({ parent, job: { uid } }), [SENT]: JSON.stringify(mark) };
}

function podAnnotations(record: PodRecord): StringMap | undefined {
  const { uid, job, sent, isDone, isInTrace } = record;
  const isCovered = job.isMarkedDone || (job.isDone && !isGone(job));
  if (isCovered || !(isDone ? isInTrace : sent.size > 0)) return undefined;
  const mark: Mark = { v: 1, uid, ...progressOf(record), inTrace: undefined };
  return { [SENT]: JSON.stringify(mark) };
}

/** The annotations to write, unless the object has them. */
export function wantedMark(record: AnyRecord): StringMap | undefined {
  if (record.isMarkedDone || isGone(record)) return undefined;
  const annotations = record.kind === 'job' ? jobAnnotations(record) : podAnnotations(record);
  return annotations?.[SENT] === objectOf(record)?.metadata.annotations?.[SENT] ? undefined : annotations;
}

const isRare = (key: string): boolean => key === 'stalled' || key.startsWith('run/');

/** Nothing, if no mark is wanted. */
export function markDelayMs(record: AnyRecord): number | undefined {
  if (!wantedMark(record)) return undefined;
  const { isDone, sent } = record;
  if (record.kind === 'job') return isDone || (sent.size === 0 && record.endSeenAt === undefined) ? 0 : ENDED_DELAY_MS;
  return isDone || isGone(record.job) || sent.values().some(isRare) ? ENDED_DELAY_MS : RUNNING_DELAY_MS;
}
