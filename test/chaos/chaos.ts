import { setTimeout as sleep } from 'node:timers/promises';
import { startCronJobs } from './cron-jobs.ts';
import { clusterFaults, fragileCollector } from './faults.ts';
import { random } from './random.ts';
import { assertNothingLost, untilCaughtUp } from './verdict.ts';
import { planJob, startWorkload } from './workload.ts';

interface Options {
  seed: string;
  /** More are run if the cluster's faults have not all struck by then. */
  jobs: number;
  /** Between two Jobs. */
  pauseMs: number;
  realAtOnce: number;
  longestFaultMs: number;
  shapes?: string[];
}

/** Runs Jobs while the cluster's faults strike one after another, and the collector's beside them. */
export async function chaos(t, { seed, jobs, pauseMs, realAtOnce, longestFaultMs, shapes }: Options) {
  const began = Date.now();
  const seconds = () => Math.round((Date.now() - began) / 1000);
  const protocol = random(`${seed} protocol`).pick(['grpc', 'http/protobuf']);
  const collector = await fragileCollector(t, protocol);
  const workload = await startWorkload(t, collector.tracer, { realAtOnce });
  const assertVerdicts = await startCronJobs(t, collector.tracer);
  const struck = {};
  const cluster = clusterFaults(t);
  const isFirstRound = () => Object.keys(cluster).some((name) => !struck[name]);
  let isStreaming = true;
  let hasFailed = false;

  // Each round has every fault once, in a shuffled order, and the first round is always finished.
  async function strike(lane, faults, longestRestMs, settle?) {
    const choose = random(`${seed} ${lane}`);
    for (let round = 0; round === 0 || isStreaming; round++) {
      for (const name of choose.shuffle(Object.keys(faults))) {
        await sleep(choose.between(longestRestMs / 4, longestRestMs));
        if (hasFailed || (round > 0 && !isStreaming)) return;
        const ms = choose.between(500, longestFaultMs);
        t.comment(`${seconds()} s: ${name}`);
        await faults[name](ms);
        struck[name] = (struck[name] ?? 0) + 1;
        await settle?.();
      }
    }
  }

  t.comment(`seed ${seed}, ${protocol}`);
  const lanes = [
    workload
      .stream(pauseMs, (index) => !hasFailed && (index < jobs || isFirstRound()) && planJob(seed, index, shapes))
      .finally(() => {
        isStreaming = false;
      }),
    // Spans are safe only while one replica still holds them, so each fault waits for the leader to catch up.
    strike('cluster', cluster, longestFaultMs / 2, () => untilCaughtUp(workload, collector.spans)),
    strike('collector', collector.faults, longestFaultMs + 4000),
  ];
  // A lane that outlived a failure would start Jobs and servers after the teardown, and the process would never end.
  await Promise.all(lanes).catch(async (error) => {
    hasFailed = true;
    await Promise.allSettled(lanes);
    throw error;
  });
  const { expected, lost, wrong, harmed, surplus, repeats } = await assertNothingLost(t, workload, collector.spans);
  const plans = [...workload.record.plans.values()];
  const figures = {
    seconds: seconds(),
    Jobs: plans.length,
    'on the real kubelet': plans.filter(({ isReal }) => isReal).length,
    'with TTL 0': plans.filter(({ isFleeting }) => isFleeting).length,
    pods: workload.record.pods.size,
    'pods too many, after the API server was killed': surplus,
    ...struck,
    'spans that the record calls for': expected,
    'spans received, with waits': collector.spans.length,
    lost: lost.length,
    wrong: wrong.length,
    harmed: harmed.length,
    repeats,
    ...(await assertVerdicts(collector.cronSpans)),
  };
  for (const [name, value] of Object.entries(figures)) t.comment(`${String(value).padStart(6)}  ${name}`);
}
