import { allContainers, batchOwner } from '../../lib/kube/fields.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import { clip } from '../../lib/text.ts';
import {
  Cluster,
  type ClusterOptions,
  checkedNamespace,
  FORBIDDEN,
  offlineNamespace,
  unlessForbidden,
} from '../cluster.ts';
import { canvasOfOutput } from '../terminal.ts';
import { type Manifest, nameOfInput, readManifests } from './documents.ts';
import { assumedInstallation, readInstallation } from './installation.ts';
import { Allowance, MOST_WORKLOADS } from './limits.ts';
import { asText, type Explanation } from './report.ts';
import { timetableOf } from './schedule.ts';
import { checked, isKind, type Kind } from './schemas.ts';
import { fromCronJob, fromJob, type Workload } from './simulate.ts';
import { type Additions, type Surroundings, surroundingsOf } from './surroundings.ts';
import { verdictOn } from './verdict.ts';

interface Options extends ClusterOptions {
  filename: string[];
  patch: boolean;
  offline?: boolean;
  at?: number;
  output: 'text' | 'json';
}

type Placed = { metadata: { namespace?: string | undefined } };

function workloadIn(manifest: Manifest, fallback: string, asked: string | undefined): Workload {
  function namespaceOf({ metadata: { namespace } }: Placed): string {
    if (!namespace || !asked || namespace === asked) return checkedNamespace(namespace || fallback);
    throw new Error(`${manifest.place}: this ${manifest.kind} is in the namespace ${namespace}, but -n says ${asked}`);
  }
  if (isKind(manifest, 'Job')) {
    const job = checked(manifest, 'Job');
    return fromJob(job, namespaceOf(job));
  }
  const cronJob = checked(manifest, 'CronJob');
  return fromCronJob(cronJob, namespaceOf(cronJob));
}

/** Gives a function that looks up the file's Namespace, JobTracers and LimitRanges by namespace. */
function additionsIn(manifests: Manifest[], fallback: string): (namespace: string) => Additions {
  const all = <K extends Kind>(kind: K) => manifests.filter((it) => isKind(it, kind)).map((it) => checked(it, kind));
  const placeOf = ({ metadata }: Placed) => metadata.namespace || fallback;
  const namespaces = new Map(all('Namespace').map((it) => [it.metadata.name, it]));
  const tracers = Map.groupBy(all('JobTracer'), placeOf);
  const limitRanges = Map.groupBy(all('LimitRange'), placeOf);
  const quotas = Map.groupBy(all('ResourceQuota'), placeOf);
  const accounts = Map.groupBy(all('ServiceAccount'), placeOf);
  return (name) => ({
    namespace: namespaces.get(name),
    tracers: tracers.get(name) ?? [],
    limitRanges: limitRanges.get(name) ?? [],
    quotas: quotas.get(name) ?? [],
    accounts: accounts.get(name) ?? [],
  });
}

/** A Job from `kubectl create job --from` is owned by a CronJob, whose annotations count for it. */
async function withOwner(
  workload: Workload,
  cluster: Cluster | undefined,
  assumptions: Set<string>,
): Promise<Workload> {
  const { metadata } = workload.job;
  const owner = batchOwner(metadata, 'CronJob');
  if (workload.cronJob || !owner) return workload;
  const cronJob = cluster
    ? await cluster.get<KubeObject>('cronjobs', metadata.namespace, owner.name).catch(unlessForbidden)
    : FORBIDDEN;
  if (cronJob !== FORBIDDEN) return { ...workload, cronJob };
  assumptions.add(`The CronJob ${owner.name} has no annotations for jobtracer: it could not be read.`);
  return workload;
}

function workloadsIn(manifests: Manifest[], fallback: string, { filename, namespace }: Options) {
  const found = manifests.filter((manifest) => isKind(manifest, 'Job') || isKind(manifest, 'CronJob'));
  if (found.length === 0) {
    const kinds = [...new Set(manifests.map(({ apiVersion, kind }) => `${kind} (${apiVersion})`))].join(', ');
    const others = kinds ? `only ${clip(kinds, 500)}` : 'nor any other object';
    const hint = manifests.find((manifest) => manifest.hint)?.hint ?? '';
    throw new Error(`found no Job or CronJob in ${filename.map(nameOfInput).join(', ')}, ${others}${hint}`);
  }
  const excess = found[MOST_WORKLOADS];
  if (excess) {
    const limit = `${MOST_WORKLOADS.toLocaleString('en')} Jobs and CronJobs`;
    throw new Error(`${excess.place}: the input is past the limit of ${limit}`);
  }
  return found.map((manifest) => ({ ...manifest, workload: workloadIn(manifest, fallback, namespace) }));
}

/** A JobTracer is applied to each Job and a LimitRange to each container, so a small file can ask for much work. */
function checkRepeats(found: { place: string; workload: Workload }[], additionsTo: (namespace: string) => Additions) {
  const allowance = new Allowance(
    'the input, with its JobTracers repeated for each Job and its LimitRanges for each container,',
  );
  for (const { place, workload } of found) {
    const { metadata, spec } = workload.job;
    const { tracers, limitRanges } = additionsTo(metadata.namespace);
    for (const tracer of tracers) allowance.spend(tracer.spec, place);
    for (const _ of allContainers(spec.template.spec))
      for (const range of limitRanges) allowance.spend(range.spec, place);
  }
}

async function explanationOf(manifests: Manifest[], options: Options): Promise<Explanation> {
  const cluster = options.offline ? undefined : new Cluster(options);
  const fallback = cluster?.namespace ?? offlineNamespace(options);
  const found = workloadsIn(manifests, fallback, options);
  const additionsTo = additionsIn(manifests, fallback);
  checkRepeats(found, additionsTo);

  const installation = cluster ? await readInstallation(cluster) : assumedInstallation('no cluster was asked');
  const assumptions = new Set(installation.assumption ? [installation.assumption] : []);
  const after = options.at ?? Date.now();
  const known = new Map<string, Surroundings>();
  const workloads: Explanation['workloads'] = [];
  for (const { kind, place, workload } of found) {
    const { namespace, name } = workload.job.metadata;
    const surroundings =
      known.get(namespace) ?? (await surroundingsOf(namespace, additionsTo(namespace), installation, cluster));
    known.set(namespace, surroundings);
    for (const assumption of surroundings.assumptions) assumptions.add(assumption);
    const verdict = verdictOn(await withOwner(workload, cluster, assumptions), surroundings, installation);
    const timetable = workload.timing && timetableOf(workload.timing, installation.settings.scheduleTimeZone, after);
    const warnings = [...verdict.warnings, ...(timetable?.warnings ?? [])];
    workloads.push({ kind, namespace, name, source: place, ...verdict, ...timetable, warnings });
  }
  return { workloads, assumptions: [...assumptions] };
}

export async function explain(options: Options): Promise<void> {
  const manifests = await readManifests(options.filename);
  const explanation = await explanationOf(manifests, options);
  if (options.output === 'text') return console.log(asText(explanation, options.patch, canvasOfOutput()));
  const workloads = explanation.workloads.map((each) => (options.patch ? each : { ...each, patch: undefined }));
  console.log(JSON.stringify({ ...explanation, workloads }, null, 2));
}
