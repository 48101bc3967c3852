// Every label takes its values from a fixed list: no name that a user chose becomes one.
import type { Meter } from '@opentelemetry/api';
import { messageOf } from '../lib/text.ts';
import { log } from './log.ts';

export const RETRY_CAUSES = ['unreachable', 'busy', 'misconfigured', 'too-large', 'refused'] as const;
export const DROP_CAUSES = ['budget', 'refused', 'rejected', 'too-large', 'expired', 'shed'] as const;
export type DropCause = (typeof DROP_CAUSES)[number];
const OMISSION_CAUSES = ['backlog', 'frequent', 'unwatched', 'zone'] as const;
export type OmissionCause = (typeof OMISSION_CAUSES)[number];

const GAUGES = {
  jobtracer_queue_depth: 'Jobs and pods whose spans wait for a collector',
  jobtracer_leader: '1 on the replica that sends spans',
  jobtracer_breakers_open: 'Namespaces where injection has backed off',
  jobtracer_jobtracers_not_ready: 'JobTracers that apply and whose Ready condition is False',
  jobtracer_namespaces_shed: 'Namespaces whose Jobs are not followed, for want of memory',
  jobtracer_cache_bytes: 'The estimated size of the objects held',
  jobtracer_cache_limit_bytes: 'The size of the objects held at which a namespace is shed',
  jobtracer_heap_used_bytes: 'The JavaScript heap in use',
  jobtracer_heap_limit_bytes: 'The size of the heap at which the process would abort',
  jobtracer_certificate_expiry_timestamp_seconds: 'When the serving certificate expires',
};

export function createMetrics(meter: Meter) {
  const counter = (name: string, description: string) => meter.createCounter(name, { description });
  const histogram = (name: string, description: string, explicitBucketBoundaries: number[]) =>
    meter.createHistogram(name, { description, advice: { explicitBucketBoundaries } });

  const sent = counter('jobtracer_spans_sent_total', 'Spans that a collector accepted from the service');
  const dropped = counter('jobtracer_spans_dropped_total', 'Spans that will never be delivered, by cause');
  const retried = counter(
    'jobtracer_spans_retried_total',
    'Spans whose export failed and will be tried again, by cause',
  );
  const rescues = counter('jobtracer_rescues_total', 'Pods whose sidecar was swapped for the pause image');
  const apiErrors = counter('jobtracer_api_errors_total', 'Failed calls to the API server, by operation');
  const watchGaps = counter(
    'jobtracer_watch_gaps_total',
    'Watches of Jobs or pods that expired, and may have missed some',
  );
  const vanished = counter(
    'jobtracer_objects_vanished_total',
    'Unfinished Jobs and pods that left between two watches',
  );
  const abruptTakeovers = counter('jobtracer_abrupt_takeovers_total', 'Takeovers from a leader that did not hand over');
  const sheds = counter('jobtracer_sheds_total', 'Times that a namespace was shed, for want of memory');
  const faults = counter('jobtracer_faults_total', 'Times that the handling of one object threw an error');
  const omitted = counter('jobtracer_verdicts_omitted_total', 'Due times of CronJobs left without a verdict, by cause');
  const held = meter.createObservableGauge('jobtracer_objects_held', { description: 'Objects in memory, by kind' });
  for (const each of [watchGaps, vanished, abruptTakeovers, sheds, faults]) each.add(0);
  // A series that first appears above zero shows no increase, so an alert would miss the first drop.
  for (const cause of DROP_CAUSES) dropped.add(0, { cause });
  for (const cause of OMISSION_CAUSES) omitted.add(0, { cause });
  for (const cause of RETRY_CAUSES) retried.add(0, { cause });
  for (const each of [sent, rescues]) each.add(0);

  return {
    admissions: counter('jobtracer_admissions_total', 'Admission reviews, by result and reason'),
    admissionSeconds: histogram(
      'jobtracer_admission_duration_seconds',
      'Time to answer an admission review',
      [0.0001, 0.00025, 0.001, 0.005, 0.025, 0.1, 0.5, 1, 2],
    ),
    lagSeconds: histogram(
      'jobtracer_export_lag_seconds',
      "Time from a Job's or pod's end to the collector's acceptance of its span",
      [1, 2, 5, 10, 30, 60, 300, 1800],
    ),
    retried,
    sent,
    rescues,
    watchGaps,
    vanished,
    abruptTakeovers,
    sheds,
    held: (kind: string, read: () => number) => held.addCallback((result) => result.observe(read(), { kind })),
    faulted(error: unknown, about: object): void {
      faults.add(1);
      log.error({ ...about, error: messageOf(error) }, 'an object could not be handled');
    },
    drop: (spans: number, cause: DropCause) => dropped.add(spans, { cause }),
    omitVerdicts: (count: number, cause: OmissionCause) => omitted.add(count, { cause }),
    gauge(name: keyof typeof GAUGES, read: () => number): void {
      meter.createObservableGauge(name, { description: GAUGES[name] }).addCallback((result) => result.observe(read()));
    },
    apiFailed(operation: string, error: unknown, about: object = {}): void {
      apiErrors.add(1, { operation });
      log.warn({ operation, ...about, error: messageOf(error) }, 'a call to the API server failed');
    },
  };
}

export type Metrics = ReturnType<typeof createMetrics>;
