// These Jobs are run by the real Job controller.
import assert from 'node:assert';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { api, indexed, namespace, ROOT, ref, run, SYSTEM_NAMESPACE, traceOf } from '../support/index.ts';
import { recordedKubelet } from '../support/recorded-kubelet.ts';
import { atMost, inTurns, median, report } from './figures.ts';
import { PATIENT, replicas } from './replicas.ts';

const SETTLE_MS = 3000;

/** The API server counts requests by flow schema, so the service's writes get one of their own. Its Lease is left out. */
async function writeCounter() {
  const name = 'jobtracer-writes';
  const subjects = [{ kind: 'ServiceAccount', serviceAccount: { name: 'jobtracer', namespace: SYSTEM_NAMESPACE } }];
  const apiGroups = ['', 'batch', 'rbac.authorization.k8s.io', 'tracers.tracepusher.github.io'];
  const resourceRules = [
    { verbs: ['create', 'update', 'patch', 'delete'], apiGroups, resources: ['*'], namespaces: ['*'] },
  ];
  await api.create({
    ...ref('flowcontrol.apiserver.k8s.io/v1', 'FlowSchema', name),
    spec: {
      matchingPrecedence: 500,
      priorityLevelConfiguration: { name: 'workload-low' },
      rules: [{ subjects, resourceRules }],
    },
  });
  const line = new RegExp(`^apiserver_flowcontrol_dispatched_requests_total{flow_schema="${name}".*} (\\S+)`, 'm');
  return async () => Number(line.exec(await api.request('GET', '/metrics'))?.[1] ?? 0);
}

async function timed(args) {
  const began = performance.now();
  const output = await run(process.execPath, args);
  assert(output.length > 0);
  return (performance.now() - began) / 1000;
}

async function commandLine({ metadata: { name, namespace } }) {
  const jobtracer = join(ROOT, 'dist/jobtracer.js');
  const commands = {
    floor: ['-p', '1'],
    help: [jobtracer, '--help'],
    show: [jobtracer, 'show', name, '-n', namespace],
  };
  const { floor, help, show } = await inTurns(commands, 7, timed);
  report('Node, doing nothing', median(floor), 's');
  report('jobtracer --help', median(help), 's', atMost(0.15));
  report('jobtracer show, 2,000 pods', median(show), 's', atMost(2));
}

export async function largeJob(t) {
  const service = await replicas();
  const writes = await writeCounter();
  const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: 1000 }) });
  const ns = await namespace(t);

  async function cost(name, options) {
    const before = { writes: await writes(), cpuMs: service.cpuMs() };
    const job = await ns.run(name, options);
    await traceOf(job, undefined, { ...PATIENT, interval: 500 });
    await sleep(SETTLE_MS);
    return { job, writes: (await writes()) - before.writes, cpuMs: service.cpuMs() - before.cpuMs };
  }
  const wide = (completions) => ({ pod: kubelet.placement, spec: indexed(completions, { parallelism: 50 }) });

  report(
    "Writes for a ServiceAccount's first Job, on the real node",
    (await cost('first', { script: 'sleep 2' })).writes,
    '',
  );
  report(
    'Writes for a one-pod Job, on the real node',
    (await cost('second', { script: 'sleep 2' })).writes,
    '',
    atMost(4),
  );
  await cost('warm-up', wide(600));
  const small = await cost('small', wide(200));
  const large = await cost('large', wide(2000));
  report('Writes for each of 200 pods in a Job', small.writes / 200, '', atMost(1.2));
  report('Writes for each of 2,000 pods in a Job', large.writes / 2000, '', atMost(1.2));
  report('CPU for each of 200 pods, both replicas', small.cpuMs / 200, 'ms');
  report('CPU for each of 2,000 pods, both replicas', large.cpuMs / 2000, 'ms');
  report('CPU for each pod, many to few', large.cpuMs / 2000 / (small.cpuMs / 200), 'times', atMost(1.2));
  await commandLine(large.job);
}
