import { delimiter, join } from 'node:path';
import t from 'tap';
import { UNKNOWN_COLLECTOR, variablesOf } from '../../../cli/explain/installation.ts';
import { parseTarget } from '../../../cli/show/read.ts';
import { loadKubeConfig } from '../../../lib/kube/kubeconfig.ts';

const kubeconfig = (name) =>
  JSON.stringify({
    'current-context': name,
    contexts: [{ name, context: { cluster: 'shared', user: 'me' } }],
    clusters: [{ name: 'shared', cluster: { server: `https://${name}.invalid` } }],
  });

t.test('of several kubeconfigs the first wins, as with kubectl', async (t) => {
  const folder = t.testdir({ empty: '', a: kubeconfig('a'), b: kubeconfig('b'), bad: 'token: hunter2\n  x: y' });
  process.env.KUBECONFIG = ['missing', 'empty', 'a', 'b'].map((name) => join(folder, name)).join(delimiter);
  t.equal(loadKubeConfig({}).getCurrentContext(), 'a');
  t.equal(loadKubeConfig({ context: 'b' }).getCurrentCluster().server, 'https://a.invalid');
  t.throws(() => loadKubeConfig({ context: 'c' }), /has no context "c"$/);
  t.throws(() => loadKubeConfig({ kubeconfig: join(folder, 'missing') }), /no such file/);
  t.throws(() => loadKubeConfig({ kubeconfig: join(folder, 'bad') }), /^[^\n]*bad: line 2 is not valid YAML$/);
});

t.test("the service's key and files are never taken from its Deployment", async (t) => {
  const env = [
    { name: 'OTEL_EXPORTER_OTLP_HEADERS', value: 'key=hunter2' },
    { name: 'OTEL_EXPORTER_OTLP_CERTIFICATE', value: '/hunter2.pem' },
    { name: 'OTEL_EXPORTER_OTLP_ENDPOINT', value: 'http://$(HOST):4318' },
    { name: 'JOBTRACER_SPAN_BUDGET', value: '100' },
    { name: 'JOBTRACER_FROM_A_LATER_RELEASE', value: 'hunter2' },
  ];
  const { known, unknown } = variablesOf({ name: 'jobtracer', env });
  t.notMatch(JSON.stringify(known), 'hunter2');
  t.ok(known.OTEL_EXPORTER_OTLP_HEADERS, 'but that there is a key counts');
  t.has(known, { JOBTRACER_SPAN_BUDGET: '100', OTEL_EXPORTER_OTLP_ENDPOINT: UNKNOWN_COLLECTOR });
  t.strictSame(unknown, ['OTEL_EXPORTER_OTLP_ENDPOINT']);
});

t.test('a Job is named as kubectl names it', async (t) => {
  const kinds = ['a', 'job.batch/a', 'Jobs/a', 'cj/a', 'cronjob.v1.batch/a'].map((text) => parseTarget(text).kind);
  t.strictSame(kinds, ['Job', 'Job', 'Job', 'CronJob', 'CronJob']);
  for (const text of ['pod/a', 'job/', '', 'job/..', 'job/a/b'])
    t.throws(() => parseTarget(text), /is not of the form/);
});
