// Objects of the largest sizes that the API server takes, by their name.
import { ref } from './api.ts';
import { job, jobTracer } from './jobs.ts';

const annotated = (object, name = 'example.com/notes') => ({
  ...object,
  metadata: { ...object.metadata, annotations: { [name]: 'x'.repeat(250_000) } },
});

/** The Events are about `subject`, a pod. */
export const LARGE_OBJECTS = {
  Jobs: (name) => annotated(job(name, { spec: { suspend: true } }), 'resource.opentelemetry.io/notes'),
  Events: (name, { metadata: { namespace, uid, name: about } }) => ({
    ...ref('v1', 'Event', name),
    involvedObject: { kind: 'Pod', namespace, name: about, uid },
    type: 'Warning',
    reason: 'Verbose',
    message: 'x'.repeat(1_000_000),
  }),
  LimitRanges: (name) => annotated({ ...ref('v1', 'LimitRange', name), spec: { limits: [] } }),
  JobTracers: (name) => annotated(jobTracer({}, name)),
};

/** The most that the cache keeps of a Job: every resource attribute, at full length, with two bytes a character. */
export function heaviestJob(name) {
  const attribute = (_, index) => [`resource.opentelemetry.io/a${index}`, '€'.padEnd(1024, 'x')];
  const annotations = Object.fromEntries(Array.from({ length: 67 }, attribute));
  return job(name, { annotations, template: { annotations }, spec: { suspend: true, managedBy: 'example.com/none' } });
}
