/** Reads HTTP's `Retry-After`, which holds seconds or a date. Nothing, unless it asks for a pause. */
export function parseRetryAfter(header: string | undefined, now: number): number | undefined {
  const ms = /^\d+$/.test(header ?? '') ? Number(header) * 1000 : Date.parse(header ?? '') - now;
  return ms > 0 ? ms : undefined;
}
