import t from 'tap';
import { FAMILIES } from '../../../webhook/controller/job-metrics/exposition.ts';
import { readProjectFile, rowsUnder } from '../../support/project.ts';
import { ruleFile, skip } from './promtool.ts';
import { helm } from './render.ts';

const { spec, assertPromtool } = ruleFile('job-alerts.yaml');
const { rules } = spec.groups[0];
const DASHBOARD = readProjectFile('manifests/chart/prometheus/dashboard.json');
const WORKLOAD = { cluster: 'one', namespace: 'team', workload: 'backup' };

const series = (name, values, labels = {}) => {
  const pairs = Object.entries({ ...WORKLOAD, pod: 'a', ...labels }).map(([key, value]) => `${key}="${value}"`);
  return { series: `jobtracer_workload_${name}{${pairs}}`, values };
};
const present = (values = '0x200', labels?) => series('running', values, labels);
const failure = (reason, values, labels?) => series('last_failure_timestamp_seconds', values, { reason, ...labels });
const success = (values, labels?) => series('last_success_timestamp_seconds', values, labels);
const successDue = (reason, values, labels?) => series('success_due_timestamp_seconds', values, { reason, ...labels });
const NEXT = { pod: 'b' };

// For each alert: cases with a sample each minute, and at some minutes the reason with which it fires, or none.
const CASES = {
  WorkloadLastRunFailed: {
    'the very first run fails, and the next succeeds': [
      [present(), failure('OOMKilled', '_x5 300x60'), success('_x30 1800x30')],
      { 4: null, 5: 'OOMKilled', 29: 'OOMKilled', 30: null },
    ],
    'a second failure replaces the first': [
      [present(), success('1x60'), failure('Error', '60x9 stale'), failure('Evicted', '_x10 600x50')],
      { 9: 'Error', 10: 'Evicted' },
    ],
    'new replicas have forgotten the failure': [
      [present('0x9 stale'), failure('Error', '60x9 stale'), present('_x11 0x60', NEXT), success('_x11 1x60', NEXT)],
      { 10: 'Error', 60: 'Error' },
    ],
    'the workload is gone': [[present('0x9 stale'), failure('Error', '60x9 stale')], { 9: 'Error', 13: null }],
    "another cluster's success is not ours": [
      [present(), failure('Error', '60x60'), present('0x60', { cluster: 'two' }), success('90x60', { cluster: 'two' })],
      { 5: 'Error' },
    ],
  },
  WorkloadRunIsLateOrMissed: {
    'a late run starts': [
      [series('late', '_x5 1x4 stale', { reason: 'StillRunning' })],
      { 4: null, 6: 'StillRunning', 13: null },
    ],
    'the very first miss': [
      [series('missed_total', '_x5 0 1x120', { reason: 'CreateRefused' })],
      { 5: null, 6: 'CreateRefused', 60: 'CreateRefused', 70: null },
    ],
    'a suspension': [[series('missed_total', '0 1x10', { reason: 'Suspended' }), series('late', '0x10')], { 5: null }],
  },
  WorkloadIsOverdue: {
    'through a takeover, until it ends': [
      [
        series('overdue', '0x4 stale'),
        series('overdue', '_x5 1x4 stale', { reason: 'ImagePullBackOff' }),
        series('overdue', '_x11 1x9 stale', { reason: 'ImagePullBackOff', ...NEXT }),
      ],
      { 4: null, 10: 'ImagePullBackOff', 20: 'ImagePullBackOff', 24: null },
    ],
  },
  WorkloadHasNotSucceeded: {
    'an hour after the third due time, until a success': [
      [present(), successDue('OOMKilled', '600x89 stale'), successDue('Unknown', '_x90 90000x20')],
      { 69: null, 71: 'OOMKilled', 90: null },
    ],
    'through a takeover': [
      [
        present('0x79 stale'),
        successDue('Error', '0x79 stale'),
        present('_x81 0x9', NEXT),
        successDue('Error', '_x81 0x9', NEXT),
      ],
      { 80: 'Error', 81: 'Error' },
    ],
    'until it is suspended': [[present(), successDue('Error', '0x79 stale')], { 79: 'Error', 80: null }],
  },
};

function expected({ labels, annotations }, reason) {
  const own = { ...WORKLOAD, reason };
  const summary = annotations.summary.replace(/\{\{ \$labels\.(\w+) \}\}/g, (_, name) => own[name]);
  return { exp_labels: { ...own, ...labels }, exp_annotations: { summary } };
}

t.test('each alert fires with its workload and cause, and clears', { skip }, (t) => {
  for (const { annotations } of rules)
    t.match(annotations.summary, /namespace }}\/{{ \$labels.workload.*\$labels.reason/);
  const tests = rules.flatMap((rule) =>
    Object.entries(CASES[rule.alert]).map(([name, [input_series, reasons]]) => ({
      name,
      interval: '1m',
      input_series,
      alert_rule_test: Object.entries(reasons).map(([minute, reason]) => ({
        alertname: rule.alert,
        eval_time: `${minute}m`,
        exp_alerts: reason ? [expected(rule, reason)] : [],
      })),
    })),
  );
  return assertPromtool(t, 'test', tests);
});

t.test('the manual lists the alerts, and they and the dashboard use only series that exist', async (t) => {
  const listed = rowsUnder(readProjectFile('docs/job-metrics.md'), 'Alerts').map(([name]) => name.replaceAll('`', ''));
  t.strictSame(
    listed,
    rules.map(({ alert }) => alert),
  );
  const used = (JSON.stringify(rules) + DASHBOARD).match(/jobtracer_\w+/g);
  t.strictSame(
    used.filter((name) => !FAMILIES[name.replace(/_(sum|count)$/, '')]),
    [],
  );
});

t.test('the chart ships the endpoint, the rules and the dashboard with jobMetrics, and not without', async (t) => {
  const monitoring = { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true, labels: { release: 'x' } } };
  const dashboard = { grafanaDashboard: { enabled: true } };
  const [off, on] = await Promise.all([helm(monitoring), helm({ ...monitoring, ...dashboard, jobMetrics: true })]);
  t.equal(off['ServiceMonitor/jobtracer'].spec.endpoints.length, 1);
  t.notOk(off['PrometheusRule/jobtracer-workloads']);
  t.has(on['ServiceMonitor/jobtracer'].spec.endpoints, [
    { path: '/metrics' },
    { path: '/metrics/jobs', honorLabels: true },
  ]);
  t.hasStrict(on['PrometheusRule/jobtracer-workloads'], { spec, metadata: { labels: { release: 'x' } } });
  t.hasStrict(on['ConfigMap/jobtracer-dashboard'], {
    metadata: { labels: { grafana_dashboard: '1' } },
    data: { 'jobtracer.json': DASHBOARD },
  });
  await t.rejects(helm(dashboard), /needs jobMetrics/);
});
