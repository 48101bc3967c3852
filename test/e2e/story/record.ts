// Holds each trace to the cluster's own record, which a watch keeps for objects that are deleted.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { waterfall } from '../../../cli/waterfall.ts';
import { commandAt } from '../../support/command.ts';
import { unexplained } from '../../support/coverage.ts';
import {
  assertOneTree,
  containerIdOf,
  defaultCollector,
  endingOf,
  hasFinalPhase,
  isDelivered,
  namespace,
  ofType,
  ROOT,
  until,
} from '../../support/index.ts';
import { undocumentedIn } from '../../support/span-docs.ts';

function watch(t, path, resourceVersion) {
  const objects = new Map();
  const child = spawn('kubectl', ['get', '--raw', `${path}?watch=1&resourceVersion=${resourceVersion}`]);
  t.teardown(() => child.kill());
  createInterface(child.stdout).on('line', (line) => {
    const { type, object } = JSON.parse(line);
    const { uid, ownerReferences } = object.metadata;
    const owner = objects.get(uid)?.owner ?? ownerReferences?.[0]?.uid;
    objects.set(uid, { ...object, owner, isGone: type === 'DELETED' });
  });
  return objects;
}

const hasEnded = (pod) => pod.isGone || hasFinalPhase(pod);

export const statusesOf = ({ status }) =>
  [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].filter(
    ({ name }) => name !== 'jobtracer',
  );

function expectedRuns(pod) {
  const exits = statusesOf(pod).flatMap(({ name, state, lastState }) =>
    [state.terminated, lastState.terminated].filter((exit) => exit?.finishedAt).map((exit) => ({ name, ...exit })),
  );
  return exits.map(({ name, startedAt, finishedAt, exitCode, reason, containerID }) => ({
    name,
    start: Date.parse(startedAt) || Date.parse(finishedAt),
    end: Date.parse(finishedAt),
    attributes: { exit_code: String(exitCode), reason, 'container.id': containerIdOf({ containerID }) },
  }));
}

function assertPod(t, pod, spans) {
  const { name, uid, creationTimestamp } = pod.metadata;
  const own = spans.filter((span) => span.resource['k8s.pod.uid'] === uid);
  const [podSpan] = ofType(own, 'pod');
  const status = pod.status.phase === 'Succeeded' ? 'OK' : 'ERROR';
  t.hasStrict(podSpan, { start: Date.parse(creationTimestamp), status }, `${name} has its span`);
  t.strictSame(
    own.filter(({ end }) => end > podSpan.end),
    [],
    'nothing in it ends after it',
  );
  for (const run of expectedRuns(pod)) {
    const span = own.find(({ attributes }) => attributes['container.id'] === run.attributes['container.id']);
    t.hasStrict(span, run, `${run.name} is as its status says`);
  }
}

function assertJob(t, job, spans) {
  const condition = endingOf(job);
  // The controller may yet fail a Job whose deletion has begun, for the pods that the deletion took.
  const wasDeletedFirst = job.metadata.deletionTimestamp < condition?.lastTransitionTime;
  const ending = wasDeletedFirst ? { type: 'Deleted', lastTransitionTime: job.metadata.deletionTimestamp } : condition;
  const expected = {
    resource: { 'k8s.job.name': job.metadata.name },
    start: Date.parse(job.metadata.creationTimestamp),
    status: ending?.type === 'Complete' ? 'OK' : 'ERROR',
    ...(ending && { end: Date.parse(ending.lastTransitionTime) }),
    ...(ending?.type === 'Failed' && { attributes: { job_reason: ending.reason, job_message: ending.message } }),
  };
  t.hasStrict(ofType(spans, 'job')[0], expected, 'the job span is as its status says');
}

/** Whether a pod has its span, and one for each container that was started. */
function isTold(pod, spans) {
  const own = spans.filter((span) => span.resource['k8s.pod.uid'] === pod.metadata.uid);
  const started = statusesOf(pod).filter(({ containerID }) => containerID);
  return hasEnded(pod) && ofType(own, 'pod').length > 0 && ofType(own, 'container').length >= started.length;
}

const jobtracer = commandAt(process.execPath, join(ROOT, 'cli/main.ts'));

/** What `jobtracer show` draws of the Job, wide enough that no line is wrapped. */
export const shown = ({ metadata }, env?) =>
  jobtracer(['show', metadata.name, '-n', metadata.namespace], { env: { COLUMNS: '400', ...env } });

/** A namespace whose `story(t, job)` waits for a whole trace and checks it. DRAW=1 prints each one. */
export async function recordedNamespace(t, options?) {
  const ns = await namespace(t, options);
  const { resourceVersion } = ns.object.metadata;
  const allPods = watch(t, `/api/v1/namespaces/${ns.name}/pods`, resourceVersion);
  const allJobs = watch(t, `/apis/batch/v1/namespaces/${ns.name}/jobs`, resourceVersion);

  async function whole({ metadata: { uid } }) {
    const job = allJobs.get(uid);
    if (!job.isGone && !isDelivered(job)) return undefined;
    const pods = [...allPods.values()].filter(({ owner }) => owner === uid);
    const spans = await defaultCollector.spansOf(job);
    const isWhole = ofType(spans, 'job').length > 0 && pods.every((pod) => isTold(pod, spans));
    // A deleted Job gets no mark, and its last wait may follow its own span.
    if (isWhole && job.isGone && Date.now() < ofType(spans, 'job')[0].arrived + 10_000 && unexplained(spans).length > 0)
      return undefined;
    return isWhole && { job, pods, spans };
  }

  async function story(t, created, treeOptions?) {
    const { job, pods, spans } = await until(`the trace of ${created.metadata.name}`, () => whole(created), {
      timeout: 180_000,
    });
    if (process.env.DRAW) console.error(`${waterfall(spans, { width: 130, colour: false })}\n`);
    assertOneTree(t, spans, treeOptions);
    assertJob(t, job, spans);
    t.strictSame(unexplained(spans), [], 'every second is explained');
    t.equal(ofType(spans, 'pod').length, pods.length, 'one span for each pod');
    for (const pod of pods) assertPod(t, pod, spans);
    t.strictSame(undocumentedIn(spans), [], 'the manual lists all of it');
    t.notOk(
      spans.some(({ attributes }) => attributes['k8s.container.name'] === 'jobtracer'),
      'our own sidecar has no span',
    );
    return { job, pods, spans, root: ofType(spans, 'job')[0] };
  }

  return { ...ns, story };
}

/** A volume whose files last across the restarts of a container. */
export const SCRATCH = {
  pod: { volumes: [{ name: 'scratch', emptyDir: {} }] },
  container: { volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }] },
};

export const causeOf = ({ attributes }) =>
  Object.fromEntries(
    Object.entries(attributes)
      .filter(([name]) => name.startsWith('jobtracer.cause.'))
      .map(([name, value]) => [name.replace('jobtracer.cause.', ''), value]),
  );
