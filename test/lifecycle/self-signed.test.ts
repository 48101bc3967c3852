import { createPrivateKey, X509Certificate } from 'node:crypto';
import { join } from 'node:path';
import t from 'tap';
import { api, kubectl, ROOT, ref, run, SYSTEM_NAMESPACE } from '../support/index.ts';

const SECRET = ref('v1', 'Secret', 'jobtracer-tls', SYSTEM_NAMESPACE);
const STATE = ref('v1', 'ConfigMap', 'jobtracer-state', SYSTEM_NAMESPACE);
const WEBHOOK = ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'jobtracer');

const script = (args = [], env = {}) =>
  run(join(ROOT, 'certs/self-signed.sh'), args, { env: { ...process.env, ...env } });
const stored = async (key) => atob((await api.read(SECRET)).data[key]);
const trusted = async () => atob((await api.read(WEBHOOK)).webhooks[0].clientConfig.caBundle);
const applyAgain = (file) => kubectl(['apply', '--filename', join(ROOT, 'manifests/chart/base', file)]);

t.test('a renewal stores a new pair, and trusts it beside the one that pods still serve', async (t) => {
  const old = await stored('tls.crt');
  await script([], { DAYS: '30' });
  const renewed = await stored('tls.crt');
  t.not(renewed, old);
  t.match(await trusted(), old);
  t.match(await trusted(), renewed);

  const certificate = new X509Certificate(renewed);
  t.ok(certificate.checkHost(`jobtracer.${SYSTEM_NAMESPACE}.svc`));
  t.ok(certificate.checkPrivateKey(createPrivateKey(await stored('tls.key'))));
  t.equal(certificate.validToDate - certificate.validFromDate, 30 * 86_400_000);
  t.notOk((await api.read(SECRET)).metadata.annotations, 'no annotation holds a copy of the key');
});

t.test('applying the manifests again keeps the caBundle and the stored state', async (t) => {
  const bundle = await trusted();
  await api.patch(STATE, { data: { 'upgrade.test': '{}' } });
  t.teardown(() => api.patch(STATE, { data: { 'upgrade.test': null } }));
  await applyAgain('webhook.yaml');
  await applyAgain('state.yaml');
  t.equal(await trusted(), bundle);
  t.equal((await api.read(STATE)).data['upgrade.test'], '{}');
});

t.test('a mistake is named, and changes nothing', async (t) => {
  const bundle = await trusted();
  await t.rejects(script([], { DAYS: 'ten' }), /DAYS must be a whole number/);
  await t.rejects(script(['renew']), /usage:/);
  await t.rejects(script(['--context=missing']), /context.*missing/);
  t.equal(await trusted(), bundle);
});
