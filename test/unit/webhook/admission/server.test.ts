import { generateKeyPairSync, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createNoopMeter } from '@opentelemetry/api';
import t from 'tap';
import { Certificate } from '../../../../webhook/admission/certificate.ts';
import { review } from '../../../../webhook/admission/review.ts';
import { admissionServer } from '../../../../webhook/admission/server.ts';
import { log } from '../../../../webhook/log.ts';
import { createMetrics } from '../../../../webhook/metrics.ts';
import { selfSigned } from '../../../support/certificate.ts';
import { until } from '../../../support/until.ts';
import { factsFor, plainPod } from './fixtures.ts';

const MIB = 1024 * 1024;
const [first, second] = await Promise.all([selfSigned(['127.0.0.1']), selfSigned(['127.0.0.1'])]);
log.level = 'silent';
log.warn = t.captureFn(() => {});

const reviewOf = (fields) =>
  JSON.stringify({ request: { uid: 'u', kind: { kind: 'Pod' }, operation: 'CREATE', object: plainPod(), ...fields } });

async function start(t) {
  const root = t.testdir();
  /** As the kubelet does it, by swapping a link. */
  function store({ cert, key }) {
    const folder = mkdtempSync(join(root, 'pair-'));
    writeFileSync(join(folder, 'tls.crt'), cert);
    writeFileSync(join(folder, 'tls.key'), key);
    symlinkSync(folder, join(root, 'next'));
    renameSync(join(root, 'next'), join(root, 'tls'));
  }
  store(first);
  const refusals = { expect: t.captureFn(() => {}) };
  const reviewer = {
    facts: { about: async (pod) => factsFor(pod) },
    refusals,
    metrics: createMetrics(createNoopMeter()),
  };
  const { app } = admissionServer(new Certificate(join(root, 'tls')), (body) => review(body, reviewer));
  const address = await app.listen({ host: '127.0.0.1', port: 0 });
  t.teardown(() => app.close());
  async function post(body, headers = { 'content-type': 'application/json' }) {
    const options = { method: 'POST', agent: false, ca: [first.cert, second.cert], headers };
    const [reply] = await once(request(`${address}/mutate`, options).end(body), 'response');
    const served = reply.socket.getPeerX509Certificate().fingerprint;
    return { status: reply.statusCode, served, ...(await json(reply)) };
  }
  return { post, store, expected: refusals.expect.calls };
}

t.test('whatever is sent is allowed, unchanged', async (t) => {
  const { post } = await start(t);
  const cases = [
    ...['', '{', 'null', '[]', '{"request":7}', '\0', '['.repeat(100_000), reviewOf({ uid: {}, kind: 1 })].map(
      (body) => [body, ''],
    ),
    ...[
      { kind: { kind: 'Deployment', group: 'apps' } },
      { operation: 'UPDATE' },
      { subResource: 'binding' },
      { object: null },
      { object: { metadata: {}, spec: { containers: 'none' } } },
      { object: { metadata: {}, spec: { containers: [{ name: 'a', env: {} }] } } },
    ].map((fields) => [reviewOf(fields), 'u']),
  ];
  for (const [body, uid] of cases) {
    const { status, apiVersion, kind, response } = await post(body);
    t.strictSame(
      [status, apiVersion, kind, response],
      [200, 'admission.k8s.io/v1', 'AdmissionReview', { uid, allowed: true }],
    );
  }
  for (const headers of [{}, { 'content-type': ';;' }]) t.equal((await post('{', headers)).response.allowed, true);
});

t.test('no part of a failed review reaches the log', async (t) => {
  const { post } = await start(t);
  const before = log.warn.calls.length;
  await post('{"password": hunter2}');
  // An earlier test's server may complain of its certificate meanwhile.
  const warnings = log.warn.calls.slice(before).map(({ args }) => JSON.stringify(args));
  t.equal(warnings.filter((warning) => warning.includes('a review failed')).length, 1);
  t.notMatch(warnings.join(), 'hunter2');
});

t.test('a dry run is patched like any pod, and nothing is expected of it', async (t) => {
  const { post, expected } = await start(t);
  const dry = await post(reviewOf({ dryRun: true, fieldOfTomorrow: 1 }));
  t.equal(expected.length, 0);
  t.equal((await post(reviewOf())).response.patch, dry.response.patch);
  t.ok(dry.response.patch);
  t.equal(expected.length, 1);
});

t.test('8 MiB is handled, and more is refused before it is sent', async (t) => {
  const { post } = await start(t);
  const padding = 'x'.repeat(8 * MIB - reviewOf({ padding: '' }).length);
  t.ok((await post(reviewOf({ padding }))).response.patch);
  const headers = { 'content-type': 'application/json', 'content-length': 8 * MIB + 1 };
  t.has(await post('{', headers), { status: 413, message: 'An admission review may have 8 MiB at most' });
});

t.test('a broken pair is passed over and a renewed one served, with no failed request', async (t) => {
  const { post, store } = await start(t);
  const isServed = async ({ cert }) => (await post(reviewOf())).served === new X509Certificate(cert).fingerprint;
  const before = log.warn.calls.length;
  store({ cert: second.cert, key: first.key });
  await until('a complaint', () => log.warn.calls.length > before, { interval: 20 });
  t.ok(await isServed(first));
  store(second);
  while (!(await isServed(second))) await sleep(20);
});

t.test('each kind of broken pair is named at the start', async (t) => {
  const otherType = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
  const { cert, key } = first;
  for (const pair of [
    [cert, ''],
    ['', key],
    [cert.slice(0, 200), key],
    [cert, second.key],
    [cert, otherType],
  ]) {
    const folder = t.testdir({ 'tls.crt': pair[0], 'tls.key': pair[1] });
    t.throws(() => new Certificate(folder), /must hold a matching tls.crt and tls.key/);
  }
});
