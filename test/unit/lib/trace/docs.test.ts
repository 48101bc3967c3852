import { globSync, readFileSync } from 'node:fs';
import t from 'tap';
import { jobStage, suspensionStages } from '../../../../lib/trace/spans/job.ts';
import { podFailure } from '../../../../lib/trace/spans/pod-failure.ts';
import { jobStall } from '../../../../lib/trace/spans/stalls.ts';
import { documented, factsIn } from '../../../support/span-docs.ts';
import {
  condition,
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
} from './objects.ts';

/** Spans that between them have everything a span can have. */
function everything() {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name: 'report', uid: 'c1' }];
  const owner = (...conditions) => job({ meta: { name: 'report-29453760', ownerReferences }, conditions });
  const failure = (index) => exited(1, index + 1, index + 1, { message: 'log', containerID: `containerd://${index}` });
  const annotations = { 'batch.kubernetes.io/job-completion-index': '0', 'tracepusher/sidecar': 'injected' };
  const crashed = podHistory(
    pod({
      meta: { ...deletedAt(2), annotations },
      spec: { containers: [{ name: 'main', image: 'app:1', terminationMessagePolicy: 'FallbackToLogsOnError' }] },
      phase: 'Failed',
      ...main(failure(1), { restartCount: 1, lastState: failure(0), imageID: 'sha256:0' }),
    }),
    [event('Pulled', 0, 'already present', 'main'), event('Unhealthy', 1, 'probe', 'main')],
  );
  const pods = { failures: [podFailure(crashed)], omitted: 0 };
  const failed = jobHistory(
    owner(condition('Suspended', 0), condition('Failed', 9, { reason: 'BackoffLimitExceeded' })),
  );
  const complete = jobHistory(owner(condition('Complete', 9, { reason: 'CompletionsReached' })));
  const stages = [
    jobStage(failed, pods),
    jobStage(complete, pods),
    ...suspensionStages(failed),
    jobStall(jobHistory(owner()), 1),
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
