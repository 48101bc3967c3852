import t from 'tap';
import { ruleFile, skip } from './promtool.ts';
import { helm } from './render.ts';

const { spec, assertPromtool } = ruleFile('alerts.yaml');

const steady = (value) => `${value}+0x60`;
const rising = (step) => `0+${step}x60`;
const FLAT = steady(0);
const histogram = (name, bound) => [
  [`${name}_bucket{le="${bound / 100}"}`, FLAT, rising(1)],
  [`${name}_bucket{le="${bound}"}`, rising(1), rising(1)],
  [`${name}_bucket{le="+Inf"}`, rising(1), rising(1)],
];

// For each alert: a series, with an hour of its values in a cluster that is sick, and in one that is well.
const SYMPTOMS = {
  JobtracerHasNoLeader: [['jobtracer_leader', FLAT, steady(1)]],
  JobtracerIsNotReady: [['jobtracer_jobtracers_not_ready', steady(1), '0+0x50 1+0x9']],
  JobtracerShedsNamespaces: [['jobtracer_namespaces_shed', steady(1), FLAT]],
  JobtracerCacheIsNearlyFull: [
    ['jobtracer_cache_bytes{pod="a"}', steady(81), '79+0x57 95+0x2'],
    ['jobtracer_cache_limit_bytes{pod="a"}', steady(100), steady(100)],
    ['jobtracer_cache_bytes{pod="b"}', steady(10), steady(790)],
    ['jobtracer_cache_limit_bytes{pod="b"}', steady(1000), steady(1000)],
  ],
  JobtracerFaults: [['jobtracer_faults_total', '0+0x55 1+0x4', steady(3)]],
  JobtracerHeapStaysHigh: [
    ['jobtracer_heap_used_bytes{pod="a"}', steady(61), '59+0x50 74+0x9'],
    ['jobtracer_heap_limit_bytes{pod="a"}', steady(100), steady(100)],
    ['jobtracer_heap_used_bytes{pod="b"}', steady(10), steady(590)],
    ['jobtracer_heap_limit_bytes{pod="b"}', steady(1000), steady(1000)],
  ],
  JobtracerDropsSpans: [
    ['jobtracer_spans_dropped_total{cause="refused"}', rising(1), FLAT],
    ['jobtracer_spans_dropped_total{cause="budget"}', FLAT, rising(1)],
  ],
  JobtracerMissesJobs: [['jobtracer_objects_vanished_total', rising(1), FLAT]],
  JobtracerCannotDeliver: [['jobtracer_spans_retried_total{cause="busy"}', rising(1), '0+0x55 1+1x4']],
  JobtracerQueueStaysFull: [['jobtracer_queue_depth', steady(1001), '0+0x50 5000+0x9']],
  JobtracerSpansArriveLate: histogram('jobtracer_export_lag_seconds', 60),
  JobtracerAdmissionFails: [
    ['jobtracer_admissions_total{result="error"}', rising(6), rising(4)],
    ['jobtracer_admissions_total{result="injected"}', rising(94), rising(96)],
  ],
  JobtracerAdmissionIsSlow: histogram('jobtracer_admission_duration_seconds', 1),
  JobtracerBreakerIsOpen: [['jobtracer_breakers_open', steady(1), FLAT]],
  JobtracerRescuesPods: [['jobtracer_rescues_total', rising(1), FLAT]],
  JobtracerApiCallsFail: [['jobtracer_api_errors_total{operation="mark"}', rising(1), FLAT]],
  JobtracerCertificateExpires: [
    ['jobtracer_certificate_expiry_timestamp_seconds', steady(13 * 86_400), steady(15 * 86_400)],
  ],
};

function seriesIn(cluster, series, values) {
  const [, name, labels] = /^(\w+)\{?([^}]*)/.exec(series);
  return { series: `${name}{cluster="${cluster}",${labels}}`, values };
}

/** A test for promtool: after an hour, the alert fires for these clusters and no other. '' is no label. */
const firing = (alert, clusters, input_series) => ({
  name: alert,
  interval: '1m',
  input_series,
  promql_expr_test: [
    {
      expr: `count by (cluster) (ALERTS{alertname="${alert}", alertstate="firing"})`,
      eval_time: '60m',
      exp_samples: clusters.map((cluster) => ({ labels: cluster ? `{cluster="${cluster}"}` : '{}', value: 1 })),
    },
  ],
});

t.test('the alerts are valid rules', { skip }, (t) => assertPromtool(t, 'check'));

t.test('each alert names the cluster that is sick, and not the one beside it', { skip }, (t) => {
  const tests = spec.groups[0].rules.map(({ alert }) => {
    const input = SYMPTOMS[alert].flatMap(([series, sick, well]) => [
      seriesIn('sick', series, sick),
      seriesIn('well', series, well),
    ]);
    return firing(alert, ['sick'], input);
  });
  return assertPromtool(t, 'test', tests);
});

t.test('replicas that are gone, or were never scraped, count as no leader', { skip }, (t) => {
  const [gone, well] = [
    seriesIn('gone', 'jobtracer_leader', '1+0x30'),
    seriesIn('well', 'jobtracer_leader', steady(1)),
  ];
  const alert = 'JobtracerHasNoLeader';
  return assertPromtool(t, 'test', [
    firing(alert, ['gone'], [gone, well]),
    firing(alert, [''], [{ ...gone, series: 'jobtracer_leader' }]),
    firing(alert, [''], []),
  ]);
});

t.test("the chart ships the file's rules when asked", async (t) => {
  t.notOk((await helm())['PrometheusRule/jobtracer']);
  const objects = await helm({ prometheusRule: { enabled: true, labels: { release: 'prometheus' } } });
  t.equal(objects['PrometheusRule/jobtracer'].metadata.labels.release, 'prometheus');
  t.strictSame(objects['PrometheusRule/jobtracer'].spec, spec);
});
