import { randomUUID } from 'node:crypto';
import t from 'tap';
import {
  api,
  assertOneTree,
  ended,
  grant,
  podOf,
  recordedKubelet,
  SYSTEM_NAMESPACE,
  selfSigned,
  sendingTo,
  serviceLogs,
  sidecarOf,
  startReceiver,
  traceOf,
} from '../../support/index.ts';
import { metricsTexts, PROTOCOLS, tenant, untilCondition, untilWarning } from './tenant.ts';

t.jobs = 4;
const kubelet = await recordedKubelet(t);
const metadata = { name: 'key' };
const secret = (stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata, stringData });

const allowReading = (ns) =>
  grant(ns, 'key', { name: 'jobtracer', namespace: SYSTEM_NAMESPACE }, [
    { apiGroups: [''], resources: ['secrets'], resourceNames: ['key'], verbs: ['get'] },
  ]);

for (const protocol of PROTOCOLS) {
  t.test(`${protocol}: a key reaches its TLS collector alone, and a rotated one is picked up`, async (t) => {
    const mark = randomUUID();
    let key = `Bearer ${mark}-1`;
    const status = protocol === 'grpc' ? 16 : 401;
    const answer = ({ headers }) =>
      headers.authorization === key ? {} : { status, message: `${mark} ${headers.authorization}` };
    const receiver = await startReceiver(t, { protocol, tls: true, answer });
    const other = await startReceiver(t);
    const ns = await tenant(t, kubelet, { tracer: { ...receiver.tracer, headersSecret: 'key' } });
    const stored = await ns.create(secret({ Authorization: `${key}\n` }));
    await allowReading(ns);
    const naming = (name, address) => ns.record(name, sendingTo(address));
    const [real, same, elsewhere] = await Promise.all([
      ns.run('real'),
      naming('same', `${receiver.endpoint}/`),
      naming('elsewhere', other.endpoint),
    ]);
    assertOneTree(t, await traceOf(real, receiver));
    assertOneTree(t, await traceOf(same, receiver));
    assertOneTree(t, await traceOf(elsewhere, other));
    t.equal(sidecarOf(await podOf(real)), undefined);
    await untilCondition(ns.tracer, 'Credentials', /never go into a pod/, 'Injecting');

    key = `Bearer ${mark}-2`;
    const later = await ended(await ns.record('later'));
    await untilCondition(ns.tracer, 'ExportFailed', /is the key right/);
    const objects = await ns.kubectl(['get', 'jt,jobs,pods,events', '-o', 'json']);
    await api.patch(stored, { stringData: { Authorization: key } });
    assertOneTree(t, await traceOf(later, receiver));

    const places = {
      objects,
      logs: await serviceLogs(),
      metrics: await metricsTexts(),
      other: other.requests,
      spans: receiver.spans,
    };
    for (const [place, content] of Object.entries(places))
      t.notOk(JSON.stringify(content).includes(mark), `neither key nor answer is in the ${place}`);
  });
}

t.test('each step of setting up a Secret is named, while the spans wait', async (t) => {
  const receiver = await startReceiver(t, { tls: true });
  const ns = await tenant(t, kubelet, { tracer: { ...receiver.tracer, headersSecret: 'key' } });
  const job = await ns.record('patient');
  await untilCondition(ns.tracer, 'SecretUnreadable', /bind a Role/);
  await allowReading(ns);
  await untilCondition(ns.tracer, 'SecretUnreadable', /does not exist/);
  const stored = await ns.create(secret({ 'x-key': 's3cret\nsecond line' }));
  t.notMatch((await untilCondition(ns.tracer, 'SecretUnreadable', /x-key .* not one line/)).message, /s3cret/);
  t.strictSame(receiver.requests, [], 'nothing is sent without the key');
  await api.patch(stored, { stringData: { 'x-key': 's3cret' } });
  assertOneTree(t, await traceOf(job, receiver));
  await untilCondition(ns.tracer, 'Tracing');
});

t.test('a caBundle is trusted for its own endpoint alone', async (t) => {
  const [receiver, { cert }] = await Promise.all([startReceiver(t, { tls: true }), selfSigned(['stranger'])]);
  const ns = await tenant(t, kubelet, { tracer: { ...receiver.tracer, caBundle: receiver.ca.replaceAll('\n', ' ') } });
  const job = await ns.record('patient');
  await untilCondition(ns.tracer, 'InvalidEndpoint', /spec.caBundle/);
  await api.patch(ns.tracer, { spec: { caBundle: cert } });
  await untilCondition(ns.tracer, 'ExportFailed', /not trusted/);
  await api.patch(ns.tracer, { spec: { caBundle: receiver.ca } });
  assertOneTree(t, await traceOf(job, receiver));
  const stray = await ns.record('stray', sendingTo(`${receiver.endpoint}/other`));
  t.match((await untilWarning(stray, 'ExportFailed')).message, /not trusted/);
});
