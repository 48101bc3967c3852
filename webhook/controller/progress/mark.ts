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
});

export type Mark = z.infer<typeof markSchema>;

/** A mark that was copied from another object, or edited beyond reading, is no mark. */
export function markOn({ metadata }: KubeObject): Mark | undefined {
  const text = metadata.annotations?.[SENT];
  if (!text) return undefined;
  try {
    const mark = markSchema.parse(JSON.parse(text));
    return mark.uid === metadata.uid ? mark : undefined;
  } catch {
    return undefined;
  }
}
