// A world whose replicas have job metrics, and the means to scrape them.
import { workloadValue } from '../../../../support/exposition.ts';
import { finalStatus } from '../../../../support/recorded-status.ts';
import { newWorld } from '../world.ts';

export const named =
  (name, more = {}) =>
  ({ job }) => {
    job.metadata.annotations = { 'tracepusher/name': name, ...more };
  };

export function failing({ job, pod }, reason = 'OOMKilled') {
  const [{ lastTransitionTime }] = job.status.conditions;
  const condition = { type: 'Failed', status: 'True', reason: 'BackoffLimitExceeded', lastTransitionTime };
  job.status = { failed: 1, conditions: [condition] };
  const times = [job.metadata.creationTimestamp, lastTransitionTime].map(Date.parse);
  pod.status = finalStatus(pod, ...times, { exitCode: 137, reason });
}

export function measuredWorld() {
  const world = newWorld();
  world.trace('team');

  async function page({ controller }, scraper = 'prometheus') {
    const slices = Array.fromAsync(controller.jobMetrics.page(scraper));
    await world.clock.advance(0);
    return (await slices).join('');
  }

  return {
    ...world,
    page,
    start: (changes = {}) => world.startReplica({ jobMetrics: true, ...changes }),
    /** Scrapes twice, as a new counter is first shown at 0. Gives a function that reads a value. */
    async scrape(replica) {
      await page(replica);
      const text = await page(replica);
      return (name, labels?) => workloadValue(text, name, labels);
    },
    /** One run of a workload in `team`, which fails if it has a `reason`. It lets ten seconds pass. */
    async run(workload, { reason, annotations, ttl } = {}) {
      const created = world.finish('team', 1, (objects) => {
        named(workload, annotations)(objects);
        if (reason) failing(objects, reason);
      });
      if (ttl === 0) world.remove(created);
      await world.clock.advance(10_000);
      return created;
    },
  };
}
