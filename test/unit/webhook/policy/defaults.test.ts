import t from 'tap';
import { parse } from 'yaml';
import { trimJob } from '../../../../webhook/cache/trim.ts';
import { trimJobTracer, trimNamespace } from '../../../../webhook/cache/trim-settings.ts';
import { defaultsSchema } from '../../../../webhook/policy/defaults.ts';
import { jobTracing } from '../../../../webhook/policy/job-tracing.ts';
import { namespacePolicy } from '../../../../webhook/policy/namespace-policy.ts';
import { readProjectFile } from '../../../support/project.ts';
import { finishedJob } from '../controller/objects.ts';

function tracingWith(defaults, spec, { namespaceLabels = {}, ...metadata } = {}) {
  const tracer = trimJobTracer({ metadata: { namespace: 'team' }, spec: { collectorEndpoint: 'otel.obs', ...spec } });
  const namespace = trimNamespace({ metadata: { labels: namespaceLabels } }, undefined, defaults.labels);
  const policy = namespacePolicy(namespace, [tracer], { allowlist: [], defaults });
  const { job } = finishedJob();
  Object.assign(job.metadata, metadata);
  return jobTracing(trimJob(job, policy.labels), [], policy);
}
const resourceWith = (...parameters) => tracingWith(...parameters).context.resource;

t.test('a field that a JobTracer sets wins, and attributes merge', async (t) => {
  const choices = { sidecar: 'Never', propagate: false, failureLogs: true, otelEnv: true };
  t.hasStrict(tracingWith(choices, {}).policy, choices);
  const storedByTheFirstRelease = { sidecar: 'Auto', propagate: true, failureLogs: false };
  t.hasStrict(tracingWith(choices, storedByTheFirstRelease).policy, storedByTheFirstRelease);
  t.strictSame(resourceWith({ attributes: { a: '1', b: '1' } }, { attributes: { b: '2' } }), {
    'service.name': 'k8s',
    a: '1',
    b: '2',
  });
});

t.test("the service's name", async (t) => {
  const annotations = { 'resource.opentelemetry.io/service.name': 'own' };
  const cases = [
    ['report', { serviceNameFrom: 'Workload' }, {}],
    ['team', { serviceNameFrom: 'Workload' }, { serviceNameFrom: 'Namespace', serviceName: 'unused' }],
    ['batch', { serviceNameFrom: 'Workload', serviceName: 'batch' }, { serviceNameFrom: 'Fixed' }],
    ['billing', { serviceNameFrom: 'Workload' }, { serviceName: 'billing' }],
    ['billing', { serviceName: 'batch' }, { attributes: { 'service.name': 'billing' } }],
    ['own', { serviceNameFrom: 'Workload' }, {}, { annotations }],
  ];
  for (const [expected, ...given] of cases)
    t.equal(resourceWith(...given)['service.name'], expected, JSON.stringify(given));
});

t.test('the labels that are asked for are copied, however many others there are', async (t) => {
  const others = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`a${index}`, 'x']));
  const objects = { labels: { ...others, team: 'etl' }, namespaceLabels: { ...others, team: 'data' } };
  t.strictSame(resourceWith({ labels: ['team', 'absent', 'constructor'] }, {}, objects), {
    'service.name': 'k8s',
    'k8s.job.label.team': 'etl',
    'k8s.namespace.label.team': 'data',
  });
  t.strictSame(resourceWith({ labels: ['team'] }, { labels: [] }, objects), { 'service.name': 'k8s' });
});

t.test("the CRD fills in nothing, and each field but the collector's can be a default", async (t) => {
  const crd = readProjectFile('manifests/chart/base/crd.yaml');
  t.notMatch(crd, /^ +default:/m);
  const { collectorEndpoint, protocol, headersSecret, caBundle, ...fields } =
    parse(crd).spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
  const { defaults } = JSON.parse(readProjectFile('manifests/chart/values.schema.json')).properties;
  for (const shape of [defaultsSchema.shape, defaults.properties])
    t.strictSame(Object.keys(shape).sort(), Object.keys(fields).sort());
});
