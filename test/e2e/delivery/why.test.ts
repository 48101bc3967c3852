// "Why is there no trace?"
import t from 'tap';
import { parseAddress } from '../../../webhook/policy/address.ts';
import { BAD_ADDRESSES, GOOD_ADDRESSES } from '../../support/addresses.ts';
import {
  api,
  assertOneTree,
  defaultCollector,
  ended,
  jobTracer,
  namespace,
  readProjectFile,
  recordedKubelet,
  sendingTo,
  startReceiver,
  traceOf,
  until,
} from '../../support/index.ts';
import { metric, metricsTexts, tenant, untilCondition, untilWarning, warningsIn } from './tenant.ts';

t.jobs = 6;
const kubelet = await recordedKubelet(t);

t.test('kubectl get jt shows which JobTracer applies, and where it sends', async (t) => {
  const ns = await namespace(t, { tracer: { collectorEndpoint: 'otel:4317' } });
  const younger = await ns.create(jobTracer({}, 'younger'));
  await untilCondition(ns.tracer, 'Tracing');
  await untilCondition(younger, 'Superseded', /older JobTracer tracer applies/);
  const table = await ns.kubectl(['get', 'jt']);
  t.match(table, new RegExp(`^tracer +True +Tracing +http://otel.${ns.name}.svc:4317 `, 'm'));
  t.match(table, /^younger +False +Superseded +\w+$/m);

  await api.delete(ns.tracer);
  await untilCondition(younger, 'NamedCollectorsOnly');
  await api.patch(ns.object, { metadata: { labels: { 'tracepusher/enabled': 'true' } } });
  await untilCondition(younger, 'Tracing');
  t.equal((await api.read(younger)).status.endpoint, `${defaultCollector.endpoint}/v1/traces`);
  await api.patch(younger, { spec: { sidecar: 'Never' } });
  await untilCondition(younger, 'SidecarNever', /./, 'Injecting');
});

t.test('a loopback address is refused, in a JobTracer and on a Job, and the Job runs', async (t) => {
  const receiver = await startReceiver(t, { host: '127.0.0.1' });
  const ns = await tenant(t, kubelet, { tracer: receiver.tracer });
  await untilCondition(ns.tracer, 'InvalidEndpoint', /loopback/);
  const job = await ns.record('local', sendingTo(`localhost:${receiver.port}`));
  t.match((await untilWarning(job, 'InvalidCollector')).message, /loopback/);
  t.equal((await ended(job)).status.succeeded, 1);
  t.match(await ns.kubectl(['describe', 'job', 'local']), /Warning +InvalidCollector .* jobtracer /);
});

t.test('the CRD takes every address that the service can use, and the service explains the rest', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const path = `/apis/tracers.tracepusher.github.io/v1/namespaces/${ns.name}/jobtracers?dryRun=All`;
  const refusalOf = (collectorEndpoint) =>
    api.request('POST', path, jobTracer({ collectorEndpoint })).then(
      () => undefined,
      ({ message }) => message,
    );
  for (const address of [...Object.keys(GOOD_ADDRESSES), ...Object.values(BAD_ADDRESSES).flat()]) {
    const refusal = await refusalOf(address);
    const { problem } = parseAddress(address, { namespace: ns.name });
    t.ok(!refusal || problem, `${address.trim().slice(0, 40)}: ${refusal ? 'refused' : 'stored'}`);
  }
});

t.test('the metrics follow a Job, hold no name of a tenant, and are those in the manual', async (t) => {
  const series = [
    'jobtracer_admissions_total{result="injected",reason="injected"}',
    'jobtracer_admission_duration_seconds_count',
    'jobtracer_spans_sent_total',
    'jobtracer_export_lag_seconds_count',
  ];
  const before = await Promise.all(series.map(metric));
  const ns = await tenant(t, kubelet, { prefix: 'tenantname' });
  assertOneTree(t, await traceOf(await ns.record('tenantname')));
  for (const [index, name] of series.entries()) t.ok((await metric(name)) > before[index], name);
  await until('one leader', async () => (await metric('jobtracer_leader')) === 1);
  t.strictSame(await warningsIn(ns.name), [], 'a Job that goes well gets no Event');

  const text = (await metricsTexts()).join('\n');
  const manual = readProjectFile('docs/monitoring.md');
  const served = [...text.matchAll(/^# TYPE (\S+)/gm)].map(([, name]) => name);
  t.notMatch(text, /tenantname/);
  t.strictSame(
    served.filter((name) => !manual.includes(`\`${name}\``)),
    [],
  );
});
