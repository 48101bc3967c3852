import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { systemClock } from '../../../lib/clock.ts';
import { spanSignal } from '../../../lib/otlp/spans.ts';
import { CollectorClient } from '../../../webhook/controller/export/collector-client.ts';
import { readSettings } from '../../../webhook/settings.ts';
import { selfSigned } from '../../support/certificate.ts';
import { startReceiver } from '../../support/receiver.ts';
import { connect, PROTOCOLS, span } from '../lib/otlp/spans.ts';

const REQUIRED = { JOBTRACER_SIDECAR_IMAGE: 'sidecar' };
const otlp = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`OTEL_EXPORTER_OTLP_${name}`, value]));
const read = (env) => readSettings({ ...REQUIRED, ...env });
const destinationOf = (values) => read(otlp(values)).defaultDestination;
const [client, stranger] = await Promise.all([selfSigned(['client']), selfSigned(['stranger'])]);
const folder = t.testdir({ cert: client.cert, key: client.key, stranger: stranger.key });
const file = (name) => join(folder, name);

t.test('values are trimmed, an empty one is unset, and Service clients are not settings', async (t) => {
  const settings = read({
    JOBTRACER_SPAN_BUDGET: ' 200\n',
    JOBTRACER_STALL_SECONDS: '',
    JOBTRACER_ALLOWED_COLLECTORS: 'a.example, *.obs:4317,',
    JOBTRACER_PORT: 'tcp://10.96.0.9:443',
    JOBTRACER_SERVICE_HOST: '10.96.0.9',
    JOBTRACER_PORT_443_TCP_PROTO: 'tcp',
    OTEL_EXPORTER_OTLP_ENDPOINT: ' ',
  });
  t.has(settings, { spanBudget: 200, stallMs: 300_000, allowlist: ['a.example', '*.obs:4317'], tracesItself: false });
  t.equal(settings.defaultDestination, undefined);
});

t.test('a bad value is refused by its name and cause, and never quoted', async (t) => {
  const cases = [
    ['JOBTRACER_SIDECAR_IMAGE', '', /name of an image/],
    ['JOBTRACER_SPAN_BUGDET', '10', /no such setting/],
    ...['5k', '9', '10.5', '-10'].map((value) => ['JOBTRACER_SPAN_BUDGET', value, /whole number from 10/]),
    ...['http://otel', '*', 'otel:0', '10.0.0.0/8'].map((value) => [
      'JOBTRACER_ALLOWED_COLLECTORS',
      value,
      /list of host/,
    ]),
    ['JOBTRACER_SIDECAR_MEMORY', '64m', /memory quantity/],
    ['JOBTRACER_NAMESPACE_SELECTOR', 'team, tier: s3cret', /requirement 2 is not of the form/],
    ['JOBTRACER_NAMESPACE_SELECTOR', '*', /for every namespace, write kubernetes.io/],
    ['JOBTRACER_NAMESPACE_SELECTOR', Array(31).fill('a').join(), /more than 30/],
    ['JOBTRACER_DEFAULTS', 'sidecar: s3cret', /must be JSON/],
    ...['null', '[]', '"s3cret"'].map((value) => ['JOBTRACER_DEFAULTS', value, /must be a JSON object/]),
    ['JOBTRACER_DEFAULTS', '{"sidecar":"s3cret"}', /sidecar must be Auto/],
    ['JOBTRACER_DEFAULTS', '{"propagate":"true"}', /propagate must be true or false/],
    ['JOBTRACER_DEFAULTS', '{"attributes":{"tier":1}}', /attributes.tier must be text/],
    ['JOBTRACER_DEFAULTS', '{"labels":["team","a=s3cret"]}', /labels\[1\] must be a label's key/],
    ['JOBTRACER_DEFAULTS', '{"spec":{}}', /spec is not a field/],
    ['JOBTRACER_DEFAULTS', '{"collectorEndpoint":"s3cret"}', /set OTEL_EXPORTER_OTLP_ENDPOINT/],
    ['JOBTRACER_LOG_LEVEL', 'loud', /one of debug/],
    ['OTEL_TRACES_EXPORTER', 'console', /otlp or none/],
    ['OTEL_TRACES_EXPORTER', 'otlp', /needs OTEL_EXPORTER_OTLP_ENDPOINT/],
    ['OTEL_EXPORTER_OTLP_ENDPOINT', 'https://me:s3cret@otel', /password/],
    ['OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', 'http/json', /grpc or http\/protobuf/],
    ['OTEL_EXPORTER_OTLP_TIMEOUT', '10s', /milliseconds/],
    ['OTEL_EXPORTER_OTLP_COMPRESSION', 'zstd', /gzip or none/],
    ['OTEL_EXPORTER_OTLP_INSECURE', '1', /true or false/],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'a=b,Bearer s3cret', /entry 2 is not/],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'key=s3cret%', /entry 1 is not/],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'Authorization: Basic s3cret==', /entry 1 has a name/],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'key=s3cret%0Ax', /one line/],
    ['OTEL_EXPORTER_OTLP_HEADERS', 'Content-Length=0', /only the exporter/],
    ['OTEL_EXPORTER_OTLP_CERTIFICATE', file('key'), /no PEM certificate/],
    ['OTEL_EXPORTER_OTLP_CLIENT_KEY', '-----BEGIN PRIVATE KEY-----\ns3cret', /must name a file/],
    ['OTEL_EXPORTER_OTLP_CLIENT_KEY', file('key'), /both or neither/],
  ];
  for (const [name, value, cause] of cases) {
    const message = new RegExp(`^(?!.*s3cret).*${name}: .*${cause.source}`, 's');
    t.throws(() => read({ [name]: value }), message, `${name} ${cause.source}`);
  }
  t.throws(
    () => destinationOf({ CLIENT_CERTIFICATE: file('cert'), CLIENT_KEY: file('stranger') }),
    /CLIENT_KEY.*mismatch/,
  );
});

t.test('the variables for traces win, and their endpoint is taken as it is', async (t) => {
  const general = { ENDPOINT: 'http://a.obs/otlp', HEADERS: 'a=1', TIMEOUT: '1000', COMPRESSION: 'gzip' };
  const traces = { TRACES_ENDPOINT: 'http://b.obs/in', TRACES_HEADERS: 'b=2', TRACES_COMPRESSION: 'none' };
  t.has(destinationOf(general).collector, { url: 'http://a.obs/otlp/v1/traces', gzip: true, timeoutMs: 1000 });
  const { collector, credentials } = destinationOf({ ...general, ...traces });
  t.strictSame([collector.url, collector.gzip, collector.timeoutMs], ['http://b.obs/in', undefined, 1000]);
  t.strictSame(credentials.headers, { b: '2' });
  t.equal(destinationOf({ ...general, TRACES_TIMEOUT: '0' }).collector.timeoutMs, 0);
});

t.test('with no scheme, INSECURE or a certificate decides on TLS', async (t) => {
  const urlOf = (values) => destinationOf({ ENDPOINT: 'otel:4317', ...values }).collector.url;
  t.equal(urlOf({}), 'http://otel.jobtracer-system.svc:4317');
  t.match(urlOf({ INSECURE: 'False' }), /^https:/);
  t.match(urlOf({ CERTIFICATE: file('cert') }), /^https:/);
  t.match(urlOf({ INSECURE: 'true', HEADERS: 'a=1' }), /^http:/);
  t.throws(() => urlOf({ HEADERS: 'a=1' }), /needs http:\/\/ or https:\/\//);
});

for (const protocol of PROTOCOLS) {
  t.test(
    `${protocol}: the default collector's credentials reach it and no other, and follow their files`,
    async (t) => {
      const own = await startReceiver(t, { protocol, tls: true, clientCa: stranger.cert });
      const files = t.testdir({ ca: own.ca, cert: client.cert, key: client.key });
      const env = otlp({
        ENDPOINT: own.endpoint,
        PROTOCOL: protocol,
        HEADERS: 'Authorization=Basic%20s3cret== , x-team=a%2Cb',
        CERTIFICATE: join(files, 'ca'),
        CLIENT_CERTIFICATE: join(files, 'cert'),
        CLIENT_KEY: join(files, 'key'),
      });
      const sender = new CollectorClient(
        { clock: systemClock },
        spanSignal,
        readSettings(Object.assign(process.env, REQUIRED, env)).defaultDestination,
      );
      t.teardown(() => sender.close());
      t.equal((await sender.send([span()])).kind, 'retry', 'the first certificate is not trusted');
      for (const name of ['cert', 'key']) writeFileSync(join(files, name), stranger[name]);
      t.equal((await sender.send([span()])).kind, 'accepted', 'the renewed one is');
      t.has(own.requests[0].headers, { authorization: 'Basic s3cret==', 'x-team': 'a,b' });

      const other = await startReceiver(t, { protocol });
      await connect(t, protocol, other).send([span()]);
      t.notMatch(JSON.stringify(other.requests[0].headers), /s3cret|x-team/);
      t.equal(
        (await connect(t, protocol, own).send([span()])).kind,
        'retry',
        'no other connection has the certificate',
      );
    },
  );
}
