import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { ROOT } from '../cluster/layout.ts';
import { connectProxy } from '../support/faulty-servers.ts';
import { startReceiver } from '../support/receiver.ts';
import { run } from '../support/run.ts';
import { span } from './lib/otlp/spans.ts';

// Outside the project, so that no node_modules is in reach.
const dist = mkdtempSync(join(tmpdir(), 'jobtracer-dist-'));
t.teardown(() => rmSync(dist, { recursive: true }));
await run(process.execPath, [join(ROOT, 'scripts/build.js'), dist]);

const read = (...path) => readFileSync(join(...path), 'utf8');
const count = (text, part) => text.split(part).length - 1;

t.test('the built command runs by itself', async (t) => {
  t.match(await run(join(dist, 'jobtracer.js'), ['--help'], { cwd: dist }), /\bserve\b/);
});

t.test('under too old a Node it says so in one line', async (t) => {
  const pretend = 'data:text/javascript,Object.defineProperty(process.versions, "node", { value: "22.19.0" })';
  const failure = await run(process.execPath, ['--import', pretend, join(dist, 'jobtracer.js'), 'show']).catch(
    (it) => it,
  );
  const oldest = JSON.parse(read(ROOT, 'package.json')).engines.node.replace('>=', '');
  t.has(failure, { code: 1, stderr: `jobtracer: needs Node ${oldest} or later, and this is Node 22.19.0\n` });
});

t.test('each bundle holds gRPC and the OpenTelemetry API once', async (t) => {
  const chunks = readdirSync(dist).filter((file) => file.endsWith('.js'));
  for (const files of [['sidecar/main.cjs', 'sidecar/grpc.cjs'], chunks]) {
    // Long strings are wrapped.
    const code = files.map((file) => read(dist, file).replaceAll('\\\n', '')).join('\n');
    t.equal(count(code, 'GRPC_NODE_VERBOSITY'), 1);
    t.equal(count(code, '`opentelemetry.js.api.'), 1);
  }
});

t.test('a waiting sidecar holds no exporter, and one that sends over HTTP holds no gRPC', async (t) => {
  t.equal(count(read(dist, 'sidecar/main.cjs'), 'opentelemetry.js.api.'), 0);
  t.equal(count(read(dist, 'sidecar/http.cjs'), 'GRPC_NODE_VERBOSITY'), 0);
});

for (const protocol of ['grpc', 'http/protobuf']) {
  t.test(`the sidecar's bundle for ${protocol} sends through a proxy`, async (t) => {
    const receiver = await startReceiver(t, { protocol });
    const proxy = await connectProxy(t, receiver);
    const collector = { protocol, url: `http://collector.test:4317${protocol === 'grpc' ? '' : '/v1/traces'}` };
    const script = `const transport = await require('./${protocol.split('/')[0]}.cjs').open(${JSON.stringify(collector)}, {});
      await transport.send([${JSON.stringify(span())}]);
      transport.close();`;
    const options = { cwd: join(dist, 'sidecar'), env: { http_proxy: proxy.endpoint } };
    await run(process.execPath, ['--jitless', '--input-type=commonjs', '-e', `(async () => { ${script} })()`], options);
    t.strictSame([proxy.tunnels.map(({ target }) => target), receiver.spans.length], [['collector.test:4317'], 1]);
  });
}

t.test('each bundle comes with the licences of the libraries in it', async (t) => {
  t.match(read(dist, 'THIRD-PARTY.txt'), /^fastify \d.* \(MIT\)\n\nMIT License/m);
  t.match(read(dist, 'sidecar/THIRD-PARTY.txt'), /^@grpc\/grpc-js \d.* \(Apache-2.0\)/m);
  t.notMatch(read(dist, 'sidecar/THIRD-PARTY.txt'), /^fastify /m);
});

t.test('the lock file names no registry', async (t) => {
  t.equal(count(read(ROOT, 'package-lock.json'), '"resolved": "http'), 0);
});
