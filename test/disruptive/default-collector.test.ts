import { randomUUID } from 'node:crypto';
import t from 'tap';
import { tenant, untilCondition, untilWarning } from '../e2e/delivery/tenant.ts';
import {
  api,
  assertOneTree,
  DEPLOYMENT,
  jobTracer,
  NODE_IP,
  recordedKubelet,
  ref,
  restoreServiceAfter,
  SYSTEM_NAMESPACE,
  sendingTo,
  serviceLogs,
  startReceiver,
  traceOf,
  until,
  untilServiceIsReady,
} from '../support/index.ts';

const key = randomUUID();
const kubelet = await recordedKubelet(t);
const receiver = await startReceiver(t, { protocol: 'grpc', tls: true });
const allowed = await startReceiver(t);
const trust = await api.create({
  ...ref('v1', 'ConfigMap', `ca-${key}`.slice(0, 11), SYSTEM_NAMESPACE),
  data: { 'ca.crt': receiver.ca },
});
t.teardown(() => api.delete(trust));
await restoreServiceAfter(t);
const { spec: shipped } = await api.read(DEPLOYMENT);

/** Replaces both replicas at once, with no default collector but what `variables` name. */
async function restartWith(variables) {
  const spec = { ...structuredClone(shipped), strategy: { type: 'Recreate' } };
  const { containers, volumes } = spec.template.spec;
  const added = Object.entries({ JOBTRACER_DRAIN_SECONDS: '0', ...variables }).map(([name, value]) => ({
    name,
    value,
  }));
  containers[0].env = [...containers[0].env.filter(({ name }) => !name.startsWith('OTEL_')), ...added];
  containers[0].volumeMounts.push({ name: 'trust', mountPath: '/trust' });
  volumes.push({ name: 'trust', configMap: { name: trust.metadata.name } });
  await api.patch(DEPLOYMENT, [{ op: 'replace', path: '/spec', value: spec }]);
  await untilServiceIsReady();
}

t.test('a labelled namespace with no collector is told so', async (t) => {
  await restartWith({});
  const ns = await tenant(t, kubelet);
  t.match(await untilWarning(ns.object, 'NoCollector'), { type: 'Warning', message: /OTEL_EXPORTER_OTLP_ENDPOINT/ });
  await untilWarning(await ns.record('untraced'), 'NoCollector');
  await untilCondition(await ns.create(jobTracer({})), 'NoCollector');
});

t.test('the standard variables, and the allowlist', async (t) => {
  await restartWith({
    OTEL_EXPORTER_OTLP_ENDPOINT: `${NODE_IP}:${receiver.port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
    OTEL_EXPORTER_OTLP_CERTIFICATE: '/trust/ca.crt',
    OTEL_EXPORTER_OTLP_HEADERS: `authorization=Bearer%20${key}`,
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    OTEL_TRACES_EXPORTER: 'otlp',
    OTEL_BSP_SCHEDULE_DELAY: '200',
    OTEL_LOG_LEVEL: 'debug',
    JOBTRACER_LOG_LEVEL: 'debug',
    JOBTRACER_ALLOWED_COLLECTORS: `${NODE_IP}:${allowed.port}`,
  });
  const unlisted = await startReceiver(t);
  const ns = await tenant(t, kubelet);
  const naming = (name, { endpoint }) => ns.record(name, sendingTo(endpoint));
  receiver.answer = () => ({ status: 16, message: `unknown key ${key}` });
  const [plain, same, elsewhere, barred] = await Promise.all([
    ns.record('plain'),
    naming('same', receiver),
    naming('elsewhere', allowed),
    naming('barred', unlisted),
  ]);
  t.match((await untilWarning(ns.object, 'ExportFailed')).message, /default collector .* UNAUTHENTICATED/);
  receiver.answer = undefined;
  for (const job of [plain, same]) assertOneTree(t, await traceOf(job, receiver));
  assertOneTree(t, await traceOf(elsewhere, allowed));
  t.match((await untilWarning(barred, 'InvalidCollector')).message, /JOBTRACER_ALLOWED_COLLECTORS/);
  t.strictSame(unlisted.requests, []);
  t.ok(receiver.requests.every(({ headers }) => headers.authorization === `Bearer ${key}`));

  await ns.record('one-more');
  const own = await until("the service's own span", () => receiver.spans.find(({ name }) => name === 'admission'));
  t.equal(own.resource['service.name'], 'jobtracer');

  const logs = await serviceLogs();
  const places = {
    objects: await ns.kubectl(['get', 'jobs,pods,events', '-o', 'json']),
    logs,
    other: allowed.requests,
    spans: receiver.spans,
  };
  for (const [place, content] of Object.entries(places))
    t.notOk(JSON.stringify(content).includes(key), `no key in the ${place}`);
  t.strictSame(
    logs.split('\n').filter((line) => !line.startsWith('{')),
    [],
    'the log stays JSON',
  );
});
