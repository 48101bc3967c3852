// What objects cost for as long as they stay in the cluster.
import assert from 'node:assert';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { jobSpanIdOf } from '../../lib/trace/ids.ts';
import {
  api,
  DEPLOYMENT,
  isReady,
  metricsOf,
  namespace,
  parked,
  podOf,
  recordedKubelet,
  scaleService,
  servicePods,
  traceOf,
  until,
  valuesIn,
} from '../support/index.ts';
import { LARGE_OBJECTS } from '../support/large-objects.ts';
import { atMost, MIB, report } from './figures.ts';
import { countingCollector, PATIENT, replicas } from './replicas.ts';
import { inParallel, numbers } from './synthetic.ts';

const KEPT_JOBS = Number(process.env.KEPT_JOBS ?? 50_000);
const JOBS_AT_ONCE = 50;
const JOBS_AHEAD = 3000;
const LARGE_COUNTS = { Jobs: 260, Events: 140, LimitRanges: 650, JobTracers: 500 };

const onReplicas = async (series) =>
  valuesIn((await Promise.all((await servicePods()).map(metricsOf))).join('\n'), series);
const heldOf = (kind) => onReplicas(`jobtracer_objects_held{kind="${kind}"}`);

/**
 * Straight into etcd, as the four requests that each Job would take through the API server need a quarter of an hour.
 * Each object has a revision of its own, as in Kubernetes: a watch cannot resume in the middle of one.
 */
async function store(objects) {
  for (const object of objects) {
    const key = `/registry/${object.kind.toLowerCase()}s/${object.metadata.namespace}/${object.metadata.name}`;
    const body = JSON.stringify({ key: btoa(key), value: Buffer.from(JSON.stringify(object)).toString('base64') });
    const response = await fetch('http://127.0.0.1:2379/v3/kv/put', { method: 'POST', body });
    assert(response.ok, await response.text());
  }
}

/** Gives a function that copies an ended Job and its pod, as they were before delivery, under new names and IDs. */
function copier(job, pod) {
  const plain = ({ metadata: { resourceVersion, managedFields, annotations, ...metadata }, ...rest }) => ({
    ...rest,
    metadata: { ...metadata, annotations: { ...annotations, 'tracepusher/sent': undefined } },
  });
  const text = JSON.stringify([job, pod].map(plain));
  return (id, namespace) => {
    const uid = randomUUID();
    const changes = [
      [job.metadata.uid, uid],
      [jobSpanIdOf(job.metadata.uid), jobSpanIdOf(uid)],
      [pod.metadata.uid, randomUUID()],
      [job.metadata.name, `nightly-report-${id}`],
      [job.metadata.namespace, namespace],
    ];
    return JSON.parse(changes.reduce((copy, [from, to]) => copy.replaceAll(from, to), text));
  };
}

async function restart() {
  assert(
    (await servicePods()).every(({ status }) => status.containerStatuses[0].restartCount === 0),
    'a replica crashed',
  );
  await scaleService(0);
  const began = performance.now();
  await api.patch(DEPLOYMENT, { spec: { replicas: 2 } });
  await until('both replicas', async () => (await servicePods()).filter(isReady).length === 2, PATIENT);
  report('From scaling up until both replicas are ready again', (performance.now() - began) / 1000, 's');
  report('Memory after that', (await replicas()).mebibytes(), 'MiB', atMost(512));
}

export async function keptJobs(t) {
  const service = await replicas();
  const kubelet = await recordedKubelet(t);
  const { seen, namespaces } = await countingCollector(t);
  const places = [namespaces[0].name, (await namespace(t, { labelled: false })).name];
  const original = await namespaces[0].run('original', { pod: kubelet.placement });
  await traceOf(original);
  const copy = copier(await api.read(original), await podOf(original));

  async function add(first, count) {
    for (let done = first; done < first + count; done += JOBS_AT_ONCE) {
      await inParallel(numbers(JOBS_AT_ONCE, done), (id) => store(copy(id, places[id % 2])));
      await until('the collector', () => seen.jobs.size >= (done - JOBS_AHEAD) / 2, PATIENT);
    }
    await until('every Job to shrink', async () => (await heldOf('tombstones')).every((held) => held > first + count), {
      ...PATIENT,
      interval: 1000,
    });
    return service.heapBytes();
  }

  // The first round pays for compiling the code.
  const warmUp = KEPT_JOBS / 50;
  const [before, after] = [await add(0, warmUp), await add(warmUp, KEPT_JOBS)];
  assert.equal(seen.pods, (warmUp + KEPT_JOBS) / 2 + 1);
  const each = (after - before) / KEPT_JOBS;
  report(
    `Heap for each of ${KEPT_JOBS} ended Jobs with its pod, half of them untraced`,
    each / 1024,
    'KiB',
    atMost(0.5),
  );
  report('The heap with all of them', after / MIB, 'MiB');
  const [limit] = await onReplicas('jobtracer_cache_limit_bytes');
  const [charged] = await onReplicas('jobtracer_cache_bytes');
  report('How many fit before a namespace is shed', (limit / charged) * (warmUp + KEPT_JOBS), 'Jobs');
  await restart();
}

export async function largeObjects(t) {
  const service = await replicas();
  const ns = await namespace(t);
  const pod = await podOf(await ns.run('subject', parked()));
  const before = await service.heapBytes();
  for (const [kind, count] of Object.entries(LARGE_COUNTS))
    await inParallel(numbers(count), async (id) => void (await ns.create(LARGE_OBJECTS[kind](`large-${id}`, pod))));
  await sleep(3000);
  report(
    'Heap added by 1,550 objects of 490 MB in all',
    ((await service.heapBytes()) - before) / MIB,
    'MiB',
    atMost(10),
  );
  await restart();
}
