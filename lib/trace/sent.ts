// The keys of the stages that have been delivered of one Job or pod.
//
// A Job can have any number of some stages. Their keys end in a time, and they are sent in that order, so the latest
// key of such a series stands for all earlier ones. That keeps a mark small however long its Job runs.

export type Series = 'gap' | 'running' | 'suspended';

const IN_SERIES = /^(gap|running|suspended)\/(\d{1,12})$/;

export const seriesKey = (series: Series, time: number): string => `${series}/${Math.floor(time / 1000)}`;

/** The time in the latest key of a series, or 0. */
export function sentUntil(sent: Iterable<string>, series: string): number {
  let until = 0;
  for (const key of sent) {
    const [, name, seconds] = IN_SERIES.exec(key) ?? [];
    if (name === series) until = Math.max(until, Number(seconds) * 1000);
  }
  return until;
}

export function hasSent(sent: ReadonlySet<string>, key: string): boolean {
  if (sent.has(key)) return true;
  const [, series, seconds] = IN_SERIES.exec(key) ?? [];
  return series !== undefined && Number(seconds) * 1000 <= sentUntil(sent, series);
}

/** Changes `sent` in place. */
export function addSent(sent: Set<string>, key: string): void {
  if (hasSent(sent, key)) return;
  const [, series] = IN_SERIES.exec(key) ?? [];
  if (series) for (const earlier of sent) if (earlier.startsWith(`${series}/`)) sent.delete(earlier);
  sent.add(key);
}
