// A real Prometheus scrapes both replicas, and evaluates the shipped alerts and the dashboard's queries.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse } from 'yaml';
import { scratchFolder } from '../support/command.ts';
import { fetchOnce } from '../support/fetch-once.ts';
import {
  api,
  job,
  namespace,
  outOfMemory,
  parked,
  portOf,
  readProjectFile,
  servicePods,
  until,
} from '../support/index.ts';

const shipped = (name) => parse(readProjectFile(`manifests/chart/prometheus/${name}`));

/** Gives a function that returns a query's series. The target has a label `namespace`, as it has under the Operator. */
async function startPrometheus(t) {
  const folder = scratchFolder();
  const targets = (await servicePods()).map((pod) => `${pod.status.podIP}:${portOf(pod, 'metrics')}`);
  const static_configs = [{ targets, labels: { namespace: 'jobtracer-system' } }];
  const config = {
    global: { scrape_interval: '2s', evaluation_interval: '2s' },
    rule_files: ['rules'],
    scrape_configs: [{ job_name: 'jobs', metrics_path: '/metrics/jobs', honor_labels: true, static_configs }],
  };
  writeFileSync(join(folder, 'rules'), JSON.stringify(shipped('job-alerts.yaml').spec));
  writeFileSync(join(folder, 'config'), JSON.stringify(config));
  // The cluster has a network of its own, so the port is free.
  const address = '127.0.0.1:9090';
  const flags = ['--config.file=config', '--storage.tsdb.path=data', `--web.listen-address=${address}`];
  const server = spawn('prometheus', flags, { cwd: folder, stdio: 'ignore' });
  await once(server, 'spawn');
  t.teardown(() => server.kill('SIGKILL'));
  return async (query) => {
    const answer = await (await fetchOnce(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    if (answer.error) throw new Error(answer.error);
    return answer.data.result.map(({ metric, value }) => ({ ...metric, value: Number(value[1]) }));
  };
}

const query = await startPrometheus(t);
const ns = await namespace(t);
const of = (workload) => `namespace="${ns.name}", workload="${workload}"`;
const untilData = (text) => until(text, async () => (await query(text))[0], { interval: 500, timeout: 150_000 });
const alert = (name, workload) => `ALERTS{alertname="${name}", alertstate="firing", ${of(workload)}}`;

t.jobs = 4;

t.test('a first failure with TTL 0 is counted once, fires an alert, and the next success clears it', async (t) => {
  await untilData('sum(up) == 2');
  const options = { annotations: { 'tracepusher/name': 'backup' }, spec: { ttlSecondsAfterFinished: 0 } };
  await ns.run('first', { ...options, containers: [outOfMemory('main')] });
  t.equal((await untilData(alert('WorkloadLastRunFailed', 'backup'))).reason, 'OOMKilled');
  await untilData(`increase(jobtracer_workload_runs_total{${of('backup')}, reason="OOMKilled"}[5m]) > 0`);

  await ns.run('second', options);
  await untilData(`absent(${alert('WorkloadLastRunFailed', 'backup')})`);
  const runs = await untilData(`sum(jobtracer_workload_runs_total{${of('backup')}}) >= 2`);
  t.equal(runs.value, 2);
});

t.test('an overdue Job fires an alert that says what holds it', async (t) => {
  await ns.run('stuck', { ...parked(), annotations: { 'tracepusher/expected-duration': '3s' } });
  t.equal((await untilData(alert('WorkloadIsOverdue', 'stuck'))).reason, 'SchedulingGated');
});

t.test('a run that is missed fires an alert that says why', async (t) => {
  const { spec } = job('', parked());
  const cronJob = await ns.create({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name: 'report' },
    spec: { schedule: '@every 12s', concurrencyPolicy: 'Forbid', jobTemplate: { spec } },
  });
  t.teardown(() => api.delete(cronJob));
  t.equal((await untilData(alert('WorkloadRunIsLateOrMissed', 'report'))).reason, 'StillRunning');
});

t.test("every query of the dashboard returns data, and so do its variables'", async (t) => {
  const { panels, templating } = shipped('dashboard.json');
  const variables = templating.list.flatMap(({ query }) => /^label_values\((.*), \w+\)$/.exec(query)?.[1] ?? []);
  const queries = [...variables, ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr))];
  const values = { $namespace: ns.name, $workload: '.*', $__interval: '5m' };
  for (const text of queries) {
    const { value } = await untilData(text.replace(/\$\w+/g, (name) => values[name]));
    t.ok(Number.isFinite(value), text);
  }
});
