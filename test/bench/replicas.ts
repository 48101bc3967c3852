// What the installed service uses and sends.
import { join } from 'node:path';
import { processOf } from '../support/faults.ts';
import { metricsOf, namespace, run, servicePods, startReceiver, until, valuesIn } from '../support/index.ts';
import { MIB } from './figures.ts';
import { numbers } from './synthetic.ts';
import { usageOf } from './usage.ts';

export const PATIENT = { timeout: 600_000, interval: 100 };

async function heapOf(pod) {
  const pid = processOf(pod);
  // Opens Node's inspector, on the pod's loopback.
  process.kill(pid, 'SIGUSR1');
  const command = [`--target=${pid}`, '--net', process.execPath, join(import.meta.dirname, 'inspect.js')];
  return Number(await until('the inspector', () => run('nsenter', command)));
}

export async function replicas() {
  const pods = await servicePods();
  const leads = async (pod) => valuesIn(await metricsOf(pod), 'jobtracer_leader').includes(1);
  await until('a leader', async () => (await Promise.all(pods.map(leads))).includes(true));
  const usages = pods.map((pod) => usageOf(pod.status.containerStatuses[0]));
  return {
    /** Of the replica that uses more. */
    mebibytes: () => Math.max(...usages.map((usage) => usage.bytes())) / MIB,
    /** Of the replica that has more, after a full garbage collection. */
    heapBytes: async () => Math.max(...(await Promise.all(pods.map(heapOf)))),
    /** Of all replicas together. */
    cpuMs: () => usages.reduce((sum, usage) => sum + usage.cpuMs(), 0),
  };
}

/** A collector that keeps only counts and arrival times, and `count` namespaces that send to it. */
export async function countingCollector(t, count = 1, protocol = 'http/protobuf') {
  const seen = { spans: 0, pods: 0, firstAt: undefined, lastAt: undefined, jobs: new Map() };
  const receiver = await startReceiver(t, {
    protocol,
    answer({ spans }) {
      seen.lastAt = performance.now();
      seen.firstAt ??= seen.lastAt;
      seen.spans += spans.length;
      for (const { attributes, resource } of spans.splice(0)) {
        if (attributes.type === 'job') seen.jobs.set(resource['k8s.job.uid'], seen.lastAt);
        if (attributes.type === 'pod') seen.pods++;
      }
    },
  });
  return { seen, namespaces: await Promise.all(numbers(count).map(() => namespace(t, { tracer: receiver.tracer }))) };
}
