import { globSync, readFileSync } from 'node:fs';
import t from 'tap';
import { gapStages } from '../../../../lib/trace/spans/gaps.ts';
import { jobStage } from '../../../../lib/trace/spans/job.ts';
import { podFailure } from '../../../../lib/trace/spans/pod-failure.ts';
import { overdueStage, runningStage, runningTick } from '../../../../lib/trace/spans/progress.ts';
import { jobStall } from '../../../../lib/trace/spans/stalls.ts';
import { suspensionStages } from '../../../../lib/trace/spans/suspensions.ts';
import { documented, factsIn } from '../../../support/span-docs.ts';
import {
  at,
  condition,
  contextFor,
  deletedAt,
  event,
  exited,
  job,
  jobHistory,
  jobSpans,
  main,
  pod,
  podHistory,
  podSpans,
  podsSeen,
} from './objects.ts';

/** Spans that between them have everything a span can have. */
function everything() {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name: 'report', uid: 'c1' }];
  const meta = {
    name: 'report-29453760',
    ownerReferences,
    annotations: {
      'cronjob.kubernetes.io/instantiate': 'manual',
      'batch.kubernetes.io/cronjob-scheduled-timestamp': '2026-01-01T00:00:00Z',
    },
  };
  const owner = (...conditions) => job({ meta, spec: { completions: 2 }, failedIndexes: '0', conditions });
  const failure = (index) =>
    exited(1, 2 + index * 2, 3 + index * 2, { message: 'log', containerID: `containerd://${index}` });
  const annotations = { 'batch.kubernetes.io/job-completion-index': '0', 'tracepusher/sidecar': 'injected' };
  const amounts = { cpu: '1', memory: '1Gi' };
  const container = { name: 'main', image: 'app:1', resources: { requests: amounts, limits: amounts } };
  const crashed = podHistory(
    pod({
      meta: { ...deletedAt(5), annotations },
      spec: {
        restartPolicy: 'OnFailure',
        initContainers: [{ name: 'jobtracer', env: [{ name: 'JOBTRACER_CONTEXT' }] }],
        containers: [{ ...container, terminationMessagePolicy: 'FallbackToLogsOnError' }],
      },
      phase: 'Failed',
      podIP: '10.0.0.7',
      initContainerStatuses: [{ name: 'jobtracer', restartCount: 0, state: exited(0, 0, 6) }],
      ...main(failure(1), { restartCount: 1, lastState: failure(0), imageID: 'sha256:0' }),
    }),
    [
      event('Pulled', 1, 'pulled image "data" in 1s (1s including waiting). Image size: 1 bytes.'),
      event('Pulled', 1, 'already present', 'main'),
      event('Unhealthy', 2, 'probe', 'main'),
    ],
  );
  const pods = { failures: [podFailure(crashed)], omitted: 0 };
  const seen = podsSeen([crashed]);
  const failed = jobHistory(
    owner(condition('Suspended', 0), condition('Failed', 9, { reason: 'BackoffLimitExceeded' })),
    [event('Started', 9, 'Admitted by clusterQueue gpu')],
  );
  const complete = jobHistory(owner(condition('Complete', 9, { reason: 'CompletionsReached' })));
  const going = jobHistory(owner());
  const stages = [
    ...[failed, complete].map((history) => jobStage(history, pods, contextFor(owner()))),
    ...suspensionStages(failed),
    ...gapStages(complete, seen),
    ...gapStages(going, podsSeen([], { liveSince: at(1) })),
    jobStall(going, 1),
    runningStage(going, seen, runningTick(going, 1000, at(9)), at(9)),
    overdueStage(going, seen, { text: '1s', ms: 1000 }, at(1)),
  ];
  return [...jobSpans(stages, owner()), ...podSpans(crashed, owner())];
}

t.test('docs/spans.md lists what the code makes, and nothing else', async (t) => {
  const made = factsIn(everything());
  t.strictSame([...made.difference(documented)], [], 'nothing is missing');
  t.strictSame([...documented.difference(made)], [], 'nothing is invented');
});

t.test('the source names no attribute or wait that the page lacks', async (t) => {
  const files = globSync(`${import.meta.dirname}/../../../../lib/trace/{spans,history}/*.ts`);
  const source = files.map((file) => readFileSync(file, 'utf8')).join('');
  const names = [...source.matchAll(/'(\w+(?:\.\w+)+)':|\bname: '([a-z ]+)'/g)].map(([, key, name]) => key ?? name);
  const listed = new Set([...documented].flatMap((fact) => fact.split(/ has | named /)));
  t.ok(names.length > 40);
  t.strictSame(
    names.filter((name) => !listed.has(name)),
    [],
  );
});
