import t from 'tap';
import { trimJob, trimOwner } from '../../../../webhook/cache/trim.ts';
import { jobTracing } from '../../../../webhook/policy/job-tracing.ts';
import { policyFor } from '../controller/jobs/planning.ts';
import { finishedJob } from '../controller/objects.ts';

const IGNORE = 'tracepusher/ignore';
const COLLECTOR = 'tracepusher/collector';
const attributes = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`resource.opentelemetry.io/${name}`, value]));

function tracingWith(onCronJob, onJob = {}) {
  const { job } = finishedJob();
  job.metadata.annotations = onJob;
  return jobTracing(trimJob(job), [trimOwner({ metadata: { annotations: onCronJob } })], policyFor());
}

t.test("a CronJob's annotations count for its Job", async (t) => {
  const tracing = tracingWith({ [COLLECTOR]: 'cron.example', ...attributes({ team: 'data' }) });
  t.match(tracing.destination.collector.url, 'cron.example');
  t.equal(tracing.namedCollector, 'cron.example', 'and its pods carry the address');
  t.equal(tracing.context.resource.team, 'data');
  const timed = tracingWith({ 'tracepusher/name': 'nightly', 'tracepusher/expected-duration': '90s' });
  t.strictSame([timed.context.workload, timed.expectedDuration.ms], ['nightly', 90_000]);
  t.equal(tracingWith({ [IGNORE]: 'true' }).reason, 'ignored');
  t.equal(tracingWith({ [COLLECTOR]: '' }).reason, 'ignored');
  t.equal(tracingWith({ [COLLECTOR]: 'ftp://cron.example' }).problems[0].reason, 'InvalidCollector');
});

t.test("the Job's own win", async (t) => {
  const tracing = tracingWith(
    { [IGNORE]: 'true', [COLLECTOR]: 'cron.example', ...attributes({ team: 'data', tier: 'gold' }) },
    { [IGNORE]: 'false', [COLLECTOR]: 'job.example', ...attributes({ team: 'web' }) },
  );
  t.match(tracing.destination.collector.url, 'job.example');
  t.has(tracing.context.resource, { team: 'web', tier: 'gold' });
  const many = attributes(Object.fromEntries(Array.from({ length: 64 }, (_, index) => [`key-${index}`, 'value'])));
  t.equal(tracingWith(many, attributes({ team: 'web' })).context.resource.team, 'web', 'also at the limit');
});

t.test('a traceparent is not inherited', async (t) => {
  const annotations = { 'tracepusher/traceparent': `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01` };
  t.equal(tracingWith(annotations).context.parent, undefined);
  t.ok(tracingWith({}, annotations).context.parent);
});
