import { createPrivateKey, X509Certificate } from 'node:crypto';
import { globSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { scratchFolder } from '../../support/command.ts';
import { run } from '../../support/run.ts';
import { NOT_SELECTORS, SELECTORS } from '../../support/selectors.ts';
import { allowedPauseImage, CHART, copyOfManifests, envOf, helm, imagesOf, kustomize, podOf } from './render.ts';

const CRD = 'CustomResourceDefinition/jobtracers.tracers.tracepusher.github.io';

t.test('the packaged chart passes lint and renders as the folder does', async (t) => {
  const folder = t.testdir();
  await run('helm', ['package', CHART, '--destination', folder]);
  const [chart] = globSync(join(folder, '*.tgz'));
  t.match(await run('helm', ['lint', '--strict', '--kube-version=1.30.0', chart]), '0 chart(s) failed');
  t.strictSame(await helm({}, { chart }), await helm());
});

t.test('both installs are whole after Flux has packed them, which drops symbolic links', async (t) => {
  const [source, folder] = [copyOfManifests(t), scratchFolder()];
  const archive = join(folder, 'artifact.tgz');
  await run('flux', ['build', 'artifact', '--path', source, '--output', archive]);
  await run('tar', ['-xzf', archive, '-C', folder]);
  const values = { prometheusRule: { enabled: true } };
  t.strictSame(await helm(values, { chart: join(folder, 'manifests/chart') }), await helm(values));
  t.strictSame(await kustomize(join(folder, 'manifests')), await kustomize('manifests'));
});

t.test('every mention of the namespace follows the release', async (t) => {
  const objects = await helm(
    { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true } },
    { namespace: '123' },
  );
  t.notMatch(JSON.stringify(objects), 'jobtracer-system');
  t.match(JSON.stringify(objects), 'system:serviceaccount:123:jobtracer');
  t.strictSame(new Set(Object.values(objects).map(({ metadata }) => metadata.namespace)), new Set(['123', undefined]));
});

t.test('images come from the registry and tag, unless given whole', async (t) => {
  const sidecar = `other.example/sidecar@sha256:${'a'.repeat(64)}`;
  const objects = await helm({ image: { registry: 'mine.example/team/', tag: '1.10', sidecar, pause: 'mirror/p:1' } });
  t.strictSame(imagesOf(objects), { webhook: 'mine.example/team/jobtracer-webhook:1.10', sidecar });
  t.equal(envOf(objects).JOBTRACER_PAUSE_IMAGE, 'mirror/p:1');
  t.equal(allowedPauseImage(objects), "'mirror/p:1'");
});

t.test("values become the service's settings", async (t) => {
  const objects = await helm({
    collector: { endpoint: 'collector:4317', protocol: 'grpc', headersFrom: { secret: 'otlp' } },
    allowedCollectors: ['*.svc.cluster.local', 'otlp.example:443'],
    sidecar: { pullSecrets: ['one', 'two'], cpu: 0.5, memory: '96Mi' },
    collectorsPerNamespace: 2,
    stallSeconds: 60,
    progressSeconds: 0,
    spanBudget: 2_000_000,
    breakerSeconds: 90,
    jobMetrics: true,
    logLevel: 'debug',
    extraEnv: [{ name: 'OTEL_EXPORTER_OTLP_COMPRESSION', value: 'gzip' }],
  });
  t.hasStrict(envOf(objects), {
    OTEL_EXPORTER_OTLP_ENDPOINT: 'collector:4317',
    OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc',
    OTEL_EXPORTER_OTLP_HEADERS: { secretKeyRef: { name: 'otlp', key: 'headers' } },
    OTEL_EXPORTER_OTLP_COMPRESSION: 'gzip',
    JOBTRACER_ALLOWED_COLLECTORS: '*.svc.cluster.local,otlp.example:443',
    JOBTRACER_SIDECAR_PULL_SECRETS: 'one,two',
    JOBTRACER_SIDECAR_CPU: '0.5',
    JOBTRACER_SIDECAR_MEMORY: '96Mi',
    JOBTRACER_COLLECTORS_PER_NAMESPACE: '2',
    JOBTRACER_STALL_SECONDS: '60',
    JOBTRACER_PROGRESS_SECONDS: '0',
    JOBTRACER_SPAN_BUDGET: '2000000',
    JOBTRACER_BREAKER_SECONDS: '90',
    JOBTRACER_JOB_METRICS: 'true',
    JOBTRACER_LOG_LEVEL: 'debug',
  });
});

t.test('the selector and the defaults reach the service as written, and what is no selector is refused', async (t) => {
  const traceNamespaces = SELECTORS.map(([text]) => text).join();
  const defaults = { attributes: { price: '$$(5)' }, labels: ['team'], propagate: false };
  const env = envOf(await helm({ traceNamespaces, defaults }));
  t.equal(env.JOBTRACER_NAMESPACE_SELECTOR, traceNamespaces);
  t.strictSame(JSON.parse(env.JOBTRACER_DEFAULTS), defaults);
  t.notOk(env.JOBTRACER_DEFAULTS.includes('$'), 'with nothing for the kubelet to expand');
  await Promise.all(
    NOT_SELECTORS.map(([text]) => t.rejects(helm({ traceNamespaces: text }), /must be a label selector/, text)),
  );
});

t.test('values shape the pods, but cannot change the label that selects them', async (t) => {
  const objects = await helm({
    replicas: 3,
    image: { pullSecrets: ['one', 'two'] },
    resources: { limits: { memory: '1Gi' } },
    priorityClassName: 'high',
    nodeSelector: { pool: 'system' },
    tolerations: [{ operator: 'Exists' }],
    podLabels: { team: 'platform', 'app.kubernetes.io/name': 'other' },
    podAnnotations: { note: 'yes' },
    extraVolumes: [{ name: 'ca', configMap: { name: 'ca' } }],
    extraVolumeMounts: [{ name: 'ca', mountPath: '/ca' }],
  });
  const { replicas, template } = objects['Deployment/jobtracer'].spec;
  t.equal(replicas, 3);
  t.strictSame(template.metadata, {
    labels: { team: 'platform', 'app.kubernetes.io/name': 'jobtracer' },
    annotations: { note: 'yes' },
  });
  t.hasStrict(podOf(objects), {
    imagePullSecrets: [{ name: 'one' }, { name: 'two' }],
    priorityClassName: 'high',
    nodeSelector: { 'kubernetes.io/os': 'linux', pool: 'system' },
    tolerations: [{ operator: 'Exists' }],
    volumes: [{ name: 'tls' }, { name: 'ca' }],
    containers: [{ resources: { limits: { memory: '1Gi' } }, volumeMounts: [{ name: 'tls' }, { name: 'ca' }] }],
  });
});

t.test("a self-made certificate is for the Service's name, and the caBundle vouches for it", async (t) => {
  const objects = await helm({ certificate: { source: 'helm' } }, { namespace: 'tracing' });
  const { data } = objects['Secret/jobtracer-tls'];
  const { caBundle } = objects['MutatingWebhookConfiguration/jobtracer'].webhooks[0].clientConfig;
  const certificate = new X509Certificate(atob(data['tls.crt']));
  t.ok(certificate.checkHost('jobtracer.tracing.svc'));
  t.ok(certificate.checkPrivateKey(createPrivateKey(atob(data['tls.key']))));
  t.ok(certificate.verify(new X509Certificate(atob(caBundle)).publicKey));
  t.notMatch(JSON.stringify(objects), 'cert-manager.io');
});

t.test('the CRD is kept on uninstall, and can be left out', async (t) => {
  t.equal((await helm())[CRD].metadata.annotations['helm.sh/resource-policy'], 'keep');
  t.notOk((await helm({ crd: { install: false } }))[CRD]);
});

t.test("the ServiceMonitor selects the Service's metrics port", async (t) => {
  const objects = await helm({ serviceMonitor: { enabled: true, labels: { release: 'prometheus' } } });
  const { metadata, spec } = objects['ServiceMonitor/jobtracer'];
  const service = objects['Service/jobtracer'];
  t.equal(metadata.labels.release, 'prometheus');
  t.hasStrict(service.metadata.labels, spec.selector.matchLabels);
  t.equal(service.spec.ports.find(({ name }) => name === spec.endpoints[0].port).port, 8080);
});

t.test('a bad value is refused by name', async (t) => {
  const cases = [
    [{ replicaCount: 3 }, /replicaCount/],
    [{ image: { registry: 'https://mine.example' } }, /image\/registry/],
    [{ image: { pause: "it's" } }, /image\/pause/],
    [{ collector: { protocol: 'http/json' } }, /collector\/protocol/],
    [{ allowedCollectors: ['http://collector'] }, /allowedCollectors/],
    [{ sidecar: { memory: '64MB' } }, /sidecar\/memory/],
    [{ defaults: { collectorEndpoint: 'collector' } }, /defaults.*collectorEndpoint/],
    [{ defaults: { serviceNameFrom: 'Job' } }, /defaults\/serviceNameFrom/],
    [{ defaults: { labels: ['team=data'] } }, /defaults\/labels/],
    [{ defaults: { attributes: { tier: 1 } } }, /defaults\/attributes\/tier/],
    [{ traceNamespaces: true }, /traceNamespaces/],
    [{ traceNamespaces: '*' }, /for every namespace/],
    [{ spanBudget: 0 }, /spanBudget/],
    [{ certificate: { source: 'acme' } }, /certificate\/source/],
    [{ extraEnv: [{ name: 'JOBTRACER_PAUSE_IMAGE', value: 'pause' }] }, /set image.pause/],
  ];
  for (const [values, message] of cases) await t.rejects(helm(values), message, JSON.stringify(values));
});

t.test("Kubernetes before 1.30 is refused, and a provider's suffix is not", async (t) => {
  await t.rejects(helm({}, { version: '1.29.4' }), /requires kubeVersion/);
  await t.resolves(helm({}, { version: '1.30.4-eks-a737599' }));
});
