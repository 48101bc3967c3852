// BENCH_SCALE=0.05 tries it at a twentieth of its size.
import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  askReplica,
  changeSettings,
  job,
  metricsOf,
  namespace,
  ref,
  servicePods,
  until,
  untilServiceIsReady,
  valuesIn,
} from '../support/index.ts';
import { atMost, inTurns, MIB, median, percentile, report } from './figures.ts';
import { countingCollector, PATIENT } from './replicas.ts';
import { complete, createIdleJob, inParallel, numbers, podFor } from './synthetic.ts';
import { jobtracerUrl, post } from './webhooks.ts';

const WORKLOADS = Math.round(10_000 * Number(process.env.BENCH_SCALE ?? 1));
const NAMESPACES = 20;
// Every workload has had a run. With a CronJob for each as well, two cores would take too long to set them up.
const CRONJOB_SHARE = 0.2;
const ROUNDS = 10;
const QUIET_MS = 300;

async function leader() {
  for (const pod of await servicePods()) if (valuesIn(await metricsOf(pod), 'jobtracer_leader').includes(1)) return pod;
}

/** The page is not decoded, so that this process is free to time the reviews. */
async function scrapeBytes(pod) {
  let bytes = 0;
  for await (const chunk of (await askReplica(pod, '/metrics/jobs')).body) bytes += chunk.length;
  return bytes;
}

/** Sends one review after another until `work` is done, and gives how long each took. */
async function reviewsDuring(work, url, body) {
  const times = [];
  let isDone = false;
  const done = work().finally(() => (isDone = true));
  while (!isDone) {
    const began = performance.now();
    assert((await post(url, body)).patch, 'the review has a patch');
    times.push(performance.now() - began);
  }
  await done;
  return times;
}

export async function jobMetrics(t) {
  await changeSettings(t, { JOBTRACER_JOB_METRICS: 'true' });
  await untilServiceIsReady();
  const pod = await until('a leader', leader);
  const { seen, namespaces } = await countingCollector(t, NAMESPACES);
  await inParallel(numbers(WORKLOADS), async (id) => {
    const [ns, name] = [namespaces[id % NAMESPACES], `workload-${id}`];
    await complete(await createIdleJob(ns, name));
    if (id >= WORKLOADS * CRONJOB_SHARE) return;
    const spec = { schedule: '0 3 1 * *', timeZone: 'Europe/Berlin', jobTemplate: { spec: job(name).spec } };
    await ns.create({ ...ref('batch/v1', 'CronJob', name), spec });
  });
  await until('the traces', () => seen.jobs.size === WORKLOADS, PATIENT);
  const page = await (await askReplica(pod, '/metrics/jobs')).text();
  const lines = page.split('\n').filter((line) => namespaces.some(({ name }) => line.includes(`"${name}"`)));
  assert.equal(valuesIn(lines.join('\n'), 'jobtracer_workload_runs_total').length, WORKLOADS);
  await sleep(5000);

  const { scrapes } = await inTurns({ scrapes: pod }, ROUNDS, async () => {
    const began = performance.now();
    return { bytes: await scrapeBytes(pod), seconds: (performance.now() - began) / 1000 };
  });
  report(`A scrape of ${WORKLOADS} workloads, median`, median(scrapes.map(({ seconds }) => seconds)), 's', atMost(0.5));
  report('Its series', lines.length, '');
  report('Its size', scrapes[0].bytes / MIB, 'MiB');

  const object = podFor(await createIdleJob(await namespace(t), 'owner'));
  const request = {
    uid: 'bench',
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    operation: 'CREATE',
    namespace: object.metadata.namespace,
    userInfo: { username: 'system:serviceaccount:kube-system:job-controller' },
    dryRun: true,
    object,
  };
  const body = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
  const url = await jobtracerUrl(pod);
  await until('a patch', async () => (await post(url, body)).patch);
  const works = { 'with no scrape': () => sleep(QUIET_MS), 'during a scrape': () => scrapeBytes(pod) };
  const times = await inTurns(works, ROUNDS, (work) => reviewsDuring(work, url, body));
  const [quiet, busy] = Object.values(times).map((each) => each.flat());
  report('A review with no scrape, p99', percentile(quiet, 0.99), 'ms');
  report('A review during a scrape, median', median(busy), 'ms');
  report('A review during a scrape, p99', percentile(busy, 0.99), 'ms');
  report('What a scrape adds to that p99', percentile(busy, 0.99) - percentile(quiet, 0.99), 'ms', atMost(20));
}
