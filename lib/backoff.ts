/** The pause after `failures` failures in a row: doubling, capped, and jittered so that many callers spread out. */
export function backoffMs(failures: number, firstMs: number, mostMs: number): number {
  return Math.min(firstMs * 2 ** (failures - 1), mostMs) * (0.75 + Math.random() / 4);
}
