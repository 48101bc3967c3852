import { randomUUID } from 'node:crypto';

/** From a UUID's two fully random ends, as Node draws those ahead and they cost next to nothing. */
export function randomSpanId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}
