// The three webhooks under comparison. Each runs as a pod on the same Node, with the same CPU request and seccomp
// profile, which taxes every system call.
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { statePath, TOOLS } from '../cluster/layout.ts';
import {
  api,
  DEPLOYMENT,
  IMAGES,
  isRunning,
  NODE_IP,
  portOf,
  ref,
  selfSigned,
  servicePods,
  until,
  untilObject,
} from '../support/index.ts';

const PEPR_DIR = join(TOOLS, 'pepr');
const TLS_DIR = statePath('bench');
const NAMESPACE = 'pepr-system';
const base64 = (pem) => Buffer.from(pem).toString('base64');

/** Registers a webhook like ours for one namespace. By its name, it is called before ours. */
export async function registerWebhook(namespace, clientConfig) {
  const ours = await api.read(ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'jobtracer'));
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': namespace } };
  const webhooks = [{ ...ours.webhooks[0], clientConfig, namespaceSelector, failurePolicy: 'Fail' }];
  return api.create({ ...ours, metadata: { name: `bench-${namespace}` }, webhooks });
}

export async function post(url, body) {
  const request = https.request(url, {
    method: 'POST',
    rejectUnauthorized: false,
    headers: { 'content-type': 'application/json' },
  });
  const [response] = await once(request.end(body), 'response');
  return JSON.parse(await text(response)).response;
}

/** Gives a function that returns the review that the API server sends for a Job's pod. */
export async function recordReviews(ns) {
  const reviews = new Map();
  const certificate = await selfSigned([NODE_IP]);
  const server = https.createServer(certificate, async (request, reply) => {
    const review = JSON.parse(await text(request));
    const { uid, object } = review.request;
    const job = object.metadata.ownerReferences[0].name;
    // As a dry run, since the pod will never appear, which would otherwise trip the breaker.
    if (!reviews.has(job))
      reviews.set(job, JSON.stringify({ ...review, request: { ...review.request, dryRun: true } }));
    reply.setHeader('content-type', 'application/json');
    reply.end(JSON.stringify({ ...review, request: undefined, response: { uid, allowed: true } }));
  });
  await once(server.listen(0, NODE_IP), 'listening');
  await registerWebhook(ns.name, {
    url: `https://${NODE_IP}:${server.address().port}`,
    caBundle: base64(certificate.cert),
  });
  return (name, options) =>
    until(`a review of ${name}`, async () => {
      const job = await ns.run(`${name}-${Date.now()}`, { ...options, pod: { schedulingGates: [{ name: 'bench' }] } });
      return until('it', () => reviews.get(job.metadata.name), { timeout: 2000 });
    });
}

export async function jobtracerUrl(replica?) {
  const pod = replica ?? (await servicePods())[0];
  return `https://${pod.status.podIP}:${portOf(pod, 'webhook')}/mutate`;
}

async function startPod(name, env = {}) {
  const { containers, securityContext } = (await api.read(DEPLOYMENT)).spec.template.spec;
  const folders = [join(import.meta.dirname, 'rivals'), TLS_DIR, PEPR_DIR];
  const container = {
    name,
    image: IMAGES.node,
    command: ['node', join(folders[0], `${name}.js`)],
    env: Object.entries({ TLS_DIR, PEPR_DIR, ...env }).map(([variable, value]) => ({ name: variable, value })),
    resources: { requests: containers[0].resources.requests },
    securityContext: { seccompProfile: securityContext.seccompProfile },
    volumeMounts: folders.map((mountPath, index) => ({ name: `folder-${index}`, mountPath })),
  };
  const volumes = folders.map((path, index) => ({ name: `folder-${index}`, hostPath: { path } }));
  const metadata = { name, namespace: NAMESPACE, labels: { app: name } };
  const pod = await until(`${name} to be created`, () =>
    api.create({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      spec: { containers: [container], volumes, terminationGracePeriodSeconds: 1 },
    }),
  );
  return `https://${(await untilObject(pod, 'to run', isRunning)).status.podIP}:8443`;
}

/** Pepr answers no review until it has its store. */
async function allowPeprStore() {
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await api.create({
    ...ref('apiextensions.k8s.io/v1', 'CustomResourceDefinition', 'peprstores.pepr.dev'),
    spec: {
      group: 'pepr.dev',
      scope: 'Namespaced',
      names: { kind: 'PeprStore', plural: 'peprstores' },
      versions: [{ name: 'v1', served: true, storage: true, schema }],
    },
  });
  await api.create({
    ...ref('rbac.authorization.k8s.io/v1', 'RoleBinding', 'store', NAMESPACE),
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name: 'default' }],
  });
}

/** `patch` is one of jobtracer's own, which the rivals take their sidecar from. */
export async function startRivals(patch) {
  const certificate = await selfSigned([`floor.${NAMESPACE}.svc`]);
  mkdirSync(TLS_DIR, { recursive: true });
  for (const [file, content] of Object.entries({ 'tls.crt': certificate.cert, 'tls.key': certificate.key, patch })) {
    writeFileSync(join(TLS_DIR, file), content);
  }
  await api.create(ref('v1', 'Namespace', NAMESPACE));
  await allowPeprStore();
  await api.create({
    ...ref('v1', 'Service', 'floor', NAMESPACE),
    spec: { selector: { app: 'floor' }, ports: [{ port: 443, targetPort: 8443 }] },
  });
  const peprSettings = {
    SSL_KEY_PATH: `${TLS_DIR}/tls.key`,
    SSL_CERT_PATH: `${TLS_DIR}/tls.crt`,
    PEPR_API_PATH: 'bench',
    NODE_ENV: 'production',
  };
  const [floor, pepr] = await Promise.all([startPod('floor'), startPod('pepr', peprSettings)]);
  return {
    floor,
    pepr: `${pepr}/mutate/bench`,
    floorAt: (path) => ({ service: { namespace: NAMESPACE, name: 'floor', path }, caBundle: base64(certificate.cert) }),
  };
}
