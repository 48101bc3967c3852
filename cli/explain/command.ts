import { batchOwner } from '../../lib/kube/fields.ts';
import type { KubeObject } from '../../lib/kube/objects.ts';
import {
  Cluster,
  type ClusterOptions,
  checkedNamespace,
  FORBIDDEN,
  offlineNamespace,
  unlessForbidden,
} from '../cluster.ts';
import { canvasOfOutput } from '../terminal.ts';
import { type Manifest, readManifests } from './documents.ts';
import { assumedInstallation, readInstallation } from './installation.ts';
import { asText, type Explanation } from './report.ts';
import { checked, isKind, type Kind } from './schemas.ts';
import { fromCronJob, fromJob, type Workload } from './simulate.ts';
import { type Additions, type Surroundings, surroundingsOf } from './surroundings.ts';
import { verdictOn } from './verdict.ts';

interface Options extends ClusterOptions {
  filename: string[];
  patch: boolean;
  offline?: boolean;
  output: 'text' | 'json';
}

type Placed = { metadata: { namespace?: string | undefined } };

function workloadIn(manifest: Manifest, fallback: string, asked: string | undefined): Workload {
  function namespaceOf({ metadata: { namespace } }: Placed): string {
    if (!namespace || !asked || namespace === asked) return checkedNamespace(namespace || fallback);
    throw new Error(`${manifest.place}: this ${manifest.kind} is in the namespace ${namespace}, but -n says ${asked}`);
  }
  if (manifest.kind === 'Job') {
    const job = checked(manifest, 'Job');
    return fromJob(job, namespaceOf(job));
  }
  const cronJob = checked(manifest, 'CronJob');
  return fromCronJob(cronJob, namespaceOf(cronJob));
}

/** Gives the file's objects for any one namespace. */
function additionsIn(manifests: Manifest[], fallback: string): (namespace: string) => Additions {
  const all = <K extends Kind>(kind: K) => manifests.filter((it) => isKind(it, kind)).map((it) => checked(it, kind));
  const placeOf = ({ metadata }: Placed) => metadata.namespace || fallback;
  const namespaces = new Map(all('Namespace').map((it) => [it.metadata.name, it]));
  const tracers = Map.groupBy(all('JobTracer'), placeOf);
  const limitRanges = Map.groupBy(all('LimitRange'), placeOf);
  return (name) => ({
    namespace: namespaces.get(name),
    tracers: tracers.get(name) ?? [],
    limitRanges: limitRanges.get(name) ?? [],
  });
}

/** A Job from `kubectl create job --from` names a CronJob, whose opt-out covers it. */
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
  assumptions.add(`The CronJob ${owner.name} has not opted out: it could not be read.`);
  return workload;
}

async function explanationOf(manifests: Manifest[], options: Options): Promise<Explanation> {
  const cluster = options.offline ? undefined : new Cluster(options);
  const fallback = cluster?.namespace ?? offlineNamespace(options);
  const found = manifests
    .filter((manifest) => isKind(manifest, 'Job') || isKind(manifest, 'CronJob'))
    .map((manifest) => ({ ...manifest, workload: workloadIn(manifest, fallback, options.namespace) }));
  if (found.length === 0) {
    const kinds = [...new Set(manifests.map(({ apiVersion, kind }) => `${kind} (${apiVersion})`))].join(', ');
    throw new Error(`found no Job or CronJob in ${options.filename.join(', ')}${kinds && `, only ${kinds}`}`);
  }

  const installation = cluster ? await readInstallation(cluster) : assumedInstallation('no cluster was asked');
  const assumptions = new Set(installation.assumption ? [installation.assumption] : []);
  const additionsTo = additionsIn(manifests, fallback);
  const known = new Map<string, Surroundings>();
  const workloads: Explanation['workloads'] = [];
  for (const { kind, place, workload } of found) {
    const { namespace, name } = workload.job.metadata;
    const surroundings =
      known.get(namespace) ?? (await surroundingsOf(namespace, additionsTo(namespace), installation, cluster));
    known.set(namespace, surroundings);
    for (const assumption of surroundings.assumptions) assumptions.add(assumption);
    const verdict = verdictOn(await withOwner(workload, cluster, assumptions), surroundings, installation);
    workloads.push({ kind, namespace, name, source: place, ...verdict });
  }
  return { workloads, assumptions: [...assumptions] };
}

export async function explain(options: Options): Promise<void> {
  const manifests = (await Promise.all(options.filename.map(readManifests))).flat();
  const explanation = await explanationOf(manifests, options);
  if (options.output === 'text') return console.log(asText(explanation, options.patch, canvasOfOutput()));
  const workloads = explanation.workloads.map((each) => (options.patch ? each : { ...each, patch: undefined }));
  console.log(JSON.stringify({ ...explanation, workloads }, null, 2));
}
