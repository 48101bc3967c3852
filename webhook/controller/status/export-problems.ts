// What users are told of an export.
import type { Outcome } from '../../../lib/otlp/outcome.ts';
import type { Destination } from '../../policy/destination.ts';
import type { Problem } from '../../policy/job-annotations.ts';

export function errorIn(outcome: Outcome): string | undefined {
  if (outcome.kind !== 'accepted') return outcome.detail;
  return outcome.rejected > 0 ? 'the collector rejected some of the spans' : undefined;
}

/** For the Jobs in the export. A loss always gets an Event, as the next good export clears it from the conditions. */
export function exportProblem({ isJobsOwn }: Destination, outcome: Outcome): Problem | undefined {
  const error = errorIn(outcome);
  if (!error) return undefined;
  if (outcome.kind !== 'retry')
    return { reason: 'SpansDropped', message: `An export with this Job's spans failed for good: ${error}` };
  return isJobsOwn
    ? { reason: 'ExportFailed', message: `Spans wait, as an export to tracepusher/collector failed: ${error}` }
    : undefined;
}
