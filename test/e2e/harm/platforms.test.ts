// Webhooks that treat pods as platforms do which cannot run here, around the real admission chain.
import t from 'tap';
import { container, sidecarOf, untilStopped } from '../../support/index.ts';
import { mutatePods, mutateSidecars, requireOfPods } from './neighbours.ts';
import { assertUnharmed, reasonOf, rehearse, tracedNamespace, untilAdmitted } from './outcome.ts';

t.jobs = 4;

const namesOf = ({ spec }) => spec.initContainers.map(({ name }) => name);
const everyContainer = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers];

/** As OpenShift does: it names the constraint that admits the pod, and fills in that constraint's defaults. */
const underConstraint = (name, ofPod, ofContainer) => (pod) => {
  pod.metadata.annotations = { ...pod.metadata.annotations, 'openshift.io/scc': name };
  pod.spec.securityContext = { seLinuxOptions: { level: 's0:c26,c5' }, ...ofPod };
  for (const each of everyContainer(pod)) each.securityContext = { ...ofContainer, ...each.securityContext };
};

t.test("under OpenShift's anyuid, the sidecar names no seccomp profile", async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, underConstraint('anyuid', {}, { capabilities: { drop: ['MKNOD'] } }), { isEarlier: true });
  await requireOfPods(t, ns, 'object.spec.?initContainers.orValue([]).all(c, !has(c.securityContext.seccompProfile))');
  const { securityContext } = sidecarOf(await untilAdmitted(ns.dryRun, sidecarOf));
  t.strictSame([securityContext.seccompProfile, securityContext.runAsUser], [undefined, undefined]);
});

t.test("under OpenShift's restricted-v2, the sidecar has the assigned user", async (t) => {
  const ns = await tracedNamespace(t);
  const ofPod = { fsGroup: 1000680000, seccompProfile: { type: 'RuntimeDefault' } };
  const ofContainer = { runAsUser: 1000680000, runAsNonRoot: true, allowPrivilegeEscalation: false };
  await mutatePods(t, ns, underConstraint('restricted-v2', ofPod, ofContainer), { isEarlier: true });
  t.equal(sidecarOf(await untilAdmitted(ns.dryRun)).securityContext.runAsUser, 1000680000);
});

t.test('a user that a later webhook gives the workload is mirrored too', async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, ({ spec }) => Object.assign(spec.containers[0], { securityContext: { runAsUser: 4321 } }));
  t.equal(sidecarOf(await untilAdmitted(ns.dryRun)).securityContext.runAsUser, 4321);
});

const REWRITES = {
  'resources-rewritten': (sidecar) => {
    const amounts = { cpu: '500m', memory: '2Gi', 'ephemeral-storage': '1Gi' };
    sidecar.resources = { requests: amounts, limits: amounts };
  },
  'local-profile': ({ securityContext }) => {
    securityContext.seccompProfile = { type: 'Localhost', localhostProfile: 'house.json' };
  },
};

for (const [reason, rewrite] of Object.entries(REWRITES)) {
  t.test(`a sidecar that a later webhook changes is taken out again, as ${reason}`, async (t) => {
    const ns = await tracedNamespace(t);
    await mutateSidecars(t, ns, rewrite, { reinvocationPolicy: 'IfNeeded' });
    const pod = await untilAdmitted(ns.dryRun);
    t.equal(reasonOf(pod), reason);
    t.notOk(pod.spec.initContainers);
    t.notMatch(JSON.stringify(pod), /jobtracer-token|"collector/);
  });
}

const proxy = (name) => container(name, untilStopped(0), { restartPolicy: 'Always' });

t.test("the sidecar starts after a mesh's proxy that was there before it", async (t) => {
  const ns = await tracedNamespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  const inject = ({ spec }) => spec.initContainers.unshift(container('istio-init'), proxy('istio-proxy'));
  await mutatePods(t, ns, inject, { isEarlier: true });
  const dryRun = await rehearse(ns, 'meshed', { initContainers: [container('own')] });
  t.strictSame(namesOf(await untilAdmitted(dryRun)), ['istio-init', 'istio-proxy', 'jobtracer', 'own']);
});

t.test('and moves behind one that comes later, and the Job runs', async (t) => {
  const ns = await tracedNamespace(t);
  await mutatePods(t, ns, ({ spec }) => spec.initContainers.push(proxy('linkerd-proxy')));
  const { pod } = await assertUnharmed(t, await ns.run('meshed'));
  t.strictSame(namesOf(pod), ['linkerd-proxy', 'jobtracer']);
});
