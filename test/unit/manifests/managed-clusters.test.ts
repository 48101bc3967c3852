import t from 'tap';
import { variables } from '../../../webhook/settings.ts';
import { envOf, helm, kustomize, podOf } from './render.ts';

const defaults = variables.parse({ JOBTRACER_SIDECAR_IMAGE: 'required' });

/** The ports that the pod declares, having checked that the service would listen on them. */
function assertedPorts(t, objects) {
  const { ports } = podOf(objects).containers[0];
  const declared = Object.fromEntries(ports.map(({ name, containerPort }) => [name, containerPort]));
  const env = { ...defaults, ...envOf(objects) };
  t.strictSame(declared, { webhook: Number(env.JOBTRACER_WEBHOOK_PORT), metrics: Number(env.JOBTRACER_HEALTH_PORT) });
  return Object.values(declared);
}

t.test('AKS is told to leave the webhook alone, whoever makes the certificate', async (t) => {
  const installs = await Promise.all([kustomize('manifests'), helm(), helm({ certificate: { source: 'helm' } })]);
  for (const objects of installs) {
    t.equal(
      objects['MutatingWebhookConfiguration/jobtracer'].metadata.annotations['admissions.enforcer/disabled'],
      'true',
    );
  }
});

t.test('the webhook is on the port that a private GKE control plane reaches, unless it is moved', async (t) => {
  t.equal(defaults.JOBTRACER_WEBHOOK_PORT, 10250);
  t.strictSame(assertedPorts(t, await helm()), [10250, 8080]);
  t.strictSame(assertedPorts(t, await helm({ webhookPort: 8443, healthPort: 9090 })), [8443, 9090]);
});

t.test("hostNetwork keeps off the node's 8080, resolves Services, and rolls out with no node to spare", async (t) => {
  const objects = await helm({ hostNetwork: true, webhookPort: 10280 });
  t.strictSame(assertedPorts(t, objects), [10280, 10281]);
  t.hasStrict(podOf(objects), { hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
  t.strictSame(objects['Deployment/jobtracer'].spec.strategy.rollingUpdate, { maxSurge: 0, maxUnavailable: 1 });
});

t.test('a port that cannot work is refused, with the reason', async (t) => {
  const cases = [
    [{ hostNetwork: true }, /webhookPort cannot be 10250, where the kubelet listens/],
    [{ hostNetwork: true, webhookPort: 10247 }, /healthPort cannot be 10248, where the kubelet listens/],
    [{ hostNetwork: true, webhookPort: 65535 }, /set healthPort/],
    [{ webhookPort: 8080 }, /must differ/],
    [{ webhookPort: 443 }, /webhookPort/],
    [{ extraEnv: [{ name: 'JOBTRACER_WEBHOOK_PORT', value: '9443' }] }, /set webhookPort/],
  ];
  for (const [values, stderr] of cases) await t.rejects(helm(values), { stderr }, JSON.stringify(values));
});
