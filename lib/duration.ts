const MILLISECONDS: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
  d: 86_400_000,
};
const PART = /(\d{1,12}(?:\.\d{1,12})?)(ns|us|µs|ms|s|m|h|d)/gy;

/** The milliseconds in a duration as Go and kubectl write it, such as `1h30m` or `1.5s`. `d` is 24 hours. */
export function parseDuration(text: string): number | undefined {
  let [total, length] = [0, 0];
  for (const [part, amount, unit = ''] of text.matchAll(PART)) {
    total += Number(amount) * (MILLISECONDS[unit] ?? 0);
    length += part.length;
  }
  return length > 0 && length === text.length ? total : undefined;
}
