import * as z from 'zod/mini';
import { SENT } from '../../../lib/kube/names.ts';
import type { KubeObject } from '../../../lib/kube/objects.ts';
import { progressSchema } from './progress.ts';

/** What the service has delivered of a Job or a pod, kept in an annotation on it. */
const markSchema = z.extend(progressSchema, {
  v: z.literal(1),
  uid: z.string(),
  /** On a Job: the traceparent that it had when its trace ID was given. */
  parent: z.optional(z.string()),
  /** On a Job that the job metrics have counted: its root cause, which is empty for a success. */
  counted: z.optional(z.string()),
});

export type Mark = z.infer<typeof markSchema>;

function parse(text: string, uid: string): Mark | undefined {
  try {
    const mark = markSchema.parse(JSON.parse(text));
    return mark.uid === uid ? mark : undefined;
  } catch {
    return undefined;
  }
}

// The store, the route and the next mark each ask for an object's mark, one right after the other.
let last: { text: string; uid: string; mark: Mark | undefined } | undefined;

/** A mark that was copied from another object, or edited beyond reading, is no mark. */
export function markOn({ metadata: { annotations, uid } }: KubeObject): Mark | undefined {
  const text = annotations?.[SENT];
  if (!text) return undefined;
  if (last?.text !== text || last.uid !== uid) last = { text, uid, mark: parse(text, uid) };
  return last.mark;
}
