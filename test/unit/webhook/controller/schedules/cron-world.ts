// A world with CronJobs, in which the test plays the CronJob controller.
import { timestamp } from '../../../../../lib/trace/schedules/due-times.ts';
import { isVerdict } from '../../../../support/schedules.ts';
import { newWorld } from '../world.ts';

/** The Job that the controller makes for a due time. */
export function scheduledJob({ metadata: { name, namespace, uid } }, due) {
  const metadata = {
    name: `${name}-${Math.floor(due / 60_000)}`,
    namespace,
    annotations: { 'batch.kubernetes.io/cronjob-scheduled-timestamp': timestamp(due) },
    ownerReferences: [{ apiVersion: 'batch/v1', kind: 'CronJob', name, uid, controller: true }],
  };
  return { metadata, spec: { template: {} } };
}

/** Its clock starts at midnight, and the namespace `team` is traced. */
export function cronWorld() {
  const world = newWorld();
  const { api, clock } = world;
  const began = clock.now();
  const at = (minutes) => began + minutes * 60_000;
  world.trace('team');
  return {
    ...world,
    at,
    until: (minutes) => clock.advance(at(minutes) - clock.now()),
    add: (name, schedule, spec = {}, metadata = {}) =>
      api.put('cronjobs', {
        metadata: { name, namespace: 'team', generation: 1, ...metadata },
        spec: { schedule, ...spec },
      }),
    edit(cronJob, spec) {
      const generation = api.get('cronjobs', cronJob.metadata).metadata.generation + 1;
      const managedFields = [{ time: timestamp(clock.now()), fieldsV1: { 'f:spec': { 'f:schedule': {} } } }];
      api.patch('cronjobs', cronJob, { metadata: { generation, managedFields }, spec });
    },
    /** Starts the run that was due at that minute. */
    run(cronJob, minutes) {
      const job = api.put('jobs', scheduledJob(cronJob, at(minutes)));
      const { name, uid } = job.metadata;
      api.patch('cronjobs', cronJob, { status: { lastScheduleTime: timestamp(at(minutes)), active: [{ name, uid }] } });
      return job;
    },
    complete(cronJob, job) {
      const conditions = [{ type: 'Complete', status: 'True', lastTransitionTime: timestamp(clock.now()) }];
      api.patch('jobs', job, { status: { conditions } });
      api.patch('cronjobs', cronJob, { status: { active: null } });
    },
    /** Such as `missed 10 NotCreated`, with the due time in minutes. */
    verdicts: (name) =>
      world.spans
        .filter((span) => isVerdict(span) && span.name === name)
        .map(({ start, attributes }) => `${attributes.type} ${(start - began) / 60_000} ${attributes.reason}`),
    jobSpan: ({ metadata }) =>
      world.spans.find((span) => span.attributes.type === 'job' && span.traceId === metadata.uid.replaceAll('-', '')),
  };
}
