// What the chart does only against a real cluster.
import t from 'tap';
import { tracedNamespace } from '../e2e/harm/outcome.ts';
import { schemalessDefinition, scratchDefinition } from '../e2e/manifests/scratch.ts';
import {
  api,
  assertOneTree,
  defaultCollector,
  IMAGES,
  NODE_IP,
  namespace,
  recordedKubelet,
  ref,
  traceOf,
} from '../support/index.ts';
import { deleteDefinition } from './operator.ts';
import { helmIn, startWithNoInstall } from './steps.ts';

const images = await startWithNoInstall(t);

/** Helm, for a release in a namespace of its own. */
async function release(t, labels?) {
  const ns = await namespace(t, { labelled: false, labels });
  const helm = helmIn(ns.name);
  const uninstall = () => helm(['uninstall', 'jobtracer', '--ignore-not-found', '--wait']);
  const apply = (values, ...flags) =>
    helm(['upgrade', '--install', 'jobtracer', 'manifests/chart', '--values=-', ...flags], {
      input: JSON.stringify({ image: { ...images, pause: IMAGES.pause }, ...values }),
    });
  // The CRD outlives a release, and names it as its owner.
  t.teardown(() => uninstall().then(deleteDefinition));
  return { ns, apply, uninstall };
}

const ON_HOST = {
  hostNetwork: true,
  webhookPort: 10280,
  replicas: 1,
  certificate: { source: 'helm' },
  collector: { endpoint: defaultCollector.endpoint },
  extraEnv: [{ name: 'JOBTRACER_DRAIN_SECONDS', value: '0' }],
};

t.test('hostNetwork is refused where Pod Security would refuse the pods', async (t) => {
  const { apply } = await release(t, { 'pod-security.kubernetes.io/enforce': 'baseline' });
  await t.rejects(apply(ON_HOST), { stderr: /level baseline forbids hostNetwork/ });
});

t.test("with hostNetwork it admits pods, finds a collector's Service, and rolls out on a full cluster", async (t) => {
  const { ns, apply } = await release(t);
  for (const stallSeconds of [100, 200]) {
    await apply({ ...ON_HOST, stallSeconds });
    // Not --wait, with which Helm 3 is content with no replica if one may be unavailable.
    await ns.kubectl(['rollout', 'status', 'deployment/jobtracer', '--timeout=60s']);
  }
  const pods = await api.list('v1', 'Pod', ns.name, { fieldSelector: 'status.phase=Running' });
  t.strictSame(
    pods.map(({ status }) => status.podIP),
    [NODE_IP],
  );
  t.ok(pods[0].spec.containers[0].env.some(({ value }) => value === '200'));

  const traced = await tracedNamespace(t);
  const kubelet = await recordedKubelet(t);
  assertOneTree(t, await traceOf(await traced.run('on-host', { pod: kubelet.placement })));
});

t.test("cert-manager's Secrets go with the release, and Helm never takes one for its own", async (t) => {
  await Promise.all(
    ['Issuer', 'Certificate'].map((kind) => scratchDefinition(t, schemalessDefinition('cert-manager.io', kind))),
  );
  const { ns, apply, uninstall } = await release(t);
  await apply({ replicas: 0 });
  // cert-manager does not run here, so the test writes what it would.
  const secrets = await Promise.all(
    (await api.list('cert-manager.io/v1', 'Certificate', ns.name)).map(({ metadata, spec }) =>
      ns.create({
        ...ref('v1', 'Secret'),
        metadata: { name: spec.secretName, annotations: { 'cert-manager.io/certificate-name': metadata.name } },
        type: 'kubernetes.io/tls',
        stringData: { 'ca.crt': 'authority', 'tls.crt': 'certificate', 'tls.key': 'key' },
      }),
    ),
  );
  t.equal(secrets.length, 2);
  const switching = apply({ replicas: 0, certificate: { source: 'helm' } }, '--take-ownership');
  await t.rejects(switching, { stderr: /jobtracer-tls is cert-manager's/ });
  await uninstall();
  t.strictSame(await Promise.all(secrets.map(api.read)), [undefined, undefined]);
});
