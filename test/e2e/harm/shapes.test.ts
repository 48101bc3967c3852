// Jobs of the kinds that other injectors broke, run to their end.
import t from 'tap';
import { api, container, eventsOf, indexed, ofType, sidecarOf, spanNamed, untilObject } from '../../support/index.ts';
import { assertUnharmed, core, reasonOf, sidecarStatusOf, tracedNamespace, traceparentOf } from './outcome.ts';

t.jobs = 4;

const exitOf = (pod) => sidecarStatusOf(pod).state.terminated.exitCode;
const messagesOf = (pod) => pod.status.containerStatuses.map(({ state }) => state.terminated.message);

t.test('restricted Pod Security, an assigned user and a quota that just fits', async (t) => {
  const ns = await tracedNamespace(t);
  await api.patch(ns.object, { metadata: { labels: { 'pod-security.kubernetes.io/enforce': 'restricted' } } });
  const hard = {
    pods: '1',
    'requests.cpu': '50m',
    'requests.memory': '16Mi',
    'limits.cpu': '1',
    'limits.memory': '32Mi',
  };
  const quota = await ns.create(core('ResourceQuota', 'exact', { spec: { hard } }));
  await untilObject(quota, 'to be counted', ({ status }) => status.used);
  const main = container('main', 'true', {
    resources: { requests: { cpu: '50m', memory: '16Mi' }, limits: { cpu: '1', memory: '32Mi' } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  });
  const securityContext = { runAsNonRoot: true, runAsUser: 1000680000, seccompProfile: { type: 'RuntimeDefault' } };
  const job = await ns.run('strict', {
    containers: [main],
    pod: { securityContext },
  });
  const { pod } = await assertUnharmed(t, job);
  t.equal(exitOf(pod), 0);
  t.notOk('runAsUser' in sidecarOf(pod).securityContext);
  t.strictSame(await eventsOf(job, 'FailedCreate'), []);
});

t.test('under Always, a root pod with no token gets a sidecar, and still no token', async (t) => {
  const ns = await tracedNamespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  await ns.create(core('ServiceAccount', 'tokenless', { automountServiceAccountToken: false }));
  const job = await ns.run('root', {
    script: 'test "$(id -u)" = 0 && test ! -e /var/run/secrets/kubernetes.io',
    pod: { serviceAccountName: 'tokenless', securityContext: { runAsUser: 0 } },
  });
  t.equal(exitOf((await assertUnharmed(t, job)).pod), 0);
});

t.test('a clone of a traced pod has one sidecar and a trace of its own', async (t) => {
  const ns = await tracedNamespace(t);
  const original = await ns.dryRun();
  const job = await ns.run('clone', { template: { annotations: original.metadata.annotations }, pod: original.spec });
  const { pod, spans } = await assertUnharmed(t, job);
  const { traceId, spanId } = spanNamed(spans, 'main');
  t.equal(pod.spec.initContainers.length, 1);
  t.equal(traceId, job.metadata.uid.replaceAll('-', ''));
  t.equal(traceparentOf(pod.spec.containers[0]), `00-${traceId}-${spanId}-01`);
});

t.test("a container's own TRACEPARENT stays, and ours wins over envFrom", async (t) => {
  const ns = await tracedNamespace(t);
  await ns.create(core('ConfigMap', 'inherited', { data: { TRACEPARENT: 'from-the-map' } }));
  const tell = 'printf %s "$TRACEPARENT" > /dev/termination-log';
  const containers = [
    container('a-own', tell, { env: [{ name: 'TRACEPARENT', value: 'my-own' }] }),
    container('b-inherits', tell, { envFrom: [{ configMapRef: { name: 'inherited' } }] }),
  ];
  const { pod, spans } = await assertUnharmed(t, await ns.run('precedence', { containers }));
  const { traceId, spanId } = spanNamed(spans, 'b-inherits');
  t.strictSame(messagesOf(pod), ['my-own', `00-${traceId}-${spanId}-01`]);
});

t.test('a selector that excludes our label makes one pod, not one a second', async (t) => {
  const ns = await tracedNamespace(t);
  const labels = { app: 'manual' };
  const selector = { matchLabels: labels, matchExpressions: [{ key: 'tracepusher/traced', operator: 'DoesNotExist' }] };
  const job = await ns.run('manual', { template: { labels }, spec: { manualSelector: true, selector } });
  const { pod } = await assertUnharmed(t, job);
  t.strictSame(pod.metadata.labels, labels);
  t.equal(reasonOf(pod), 'injected');
});

t.test('siblings that arrive identical each get their own IDs', async (t) => {
  const ns = await tracedNamespace(t);
  const job = await ns.run('siblings', {
    spec: { parallelism: 3, completions: 3 },
    pod: { terminationGracePeriodSeconds: 0 },
  });
  const { pods } = await assertUnharmed(t, job, { pods: 3 });
  t.equal(new Set(pods.map(({ spec }) => traceparentOf(spec.containers[0]))).size, 3);
  t.strictSame(
    pods.map(({ spec }) => spec.terminationGracePeriodSeconds),
    [0, 0, 0],
  );
});

t.test("the workload's own sidecar may exit 143 at shutdown, and a termination message stays whole", async (t) => {
  const ns = await tracedNamespace(t);
  const proxy = container('proxy', 'trap "exit 143" TERM; sleep 600 & wait', { restartPolicy: 'Always' });
  const main = container('main', 'yes x | tr -d "\\n" | head -c 4096 > /dev/termination-log');
  const { pod, spans } = await assertUnharmed(
    t,
    await ns.run('proxied', { initContainers: [proxy], containers: [main] }),
  );
  t.strictSame(
    ofType(spans, 'container').map(({ status }) => status),
    ['OK', 'OK'],
  );
  t.equal(messagesOf(pod)[0].length, 4096);
});

t.test('an exit-code rule for any container still lets the Job retry', async (t) => {
  const ns = await tracedNamespace(t);
  const rules = [{ action: 'FailJob', onExitCodes: { operator: 'NotIn', values: [3] } }];
  const spec = indexed(1, { backoffLimitPerIndex: 1, backoffLimit: 1, podFailurePolicy: { rules } });
  const fieldPath = "metadata.annotations['batch.kubernetes.io/job-index-failure-count']";
  const main = container('main', 'test "$FAILURES" = 1 || exit 3', {
    env: [{ name: 'FAILURES', valueFrom: { fieldRef: { fieldPath } } }],
  });
  const { pod } = await assertUnharmed(t, await ns.run('retried', { containers: [main], spec }), { pods: 2 });
  t.equal(reasonOf(pod), 'failure-policy');
});
