import t from 'tap';
import { lastLines } from '../../../../lib/trace/spans/causes.ts';
import { jobStage } from '../../../../lib/trace/spans/job.ts';
import { podFailure } from '../../../../lib/trace/spans/pod-failure.ts';
import { condition, contextFor, event, exited, job, jobHistory, main, pod, podHistory, podSpans } from './objects.ts';

const failed = job({ conditions: [condition('Failed', 9, { reason: 'BackoffLimitExceeded' })] });
const failing = (exit, container?, spec?) =>
  podHistory(pod({ phase: 'Failed', spec: { containers: [{ name: 'main', ...container }], ...spec }, ...main(exit) }));
const rootOf = (owner, failures = [], settings?) =>
  jobStage(jobHistory(owner), { failures, omitted: 0 }, contextFor(owner, settings));

t.test('an OOM kill names the limit that applied', async (t) => {
  const oom = exited(137, 1, 2, { reason: 'OOMKilled' });
  const resources = { requests: { cpu: '250m', memory: '1M' }, limits: { cpu: '2', memory: '16Mi' } };
  t.hasStrict(podSpans(failing(oom, { resources })).at(-1), {
    error: 'OOMKilled (exit code 137, memory limit 16Mi)',
    attributes: {
      'jobtracer.container.cpu.request': 0.25,
      'jobtracer.container.cpu.limit': 2,
      'jobtracer.container.memory.request': 1e6,
      'jobtracer.container.memory.limit': 2 ** 24,
    },
  });
  t.match(podFailure(failing(oom, {}, { resources })).message, /137 \(pod memory limit 16Mi\)$/);
  t.match(podFailure(failing(oom)).message, /137 \(no memory limit\)$/);
});

t.test("the job span's cause has the last lines only with failureLogs", async (t) => {
  const exit = exited(1, 1, 2, { message: 'Traceback:\n  load()\nKeyError\n' });
  const failure = podFailure(failing(exit, { terminationMessagePolicy: 'FallbackToLogsOnError' }));
  const { error, attributes } = rootOf(failed, [failure], { failureLogs: true });
  t.equal(attributes['jobtracer.cause.message'], 'container main exited with code 1:\nTraceback:\n  load()\nKeyError');
  t.ok(error.endsWith(attributes['jobtracer.cause.message']));
  t.notMatch(JSON.stringify(rootOf(failed, [failure])), /KeyError/);
  t.strictSame([lastLines('one\ntwo\nsix', 7), lastLines('one\nseventeen', 5)], ['two\nsix', '…teen']);
});

t.test('a pod that is evicted and exits 0 says so', async (t) => {
  const history = podHistory(pod({ phase: 'Succeeded', ...main(exited(0, 1, 9)) }), [event('Evicted', 8, 'No disk. ')]);
  t.hasStrict(podSpans(history)[0], { error: undefined, attributes: { reason: 'Evicted', message: 'No disk.' } });
});

const ownedBy = (kind, name) => [{ apiVersion: 'batch/v1', kind, name, uid: 'u', controller: true }];

t.test('the job span is named for the workload', async (t) => {
  const nameOf = (meta, settings?) => rootOf(job({ meta }), [], settings).name;
  const generated = { generateName: 'migrate-' };
  t.equal(nameOf({}), 'report');
  t.equal(nameOf(generated), 'migrate');
  t.equal(nameOf({ ...generated, ownerReferences: ownedBy('CronJob', 'nightly') }), 'nightly');
  t.equal(nameOf({ ownerReferences: ownedBy('CronJob', 'nightly') }, { workload: 'Billing run' }), 'Billing run');
  t.hasStrict(rootOf(job({ meta: { ownerReferences: ownedBy('JobSet', 'train') } })), {
    name: 'report',
    attributes: { 'jobtracer.owner.kind': 'JobSet', 'jobtracer.owner.name': 'train' },
  });
});

t.test("a pod's spans share one resource, which says whose they are", async (t) => {
  const spans = podSpans(podHistory(pod({ phase: 'Succeeded', podIP: '10.0.0.7', ...main(exited(0, 1, 2)) })));
  t.equal(new Set(spans.map(({ resource }) => resource)).size, 1);
  t.hasStrict(spans.at(-1), {
    resource: { 'k8s.job.name': 'report', 'k8s.pod.ip': '10.0.0.7', 'k8s.node.name': 'node' },
    attributes: { namespace: 'batch', 'log.file.path': '/var/log/pods/batch_report-a_uid-of-report-a/main/0.log' },
  });
});
