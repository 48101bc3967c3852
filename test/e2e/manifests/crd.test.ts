import t from 'tap';
import { api, kubectl, selfSigned } from '../../support/index.ts';
import { scratchNamespace } from './scratch.ts';

const namespace = await scratchNamespace(t);
const { cert, key } = await selfSigned(['collector']);
const apiVersion = 'tracers.tracepusher.github.io/v1';
const jobTracer = (spec?) => ({ apiVersion, kind: 'JobTracer', metadata: { name: 'test', namespace }, spec });
const dryRun = (spec?) =>
  api.request('POST', `/apis/${apiVersion}/namespaces/${namespace}/jobtracers?dryRun=All`, jobTracer(spec));
const attributes = (count) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`k${i}`, 'v'.repeat(1024)]));

t.test('a JobTracer needs no spec, and none is filled in', async (t) => {
  t.equal((await dryRun()).spec, undefined);
  t.strictSame((await dryRun({})).spec, {});
});

t.test('labels are keys of labels, and serviceNameFrom is one of three', async (t) => {
  const spec = { labels: ['team', 'app.kubernetes.io/part-of'], serviceNameFrom: 'Workload' };
  t.strictSame((await dryRun(spec)).spec, spec);
  await t.rejects(dryRun({ labels: ['team=data'] }), /must be a label's key/);
  await t.rejects(dryRun({ labels: Object.keys(attributes(33)) }), /at most 32/);
  await t.rejects(dryRun({ serviceNameFrom: 'workload' }), /Fixed.*Workload.*Namespace/);
});

t.test('an address is accepted as people type it, and stored as typed', async (t) => {
  const addresses = [
    '',
    '  ',
    'http://collector.ns.svc.cluster.local:4318',
    'https://otlp.example/v1/traces',
    'grpc://collector:4317',
    'grpcs://collector',
    'collector',
    'collector:4317',
    'HTTPS://Collector.Example:443/',
    '  http://collector:4318/ \n',
    '10.0.0.1:65535',
    'http://[fd00::1]:4318',
    'collector/tenants/a@b?next=ftp://c:d',
  ];
  for (const collectorEndpoint of addresses) {
    const { spec } = await dryRun({ collectorEndpoint });
    t.equal(spec.collectorEndpoint, collectorEndpoint, JSON.stringify(collectorEndpoint));
  }
});

t.test('a bad address is refused with its cause', async (t) => {
  const cases = [
    [/scheme must be http, https, grpc or grpcs/, ['ftp://collector', 'htp://collector:4318', '://collector']],
    [/user or password/, ['https://me:secret@collector', 'me:secret@collector:4317', 'http://token@collector']],
    [/white space/, ['http://coll ector', 'collector:4318 other:4318', 'http://a\nb', 'a\u00a0b', 'a\0b']],
    [/port from 1 to 65535/, ['c:0', 'c:65536', 'http://c:otlp', 'http://c:/', 'c:-1', 'c:4317:4318', 'http:/c']],
    [/IPv6 address in brackets/, ['fd00::1', 'http://[fd00::1']],
    [/must name a host/, ['http://', ':4317', 'http://:4318', '/v1/traces']],
    [/2048/, [`http://${'a'.repeat(2048)}`]],
  ];
  for (const [message, addresses] of cases) {
    for (const collectorEndpoint of addresses) {
      await t.rejects(dryRun({ collectorEndpoint }), message, JSON.stringify(collectorEndpoint).slice(0, 40));
    }
  }
});

t.test('every field is kept, up to its limit', async (t) => {
  const spec = {
    collectorEndpoint: 'https://collector',
    protocol: 'http/protobuf',
    headersSecret: 'otlp.headers-1',
    caBundle: cert.padEnd(16_384, '\n'),
    serviceName: 's'.repeat(256),
    attributes: attributes(64),
    sidecar: 'Always',
    propagate: false,
    failureLogs: true,
    otelEnv: true,
  };
  t.strictSame((await dryRun(spec)).spec, spec);
});

t.test('a bad value is refused with its field and cause', async (t) => {
  const cases = [
    [{ collectorEndpoint: undefined, headersSecret: 'headers' }, /spec.headersSecret.*needs a collectorEndpoint/],
    [{ collectorEndpoint: ' ', caBundle: cert }, /spec.caBundle.*needs a collectorEndpoint/s],
    [{ headersSecret: 'other/headers' }, /spec.headersSecret.*name of a Secret/],
    [{ caBundle: btoa(cert) }, /spec.caBundle.*must be PEM text/],
    [{ caBundle: cert + key }, /spec.caBundle.*private key/s],
    [{ caBundle: cert.padEnd(16_385, '\n') }, /spec.caBundle.*16384/],
    [{ protocol: 'http/json' }, /spec.protocol.*"grpc", "http\/protobuf"/],
    [{ sidecar: 'never' }, /spec.sidecar.*"Auto", "Never", "Always"/],
    [{ propagate: 'no' }, /spec.propagate.*boolean/],
    [{ serviceName: 's'.repeat(257) }, /spec.serviceName.*256/],
    [{ attributes: attributes(65) }, /spec.attributes.*64/],
    [{ attributes: { team: 'v'.repeat(1025) } }, /spec.attributes.team.*1024/],
    [{ attributes: { team: 7 } }, /spec.attributes.team.*string/],
    [{ attributes: { '': 'v' } }, /spec.attributes.*must not be empty/],
  ];
  for (const [spec, message] of cases) {
    await t.rejects(dryRun({ collectorEndpoint: 'collector', ...spec }), message, message.source);
  }
});

t.test('kubectl get jt shows readiness and the endpoint', async (t) => {
  await api.create(jobTracer());
  t.match(await kubectl(['get', 'jt', '-n', namespace]), /^NAME +READY +REASON +ENDPOINT +AGE\n/);

  const lastTransitionTime = '2026-01-01T00:00:00Z';
  const conditions = [
    { type: 'Injecting', status: 'True', reason: 'Injecting', message: '', lastTransitionTime },
    { type: 'Ready', status: 'False', reason: 'ExportFailed', message: 'refused', lastTransitionTime },
  ];
  // The answer to this very write, since the running service will replace the status.
  const { rows } = await api.request(
    'PATCH',
    `/apis/${apiVersion}/namespaces/${namespace}/jobtracers/test/status`,
    { status: { endpoint: 'http://collector:4318', observedGeneration: 1, conditions } },
    { 'content-type': 'application/merge-patch+json', accept: 'application/json;as=Table;g=meta.k8s.io;v=v1' },
  );
  t.strictSame(rows[0].cells.slice(0, 4), ['test', 'False', 'ExportFailed', 'http://collector:4318']);
});
