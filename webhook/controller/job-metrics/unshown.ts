// A new leader cannot work out verdicts that are delivered already. So one that leaves puts in the Lease those that no
// scraper has been shown, or a miss just before a rollout would raise no alert.
import * as z from 'zod/mini';
import { VERDICT_REASONS } from '../../../lib/trace/schedules/verdict.ts';
import { labelText } from './labels.ts';
import type { Workload } from './workload.ts';

const MOST_BYTES = 32 * 1024;
const TYPES = ['missed', 'late'] as const;

/** A namespace, a workload, a type, a reason, and how many. */
const entrySchema = z.tuple([z.string(), z.string(), z.enum(TYPES), z.enum(VERDICT_REASONS), z.int().check(z.gt(0))]);
type Entry = z.infer<typeof entrySchema>;

const REASON_BY_LABELS = new Map(VERDICT_REASONS.map((reason) => [labelText({ reason }), reason]));

const entriesOf = ({ namespace, name, counters }: Workload, type: Entry[2]): Entry[] =>
  counters.flatMap(({ family, labels, sum, shown }): Entry[] => {
    const reason = family === type && sum > shown && REASON_BY_LABELS.get(labels);
    return reason ? [[namespace, name, type, reason, sum - shown]] : [];
  });

/** Namespaces take turns for the room, each with its misses first. */
export function writeUnshown(workloads: readonly Workload[]): string {
  const entries = TYPES.flatMap((type) => workloads.flatMap((workload) => entriesOf(workload, type)));
  const byNamespace = [...Map.groupBy(entries, ([namespace]) => namespace).values()];
  const turns = byNamespace.flatMap((own) => own.map((entry, turn) => ({ entry, turn })));
  const kept: Entry[] = [];
  let bytes = 1;
  for (const { entry } of turns.sort((a, b) => a.turn - b.turn)) {
    bytes += Buffer.byteLength(JSON.stringify(entry)) + 1;
    if (bytes > MOST_BYTES) break;
    kept.push(entry);
  }
  return JSON.stringify(kept);
}

export function readUnshown(text = '[]'): Entry[] {
  try {
    return z.array(entrySchema).parse(JSON.parse(text));
  } catch {
    return [];
  }
}
