import { randomUUID } from 'node:crypto';

/** Uses a UUID's first and last 8 digits, which are fully random. Node buffers entropy for UUIDs, so this is fast. */
export function randomSpanId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}
