// The page /metrics/jobs, in Prometheus' text format. The SDK's exporter would build it in one go, on admission's thread.
import { labelText } from './labels.ts';
import { type Counter, type CounterFamily, lastRunFailed, obstacleOf, type Workload } from './workload.ts';

/** Writes one line. One with no value is left out. */
type Sample = (value: number | undefined, labels?: string, suffix?: string) => void;

interface Family {
  type: 'counter' | 'gauge' | 'summary';
  help: string;
  samples(workload: Workload, sample: Sample, isShown: (counter: Counter) => boolean): void;
}

const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);

const gauge = (help: string, samples: Family['samples']): Family => ({ type: 'gauge', help, samples });

const counter = (family: CounterFamily, help: string, type: Family['type'] = 'counter'): Family => ({
  type,
  help,
  samples({ counters }, sample, isShown) {
    for (const each of counters) {
      if (each.family !== family) continue;
      const shown = Number(isShown(each));
      sample(shown * each.sum, each.labels, type === 'summary' ? '_sum' : '');
      if (type === 'summary') sample(shown * each.count, each.labels, '_count');
    }
  },
});

const NO_REASON = labelText({ reason: '' });
/** A reason has been through `reasonLabel`, and so needs no escaping. */
const withReason = (reason: string): string => `,reason="${reason}"`;

export const FAMILIES: Record<string, Family> = {
  jobtracer_workload_runs_total: counter('runs', 'Jobs that have ended, by outcome and root cause'),
  jobtracer_workload_duration_seconds: counter('duration', "Time from a Job's creation to its end", 'summary'),
  jobtracer_workload_wait_seconds_total: counter('wait', 'Time that Jobs and their pods have waited, by kind of wait'),
  jobtracer_workload_late_total: counter('late', 'Due times whose Job was late, by reason'),
  jobtracer_workload_missed_total: counter('missed', 'Due times that got no Job, by reason'),
  jobtracer_workload_running: gauge('Jobs that have not ended and are not suspended', ({ running }, sample) =>
    sample(running),
  ),
  jobtracer_workload_overdue: gauge('Jobs that outlast their expected duration', ({ overdue }, sample) => {
    if (!overdue) return sample(0, NO_REASON);
    for (const [reason, count] of overdue) sample(count, withReason(reason));
  }),
  jobtracer_workload_late: gauge('1 while a due time is late and may still get a Job', ({ schedule }, sample) => {
    if (schedule?.lateReason) sample(1, withReason(schedule.lateReason));
    else if (schedule) sample(0, NO_REASON);
  }),
  jobtracer_workload_last_run_failed: gauge('1 if a Job has failed since the last success', (workload, sample) => {
    if (workload.lastFailure || workload.lastSuccessAt !== undefined) sample(Number(lastRunFailed(workload)));
  }),
  jobtracer_workload_last_duration_seconds: gauge('How long the last run took', ({ lastRun }, sample) =>
    sample(lastRun && seconds(lastRun.end - lastRun.start)),
  ),
  jobtracer_workload_last_success_timestamp_seconds: gauge('When a Job last succeeded', ({ lastSuccessAt }, sample) =>
    sample(seconds(lastSuccessAt)),
  ),
  jobtracer_workload_last_failure_timestamp_seconds: gauge('When a Job last failed', ({ lastFailure }, sample) => {
    if (lastFailure) sample(seconds(lastFailure.at), withReason(lastFailure.reason));
  }),
  jobtracer_workload_next_due_timestamp_seconds: gauge('When the CronJob is next due', ({ schedule }, sample) =>
    sample(seconds(schedule?.nextDueAt)),
  ),
  jobtracer_workload_success_due_timestamp_seconds: gauge('The third due time since a success', (workload, sample) => {
    const at = workload.schedule?.successDueAt;
    if (at !== undefined) sample(seconds(at), withReason(obstacleOf(workload)));
  }),
};

export const WORKLOADS_PER_SLICE = 250;

/** The page, in slices that each take a moment. A counter that is not `isShown` reads 0. */
export function* exposition(workloads: readonly Workload[], isShown: (counter: Counter) => boolean): Generator<string> {
  for (const [name, { type, help, samples }] of Object.entries(FAMILIES)) {
    let text = `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
    let common = '';
    const sample: Sample = (value, labels = '', suffix = '') => {
      if (value !== undefined) text += `${name}${suffix}{${common}${labels}} ${value}\n`;
    };
    for (const [position, workload] of workloads.entries()) {
      common = workload.labels;
      samples(workload, sample, isShown);
      if ((position + 1) % WORKLOADS_PER_SLICE > 0) continue;
      yield text;
      text = '';
    }
    yield text;
  }
}
