import assert from 'node:assert/strict';
import * as fc from 'fast-check';
import t from 'tap';
import { otelEnvWarnings } from '../../../../webhook/admission/otel-env.ts';
import { checkPatch } from '../../../../webhook/admission/patch.ts';
import { admit, COLLECTOR, factsFor, JOB_UID, jobWith, plainPod } from './fixtures.ts';

const OTLP = 'OTEL_EXPORTER_OTLP_';
const ATTRIBUTES = 'OTEL_RESOURCE_ATTRIBUTES';
const BASE = 'http://collector.example.com:4318';
const OTHER_JOB = jobWith({ uid: '99999999-2222-4333-8444-555555555555' });

const on = (policy?) => ({ policy: { otelEnv: true, resource: { 'service.name': 'k8s' }, ...policy } });
const to = (collector, others?) => on({ destination: { collector: { ...COLLECTOR, ...collector }, ...others } });
const podWith = (env) => plainPod({}, { env: Object.entries(env).map(([name, value]) => ({ name, value })) });
const envOf = ({ spec }) => Object.fromEntries((spec.containers[0].env ?? []).map(({ name, value }) => [name, value]));
const copyOf = ({ spec }) => ({ metadata: {}, spec });
const warningsOn = (pod, situation) => otelEnvWarnings(factsFor(pod, situation).tracing, pod);

/** The exporter's variables that admission adds, without their common prefix. */
function exporterGiven(own, situation = on()) {
  const entries = Object.entries(envOf(admit(podWith(own), situation).pod));
  const added = entries.filter(([name]) => name.startsWith(OTLP) && !(name in own));
  return Object.fromEntries(added.map(([name, value]) => [name.slice(OTLP.length), value]));
}

t.test('the address is written as an SDK reads it', async (t) => {
  t.strictSame(exporterGiven({}), { ENDPOINT: BASE, PROTOCOL: 'http/protobuf' });
  t.strictSame(exporterGiven({}, to({ url: 'http://[fd00::7]', protocol: 'grpc' })), {
    ENDPOINT: 'http://[fd00::7]:80',
    PROTOCOL: 'grpc',
  });
  t.strictSame(exporterGiven({}, to({ url: `${BASE}/$(a)$$` })), {
    TRACES_ENDPOINT: `${BASE}/$$(a)$$$$`,
    TRACES_PROTOCOL: 'http/protobuf',
  });
});

t.test("a container's own exporter settings are never mixed with another collector's", async (t) => {
  for (const setting of ['ENDPOINT', 'HEADERS', 'INSECURE', 'CERTIFICATE', 'CLIENT_KEY', 'PROTOCOL']) {
    for (const name of [`${OTLP}${setting}`, `${OTLP}TRACES_${setting}`]) {
      t.strictSame(exporterGiven({ [name]: 'grpc' }), {}, name);
      t.match(warningsOn(podWith({ [name]: 'grpc' }), on()), [`as it sets ${name}`]);
    }
  }
  t.strictSame(exporterGiven({ [`${OTLP}PROTOCOL`]: 'http/protobuf', [`${OTLP}TIMEOUT`]: '1' }), { ENDPOINT: BASE });
  t.strictSame(exporterGiven({ [`${OTLP}METRICS_ENDPOINT`]: 'http://mine' }), {
    TRACES_ENDPOINT: COLLECTOR.url,
    TRACES_PROTOCOL: 'http/protobuf',
  });
});

t.test('nothing is given where it could mislead or override, and explain says why', async (t) => {
  const annotations = { 'instrumentation.opentelemetry.io/inject-java': 'true' };
  const crowd = Array.from({ length: 32 }, (_, index) => ({ name: `init-${index}` }));
  const cases = [
    ['credentials', plainPod(), to({}, { credentials: { from: 'settings', headers: { key: 'hunter2' } } })],
    ['private CA', plainPod(), to({ ca: 'pem' })],
    ['local to', plainPod(), to({ url: 'http://localhost:4318/v1/traces' })],
    ['Operator', plainPod({}, {}, { annotations }), on()],
    ['32 containers', plainPod({ initContainers: crowd }), on()],
    ...[undefined, 'OT', 'OTEL_EXPORTER_'].map((prefix) => ['envFrom', plainPod({}, { envFrom: [{ prefix }] }), on()]),
  ];
  for (const [why, pod, situation] of cases) {
    t.strictSame(Object.keys(envOf(admit(pod, situation).pod)), ['TRACEPARENT'], why);
    t.match(warningsOn(pod, situation), [why]);
  }
  t.strictSame(Object.keys(envOf(admit(plainPod()).pod)), ['TRACEPARENT'], 'it is off by default');
  t.ok(
    envOf(admit(plainPod({}, { envFrom: [{ prefix: 'DB_' }] }), on()).pod)[ATTRIBUTES],
    'a prefix rules a clash out',
  );
});

t.test('the service is named only where the container names none', async (t) => {
  const nameBeside = (value) => envOf(admit(podWith({ [ATTRIBUTES]: value }), on()).pod).OTEL_SERVICE_NAME;
  t.strictSame(['a=b', 'service.name=mine', '$(MORE)'].map(nameBeside), ['k8s', undefined, undefined]);
});

t.test("the resource is bounded, and the Job's identity comes first", async (t) => {
  const many = Array.from({ length: 64 }, (_, index) => [`key${index}`, '€'.repeat(100)]);
  const resource = { long: 'x'.repeat(256), 'k8s.job.uid': 'forged', ...Object.fromEntries(many) };
  const value = envOf(admit(plainPod(), on({ resource })).pod)[ATTRIBUTES];
  t.ok(value.length < 4400);
  t.match(value, `k8s.job.uid=${JOB_UID},key0=%E2%82%AC`);
});

t.test('a copy keeps a value that was edited, and the variables that it refers to', async (t) => {
  const { pod } = admit(plainPod(), on());
  pod.spec.containers[0].env.find(({ name }) => name === ATTRIBUTES).value += ',team=mine';
  const env = envOf(admit(copyOf(pod), { ...on(), job: OTHER_JOB }).pod);
  t.equal(env[ATTRIBUTES], envOf(pod)[ATTRIBUTES]);
  t.ok('JOBTRACER_POD_NAME' in env);
});

t.test('on a second pass, our address gives way to one from a later webhook', async (t) => {
  const { pod } = admit(plainPod(), on());
  pod.spec.containers[0].env.unshift({ name: `${OTLP}ENDPOINT`, value: 'http://theirs' });
  const env = envOf(admit(pod, on()).pod);
  t.strictSame([env[`${OTLP}ENDPOINT`], env[`${OTLP}PROTOCOL`]], ['http://theirs', undefined]);
});

t.test('a credential is still found beside our variables, or added to one', async (t) => {
  const { pod } = admit(plainPod(), on());
  pod.spec.containers[0].env.find(({ name }) => name === ATTRIBUTES).value += ',password=hunter2';
  t.equal(admit(pod, on()).reason, 'secret-in-spec');
});

const holds = (name, ...property) =>
  t.test(name, async (t) => t.doesNotThrow(() => fc.assert(fc.property(...property), { seed: 5, numRuns: 300 })));

const texts = fc.string({ unit: fc.constantFrom(...'$(),=% +/é"a'), minLength: 1 });
const NAMES = [ATTRIBUTES, 'OTEL_SERVICE_NAME', 'JOBTRACER_POD_NAME', 'TRACEPARENT', 'A'].concat(
  ['ENDPOINT', 'PROTOCOL', 'LOGS_ENDPOINT'].map((name) => OTLP + name),
);
const pods = fc
  .option(fc.array(fc.record({ name: fc.constantFrom(...NAMES), value: texts }), { maxLength: 4 }), { freq: 3 })
  .map((env) => plainPod({}, env ? { env } : {}));
const situations = fc
  .record({
    otelEnv: fc.boolean(),
    propagate: fc.boolean(),
    sidecar: fc.constantFrom('Auto', 'Never'),
    resource: fc.constantFrom({ 'service.name': 'k8s' }, { 'service.name': 'token=abc', 'api.token': 'north' }),
  })
  .map(on);

holds("users' text stays text", texts, texts, (key, text) => {
  const value = envOf(admit(plainPod(), on({ resource: { [key]: text } })).pod)[ATTRIBUTES];
  const pair = value.split(',')[3];
  assert.ok(!pair.includes('$'));
  assert.deepEqual(pair.split('=').map(decodeURIComponent), [key, text]);
});

holds("it overrides nothing, keeps the sidecar's verdict, and changes nothing twice", pods, situations, (pod, each) => {
  const first = admit(pod, each);
  checkPatch(structuredClone(pod), first.patch);
  assert.deepEqual({ ...envOf(first.pod), ...envOf(pod) }, envOf(first.pod));
  assert.equal(first.reason, admit(pod, on({ ...each.policy, otelEnv: false })).reason);
  assert.deepEqual(admit(first.pod, each).patch, []);
});

holds('a copy of the spec ends as a fresh pod would', pods, situations, situations, (pod, first, second) => {
  const later = { ...second, job: OTHER_JOB, newSpanId: 'b'.repeat(16) };
  const copy = copyOf(admit(pod, first).pod);
  const [copied, fresh] = [admit(copy, later), admit(pod, later)];
  checkPatch(copy, copied.patch);
  assert.deepEqual({ ...envOf(copied.pod), TRACEPARENT: '' }, { ...envOf(fresh.pod), TRACEPARENT: '' });
  assert.equal(copied.reason, fresh.reason);
});
