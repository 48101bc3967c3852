// What the kubelet or a quota would do differently for one more container, with Jobs that depend on it.
import t from 'tap';
import {
  api,
  container,
  ended,
  hasFinalPhase,
  job,
  parked,
  podOf,
  ref,
  untilObject,
  untilStopped,
} from '../../support/index.ts';
import { looking } from './generate.ts';
import { assertUnharmed, core, isInjected, isWorking, reasonOf, tracedNamespace, untilAdmitted } from './outcome.ts';
import { twinNamespaces } from './twins.ts';
import { VOLUMES } from './view.ts';

t.jobs = 5;

const mounting = (source, fields, pod?) => ({
  containers: [looking('main', { volumeMounts: [{ name: 'own', mountPath: `${VOLUMES}/own` }], ...fields })],
  pod: { volumes: [{ name: 'own', ...source }], ...pod },
});
const PRIVATE_TOKEN = { projected: { defaultMode: 0o400, sources: [{ serviceAccountToken: { path: 'token' } }] } };
const PAIR = ['left', 'right'];
const user = (runAsUser) => ({ securityContext: { runAsUser } });

const SEEN = {
  'token-of-a-user': ['injected', mounting(PRIVATE_TOKEN, user(1234), user(5678)), 'own/token 1234:0 600'],
  'token-of-root': ['root-user', mounting(PRIVATE_TOKEN, user(0)), 'serviceaccount/token 0:0 600'],
  'memory-volume': [
    'memory-volume',
    mounting({ emptyDir: { medium: 'Memory' } }, { resources: { limits: { memory: '48Mi' } } }),
    `size: ${VOLUMES}/own 49152`,
  ],
  'token-subpaths': [
    'sub-path',
    {
      containers: [
        looking('main', {
          volumeMounts: PAIR.map((name) => ({ name, mountPath: `${VOLUMES}/${name}`, subPath: 'token' })),
        }),
      ],
      pod: { volumes: PAIR.map((name) => ({ name, ...PRIVATE_TOKEN })) },
    },
    'exit: 0 Completed',
  ],
  'three-messages': [
    'termination-messages',
    { containers: ['a', 'b', 'c'].map((name) => looking(name)) },
    '4096 bytes',
  ],
};

t.test('the workload sees what it would see untraced', async (t) => {
  const twins = await twinNamespaces(t);
  const check = async ([name, [reason, options, line]]) => {
    const { pod, lines, differences } = await twins.compare(job(name, options));
    t.match(lines.join('\n'), line, name);
    t.strictSame(differences, []);
    t.equal(reasonOf(pod), reason);
  };
  await Promise.all(Object.entries(SEEN).map(check));
});

t.test('a pod that needs no token runs after its ServiceAccount has gone', async (t) => {
  const ns = await tracedNamespace(t);
  const account = await ns.create(core('ServiceAccount', 'hook', { automountServiceAccountToken: false }));
  const job = await ns.run('orphan', parked({ serviceAccountName: 'hook' }));
  const pod = await podOf(job);
  await api.delete(account);
  await api.patch(pod, { spec: { schedulingGates: null } });
  await ended(job);
  await assertUnharmed(t, job);
});

// The kubelet loses an evicted container's exit code now and then even with no sidecar, so that cannot be asserted.
t.test('a pod that outgrows its storage is evicted with no sidecar in it', async (t) => {
  const ns = await tracedNamespace(t);
  const volumeMounts = [{ name: 'small', mountPath: '/small' }];
  const job = await ns.run('growing', {
    containers: [container('main', `head -c 3000000 /dev/zero > /small/file; ${untilStopped()}`, { volumeMounts })],
    pod: { volumes: [{ name: 'small', emptyDir: { sizeLimit: '1Mi' } }] },
  });
  const pod = await podOf(job, hasFinalPhase);
  t.equal(pod.status.reason, 'Evicted');
  t.notOk(pod.spec.initContainers);
});

for (const [kind, fields] of [
  ['Role', {}],
  ['RoleBinding', { roleRef: { kind: 'ClusterRole', name: 'view' } }],
]) {
  t.test(`a quota's one place for a ${kind} stays the tenant's`, async (t) => {
    const ns = await tracedNamespace(t);
    const hard = { [`count/${kind.toLowerCase()}s.rbac.authorization.k8s.io`]: '1' };
    const quota = await ns.create(core('ResourceQuota', 'single', { spec: { hard } }));
    await untilObject(quota, 'to be counted', ({ status }) => status.used);
    const pod = await podOf(await ns.run('busy', { script: untilStopped() }), isWorking);
    t.equal(reasonOf(pod), 'role-quota');
    await t.resolves(ns.create({ ...ref('rbac.authorization.k8s.io/v1', kind, 'mine'), ...fields }));
    await api.patch(quota, [{ op: 'replace', path: '/spec/hard', value: { pods: '9' } }]);
    t.ok(await untilAdmitted(ns.dryRun, isInjected), 'a quota on other things keeps no sidecar out');
  });
}
