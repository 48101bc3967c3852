// Installs the shipped manifests, changed only as a user would: images and settings, in an overlay.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { COLLECTOR, COLLECTOR_HOST, IMAGES, ROOT, STATE, SYSTEM_NAMESPACE, statePath } from './layout.ts';
import { inside } from './machine.ts';

const OVERLAY = statePath('overlay');
const kubectl = (...args) => inside(['kubectl', `--namespace=${SYSTEM_NAMESPACE}`, ...args]);

function overlay(images, root) {
  const shipped = (path) => relative(OVERLAY, join(root, 'manifests', path));
  const env = [
    { name: 'JOBTRACER_SIDECAR_IMAGE', value: images.sidecar },
    { name: 'JOBTRACER_PAUSE_IMAGE', value: IMAGES.pause },
    { name: 'OTEL_EXPORTER_OTLP_ENDPOINT', value: `http://${COLLECTOR_HOST}:${COLLECTOR.httpPort}` },
  ];
  // The benchmarks measure the defaults, and an earlier release refuses a setting that it does not know.
  if (root === ROOT && !STATE.endsWith('-bench')) env.push({ name: 'JOBTRACER_JOB_METRICS', value: 'true' });
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'jobtracer', namespace: SYSTEM_NAMESPACE },
    spec: { template: { spec: { containers: [{ name: 'jobtracer', image: images.webhook, env }] } } },
  };
  return {
    resources: [shipped('self-signed')],
    patches: [{ patch: JSON.stringify(deployment) }],
    transformers: [shipped('base/pause-image')],
  };
}

async function explainFailure() {
  const pods = await kubectl('get', 'pods');
  const logs = await kubectl('logs', '--selector=app.kubernetes.io/name=jobtracer', '--prefix', '--tail=20').catch(
    String,
  );
  throw new Error(`jobtracer did not start (the node's logs are in ${STATE}/log):\n${pods}\n${logs}`);
}

/** `root` is the checkout whose manifests are applied. */
export async function applyManifests(images, root = ROOT) {
  mkdirSync(OVERLAY, { recursive: true });
  writeFileSync(join(OVERLAY, 'kustomization.yaml'), JSON.stringify(overlay(images, root), null, 2));
  await kubectl('apply', '--kustomize', OVERLAY);
}

export async function install(images, root = ROOT) {
  await applyManifests(images, root);
  const hasCertificate = await kubectl('get', 'secret/jobtracer-tls', '--ignore-not-found');
  if (!hasCertificate) await inside([join(root, 'certs/self-signed.sh')]);
  await inside([process.execPath, join(import.meta.dirname, 'await-service.ts'), images.webhook]).catch(explainFailure);
}
