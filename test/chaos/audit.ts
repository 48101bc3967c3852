// Compares spans with the record of what ran. It shares no code with the service.
import { isDeepStrictEqual } from 'node:util';
import { unexplained } from '../support/coverage.ts';
import { endingOf, hasFinalPhase } from '../support/jobs.ts';
import { ownerOf } from './record.ts';

const createdAt = ({ metadata }) => Date.parse(metadata.creationTimestamp);
const statusesOf = (pod) => pod.status.containerStatuses ?? [];
/** For a container that it never started, or has lost, the kubelet invents an exit with no times. */
const exitsOf = (pod) =>
  statusesOf(pod).flatMap(({ name, state }) => (state.terminated?.finishedAt ? { name, ...state.terminated } : []));
const hasRun = ({ containerID, lastState }) => Boolean(containerID ?? lastState?.terminated);
const statusFor = (isGood) => (isGood ? 'OK' : 'ERROR');
const isCutShort = (record, pod) => record.cutShortAt.has(pod.metadata.uid);

function podOutcome(record, pod) {
  const exits = exitsOf(pod);
  const finishes = exits.map(({ finishedAt }) => Date.parse(finishedAt));
  const end = Math.max(record.cutShortAt.get(pod.metadata.uid) ?? 0, ...finishes);
  // The cluster records no end time for a pod that vanishes, or for a container that is lost.
  const hasLostOne = statusesOf(pod).some((status) => hasRun(status) && !status.state.terminated?.finishedAt);
  const hasSucceeded = exits.filter(({ exitCode }) => exitCode === 0).length === pod.spec.containers.length;
  return {
    status: statusFor(hasFinalPhase(pod) ? pod.status.phase === 'Succeeded' : hasSucceeded),
    ...(hasFinalPhase(pod) && !hasLostOne && { end }),
  };
}

/** The facts of each span that must arrive, by subject. */
function expectedSpans(record) {
  const expected = new Map();
  for (const job of record.jobs.values()) {
    const { uid, name } = job.metadata;
    const ending = endingOf(job);
    const times = { start: createdAt(job), end: Date.parse(ending?.lastTransitionTime) };
    expected.set(uid, { name, parent: undefined, ...times, status: statusFor(ending?.type === 'Complete') });
  }
  for (const pod of record.pods.values()) {
    const { uid } = pod.metadata;
    const created = createdAt(pod);
    expected.set(uid, { name: 'pod', parent: ownerOf(pod).uid, start: created, ...podOutcome(record, pod) });
    expected.set(`${uid}/schedule wait`, { name: 'schedule', parent: uid, start: created });
    for (const { name, startedAt, finishedAt, exitCode } of exitsOf(pod)) {
      // A container that was stopped while it was starting has a start time of 0, or none.
      const start = Date.parse(startedAt) || Date.parse(finishedAt);
      // A runtime can note the start of an instant container after its end.
      const times = { start, end: Math.max(start, Date.parse(finishedAt)) };
      const outcome = { status: statusFor(exitCode === 0), exitCode: String(exitCode) };
      expected.set(`${uid}/${name}`, { name, parent: uid, ...times, ...outcome });
    }
  }
  return expected;
}

function subjectOf({ name, spanId, attributes, resource }) {
  const pod = resource['k8s.pod.uid'];
  const subjects = { job: resource['k8s.job.uid'], pod, container: `${pod}/${name}` };
  return subjects[attributes.type] ?? (name === 'schedule' ? `${pod}/schedule wait` : `${pod}/${name}/${spanId}`);
}

/** A wait or a progress span of the Job itself. Such a wait claims that the Job had no pod, so none may have run in it. */
function ownFacts(record, { attributes, resource, start, end }) {
  const parent = resource['k8s.job.uid'];
  if (resource['k8s.pod.uid'] || !record.jobs.has(parent)) return undefined;
  const exits = record.pods.values().flatMap((pod) => (ownerOf(pod).uid === parent ? exitsOf(pod) : []));
  const overlaps = ({ startedAt, finishedAt }) =>
    Date.parse(startedAt) > 0 && Math.max(start, Date.parse(startedAt)) < Math.min(end, Date.parse(finishedAt));
  return (attributes.type === 'progress' || (attributes.type === 'wait' && !exits.some(overlaps))) && { parent };
}

/** The seconds of each job span that no wait, run or container span covers. */
export function unexplainedSeconds(spans) {
  const traces = Map.groupBy(spans, ({ resource }) => resource['k8s.job.uid']).values();
  const withRoot = traces.filter((trace) => trace.some(({ attributes }) => attributes.type === 'job'));
  return [
    ...withRoot.flatMap((trace) => unexplained(trace).map((gap) => `${trace[0].resource['k8s.job.name']} ${gap}`)),
  ];
}

function wrongSpans(record, expected, spans) {
  const subjects = new Map(spans.map((span) => [span.spanId, subjectOf(span)]));
  const ids = new Map(spans.map((span) => [subjectOf(span), span.spanId]));
  return spans.flatMap((span) => {
    const { attributes, resource, spanId, parentSpanId } = span;
    const pod = record.pods.get(resource['k8s.pod.uid']);
    // The record has no facts about other waits or a lost container, so only their owner is checked.
    const wasStarted = pod && statusesOf(pod).some((status) => status.name === span.name && hasRun(status));
    const isFree = pod && (attributes.type === 'wait' || (isCutShort(record, pod) && wasStarted));
    const facts = expected.get(subjectOf(span)) ?? (isFree ? { parent: pod.metadata.uid } : ownFacts(record, span));
    const label = `${resource['k8s.job.name']}: ${attributes.type} span ${span.name}`;
    if (!facts) return `${label} tells of nothing that ran`;
    const said = {
      ...span,
      parent: parentSpanId && (subjects.get(parentSpanId) ?? 'absent'),
      exitCode: attributes.exit_code,
    };
    const traceId = resource['k8s.job.uid'].replaceAll('-', '');
    const admitted = attributes.type === 'pod' ? pod.metadata.annotations?.['tracepusher/pod-span-id'] : undefined;
    return Object.entries({ ...facts, traceId, spanId: admitted ?? ids.get(subjectOf(span)) ?? spanId })
      .filter(([fact, value]) => !isDeepStrictEqual(said[fact], value))
      .map(([fact, value]) => `${label} has ${fact} ${said[fact]}, not ${value}`);
  });
}

const podsPlanned = (plan) => (plan.spec?.completions ?? 1) + Number(plan.failsOnce ?? false);

/**
 * When the API server dies, the Job controller can miss an answer, or act on a Job that it has not heard of since.
 * It then creates a pod twice, with or without jobtracer, and deletes the spare one if it notices in time.
 */
function killsThatExplain({ apiServerKills }, job, pods) {
  const lastPod = Math.max(...pods.map(createdAt));
  return apiServerKills.filter((at) => job && createdAt(job) <= at && at < lastPod + 1000);
}

/** A pod that is deleted as it starts may have an exit for a sidecar that never ran. */
const hasCrashed = ({ restartCount, state: { terminated } }) =>
  restartCount > 0 || (terminated?.exitCode && terminated.finishedAt && terminated.reason !== 'StartError');

function harmTo(record, plan, job, pods) {
  const wanted = podsPlanned(plan);
  const retries = Number(plan.failsOnce ?? false);
  const kills = killsThatExplain(record, job, pods);
  const whole = pods.filter((pod) => !isCutShort(record, pod));
  const wasSpare = (pod) => {
    const at = record.cutShortAt.get(pod.metadata.uid);
    return kills[0] < at + 1000 && pods.some((other) => other !== pod && createdAt(other) <= at);
  };
  const exitCodes = (pod) => Object.fromEntries(exitsOf(pod).map(({ name, exitCode }) => [name, exitCode]));
  const unplanned = whole.filter((pod) => !isDeepStrictEqual(exitCodes(pod), plan.exits));
  const sidecarsOf = (some) => some.flatMap((pod) => pod.status.initContainerStatuses ?? []);
  const checks = {
    [`did not end as ${plan.ending}`]: !job || endingOf(job)?.type !== plan.ending,
    [`ran ${pods.length} pods, not ${wanted}`]: pods.length < wanted || pods.length > wanted * (1 + kills.length),
    // The pod that was to fail may be the spare one, and then none has to replace it.
    'had a pod deleted that it needed':
      whole.length < wanted - retries || pods.some((pod) => isCutShort(record, pod) && !wasSpare(pod)),
    'had an exit that was not planned': unplanned.length > retries,
    'had a sidecar that failed':
      sidecarsOf(pods).some(hasCrashed) || sidecarsOf(whole).some(({ state }) => state.terminated?.exitCode),
  };
  return Object.keys(checks).flatMap((harm) => (checks[harm] ? `${plan.name} ${harm}` : []));
}

export function lostSpans(record, spans) {
  const arrived = new Set(spans.map(subjectOf));
  const nameOf = (subject) => {
    const [uid, container = ''] = subject.split('/');
    return `${(record.jobs.get(uid) ?? record.pods.get(uid)).metadata.name} ${container}`.trim();
  };
  return [...expectedSpans(record).keys()].filter((subject) => !arrived.has(subject)).map(nameOf);
}

export function audit(record, spans) {
  const expected = expectedSpans(record);
  const jobs = new Map([...record.jobs.values()].map((job) => [job.metadata.name, job]));
  const pods = Map.groupBy(record.pods.values(), (pod) => ownerOf(pod).name);
  const plans = [...record.plans.values()];
  const podsOf = ({ name }) => pods.get(name) ?? [];
  return {
    expected: expected.size,
    lost: lostSpans(record, spans),
    wrong: wrongSpans(record, expected, spans),
    unexplained: unexplainedSeconds(spans),
    harmed: plans.flatMap((plan) => harmTo(record, plan, jobs.get(plan.name), podsOf(plan))),
    surplus: plans.reduce((sum, plan) => sum + Math.max(0, podsOf(plan).length - podsPlanned(plan)), 0),
    repeats: spans.length - new Set(spans.map(({ traceId, spanId }) => traceId + spanId)).size,
  };
}
