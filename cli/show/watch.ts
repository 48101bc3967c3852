import { setTimeout as sleep } from 'node:timers/promises';
import { systemClock } from '../../lib/clock.ts';
import type { Selection } from '../../lib/kube/client.ts';
import { Informer, LONGEST_PAUSE_MS, type Store } from '../../lib/kube/informer.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import type { Job, KubeObject, Pod } from '../../lib/kube/objects.ts';
import type { KubeEvent } from '../../lib/kube/wire.ts';
import { messageOf } from '../../lib/text.ts';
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
  function onError(error: unknown): void {
    trouble = { message: messageOf(error), until: Date.now() + TROUBLE_LASTS_MS };
  }
  const informers: { stop(): void }[] = [];
  function start<T extends KubeObject>(selection: Selection, store: Store<T>): void {
    const informer = new Informer(selection, store, {
      kube: cluster.kube,
      clock: systemClock,
      onError,
      onFault: onError,
    });
    informers.push(informer);
    void informer.start();
  }

  const { store } = story;
  const { job, pods, events } = selectionsFor(story.job);
  const vanish = (uid: string) => store.vanish(uid);
  start<Job>(job, {
    put: (it) => story.seeJob(it),
    remove: (it) => story.seeJob(it, 'seen'),
    uids: () => store.jobUids(),
    vanish,
  });
  start<Pod>(pods, {
    put: (it) => story.seePod(it),
    remove: (it) => story.seePod(it, 'seen'),
    uids: () => store.podUids(undefined, true),
    vanish,
  });
  const passOn = (event: KubeEvent) => void story.seeEvent(event);
  if (story.hasEvents) for (const each of events) start(each, new ObjectStore(passOn, () => {}));
  try {
    // One tick more than the Job lasts, as its pods and Events come on watches of their own.
    for (let wasOver = false; !signal.aborted && !(wasOver && story.isOver); await sleep(TICK_MS)) {
      story.advance(Date.now());
      wasOver = story.isOver;
      yield trouble.until > Date.now() ? trouble.message : undefined;
    }
  } finally {
    for (const informer of informers) informer.stop();
  }
}
