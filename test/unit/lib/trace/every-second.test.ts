// Random Jobs of every shape, played through the service's store and plan.
import t from 'tap';
import { observeEvent } from '../../../../lib/trace/history/events.ts';
import { toSpan } from '../../../../lib/trace/spans/assemble.ts';
import { tracingOf } from '../../../../webhook/controller/jobs/records.ts';
import { scopeOf } from '../../../../webhook/controller/jobs/stages.ts';
import { progressOf } from '../../../../webhook/controller/progress/progress.ts';
import { unexplained } from '../../../support/coverage.ts';
import { planning } from '../../webhook/controller/jobs/planning.ts';
import { at, outline } from './objects.ts';
import { simulate } from './simulation.ts';

const SEEDS = Number(process.env.SEEDS ?? 100);
// Long enough for the old leader to deliver what was deleted before the new replica started.
const HANDOVER_SECONDS = 12;

function observe({ store }, { job, pods, events }) {
  if (job) store.observeJob(job.object, job.isGone ? 'seen' : undefined);
  for (const { object, isGone } of pods) store.observePod(object, isGone ? 'seen' : undefined);
  for (const event of events) store.observeEvent(event.involvedObject.uid, observeEvent(event), 'batch');
}

/** What a replica finds that lists the cluster after these seconds. */
function listAfter(seconds) {
  const pods = new Map(seconds.flatMap((second) => second.pods).map((pod) => [pod.object.metadata.uid, pod]));
  const present = [...pods.values()].filter(({ isGone }) => !isGone);
  return {
    job: seconds.findLast(({ job }) => job).job,
    pods: present,
    events: seconds.flatMap(({ events }) => events),
  };
}

/** Gives the spans that the replica sends, and tells the `standby` of them. */
function reconcileAll(replica, standby?) {
  const jobsFirst = [...replica.store.records()].reverse();
  return jobsFirst.flatMap((record) => {
    const { send } = replica.store.find(record.uid) ? replica.reconcile({ metadata: record }) : { send: [] };
    standby?.store.progress(record.uid, progressOf(record));
    return send.map((stage) => toSpan(stage, scopeOf(record, tracingOf(record).context)));
  });
}

/** From `restartAt`, a new replica stands by and then leads. It knows only what the cluster still has. */
function traceOf(seconds, restartAt = Infinity) {
  let [leader, standby] = [planning(), undefined];
  const spans = [];
  for (let now = 0; now < seconds.length + HANDOVER_SECONDS; now++) {
    for (const replica of [leader, standby].filter(Boolean)) {
      replica.now = at(now);
      if (seconds[now]) observe(replica, seconds[now]);
    }
    if (now === restartAt) {
      standby = planning(at(now));
      observe(standby, listAfter(seconds.slice(0, now + 1)));
    }
    spans.push(...reconcileAll(leader, standby));
    if (now === restartAt + HANDOVER_SECONDS) [leader, standby] = [standby, undefined];
  }
  // A replica waits a minute for pods that the Job counts and it has not seen.
  leader.now += 60_000;
  return [...spans, ...reconcileAll(leader)];
}

function faultsIn(spans) {
  const pods = spans.filter(({ attributes }) => attributes.type === 'pod');
  const isGap = ({ name, resource }) => ['create pod', 'backoff', 'finish'].includes(name) && !resource['k8s.pod.uid'];
  const gaps = spans.filter((span) => isGap(span) && span.attributes.reason !== 'Unknown');
  // A gap of up to 2 s is taken on trust by a replica that did not watch it.
  const overlaps = (gap) => pods.some(({ start, end }) => Math.min(end, gap.end) - Math.max(start, gap.start) > 2000);
  return [
    ...unexplained(spans),
    ...gaps.filter((gap) => gap.end <= gap.start).map((gap) => `${outline(gap)} has no length`),
    ...gaps.filter(overlaps).map((gap) => `${outline(gap)} overlaps a pod`),
    ...(new Set(spans.map(({ spanId }) => spanId)).size < spans.length ? ['a span came twice'] : []),
  ];
}

const jobs = Array.from({ length: SEEDS }, (_, seed) => simulate(seed));
const faultsBy = (trace) =>
  jobs.flatMap((seconds, seed) => faultsIn(trace(seconds, seed)).map((fault) => `${seed}: ${fault}`));

t.test('waits, runs and containers cover the job span', async (t) => {
  const kinds = new Set();
  const faults = faultsBy((seconds) => {
    const spans = traceOf(seconds);
    for (const { name, attributes } of spans) kinds.add(name).add(attributes.type).add(attributes.job_reason);
    return spans;
  });
  t.strictSame(faults, []);
  const shapes = ['suspended', 'create pod', 'backoff', 'finish', 'terminate', 'run', 'Deleted', 'DeadlineExceeded'];
  t.strictSame(
    shapes.filter((kind) => !kinds.has(kind)),
    [],
    'the Jobs had every shape',
  );
});

t.test('they still do after a restart midway, though earlier pods are gone, and none comes twice', async (t) => {
  const restartIn = (seconds, seed) =>
    seed %
    Math.max(
      1,
      seconds.findLastIndex(({ job }) => job),
    );
  t.strictSame(
    faultsBy((seconds, seed) => traceOf(seconds, restartIn(seconds, seed))),
    [],
  );
});
