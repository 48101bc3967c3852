import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { builtCommand } from '../support/command.ts';
import {
  assertOneTree,
  container,
  IMAGES,
  job,
  namespace,
  parked,
  podOf,
  ROOT,
  recipe,
  ref,
  spanNamed,
  startReceiver,
  traceOf,
} from '../support/index.ts';

t.jobs = 4;

const TEXT = '$(JOBTRACER_POD_NAME), $$ a=b 100% +é';
const REPORTS_ENDPOINT = 'echo -n $OTEL_EXPORTER_OTLP_ENDPOINT > /dev/termination-log';

async function traced(t, protocol?) {
  const receiver = await startReceiver(t, { protocol });
  const attributes = { 'example.com/note': TEXT, 'queue.token': 'north' };
  const ns = await namespace(t, { tracer: { ...receiver.tracer, otelEnv: true, serviceName: 'billing', attributes } });
  return { receiver, ns };
}

for (const protocol of ['grpc', 'http/protobuf']) {
  t.test(`a real SDK's span arrives under its container's over ${protocol}, with no set-up`, async (t) => {
    const { receiver, ns } = await traced(t, protocol);
    const command = ['node', '--input-type=module', '-e', recipe('Node')];
    const volumeMounts = [{ name: 'modules', mountPath: '/node_modules', readOnly: true }];
    const created = await ns.run('nightly', {
      containers: [{ name: 'report', image: IMAGES.node, command, volumeMounts }],
      pod: { volumes: [{ name: 'modules', hostPath: { path: realpathSync(join(ROOT, 'node_modules')) } }] },
    });
    await traceOf(created, receiver);
    const { metadata, spec } = await podOf(created);
    const query = spanNamed(receiver.spans, 'query');
    assertOneTree(t, receiver.spans);
    t.equal(query.parentSpanId, spanNamed(receiver.spans, 'report').spanId);
    t.hasStrict(query.resource, {
      'service.name': 'billing',
      'example.com/note': TEXT,
      'k8s.job.uid': created.metadata.uid,
      'k8s.pod.name': metadata.name,
      'k8s.pod.uid': metadata.uid,
      'k8s.node.name': spec.nodeName,
      'k8s.container.name': 'report',
    });
    t.equal(metadata.annotations['tracepusher/sidecar'], 'injected');
  });
}

t.test('a container keeps the endpoint that it has from env or envFrom', async (t) => {
  const { receiver, ns } = await traced(t);
  await ns.create({ ...ref('v1', 'ConfigMap', 'otel'), data: { OTEL_EXPORTER_OTLP_ENDPOINT: 'inherited' } });
  const containers = [
    container('plain', REPORTS_ENDPOINT),
    container('own', REPORTS_ENDPOINT, { env: [{ name: 'OTEL_EXPORTER_OTLP_ENDPOINT', value: 'mine' }] }),
    container('inherits', REPORTS_ENDPOINT, { envFrom: [{ configMapRef: { name: 'otel' } }] }),
  ];
  const spans = await traceOf(await ns.run('kept', { containers }), receiver);
  t.strictSame(
    containers.map(({ name }) => spanNamed(spans, name).attributes.message),
    [receiver.endpoint, 'mine', 'inherited'],
  );
});

t.test('explain foretells the variables, and a Job made from the pod gets its own', async (t) => {
  const [{ ns }, jobtracer] = await Promise.all([traced(t), builtCommand()]);
  const envFrom = [{ configMapRef: { name: 'otel' } }];
  const containers = [container('main'), container('inherits', 'true', { envFrom })];
  const manifest = job('original', { containers, ...parked() });
  const { workloads } = await jobtracer.json(['explain', '-f', '-', '-n', ns.name], {
    input: JSON.stringify(manifest),
  });
  const original = await ns.create(manifest);
  const { spec } = await podOf(original);
  const namesIn = ({ env }) => env.map(({ name }) => name);
  const foretold = workloads[0].patch.filter(({ path }) => path.startsWith('/spec/containers/0/env'));
  t.strictSame(namesIn({ env: foretold.flatMap(({ value }) => value) }), namesIn(spec.containers[0]));
  t.match(workloads[0].warnings, [/container inherits, as its envFrom/]);

  const copy = await ns.run('copy', { pod: spec });
  const { metadata, spec: copied } = await podOf(copy);
  t.strictSame(namesIn(copied.containers[0]).sort(), namesIn(spec.containers[0]).sort());
  t.match(JSON.stringify(copied), `k8s.job.uid=${copy.metadata.uid}`);
  t.notMatch(JSON.stringify(copied), original.metadata.uid);
  t.equal(metadata.annotations['tracepusher/sidecar'], 'injected');
});
