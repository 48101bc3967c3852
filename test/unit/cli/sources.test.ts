import t from 'tap';
import { asText } from '../../../cli/explain/report.ts';
import { fromCronJob } from '../../../cli/explain/simulate.ts';
import { surroundingsOf } from '../../../cli/explain/surroundings.ts';
import { verdictOn } from '../../../cli/explain/verdict.ts';
import { readSettings } from '../../../webhook/settings.ts';

t.test('explain says where each setting came from', async (t) => {
  const settings = readSettings({
    JOBTRACER_SIDECAR_IMAGE: 'sidecar',
    JOBTRACER_NAMESPACE_SELECTOR: 'team',
    JOBTRACER_DEFAULTS: JSON.stringify({
      attributes: { a: '1', b: '1' },
      labels: ['team'],
      serviceNameFrom: 'Workload',
    }),
  });
  const annotated = (values, more = {}) => ({
    annotations: {
      ...Object.fromEntries(values.map(([name, value]) => [`resource.opentelemetry.io/${name}`, value])),
      ...more,
    },
  });
  const template = {
    metadata: { ...annotated([['e', '5']]), labels: { team: 'etl' } },
    spec: { containers: [{ name: 'main' }] },
  };
  const jobTemplate = {
    metadata: annotated([
      ['a', 'bad\u0007'],
      ['d', '4'],
    ]),
    spec: { template },
  };
  const metadata = {
    name: 'nightly',
    ...annotated(
      [
        ['c', '3'],
        ['d', '3'],
      ],
      { 'tracepusher/collector': 'otel.obs' },
    ),
  };
  const additions = {
    namespace: { metadata: { labels: { team: 'data' } } },
    tracers: [{ metadata: { name: 'own' }, spec: { sidecar: 'Never', attributes: { b: '2' } } }],
    limitRanges: [],
    quotas: [],
    accounts: [],
  };
  const surroundings = await surroundingsOf('reports', additions, { settings }, undefined);
  const verdict = verdictOn(fromCronJob({ metadata, spec: { jobTemplate } }, 'reports'), surroundings, { settings });
  const text = asText({ workloads: [{ source: '-', ...verdict }], assumptions: [] }, false, { width: 120 });
  t.equal(verdict.collector.chosenBy, "the CronJob's annotation");
  t.strictSame(/Settings (.*)\n {2}Warning/s.exec(text)[1].split(/\n +/), [
    'traced=true (JOBTRACER_NAMESPACE_SELECTOR)',
    'serviceNameFrom=Workload (JOBTRACER_DEFAULTS)',
    'labels=[team] (JOBTRACER_DEFAULTS)',
    'sidecar=Never (JobTracer own)',
    "tracepusher/collector=otel.obs (the CronJob's annotation)",
    'service.name=nightly (serviceNameFrom)',
    'a=1 (JOBTRACER_DEFAULTS)',
    'b=2 (JobTracer own)',
    "k8s.namespace.label.team=data (the namespace's label)",
    "k8s.job.label.team=etl (the Job's label)",
    "d=4 (the Job's annotation)",
    "c=3 (the CronJob's annotation)",
    "e=5 (the pod template's annotation)",
    'propagate=true, failureLogs=false, otelEnv=false (built in)',
  ]);
});
