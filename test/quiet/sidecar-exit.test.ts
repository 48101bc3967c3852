// These measure time, so they run on a quiet machine.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { mutateSidecars } from '../e2e/harm/neighbours.ts';
import { isWorking, sidecarStatusOf, tracedNamespace } from '../e2e/harm/outcome.ts';
import { silentServer } from '../support/faulty-servers.ts';
import {
  container,
  containerIdOf,
  isFromSidecar,
  NODE_IP,
  podOf,
  ROOT,
  readProjectFile,
  run,
  startReceiver,
  UNTIL_RELEASED,
  until,
  untilObject,
} from '../support/index.ts';

const LINGERING = { initContainers: [container('early')], script: UNTIL_RELEASED };
const isConnected = (pod, { sockets }) => [...sockets].some((socket) => socket.remoteAddress === pod.status.podIP);
const setVariable = (sidecar, name, value) =>
  Object.assign(sidecar, { env: [...sidecar.env.filter((entry) => entry.name !== name), { name, value }] });

/** Signals the container's first process as the kubelet would, so that the clock starts with the signal. */
async function assertEndsOnSigterm(t, pod, onSignal = () => {}) {
  const id = containerIdOf(sidecarStatusOf(pod));
  const tasks = await run('ctr', ['--namespace=k8s.io', 'tasks', 'list']);
  const pid = Number(new RegExp(`^${id}\\s+(\\d+)`, 'm').exec(tasks)[1]);
  const began = performance.now();
  process.kill(pid, 'SIGTERM');
  onSignal();
  await until('the sidecar to end', () => !existsSync(`/proc/${pid}`), { interval: 5 });
  const took = Math.round(performance.now() - began);
  t.ok(took < 1000, `it ended in ${took} ms`);
  const after = await untilObject(pod, 'to report it', (pod) => sidecarStatusOf(pod).lastState.terminated);
  const { terminated } = sidecarStatusOf(after).lastState;
  t.equal(terminated.exitCode, 0);
  return terminated;
}

t.test('in a pod, the sidecar ends within 1 s of SIGTERM with exit code 0', async (t) => {
  t.jobs = 3;
  for (const protocol of ['http/protobuf', 'grpc']) {
    t.test(`with the collector black-holed, over ${protocol}`, async (t) => {
      const hole = await silentServer(t);
      const ns = await tracedNamespace(t, {
        tracer: { collectorEndpoint: `http://${NODE_IP}:${hole.port}`, protocol },
      });
      const pod = await podOf(await ns.run('stuck', LINGERING), isWorking);
      await until('an export to hang', () => isConnected(pod, hole));
      await assertEndsOnSigterm(t, pod);
    });
  }
  for (const protocol of ['http/protobuf', 'grpc']) {
    t.test(`having waited for an answer that is on its way, over ${protocol}`, async (t) => {
      const signalled = Promise.withResolvers();
      const answer = (request) => (isFromSidecar(request) ? signalled.promise.then(() => ({ delay: 480 })) : undefined);
      const collector = await startReceiver(t, { protocol, answer });
      const ns = await tracedNamespace(t, { tracer: collector.tracer });
      const pod = await podOf(await ns.run('slow', LINGERING), isWorking);
      await until('an export', () => collector.requests.some(isFromSidecar));
      t.match((await assertEndsOnSigterm(t, pod, signalled.resolve)).message, 'sent=10;');
    });
  }
  t.test('with the API server refusing it', async (t) => {
    const ns = await tracedNamespace(t);
    await mutateSidecars(t, ns, (sidecar) => setVariable(sidecar, 'JOBTRACER_POD_NAME', 'not-granted'));
    await assertEndsOnSigterm(t, await podOf(await ns.run('refused', LINGERING), isWorking));
  });
  t.test('with the API server black-holed', async (t) => {
    const [hole, ns] = await Promise.all([silentServer(t), tracedNamespace(t)]);
    await mutateSidecars(t, ns, (sidecar) => {
      setVariable(sidecar, 'KUBERNETES_SERVICE_HOST', NODE_IP);
      setVariable(sidecar, 'KUBERNETES_SERVICE_PORT', String(hole.port));
    });
    const pod = await podOf(await ns.run('cut-off', LINGERING), isWorking);
    await until('a watch to hang', () => isConnected(pod, hole));
    await assertEndsOnSigterm(t, pod);
  });
});

// The kubelet cannot be made to stop a container this early, so the image's command line runs here.
t.test('and so it does in its first milliseconds', async (t) => {
  const [, ...entrypoint] = JSON.parse(
    /^ENTRYPOINT (.*)/m.exec(readProjectFile('Dockerfile.sidecar').replaceAll('\\\n', ''))[1],
  );
  const dist = t.testdir();
  await run(process.execPath, [join(ROOT, 'scripts/build.js'), dist]);
  const args = entrypoint.with(-1, join(dist, 'sidecar/main.cjs'));
  for (const delay of [0, 2, 10, 30, 100, 300]) {
    const init = spawn('tini-static', args, { stdio: 'ignore' });
    const exit = once(init, 'exit');
    // As PID 1 it could not be killed before it has set itself up, which it has once it has a child.
    await until('a child', () => readFileSync(`/proc/${init.pid}/task/${init.pid}/children`, 'utf8'), { interval: 1 });
    await sleep(delay);
    const began = performance.now();
    t.ok(init.kill('SIGTERM'), 'it has not left by itself');
    t.strictSame(await exit, [0, null], `after ${delay} ms`);
    t.ok(performance.now() - began < 1000);
  }
});
