// Server-side dry runs: the real admission chain and validation judge each pod, and none has to run.
import t from 'tap';
import { api, container, ifOlderThan, namespace, sidecarOf, until } from '../../support/index.ts';
import { mutatePods } from './neighbours.ts';
import { core, reasonOf, rehearse, STATE, tracedNamespace, traceparentOf, untilAdmitted } from './outcome.ts';

t.jobs = 4;

const sized = (resources) => ({ containers: [container('main', 'true', { resources })] });
const AMOUNTS = { cpu: '100m', memory: '32Mi' };
const GUARANTEED = sized({ limits: AMOUNTS });
const DISRUPTED = { type: 'DisruptionTarget', status: 'True' };
const withEmptyDir = (emptyDir, limits?) => ({
  ...sized({ limits }),
  pod: { volumes: [{ name: 'scratch', emptyDir }] },
});
const mountingPartOf = (source) => ({
  containers: [container('main', 'true', { volumeMounts: [{ name: 'own', mountPath: '/own', subPathExpr: 'part' }] })],
  pod: { volumes: [{ name: 'own', ...source }] },
});
const secured = (securityContext) => ({ pod: { securityContext } });
const LOCAL = { type: 'Localhost', localhostProfile: 'tight' };
const onFailure = (spec) => ({ pod: { restartPolicy: 'OnFailure' }, spec });
const failingOn = (onExitCodes) => ({
  spec: {
    podFailurePolicy: {
      rules: [{ action: 'FailJob', onExitCodes: { operator: 'NotIn', values: [1], ...onExitCodes } }],
    },
  },
});
const requiring = (key, value) => {
  const nodeSelectorTerms = [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }];
  return {
    pod: { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
  };
};

const SHAPES = [
  ['injected', {}, 'BestEffort'],
  ['injected', sized({ requests: AMOUNTS }), 'Burstable'],
  ['guaranteed', GUARANTEED, 'Guaranteed'],
  ['guaranteed', sized({ limits: AMOUNTS, requests: { cpu: '100e-3', memory: '33554432' } }), 'Guaranteed'],
  ['pod-memory-limit', { pod: { resources: { limits: { memory: '64Mi' } } } }],
  ['windows', { pod: { os: { name: 'windows' } } }],
  ['windows', { pod: { nodeSelector: { 'kubernetes.io/os': 'windows' } } }],
  ['windows', requiring('kubernetes.io/os', 'windows')],
  ['injected', { pod: { os: { name: 'linux' }, nodeSelector: { 'kubernetes.io/arch': 'arm64' } } }],
  ['architecture', requiring('kubernetes.io/arch', 's390x')],
  ['name-clash', { containers: [container('jobtracer')] }],
  ['name-clash', { initContainers: [container('jobtracer')] }],
  ['name-clash', { pod: { volumes: [{ name: 'jobtracer-token', emptyDir: {} }] } }],
  ['failure-policy', failingOn({})],
  ['failure-policy', failingOn({ containerName: 'main' })],
  ['injected', { spec: { podFailurePolicy: { rules: [{ action: 'Ignore', onPodConditions: [DISRUPTED] }] } } }],
  ['backoff-limit', onFailure({ backoffLimit: 0 })],
  ['injected', onFailure({ backoffLimit: 6, parallelism: 2 })],
  ['backoff-limit', onFailure({ backoffLimit: 6, parallelism: 3 })],
  ['injected', onFailure({ backoffLimit: 6, parallelism: 3, completions: 1 })],
  ['short-deadline', { spec: { activeDeadlineSeconds: 299 } }],
  ['short-deadline', { spec: { activeDeadlineSeconds: 600, completions: 11 } }],
  ['short-deadline', { pod: { activeDeadlineSeconds: 10 } }],
  ['injected', { spec: { activeDeadlineSeconds: 300 } }],
  ['short-grace-period', { pod: { terminationGracePeriodSeconds: 0 } }],
  ['shared-processes', { pod: { shareProcessNamespace: true } }],
  ['shared-processes', { pod: { hostPID: true } }],
  ['injected', { containers: [container('a'), container('b')] }],
  ['termination-messages', { initContainers: [container('a')], containers: [container('b'), container('c')] }],
  ['memory-volume', withEmptyDir({ medium: 'Memory' }, { memory: '64Mi' })],
  ['memory-volume', withEmptyDir({ medium: 'Memory', sizeLimit: '1Gi' }, { memory: '64Mi' })],
  ['injected', withEmptyDir({ medium: 'Memory', sizeLimit: '64M' }, { memory: '64Mi' })],
  ['injected', withEmptyDir({ medium: 'Memory' })],
  ['storage-limit', withEmptyDir({ sizeLimit: '1Gi' })],
  ['storage-limit', withEmptyDir({}, { 'ephemeral-storage': '1Gi' })],
  ['injected', sized({ requests: { 'ephemeral-storage': '1Gi' } })],
  ['sub-path', mountingPartOf({ configMap: { name: 'settings' } })],
  ['sub-path', mountingPartOf({ secret: { secretName: 'vault' } })],
  ['injected', mountingPartOf({ emptyDir: {} })],
  ['no-token', { pod: { automountServiceAccountToken: false } }],
  ['root-user', secured({ runAsUser: 0 })],
  ['injected', secured({ runAsUser: 0, fsGroup: 2000 })],
  ['local-profile', secured({ seccompProfile: LOCAL })],
  ['local-profile', secured({ appArmorProfile: LOCAL })],
  ['local-profile', secured({ seLinuxOptions: { type: 'tight_t' } })],
  ['local-profile', { containers: [container('main', 'true', { securityContext: { seccompProfile: LOCAL } })] }],
  [
    'local-profile',
    { template: { annotations: { 'container.apparmor.security.beta.kubernetes.io/main': 'localhost/a' } } },
  ],
  ['virtual-node', { pod: { tolerations: [{ key: 'virtual-kubelet.io/provider', operator: 'Exists' }] } }],
  ['virtual-node', { pod: { tolerations: [{ key: 'azure.com/aci', effect: 'NoSchedule' }] } }],
  ['virtual-node', requiring('type', 'virtual-kubelet')],
  ['pod-resources', { pod: { resources: { requests: { cpu: '100m' } } } }],
  ['injected', { spec: { parallelism: 100 } }],
  ['parallelism', { spec: { parallelism: 101 } }],
];

t.test('each shape of Job gets the sidecar or a reason, and keeps its class', async (t) => {
  const ns = await tracedNamespace(t);
  for (const [index, [reason, options, qosClass]] of SHAPES.entries()) {
    if (options.pod?.resources && (await ifOlderThan(34))) continue;
    const pod = await untilAdmitted(await rehearse(ns, `shape-${index}`, options));
    t.equal(reasonOf(pod), reason, `${reason}: ${JSON.stringify(options)}`);
    t.equal(sidecarOf(pod)?.restartPolicy === 'Always', reason === 'injected');
    t.ok(traceparentOf(pod.spec.containers[0]));
    if (qosClass) t.equal(pod.status.qosClass, qosClass);
  }
  t.strictSame(await api.list('v1', 'Pod', ns.name), [], 'a dry run leaves no pod');
  t.strictSame(await api.list('rbac.authorization.k8s.io/v1', 'Role', ns.name), [], 'nor a grant');
  t.notMatch(Object.keys((await api.read(STATE)).data ?? {}).join(), ns.name, 'nor a suspicion');
});

const LIMIT_RANGES = [
  ['injected', { type: 'Container', default: { cpu: '200m', memory: '64Mi' }, defaultRequest: AMOUNTS }],
  ['injected', { type: 'Pod', max: { cpu: '200m', memory: '64Mi' }, min: AMOUNTS }],
  ['limit-range', { type: 'Container', min: { memory: '8Mi' } }],
  ['limit-range', { type: 'Container', maxLimitRequestRatio: { cpu: '4' } }],
  ['limit-range', { type: 'Container', default: { 'ephemeral-storage': '1Gi' } }],
];

t.test('a pod for another runtime gets no sidecar', async (t) => {
  const ns = await tracedNamespace(t);
  const runtime = await api.create({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: ns.name },
    handler: 'other',
  });
  t.teardown(() => api.delete(runtime));
  const pod = await untilAdmitted(await rehearse(ns, 'sandboxed', { pod: { runtimeClassName: ns.name } }));
  t.equal(reasonOf(pod), 'runtime-class');
});

t.test('a pod that a LimitRange refuses for having no limit stays refused', async (t) => {
  const ns = await tracedNamespace(t);
  await ns.create(core('LimitRange', 'limits', { spec: { limits: [{ type: 'Pod', max: { memory: '64Mi' } }] } }));
  const refusal = await until('the refusal', () => ns.dryRun().then(() => undefined, String));
  t.match(refusal, 'No limit is specified');
});

for (const [reason, limit] of LIMIT_RANGES) {
  t.test(`the pod is admitted under a LimitRange of ${JSON.stringify(limit)}`, async (t) => {
    const ns = await namespace(t);
    await ns.create(core('LimitRange', 'limits', { spec: { limits: [limit] } }));
    const dryRun = await rehearse(ns, 'limited', sized({ requests: AMOUNTS, limits: { cpu: '200m', memory: '64Mi' } }));
    const pod = await untilAdmitted(dryRun, (pod) => reasonOf(pod) === reason);
    const zero = { cpu: '0', memory: '0' };
    t.strictSame(sidecarOf(pod)?.resources, reason === 'injected' ? { limits: zero, requests: zero } : undefined);
  });
}

t.test('Always takes the risks with resources of its own, but cannot pass an obstacle', async (t) => {
  const ns = await namespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  const pod = await untilAdmitted(await rehearse(ns, 'guaranteed', GUARANTEED), sidecarOf);
  t.equal(pod.status.qosClass, 'Guaranteed');
  t.strictSame(sidecarOf(pod).resources.limits, { cpu: '250m', memory: '64Mi' });
  const windows = await rehearse(ns, 'windows', { pod: { os: { name: 'windows' } } });
  t.equal(reasonOf(await untilAdmitted(windows)), 'windows');
});

t.test('Never leaves the sidecar out, and keeps TRACEPARENT', async (t) => {
  const ns = await namespace(t, { labelled: true, tracer: { sidecar: 'Never' } });
  const pod = await untilAdmitted(await rehearse(ns, 'plain'), (pod) => reasonOf(pod) === 'never');
  t.notOk(pod.spec.initContainers);
  t.ok(traceparentOf(pod.spec.containers[0]));
});

t.test('a pod with no room for more annotations is admitted as it is', async (t) => {
  const ns = await tracedNamespace(t);
  const annotations = { notes: 'x'.repeat(256 * 1024 - 100) };
  const pod = await (await rehearse(ns, 'full', { template: { annotations } }))();
  t.strictSame(Object.keys(pod.metadata.annotations), ['notes']);
});

t.test("a later webhook's container joins the trace, and the second pass adds nothing twice", async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, (pod) => pod.spec.containers.push(container('agent')));
  const { spec } = await until('a second pass', async () => {
    const pod = await ns.dryRun();
    return traceparentOf(pod.spec.containers[1]) && pod;
  });
  t.equal(spec.initContainers.length, 1);
  t.strictSame(
    spec.containers.map(({ env }) => env.length),
    [1, 1],
  );
  t.equal(new Set(spec.containers.map(traceparentOf)).size, 2);
});
