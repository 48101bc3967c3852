// One install with `traceNamespaces` and `defaults`. The cases share its rollout, and one outage.
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { builtCommand } from '../support/command.ts';
import {
  api,
  assertOneTree,
  changeSettings,
  defaultCollector,
  ended,
  isRunning,
  job,
  namespace,
  ofType,
  podOf,
  ref,
  release,
  scaleService,
  sendingTo,
  sidecarOf,
  spanNamed,
  startReceiver,
  traceOf,
  UNTIL_RELEASED,
  untilServiceIsReady,
} from '../support/index.ts';
import { envOf, helm } from '../unit/manifests/render.ts';
import { helmIn } from './steps.ts';

const CLUSTER = { 'k8s.cluster.name': 'prod $$(JOBTRACER_NAMESPACE)' };
const { JOBTRACER_NAMESPACE_SELECTOR, JOBTRACER_DEFAULTS } = envOf(
  await helm({
    traceNamespaces: 'kubernetes.io/metadata.name, tier notin (sandbox)',
    defaults: { attributes: CLUSTER, labels: ['team'], serviceNameFrom: 'Workload', failureLogs: true },
  }),
);
const unlabelled = (t, labels?) => namespace(t, { labelled: false, labels });
const [jobtracer, plain, optedOut, sandbox] = await Promise.all([
  builtCommand(),
  unlabelled(t, { team: 'data' }),
  unlabelled(t, { 'tracepusher/enabled': 'false' }),
  unlabelled(t, { tier: 'sandbox' }),
]);
const explain = async (ns, manifest) =>
  (await jobtracer.json(['explain', '-f', '-', '-n', ns], { input: JSON.stringify(manifest) })).workloads[0];

/** A Job's end is known to the second, so what follows must be in a later one. */
async function pastJob(ns, name) {
  const created = await ended(await ns.run(name));
  await sleep(1000);
  return created;
}

const neverSent = [await pastJob(plain, 'history')];
await changeSettings(t, { JOBTRACER_NAMESPACE_SELECTOR, JOBTRACER_DEFAULTS, JOBTRACER_DRAIN_SECONDS: '0' });
await untilServiceIsReady();

t.test('with the selector and the defaults', async (t) => {
  t.jobs = 6;

  t.test('sidecar and service give a pod one resource, even if a label changes midway', async (t) => {
    const created = await plain.run('report', { script: UNTIL_RELEASED, labels: { team: 'etl', other: 'no' } });
    const pod = await podOf(created, isRunning);
    await api.patch(created, { metadata: { labels: { team: 'moved' } } });
    await release(plain, pod);
    const spans = await traceOf(created);
    const [main] = ofType(spans, 'container');
    t.equal(main.attributes['jobtracer.emitter'], 'sidecar');
    const labels = { 'k8s.namespace.label.team': 'data', 'k8s.job.label.team': 'etl' };
    t.hasStrict(main.resource, { ...CLUSTER, ...labels, 'service.name': 'report' });
    t.notOk('k8s.job.label.other' in main.resource);
    t.strictSame(ofType(spans, 'pod')[0].resource, main.resource);
    t.hasStrict(ofType(spans, 'job')[0].resource, { ...CLUSTER, 'k8s.job.label.team': 'moved' });
  });

  t.test("a chart's pre-install hook, in the namespace that its install creates", async (t) => {
    const name = `hooked-${crypto.randomUUID().slice(0, 8)}`;
    const hook = job('migrate', { annotations: { 'helm.sh/hook': 'pre-install' } });
    t.equal((await explain(name, hook)).reason, 'injected', 'explain foretells it');
    const chart = t.testdir({
      'Chart.yaml': 'apiVersion: v2\nname: app\nversion: 1.0.0\n',
      templates: { 'hook.yaml': JSON.stringify(hook) },
    });
    t.teardown(() => api.delete(ref('v1', 'Namespace', name)));
    await helmIn(name)(['install', 'app', chart, '--create-namespace']);
    const created = await api.read(ref('batch/v1', 'Job', 'migrate', name));
    t.ok(sidecarOf(await podOf(created)));
    t.hasStrict(spanNamed(await traceOf(created), 'migrate', 'job').resource, CLUSTER);
  });

  t.test("a JobTracer's fields win, and it inherits the rest", async (t) => {
    const tracer = { serviceName: 'billing', attributes: { region: 'eu' }, sidecar: 'Never' };
    const ns = await namespace(t, { tracer, labels: { team: 'money' } });
    const { settings } = await explain(ns.name, job('invoice'));
    t.hasStrict(Object.fromEntries(settings.map(({ name, from }) => [name, from])), {
      traced: 'JOBTRACER_NAMESPACE_SELECTOR',
      sidecar: 'JobTracer tracer',
      failureLogs: 'JOBTRACER_DEFAULTS',
      propagate: 'built in',
      'k8s.namespace.label.team': "the namespace's label",
    });
    const created = await ns.run('invoice', { script: 'echo no such table; exit 1' });
    const [main] = ofType(await traceOf(created), 'container');
    t.notOk(sidecarOf(await podOf(created)));
    t.hasStrict(main.resource, {
      ...CLUSTER,
      region: 'eu',
      'service.name': 'billing',
      'k8s.namespace.label.team': 'money',
    });
    t.match(JSON.stringify(main), 'no such table');
  });

  t.test("a CronJob's annotations count, and its Job's win", async (t) => {
    const [receiver, ns] = await Promise.all([
      startReceiver(t),
      namespace(t, { tracer: { serviceNameFrom: 'Namespace' } }),
    ]);
    const resource = (name, value) => ({ [`resource.opentelemetry.io/${name}`]: value });
    const annotations = {
      ...sendingTo(receiver.endpoint).annotations,
      ...resource('a', 'cron'),
      ...resource('b', 'cron'),
    };
    const jobTemplate = { metadata: { annotations: resource('b', 'job') }, spec: job('').spec };
    const spec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate };
    await ns.create({ apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'nightly', annotations }, spec });
    const created = JSON.parse(await ns.kubectl(['create', 'job', 'now', '--from=cronjob/nightly', '-o', 'json']));
    const spans = await traceOf(created, receiver);
    assertOneTree(t, spans);
    for (const type of ['job', 'container'])
      t.hasStrict(ofType(spans, type)[0].resource, { a: 'cron', b: 'job', 'service.name': ns.name }, type);
  });

  t.test('a namespace that opts out, or does not match, is left alone', async (t) => {
    for (const created of await Promise.all([pastJob(optedOut, 'left'), pastJob(sandbox, 'left')])) {
      t.equal((await podOf(created)).metadata.annotations?.['tracepusher/trace-id'], undefined);
      neverSent.push(created);
    }
    t.match((await explain(sandbox.name, job('left'))).why, /does not match the service's selector/);
    await api.patch(optedOut.object, { metadata: { labels: { 'tracepusher/enabled': null } } });
    assertOneTree(t, await traceOf(await optedOut.run('back-in')));
  });
});

t.test('after an outage, the Jobs that ended during it are sent, and still no history', async (t) => {
  await scaleService(0);
  const missed = await Promise.all([plain, optedOut].map((ns) => pastJob(ns, 'during-outage')));
  await scaleService(1);
  for (const created of missed) assertOneTree(t, await traceOf(created));
  for (const created of neverSent) t.strictSame(await defaultCollector.spansOf(created), [], created.metadata.name);
});
