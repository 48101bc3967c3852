// Runs inside the cluster: three unchanged Jobs and a CronJob, and what reached the collectors.
import { styleText } from 'node:util';
import { waterfall } from '../../cli/waterfall.ts';
import { defaultCollector } from '../support/default-collector.ts';
import { container, cronJob, ended, endingOf, outOfMemory, podOf, sidecarOf } from '../support/jobs.ts';
import { namespace } from '../support/namespace.ts';
import { startReceiver } from '../support/receiver.ts';
import { refuseJobs, untilVerdict } from '../support/schedules.ts';
import { exposeOnNode } from '../support/service.ts';
import { ofType, traceOf } from '../support/traces.ts';

const colour = Boolean(process.stdout.isTTY && process.stdout.hasColors());
const width = Math.min(process.stdout.columns || 100, 120);
const fullName = ({ metadata }) => `${metadata.namespace}/${metadata.name}`;
const heading = (text) => console.log(`\n${styleText('bold', text)}`);

function showTrace(job, spans) {
  heading(`${fullName(job)}: trace ${spans[0].traceId}`);
  console.log(waterfall(spans, { width, colour }));
  const senders = ofType(spans, 'container').map(
    (span) => `${span.name} by the ${span.attributes['jobtracer.emitter']}`,
  );
  console.log(styleText('dim', `Container spans sent: ${senders.join(', ')}`));
}

async function showIgnored(job) {
  const [spans, pod] = await Promise.all([defaultCollector.spansOf(job), podOf(job)]);
  heading(`${fullName(job)}: opted out with tracepusher/ignore`);
  console.log(`${spans.length} spans, and its pod has ${sidecarOf(pod) ? 'a' : 'no'} sidecar.`);
}

/** Gives a function that shows what was said of the CronJob's first run. */
async function startRefusedBackup(scope) {
  const receiver = await startReceiver(scope);
  const ns = await namespace(scope, { prefix: 'backups', tracer: receiver.tracer });
  await refuseJobs(ns);
  const backup = await ns.create(cronJob('backup', '@every 1s'));
  return async () => {
    const { error } = await untilVerdict(receiver, backup);
    heading(`${fullName(backup)}: a CronJob whose run was missed`);
    console.log(error);
  };
}

async function tour(scope) {
  const showMissed = await startRefusedBackup(scope);
  heading('Turning tracing on');
  const reports = await namespace(scope, { prefix: 'reports' });
  console.log(`${reports.name} has the label tracepusher/enabled=true: OTLP/HTTP to the default collector`);
  const receiver = await startReceiver(scope, { protocol: 'grpc' });
  const host = await exposeOnNode(reports.name, 'tempo', { 4317: receiver.port });
  const analytics = await namespace(scope, {
    prefix: 'analytics',
    tracer: { collectorEndpoint: `http://${host}:4317` },
  });
  console.log(`${analytics.name} has a JobTracer: OTLP/gRPC to ${host}:4317`);

  heading('Running three Jobs');
  const jobs = await Promise.all([
    reports.run('nightly-report', { containers: [container('render', 'sleep 4'), container('upload', 'sleep 2')] }),
    analytics.run('train-model', {
      initContainers: [container('fetch-data', 'sleep 2')],
      containers: [outOfMemory('train')],
    }),
    reports.run('housekeeping', { annotations: { 'tracepusher/ignore': 'true' } }),
  ]);
  await Promise.all(jobs.map(async (job) => console.log(`${fullName(job)}: ${endingOf(await ended(job)).type}`)));

  const [report, training, housekeeping] = jobs;
  showTrace(report, await traceOf(report));
  showTrace(training, await traceOf(training, receiver));
  await showIgnored(housekeeping);
  await showMissed();
}

const cleanups = [];
try {
  await tour({ teardown: (cleanup) => cleanups.push(cleanup) });
} finally {
  heading('Cleaning up');
  for (const cleanup of cleanups.reverse()) await cleanup();
}
