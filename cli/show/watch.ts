import { setTimeout as sleep } from 'node:timers/promises';
import { createNoopMeter } from '@opentelemetry/api';
import type { Selection } from '../../lib/kube/client.ts';
import { type Handlers, Informer, LONGEST_PAUSE_MS } from '../../lib/kube/informer.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent } from '../../lib/kube/wire.ts';
import { messageOf } from '../../lib/text.ts';
import { createMetrics } from '../../webhook/metrics.ts';
import type { Cluster } from '../cluster.ts';
import { selectionsFor } from './read.ts';
import type { Story } from './story.ts';

const TICK_MS = 500;
// Until the informer has tried again.
const TROUBLE_LASTS_MS = LONGEST_PAUSE_MS.refusing + 1000;

/** Keeps the story up to date, and yields at each tick what is wrong with the connection, until the Job is over. */
export async function* follow(cluster: Cluster, story: Story, signal: AbortSignal): AsyncGenerator<string | undefined> {
  if (story.isOver) return;
  await cluster.requireWatching(['jobs', 'pods']);
  story.hasEvents &&= await cluster.may('watch', 'events');

  let trouble = { message: '', until: 0 };
  function apiFailed(_operation: string, error: unknown): void {
    trouble = { message: messageOf(error), until: Date.now() + TROUBLE_LASTS_MS };
  }
  const metrics = { ...createMetrics(createNoopMeter()), apiFailed };
  const informers: { stop(): void }[] = [];
  function start<T extends KubeObject>(selection: Selection, handlers: Handlers<T>, known: T[] = []): void {
    const informer = new Informer(selection, handlers);
    // So that its first list tells of an object that has gone since it was read.
    for (const object of known) informer.objects.set(object.metadata.uid, object);
    informers.push(informer);
    void informer.start(cluster.kube, metrics);
  }

  const { job, pods, events } = selectionsFor(story.job);
  start<Job>(job, { onChange: (it) => story.seeJob(it), onGone: (it) => story.seeJob(it, Date.now()) }, [story.job]);
  start<Pod>(pods, { onChange: (it) => story.seePod(it), onGone: (it) => story.seePod(it, Date.now()) }, story.pods);
  if (story.hasEvents) for (const each of events) start<KubeEvent>(each, { trim: (it) => void story.seeEvent(it) });
  try {
    // One tick more than the Job lasts, as its pods and Events come on watches of their own.
    for (let wasOver = false; !signal.aborted && !(wasOver && story.isOver); await sleep(TICK_MS)) {
      wasOver = story.isOver;
      yield trouble.until > Date.now() ? trouble.message : undefined;
    }
  } finally {
    for (const informer of informers) informer.stop();
  }
}
