// A stream of Jobs whose outcomes are planned, and a record of what the cluster then said of them.
import { setTimeout as sleep } from 'node:timers/promises';
import { apiServerKills } from '../cluster/components.ts';
import { follow } from '../support/follow.ts';
import { container, endingOf, namespace, recordedKubelet, until } from '../support/index.ts';
import { random } from './random.ts';
import { newRecord, noteJob, notePod } from './record.ts';

/** `exits` has each container's exit code. With `failsOnce`, the first pod fails instead. */
const SHAPES = {
  plain: { exits: { main: 0 }, ending: 'Complete' },
  failing: { exits: { main: 3 }, ending: 'Failed' },
  pair: { exits: { left: 0, right: 0 }, ending: 'Complete' },
  mixed: { exits: { left: 0, right: 7 }, ending: 'Failed' },
  indexed: {
    exits: { main: 0 },
    ending: 'Complete',
    spec: { completionMode: 'Indexed', completions: 3, parallelism: 2 },
  },
  retried: { exits: { main: 0 }, ending: 'Complete', spec: { backoffLimit: 1 }, failsOnce: true },
};

export function planJob(seed, index, shapes = Object.keys(SHAPES)) {
  const choose = random(`${seed} job ${index}`);
  const shape = choose.pick(shapes);
  return { name: `${shape}-${index}`, ...SHAPES[shape], seconds: choose.between(0, 3), isFleeting: choose.chance(0.4) };
}

/** The shapes that never wait out the Job controller's back-off. */
export const QUICK_SHAPES = ['plain', 'failing', 'pair', 'mixed'];

/** Runs Jobs in a new namespace: on the real kubelet while fewer than `realAtOnce` do, and otherwise recorded. */
export async function startWorkload(t, tracer, { realAtOnce = 0 } = {}) {
  const record = newRecord(apiServerKills);
  const failedOnce = new Set();
  const onRealKubelet = new Set();

  function planPod({ metadata }) {
    const { name, exits, seconds, failsOnce } = record.plans.get(metadata.ownerReferences[0].name);
    const runMs = seconds * 1000;
    if (failsOnce && !failedOnce.has(name)) return failedOnce.add(name) && { runMs, exitCode: 1 };
    return {
      runMs,
      containers: Object.fromEntries(Object.entries(exits).map(([key, exitCode]) => [key, { exitCode }])),
    };
  }

  const kubelet = await recordedKubelet(t, { plan: planPod });
  const ns = await namespace(t, { tracer, prefix: 'chaos' });
  await follow(t, `/api/v1/namespaces/${ns.name}/pods`, {}, (pod, isGone) => notePod(record, pod, isGone));
  await follow(t, `/apis/batch/v1/namespaces/${ns.name}/jobs`, {}, (job, isGone) => {
    noteJob(record, job, isGone);
    if (endingOf(job)) onRealKubelet.delete(job.metadata.name);
  });

  async function run(plan) {
    const { name, exits, seconds, spec, isFleeting, failsOnce } = plan;
    const isReal = !failsOnce && onRealKubelet.size < realAtOnce;
    if (isReal) onRealKubelet.add(name);
    record.plans.set(name, { ...plan, isReal });
    const options = {
      containers: Object.entries(exits).map(([key, code]) => container(key, `sleep ${seconds}; exit ${code}`)),
      spec: { ...spec, ttlSecondsAfterFinished: isFleeting ? 0 : undefined },
      pod: isReal ? {} : kubelet.placement,
    };
    // A conflict means that an earlier try got through.
    const create = () => ns.run(name, options).catch((error) => error.status === 409 || Promise.reject(error));
    await until(`${name} to be created`, create);
  }

  const endedCount = () => [...record.jobs.values()].filter(endingOf).length;
  return {
    ns,
    record,
    run,
    /** Starts a Job every `pauseMs`, for as long as `planOf` gives one. */
    async stream(pauseMs, planOf) {
      for (let plan = planOf(0), index = 1; plan; plan = planOf(index++))
        await Promise.all([run(plan), sleep(pauseMs)]);
    },
    untilEnded: (options?) => until('every Job to end', () => endedCount() >= record.plans.size, options),
  };
}
