import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import t from 'tap';
import { untilCondition } from '../e2e/delivery/tenant.ts';
import { assertUnharmed, breakerOf, PARKED, reasonOf, tracedNamespace, untilAdmitted } from '../e2e/harm/outcome.ts';
import { canWatch, untilRulesName } from '../e2e/harm/rights.ts';
import { silentServer } from '../support/faulty-servers.ts';
import {
  api,
  containerIdOf,
  DEPLOYMENT,
  ended,
  NODE_IP,
  podOf,
  portOf,
  ROOT,
  ref,
  restoreServiceAfter,
  run,
  SYSTEM_NAMESPACE,
  scaleService,
  selfSigned,
  servicePods,
  until,
} from '../support/index.ts';

const WEBHOOK = ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'jobtracer');
const SECRET = ref('v1', 'Secret', 'jobtracer-tls', SYSTEM_NAMESPACE);
// The webhook's timeout, and what the API server needs for any pod.
const LATEST_MS = 2000 + 500;

const ns = await tracedNamespace(t, { labelled: true, tracer: {} });
const { clientConfig } = (await api.read(WEBHOOK)).webhooks[0];
const callThrough = (value) => api.patch(WEBHOOK, [{ op: 'replace', path: '/webhooks/0/clientConfig', value }]);

async function runWithoutAdmission(t, name) {
  let took = 0;
  await until('admission to fail open', async () => {
    const began = performance.now();
    const pod = await ns.dryRun();
    took = Math.round(performance.now() - began);
    return !reasonOf(pod);
  });
  t.ok(took < LATEST_MS, `${name}: a pod is admitted in ${took} ms`);
  const job = await ns.run(name);
  t.notOk(reasonOf(await podOf(job)));
  return job;
}

t.test('with a wrong certificate or a hung service, pods are created and traced', async (t) => {
  const repair = () => callThrough(clientConfig).then(() => untilAdmitted(ns.dryRun));
  t.teardown(repair);
  await callThrough({ ...clientConfig, caBundle: btoa((await selfSigned(['example.com'])).cert) });
  const mistrusted = await runWithoutAdmission(t, 'mistrusted');
  const hole = await silentServer(t);
  await callThrough({ url: `https://${NODE_IP}:${hole.port}/mutate` });
  await until('a call to hang', async () => (await ns.dryRun()) && hole.sockets.size > 0);
  const hung = await runWithoutAdmission(t, 'hung');
  for (const name of ['second', 'third']) await ns.run(name, PARKED);
  t.ok(await untilCondition(ns.tracer, 'AdmissionMissed', /port/, 'Injecting'), 'the JobTracer says so');
  await assertUnharmed(t, mistrusted);
  await assertUnharmed(t, hung);
  await repair();
  await ns.run('repaired', PARKED);
  t.ok(await untilCondition(ns.tracer, 'Injecting', /./, 'Injecting'), 'until a pod is admitted');
});

async function servedBy(pod) {
  const options = {
    host: pod.status.podIP,
    port: portOf(pod, 'webhook'),
    servername: `jobtracer.${SYSTEM_NAMESPACE}.svc`,
  };
  const socket = connect({ ...options, ca: atob((await api.read(WEBHOOK)).webhooks[0].clientConfig.caBundle) });
  await once(socket, 'secureConnect');
  const { fingerprint } = socket.getPeerX509Certificate();
  socket.end();
  return fingerprint;
}

t.test('a renewed certificate is served with no restart, and no pod misses admission', async (t) => {
  const replicas = await servicePods();
  const reasons = new Set();
  let isRenewed = false;
  t.teardown(() => {
    isRenewed = true;
  });
  const admitting = (async () => {
    for (; !isRenewed; await sleep(100)) reasons.add(reasonOf(await ns.dryRun()));
  })();
  await run(`${ROOT}/certs/self-signed.sh`);
  const { fingerprint } = new X509Certificate(atob((await api.read(SECRET)).data['tls.crt']));
  for (const replica of replicas) {
    const isServed = async () => {
      // A change to its pod makes the kubelet look at the Secret now, and not in a minute.
      await api.patch(replica, { metadata: { annotations: { 'example.com/nudge': String(Date.now()) } } });
      return (await servedBy(replica)) === fingerprint;
    };
    await until('the new certificate', isServed, { interval: 500 });
  }
  isRenewed = true;
  await admitting;
  t.strictSame([...reasons], ['injected']);
  const containers = (pods) => pods.map(({ status }) => status.containerStatuses[0].containerID);
  t.strictSame(containers(await servicePods()), containers(replicas));
});

t.test('after a crash, pods are created, then traced, and stale grants go', async (t) => {
  await restoreServiceAfter(t);
  const parked = await ns.run('granted', PARKED);
  const granted = await podOf(parked);
  await untilRulesName(ns, 'default', granted, true);

  const ids = (await servicePods()).map(({ status }) => containerIdOf(status.containerStatuses[0]));
  const signal = (name) =>
    Promise.all(ids.map((id) => run('ctr', ['--namespace=k8s.io', 'tasks', 'kill', '-s', name, id])));
  // Stopped first, so that they can neither hand over nor be started again.
  await signal('SIGSTOP');
  await api.patch(DEPLOYMENT, { spec: { replicas: 0 } });
  await until('the replicas to be deleted', async () =>
    (await servicePods()).every((pod) => pod.metadata.deletionTimestamp),
  );
  await signal('SIGKILL');
  await api.delete(parked);
  await ended(await runWithoutAdmission(t, 'down'));
  t.ok(await canWatch(ns, 'default', granted), 'the grant has outlived its pod');

  await scaleService(2);
  await assertUnharmed(t, await api.read(ref('batch/v1', 'Job', 'down', ns.name)));
  await untilRulesName(ns, 'default', granted, false);
  t.notOk(await canWatch(ns, 'default', granted));
  t.equal(await breakerOf(ns), undefined, 'no outage was taken for a refusal');
});
