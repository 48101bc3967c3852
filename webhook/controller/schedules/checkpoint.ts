// A CronJob is never written to, so the Lease tells how far verdicts have got. They are settled in order of time,
// which lets one time stand for all CronJobs, with another for each namespace whose collector is behind.
import * as z from 'zod/mini';
import type { ScheduleRecord } from './records.ts';

export interface Checkpoint {
  /** Every verdict up to here is settled. */
  settled: number;
  /** Every verdict up to here is delivered, but in the namespaces that are `behind`. */
  delivered: number;
  behind: ReadonlyMap<string, number>;
}

// At most 16 KiB of the Lease.
const MOST_BEHIND = 200;

const schema = z.object({
  settled: z.number(),
  delivered: z.number(),
  behind: z.array(z.tuple([z.string(), z.number()])),
});

export const checkpointAt = (time: number): Checkpoint => ({ settled: time, delivered: time, behind: new Map() });

export const deliveredIn = ({ behind, delivered }: Checkpoint, namespace: string): number =>
  behind.get(namespace) ?? delivered;

export const writeCheckpoint = (checkpoint: Checkpoint): string =>
  JSON.stringify({ ...checkpoint, behind: [...checkpoint.behind] });

export function readCheckpoint(text: string | undefined): Checkpoint | undefined {
  try {
    const read = schema.parse(JSON.parse(text ?? ''));
    return { ...read, behind: new Map(read.behind) };
  } catch {
    return undefined;
  }
}

/** With too many namespaces behind, all others count as being as far as the first that is left out. */
export function checkpointOf(settled: number, owing: ScheduleRecord[]): Checkpoint {
  const all = new Map<string, number>();
  for (const { cronJob, pending } of owing) {
    const { namespace } = cronJob.metadata;
    const delivered = Math.min(...pending.map(({ at }) => at - 1), all.get(namespace) ?? settled);
    if (delivered < settled) all.set(namespace, delivered);
  }
  const oldest = [...all].sort(([, a], [, b]) => a - b);
  return { settled, delivered: oldest[MOST_BEHIND]?.[1] ?? settled, behind: new Map(oldest.slice(0, MOST_BEHIND)) };
}
