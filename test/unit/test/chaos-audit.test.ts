// The chaos run is only as good as its audit.
import t from 'tap';
import { audit } from '../../chaos/audit.ts';
import { evidenceFor, newRecord, noteJob, notePod } from '../../chaos/record.ts';
import { finalStatus } from '../../support/recorded-status.ts';
import { BEGAN, ENDED, finishedJob } from '../webhook/controller/objects.ts';

function story() {
  const { job, pod } = finishedJob();
  const plan = { name: 'report', exits: { main: 0 }, ending: 'Complete' };
  const record = newRecord();
  record.plans.set('report', plan);
  noteJob(record, job);
  notePod(record, pod);
  const span = (type, name, parentSpanId) => ({
    ...{ traceId: job.metadata.uid.replaceAll('-', ''), spanId: type, parentSpanId, name },
    ...{ start: BEGAN, end: ENDED, status: 'OK' },
    attributes: {
      type,
      exit_code: '0',
    },
    resource: {
      'k8s.job.name': 'report',
      'k8s.job.uid': job.metadata.uid,
      'k8s.pod.uid': parentSpanId && pod.metadata.uid,
    },
  });
  return {
    record,
    plan,
    pod,
    spans: [
      span('job', 'report'),
      span('pod', 'pod', 'job'),
      span('container', 'main', 'pod'),
      span('wait', 'schedule', 'pod'),
    ],
  };
}

const stamp = (time) => new Date(time).toISOString();
const killApiServer = ({ record }, at = BEGAN + 500) => record.apiServerKills.push(at);

/** Another pod, made a second after the first, with its own copy of the named spans. */
function addPod({ pod, spans }, names, ending) {
  const uid = crypto.randomUUID();
  const start = BEGAN + 1000;
  const copies = spans
    .filter(({ name, resource }) => names.includes(name) && resource['k8s.pod.uid'] === pod.metadata.uid)
    .map((span) => ({
      ...span,
      ...{ start, spanId: `${uid} ${span.spanId}`, parentSpanId: span.name === 'pod' ? 'job' : `${uid} pod` },
      ...(span.name === 'pod' && ending),
      resource: { ...span.resource, 'k8s.pod.uid': uid },
    }));
  spans.push(...copies);
  return { ...pod, metadata: { ...pod.metadata, uid, name: 'report-fghij', creationTimestamp: stamp(start) } };
}

function runTwice(told, outcome = {}) {
  const pod = addPod(told, ['pod', 'main', 'schedule']);
  notePod(told.record, { ...pod, status: finalStatus(pod, BEGAN + 1000, ENDED, outcome) });
}

/** The states that a real kubelet gives a pod that was deleted before it began it. */
function deleteUnstarted({ record }, pod, at, otherwise = {}) {
  const deleted = (time, deletionGracePeriodSeconds) => ({
    ...pod.metadata,
    ...{ deletionTimestamp: stamp(time), deletionGracePeriodSeconds },
  });
  const terminated = { exitCode: 137, reason: 'ContainerStatusUnknown', startedAt: null, finishedAt: null };
  const status = {
    phase: 'Failed',
    initContainerStatuses: [{ name: 'jobtracer', restartCount: 0, state: { terminated } }],
    containerStatuses: [{ name: 'main', restartCount: 0, state: { waiting: { reason: 'PodInitializing' } } }],
    ...otherwise,
  };
  notePod(record, { ...pod, metadata: deleted(at + 30_000, 30), status: { phase: 'Pending' } });
  notePod(record, { ...pod, metadata: deleted(at + 35_000, 0), status }, true);
}

function deleteSurplus(told, ending = {}, names = ['pod', 'schedule'], otherwise?) {
  const at = BEGAN + 2000;
  deleteUnstarted(told, addPod(told, names, { end: at, status: 'ERROR', ...ending }), at, otherwise);
}

const LOST = { terminated: { exitCode: 137, reason: 'ContainerStatusUnknown' } };
const CRASHED = { terminated: { exitCode: 1, reason: 'Error', finishedAt: stamp(ENDED) } };

const afterKill = (spoil, at?) => (told) => {
  killApiServer(told, at);
  spoil(told);
};
const withSidecar =
  (status) =>
  ({ pod }) =>
    Object.assign(pod.status, { initContainerStatuses: [{ restartCount: 0, state: {}, ...status }] });

const CASES = {
  'a true trace': [() => {}, []],
  'a missing container': [({ spans }) => spans.splice(2, 1), ['lost']],
  'a missing wait': [({ spans }) => spans.pop(), ['lost']],
  'a repeat': [({ spans }) => spans.push(spans[1]), ['repeats']],
  'a repeat under a new ID': [({ spans }) => spans.push({ ...spans[2], spanId: 'other' }), ['wrong']],
  'a wrong time': [({ spans }) => Object.assign(spans[0], { end: ENDED + 1000 }), ['wrong', 'unexplained']],
  'a second under no span': [
    ({ spans }) => spans.splice(2, 2, { ...spans[3], end: ENDED - 1000 }),
    ['lost', 'unexplained'],
  ],
  'a wait for a pod while one ran': [
    ({ spans }) =>
      spans.push({ ...spans[3], name: 'backoff', spanId: 'x', parentSpanId: 'job', resource: spans[0].resource }),
    ['wrong'],
  ],
  'a wrong status': [({ spans }) => Object.assign(spans[1], { status: 'ERROR' }), ['wrong']],
  'a wrong parent': [({ spans }) => Object.assign(spans[2], { parentSpanId: 'job' }), ['wrong']],
  'an invented container': [({ spans }) => spans.push({ ...spans[2], name: 'x', spanId: 'x' }), ['wrong']],
  'another outcome': [({ plan }) => Object.assign(plan, { ending: 'Failed' }), ['harmed']],
  'a sidecar that restarted': [withSidecar({ restartCount: 1 }), ['harmed']],
  'a sidecar that was killed': [withSidecar({ state: { terminated: { exitCode: 137 } } }), ['harmed']],
  'a second run': [runTwice, ['harmed', 'surplus']],
  'a second run after the API server was killed': [afterKill(runTwice), ['surplus']],
  'a second run of a Job made after that': [afterKill(runTwice, BEGAN - 500), ['harmed', 'surplus']],
  'a second run made before that': [afterKill(runTwice, ENDED), ['harmed', 'surplus']],
  'a second run that ends otherwise': [
    afterKill((told) => runTwice(told, { exitCode: 137 })),
    ['wrong', 'harmed', 'surplus'],
  ],
  'a pod too many, deleted unstarted': [afterKill(deleteSurplus), ['surplus']],
  'the same with no API server killed': [deleteSurplus, ['harmed', 'surplus']],
  'the same with a wrong end': [afterKill((told) => deleteSurplus(told, { end: ENDED })), ['wrong', 'surplus']],
  'the same with a wrong status': [afterKill((told) => deleteSurplus(told, { status: 'OK' })), ['wrong', 'surplus']],
  'the same with an invented container': [
    afterKill((told) => deleteSurplus(told, {}, ['pod', 'schedule', 'main'])),
    ['wrong', 'surplus'],
  ],
  'the same with a sidecar that crashed': [
    afterKill((told) => deleteSurplus(told, {}, undefined, { initContainerStatuses: [{ state: CRASHED }] })),
    ['harmed', 'surplus'],
  ],
  'a pod too many, whose container the kubelet lost': [
    afterKill((told) => {
      const containerStatuses = [{ name: 'main', state: LOST, lastState: LOST }];
      deleteSurplus(told, { end: ENDED }, ['pod', 'schedule', 'main'], { containerStatuses });
    }),
    ['surplus'],
  ],
  'a third run after one kill': [afterKill((told) => [runTwice(told), runTwice(told)]), ['harmed', 'surplus']],
  'a pod deleted before it had a twin': [
    afterKill((told) => {
      runTwice(told);
      told.spans.splice(2, 1);
      Object.assign(told.spans[1], { end: BEGAN, status: 'ERROR' });
      deleteUnstarted(told, told.pod, BEGAN);
    }),
    ['harmed', 'surplus'],
  ],
  'the only pod deleted': [
    afterKill((told) => {
      told.spans.splice(2, 1);
      told.spans[1].status = 'ERROR';
      deleteUnstarted(told, told.pod, ENDED);
    }),
    ['harmed'],
  ],
};

for (const [title, [spoil, findings]] of Object.entries(CASES)) {
  t.test(title, async (t) => {
    const told = story();
    spoil(told);
    const { expected: _, ...result } = audit(told.record, told.spans);
    t.strictSame(
      Object.keys(result).filter((key) => (result[key].length ?? result[key]) > 0),
      findings,
    );
  });
}

t.test('a finding comes with every state and span of its Job, and of no other', async (t) => {
  const told = story();
  told.record.plans.set('rep', { name: 'rep' });
  deleteSurplus(told);
  const [lines, ...others] = evidenceFor(['report-fghij main'], told.record, told.spans);
  t.strictSame(others, []);
  t.match(
    lines.filter((line) => line.includes('report-fghij')),
    [/"phase":"Pending"/, /gone .*ContainerStatusUnknown/],
  );
  t.equal(lines.filter((line) => line.startsWith('span ')).length, told.spans.length);
});
