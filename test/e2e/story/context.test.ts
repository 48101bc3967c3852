import { hash, randomBytes } from 'node:crypto';
import { realpathSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import {
  api,
  assertOneTree,
  container,
  defaultCollector,
  IMAGES,
  ofType,
  ROOT,
  spanNamed,
  spansUntil,
} from '../../support/index.ts';
import { sharedFolder } from './node.ts';
import { recordedNamespace } from './record.ts';
import { startSecondService } from './second-service.ts';

t.jobs = 4;
const ns = await recordedNamespace(t);

const REPORTS_TRACEPARENT = 'echo -n $TRACEPARENT > /dev/termination-log';

const WORKLOAD = `
const { propagation, ROOT_CONTEXT, trace } = require('@opentelemetry/api');
const sdk = new (require('@opentelemetry/sdk-node').NodeSDK)();
sdk.start();
const parent = propagation.extract(ROOT_CONTEXT, { traceparent: process.env.TRACEPARENT });
trace.getTracer('report').startSpan('query', {}, parent).end();
sdk.shutdown();`;

t.test("a caller's span, the Job and the workload's own SDK make one trace", async (t) => {
  const [traceId, parentSpanId] = [16, 8].map((bytes) => randomBytes(bytes).toString('hex'));
  const env = Object.entries({
    OTEL_EXPORTER_OTLP_ENDPOINT: defaultCollector.endpoint,
    OTEL_METRICS_EXPORTER: 'none',
    OTEL_LOGS_EXPORTER: 'none',
    OTEL_NODE_RESOURCE_DETECTORS: 'none',
  }).map(([name, value]) => ({ name, value }));
  const volumeMounts = [{ name: 'modules', mountPath: '/node_modules', readOnly: true }];
  const job = await ns.run('called', {
    annotations: { 'tracepusher/traceparent': `00-${traceId}-${parentSpanId}-01` },
    containers: [{ name: 'report', image: IMAGES.node, command: ['node', '-e', WORKLOAD], env, volumeMounts }],
    pod: { volumes: [{ name: 'modules', hostPath: { path: realpathSync(join(ROOT, 'node_modules')) } }] },
  });
  const { root } = await ns.story(t, job, { parentSpanId });
  const spans = await defaultCollector.find({ traceId });
  t.equal(root.traceId, traceId);
  assertOneTree(t, spans, { parentSpanId });
  t.equal(spanNamed(spans, 'query').parentSpanId, spanNamed(spans, 'report').spanId);
});

t.test("TRACEPARENT names each container's span, and never replaces the user's own", async (t) => {
  const { spans } = await ns.story(
    t,
    await ns.run('propagated', {
      initContainers: [container('init', REPORTS_TRACEPARENT)],
      containers: [
        container('main', REPORTS_TRACEPARENT),
        container('own', REPORTS_TRACEPARENT, { env: [{ name: 'TRACEPARENT', value: 'mine' }] }),
      ],
    }),
  );
  for (const { attributes, traceId, spanId } of [spanNamed(spans, 'init'), spanNamed(spans, 'main')]) {
    t.equal(attributes.message, `00-${traceId}-${spanId}-01`);
  }
  t.equal(spanNamed(spans, 'own').attributes.message, 'mine');
});

t.test('a log shipper can pick a traced pod and work out the IDs as docs/logs.md says', async (t) => {
  const { spans, pods } = await ns.story(t, await ns.run('shipped'));
  const picked = await api.list('v1', 'Pod', ns.name, { labelSelector: 'tracepusher/traced=true' });
  const { annotations } = picked.find(({ metadata }) => metadata.uid === pods[0].metadata.uid).metadata;
  t.hasStrict(spanNamed(spans, 'main'), {
    traceId: annotations['tracepusher/trace-id'],
    spanId: hash('sha256', `${annotations['tracepusher/pod-span-id']}/container/main`).slice(0, 16),
  });
});

t.test('a container span is the same from the sidecar and from the service', async (t) => {
  const apart = await recordedNamespace(t, { labelled: true, tracer: { sidecar: 'Always' } });
  const receiver = await startSecondService(t, apart.name);
  const shared = sharedFolder(t);
  const job = await apart.run('same', {
    annotations: { 'resource.opentelemetry.io/team': 'data' },
    spec: { completionMode: 'Indexed', completions: 1 },
    initContainers: [container('init')],
    // The sidecar is sure to send the others only while a container is still at work.
    containers: [container('fails', 'echo why > /dev/termination-log; exit 3'), shared.waiter('last')],
    pod: shared.pod,
  });
  await spansUntil(job, (spans) => ofType(spans, 'container').length === 2);
  shared.touch('go');
  const { spans } = await apart.story(t, job);
  const others = await spansUntil(job, (spans) => ofType(spans, 'container').length === 3, receiver);
  for (const name of ['init', 'fails']) {
    const { arrived: _, ...fromSidecar } = spanNamed(spans, name);
    const fromService = JSON.parse(JSON.stringify(spanNamed(others, name)));
    t.equal(fromSidecar.attributes['jobtracer.emitter'], 'sidecar');
    t.strictSame(fromService, {
      ...fromSidecar,
      attributes: { ...fromSidecar.attributes, 'jobtracer.emitter': 'service' },
    });
  }
});
