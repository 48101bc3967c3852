// Job manifests from public projects, in a folder outside this one.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { parseAllDocuments } from 'yaml';
import { commandAt } from '../../support/command.ts';
import {
  api,
  assertOneTree,
  eventsOf,
  hasTypes,
  IMAGES,
  ofType,
  podOf,
  ROOT,
  spansUntil,
} from '../../support/index.ts';
import { core, reasonOf, rehearseJob, tracedNamespace, untilAdmitted } from './outcome.ts';

const FOLDER = process.env.PUBLIC_JOBS ?? join(ROOT, '../shared/jobs');

const jobsIn = (file) =>
  parseAllDocuments(readFileSync(file, 'utf8'))
    .map((document) => document.toJS())
    .filter((object) => ['Job', 'CronJob'].includes(object?.kind))
    .map((object) => object.spec.jobTemplate ?? object);

function swapProgram(container) {
  const script = container.restartPolicy ? 'trap exit TERM; sleep 600 & wait' : 'true';
  Object.assign(container, {
    image: IMAGES.busybox,
    imagePullPolicy: 'Never',
    command: ['sh', '-c', script],
    args: [],
  });
  if (container.securityContext?.runAsNonRoot) container.securityContext.runAsUser ??= 65532;
  for (const amounts of Object.values(container.resources ?? {})) {
    delete amounts['nvidia.com/gpu'];
    if (amounts.cpu) amounts.cpu = '50m';
  }
}

/** Keeps the Job's shape, and takes away what needs another cluster: its programs, host paths, devices and size. */
function localized({ metadata, spec }, name) {
  const pod = spec.template.spec;
  for (const container of [...(pod.initContainers ?? []), ...pod.containers]) swapProgram(container);
  pod.volumes = pod.volumes?.map((volume) => (volume.downwardAPI ? volume : { name: volume.name, emptyDir: {} }));
  if (spec.completions) Object.assign(spec, { completions: 1, parallelism: 1 });
  if (spec.maxFailedIndexes) spec.maxFailedIndexes = 1;
  if (spec.successPolicy) spec.successPolicy.rules = [{ succeededIndexes: '0' }];
  const { labels, annotations } = metadata ?? {};
  return { apiVersion: 'batch/v1', kind: 'Job', metadata: { name, labels, annotations }, spec };
}

const found = globSync(join(FOLDER, '*.yaml')).flatMap((file) => jobsIn(file).map((job) => [basename(file), job]));

async function createAccounts(ns) {
  const accounts = new Set(found.flatMap(([, job]) => job.spec.template.spec.serviceAccountName ?? []));
  for (const account of accounts) await ns.create(core('ServiceAccount', account));
}

const skip = !existsSync(FOLDER) && 'PUBLIC_JOBS names no folder of manifests';

t.test('most public Jobs keep the sidecar as they are written, and explain says which', { skip }, async (t) => {
  const ns = await tracedNamespace(t);
  await createAccounts(ns);
  const jobs = found.map(([, { metadata, spec }], index) => ({
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name: `written-${index}`, annotations: metadata?.annotations },
    spec,
  }));
  const admitted = await Promise.all(jobs.map(async (job) => untilAdmitted(await rehearseJob(ns, job))));
  const reasons = admitted.map(reasonOf);
  const kept = reasons.filter((reason) => reason === 'injected').length;
  t.ok(kept / found.length >= 16 / 22, `${kept} of ${found.length} keep it`, { reasons });
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: jobs });
  const jobtracer = commandAt(process.execPath, join(ROOT, 'cli/main.ts'));
  const { workloads } = await jobtracer.json(['explain', '-f', '-', '-n', ns.name], { input });
  t.strictSame(
    workloads.map(({ reason }) => reason),
    reasons,
  );
});

t.test('public Jobs get their pods and a trace', { skip }, async (t) => {
  const ns = await tracedNamespace(t);
  await createAccounts(ns);
  t.not(found.length, 0);
  t.jobs = 8;
  for (const [index, [file, manifest]] of found.entries()) {
    t.test(file, async (t) => {
      const job = await ns.create(localized(structuredClone(manifest), `public-${index}`));
      t.teardown(() => api.delete(job));
      t.comment(`sidecar: ${reasonOf(await podOf(job))}`);
      const spans = await spansUntil(job, hasTypes('job', 'pod'), undefined, { timeout: 200_000 });
      const { initContainers = [], containers } = job.spec.template.spec;
      assertOneTree(t, spans);
      t.equal(ofType(spans, 'job')[0].status, 'OK');
      t.equal(ofType(spans, 'container').length, initContainers.length + containers.length);
      t.strictSame(await eventsOf(job, 'FailedCreate'), []);
    });
  }
});
