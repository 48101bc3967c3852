import type { Selection } from '../../lib/kube/client.ts';
import { batchOwner, createdAt } from '../../lib/kube/fields.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent } from '../../lib/kube/wire.ts';
import { EVENT_SELECTORS } from '../../lib/trace/history/events.ts';
import { trimOwner } from '../../webhook/cache/trim.ts';
import { type Cluster, FORBIDDEN, unlessForbidden } from '../cluster.ts';
import { Story } from './story.ts';

export interface Target {
  kind: 'Job' | 'CronJob';
  name: string;
}

/** Takes the spellings that kubectl does, such as job.batch/NAME and cj/NAME. */
export function parseTarget(text: string): Target {
  const [, kind = 'job', name = ''] = /^(?:([^/]*)\/)?(.*)$/s.exec(text.trim()) ?? [];
  const [isKnown, cron] = /^(?:jobs?|(cronjobs?|cj))(?:(?:\.v1)?\.batch)?$/i.exec(kind) ?? [];
  if (!isKnown || !/^\w[\w.-]*$/.test(name)) {
    throw new Error(`${JSON.stringify(text)} is not of the form NAME, job/NAME or cronjob/NAME`);
  }
  return { kind: cron ? 'CronJob' : 'Job', name };
}

async function missing(cluster: Cluster, { kind, name }: Target): Promise<never> {
  await cluster.requireNamespace();
  const twin = kind === 'Job' && (await cluster.get('cronjobs', cluster.namespace, name).catch(() => undefined));
  const hint = twin ? `, but a CronJob: try cronjob/${name}` : '';
  throw new Error(`the namespace ${cluster.namespace} has no ${kind} ${name}${hint}`);
}

async function findJob(cluster: Cluster, target: Target): Promise<Job> {
  const { namespace } = cluster;
  if (target.kind === 'Job')
    return (await cluster.get<Job>('jobs', namespace, target.name)) ?? missing(cluster, target);
  const cronJob =
    (await cluster.get<KubeObject>('cronjobs', namespace, target.name)) ?? (await missing(cluster, target));
  const jobs = await cluster.list<Job>({ resource: 'jobs', namespace });
  const own = jobs.filter(({ metadata }) => batchOwner(metadata, 'CronJob')?.uid === cronJob.metadata.uid);
  const newest = own.sort((a, b) => createdAt(a) - createdAt(b)).at(-1);
  if (!newest) throw new Error(`the CronJob ${target.name} has no Job: it has not run yet, or keeps no history`);
  return newest;
}

/** Where a Job's objects are. The pods' labels only narrow the search: their owner decides. */
export function selectionsFor({ metadata, spec }: Job) {
  const { namespace, name, uid } = metadata;
  const { matchLabels = {} } = (spec.selector ?? {}) as { matchLabels?: object };
  const labelSelector = Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`);
  const events = (fieldSelector: string): Selection => ({ resource: 'events', namespace, fieldSelector });
  return {
    job: { resource: 'jobs', namespace, fieldSelector: `metadata.name=${name}` } satisfies Selection,
    pods: { resource: 'pods', namespace, labelSelector: labelSelector.join() } satisfies Selection,
    events: [events(`involvedObject.uid=${uid}`), events(EVENT_SELECTORS.Pod)],
  };
}

export async function readStory(cluster: Cluster, target: Target): Promise<Story> {
  const story = new Story(await findJob(cluster, target));
  const selections = selectionsFor(story.job);
  const owner = batchOwner(story.job.metadata, 'CronJob');
  const [cronJob, pods, events] = await Promise.all([
    owner && cluster.get<KubeObject>('cronjobs', cluster.namespace, owner.name).catch(unlessForbidden),
    cluster.list<Pod>(selections.pods),
    Promise.all(selections.events.map((selection) => cluster.list<KubeEvent>(selection))).catch(unlessForbidden),
  ]);
  if (cronJob && cronJob !== FORBIDDEN && cronJob.metadata.uid === owner?.uid) story.owners = [trimOwner(cronJob)];
  for (const pod of pods) story.seePod(pod);
  if (events === FORBIDDEN) story.hasEvents = false;
  else for (const event of events.flat()) story.seeEvent(event);
  return story;
}
