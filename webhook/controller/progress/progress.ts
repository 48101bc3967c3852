// How far an object's delivery has got. Marks and the Lease's feed both tell it in this form.
import * as z from 'zod/mini';
import { type AnyRecord, isGone } from '../jobs/records.ts';

export const progressSchema = z.object({
  /** The keys of the stages delivered so far. On a pod, `job` stands for its Job's own span. */
  sent: z.optional(z.array(z.string())),
  /** Nothing is left to send. In a Job's mark this covers its pods. */
  done: z.optional(z.boolean()),
  /** Whether the span budget has room for a pod. A pod with a mark always has. */
  inTrace: z.optional(z.boolean()),
});

export type Progress = z.infer<typeof progressSchema>;

export function progressOf(record: AnyRecord): Progress {
  const own = record.isDone ? [] : [...record.sent];
  const done = record.isDone || undefined;
  if (record.kind === 'job') return { sent: done ? undefined : own.sort(), done };
  // A replica that starts after the Job was deleted knows of it only through its pods.
  if (record.job.sent.has('job') && (!done || isGone(record.job))) own.push('job');
  return { sent: own.length > 0 ? own.sort() : undefined, done, inTrace: record.isInTrace };
}
