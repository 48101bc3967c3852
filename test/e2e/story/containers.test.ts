import { readFileSync } from 'node:fs';
import t from 'tap';
import {
  container,
  eventsOf,
  ofType,
  outOfMemory,
  podOf,
  spanNamed,
  until,
  untilObject,
  untilStopped,
} from '../../support/index.ts';
import { sharedFolder } from './node.ts';
import { causeOf, recordedNamespace, SCRATCH, shown } from './record.ts';

t.jobs = 12;
const ns = await recordedNamespace(t);

const outline = (spans) =>
  spans
    .filter(({ attributes }) => 'exit_code' in attributes)
    .map(({ name, status, attributes }) =>
      [name, attributes['k8s.container.restart_count'], attributes.type, attributes.exit_code, status].join(' '),
    )
    .sort();

t.test('a failed init container is the cause, and what was never tried has no span', async (t) => {
  const initContainers = [container('fetch'), container('migrate', 'echo -n no table > /dev/termination-log; exit 7')];
  const { spans, root } = await ns.story(t, await ns.run('init', { initContainers }));
  t.strictSame(outline(spans), ['fetch 0 container 0 OK', 'migrate 0 container 7 ERROR']);
  t.hasStrict(spanNamed(spans, 'migrate'), {
    error: 'Error (exit code 7): no table',
    attributes: { message: 'no table', 'jobtracer.container.kind': 'init', 'process.exit.code': 7 },
  });
  t.hasStrict(causeOf(root), { container: 'migrate', exit_code: 7 });
  t.notOk(spans.some(({ attributes }) => attributes['k8s.container.name'] === 'main'));
});

t.test("the workload's own sidecars are no error at shutdown, and the wait for them shows", async (t) => {
  const sidecar = (name, script) => container(name, script, { restartPolicy: 'Always' });
  const initContainers = [sidecar('deaf', 'exec sleep 600'), sidecar('proxy', untilStopped())];
  const created = await ns.run('meshed', { initContainers, pod: { terminationGracePeriodSeconds: 5 } });
  const { spans } = await ns.story(t, created);
  t.strictSame(outline(spans), ['deaf 0 container 137 OK', 'main 0 container 0 OK', 'proxy 0 container 143 OK']);
  t.equal(spanNamed(spans, 'proxy').attributes['jobtracer.container.kind'], 'sidecar');
  t.hasStrict(spanNamed(spans, 'terminate'), {
    start: spanNamed(spans, 'main').end,
    end: spanNamed(spans, 'deaf').end,
    status: 'OK',
    attributes: { 'jobtracer.grace_period.overran': true },
  });
});

t.test('of several containers, the one that ran out of memory is named', async (t) => {
  const { root, spans, job } = await ns.story(
    t,
    await ns.run('hungry', { containers: [container('fine'), outOfMemory('render')] }),
  );
  t.match(
    root.error,
    /^BackoffLimitExceeded: pod hungry-\w+: OOMKilled: container render exited with code 137 \(memory limit 16Mi\)$/,
  );
  t.equal(spanNamed(spans, 'render').attributes['jobtracer.container.memory.limit'], 16 * 2 ** 20);
  t.match(await shown(job), '✗ OOMKilled (exit code 137, memory limit 16Mi)');
});

t.test('a command that is not found is named', async (t) => {
  const containers = [
    container('main', '', { command: ['pyhton'], terminationMessagePolicy: 'FallbackToLogsOnError' }),
  ];
  const { spans, root } = await ns.story(t, await ns.run('typo', { containers }));
  const words = 'exec: "pyhton": executable file not found in $PATH';
  t.equal(spanNamed(spans, 'main').error, `StartError (exit code 128): ${words}`);
  t.equal(causeOf(root).message, `container main could not start: ${words}`);
});

t.test('each restart is a run span, with its own log file', async (t) => {
  const containers = [
    container('main', 'mkdir /scratch/1 && exit 1; mkdir /scratch/2 && exit 2; true', SCRATCH.container),
  ];
  const options = { containers, pod: { ...SCRATCH.pod, restartPolicy: 'OnFailure' }, spec: { backoffLimit: 6 } };
  const { spans } = await ns.story(t, await ns.run('flaky', options));
  t.strictSame(outline(spans), ['main 0 run 1 ERROR', 'main 1 run 2 ERROR', 'main 2 container 0 OK']);
  t.equal(new Set(spans.flatMap(({ attributes }) => attributes['log.file.path'] ?? [])).size, 3);
  t.equal(spanNamed(spans, 'start').end, ofType(spans, 'run')[0].start);
  const backoff = spans.findLast(({ name }) => name === 'backoff');
  t.hasStrict(backoff, {
    start: ofType(spans, 'run')[1].end,
    end: spanNamed(spans, 'main', 'container').start,
    parentSpanId: spanNamed(spans, 'pod').spanId,
    attributes: { message: 'container main exited with code 2' },
  });
});

t.test('runs are kept when the controller deletes the pod for restarting', async (t) => {
  const containers = [container('main', `mkdir /scratch/1 && exit 9; ${untilStopped()}`, SCRATCH.container)];
  const pod = { ...SCRATCH.pod, restartPolicy: 'OnFailure', terminationGracePeriodSeconds: 2 };
  const { spans, root, pods } = await ns.story(
    t,
    await ns.run('crashing', { containers, pod, spec: { backoffLimit: 1 } }),
  );
  t.ok(pods[0].metadata.deletionTimestamp);
  t.match(outline(spans), ['main 0 run 9 ERROR', /^main 1 container 1(37|43) ERROR$/]);
  t.hasStrict(causeOf(root), { container: 'main', reason: 'Error', exit_code: 9 });
});

t.test('failed probes are one event with a count, whatever they print', async (t) => {
  const shared = sharedFolder(t);
  const readinessProbe = {
    exec: { command: ['sh', '-c', 'cat /proc/uptime; false'] },
    periodSeconds: 1,
    timeoutSeconds: 20,
  };
  const script = 'until [ -e /shared/go ]; do sleep 0.2; done';
  const containers = [container('main', script, { ...shared.container, readinessProbe })];
  const created = await ns.run('probed', { containers, pod: shared.pod });
  // The namespace also has a Job whose liveness probe fails.
  const pod = await podOf(created);
  await until('three failed probes', async () => (await eventsOf(pod, 'Unhealthy')).length >= 3);
  shared.touch('go');
  const { spans } = await ns.story(t, created);
  const events = spanNamed(spans, 'pod').events.filter(({ attributes }) =>
    /^Readiness probe failed/.test(attributes.message),
  );
  t.match(events, [{ name: 'Unhealthy', attributes: { 'k8s.container.name': 'main' } }]);
  t.equal(events.length, 1);
  t.ok(events[0].attributes['jobtracer.count'] >= 3);
});

t.test('a container that its liveness probe killed says so', async (t) => {
  const livenessProbe = { tcpSocket: { port: 1 }, periodSeconds: 1, failureThreshold: 3 };
  const { root } = await ns.story(
    t,
    await ns.run('hung', { containers: [container('main', untilStopped(), { livenessProbe })] }),
  );
  t.match(causeOf(root).message, /^container main exited with code 1(37|43) after a failed liveness probe$/);
});

const NOISY = String.raw`printf 'password=hunter2\n\033[31mfatal:\033[0m disk\000 full\007\n'; exit 1`;

t.test('a span names its log file on the node, and holds no log unless asked to', async (t) => {
  const containers = [
    container('plain', NOISY),
    container('own', NOISY, { terminationMessagePolicy: 'FallbackToLogsOnError' }),
  ];
  const { spans, pods } = await ns.story(t, await ns.run('private', { containers }));
  const { attributes } = spanNamed(spans, 'plain');
  const path = `/var/log/pods/${ns.name}_${pods[0].metadata.name}_${pods[0].metadata.uid}/plain/0.log`;
  t.hasStrict(attributes, { 'log.file.path': path, 'container.runtime.name': 'containerd' });
  t.match(readFileSync(path, 'utf8'), 'password=hunter2');
  t.match(JSON.stringify(pods[0].status), 'hunter2', "the author's own setting put logs in the status");
  t.notMatch(JSON.stringify(spans), /hunter2|disk/);
  t.equal(spanNamed(spans, 'own').attributes['jobtracer.message.withheld'], true);
});

t.test('failureLogs puts the last lines of a failed container in its span, cleaned', async (t) => {
  const open = await recordedNamespace(t, { labelled: true, tracer: { failureLogs: true } });
  await untilObject(open.tracer, 'to be seen', ({ status }) => status?.conditions);
  const containers = [container('fails', NOISY), container('succeeds', 'echo chatter')];
  const { spans, root, job } = await open.story(t, await open.run('open', { containers }));
  t.hasStrict(spanNamed(spans, 'fails'), {
    error: 'Error (exit code 1): fatal: disk full',
    attributes: { message: 'password=hunter2\nfatal: disk full\n' },
  });
  t.equal(causeOf(root).message, 'container fails exited with code 1:\npassword=hunter2\nfatal: disk full');
  t.match(await shown(job), /✗ BackoffLimitExceeded: .*password=hunter2.*fatal: disk full.*─ pod /s);
  t.equal(spanNamed(spans, 'succeeds').attributes.message, '');
});
