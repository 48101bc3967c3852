// Other admission controllers, each for one test's namespace alone.
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import { listening } from '../../support/faulty-servers.ts';
import { api, container, IMAGES, NODE_IP, selfSigned, sidecarOf, until } from '../../support/index.ts';

const apiVersion = 'admissionregistration.k8s.io/v1';
const POD_CREATION = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] };
const selecting = (ns) => ({ matchLabels: { 'kubernetes.io/metadata.name': ns.name } });

const probe = (ns) =>
  api.request('POST', `/api/v1/namespaces/${ns.name}/pods?dryRun=All`, {
    metadata: { name: 'probe' },
    spec: { containers: [container('main')] },
  });

async function createFor(t, object) {
  await api.create(object);
  t.teardown(() => api.delete(object));
  return object;
}

export const OWN_IMAGES = `(object.spec.containers + object.spec.?initContainers.orValue([])).all(c, c.image == '${IMAGES.busybox}')`;

async function deny(t, ns, resourceRule, validations) {
  const metadata = { name: ns.name };
  const matchConstraints = { resourceRules: [resourceRule], namespaceSelector: selecting(ns) };
  await createFor(t, {
    apiVersion,
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: { matchConstraints, validations },
  });
  const spec = { policyName: ns.name, validationActions: ['Deny'] };
  return createFor(t, { apiVersion, kind: 'ValidatingAdmissionPolicyBinding', metadata, spec });
}

/** Refuses one user's updates of the namespace's Jobs and pods. */
export async function refuseUpdates(t, ns, user) {
  const rule = { apiGroups: ['', 'batch'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['jobs', 'pods'] };
  const expression = `request.userInfo.username != '${user}' && object.metadata.name != 'probe'`;
  await deny(t, ns, rule, [{ expression, message: 'frozen' }]);
  const probed = await ns.run('probe', { annotations: { 'tracepusher/ignore': 'true' }, spec: { suspend: true } });
  const relabel = () => api.patch(probed, { metadata: { labels: { at: `${Date.now()}` } } });
  await until('the policy to be in force', () =>
    relabel().then(
      () => false,
      ({ message }) => message.includes('frozen'),
    ),
  );
}

/** Refuses the namespace's pods unless a CEL expression holds. Gives a function that lifts the policy. */
export async function requireOfPods(t, ns, expression) {
  const binding = await deny(t, ns, POD_CREATION, [
    { expression: "object.metadata.name != 'probe'", message: 'in force' },
    { expression, message: 'against house rules' },
  ]);
  const isInForce = () =>
    probe(ns).then(
      () => false,
      ({ message }) => message.includes('in force'),
    );
  await until('the policy to be in force', isInForce);
  return async () => {
    await api.delete(binding);
    await until('the policy to be lifted', () => probe(ns));
  };
}

/**
 * A webhook that is called after jobtracer's, unless `isEarlier`. `change` edits the pod in place; if it throws, the
 * call fails.
 */
export async function mutatePods(t, ns, change, options = {}) {
  const { reinvocationPolicy = 'Never', operations = ['CREATE'], otherRules = [], isEarlier = false } = options;
  const pair = await selfSigned([NODE_IP]);
  let wasCalled = false;
  const server = createServer(pair, async (incoming, reply) => {
    try {
      const { request, ...review } = await json(incoming);
      const pod = structuredClone(request.object);
      wasCalled = true;
      if (pod.metadata.name !== 'probe') await change(pod, request);
      const patch = Buffer.from(JSON.stringify(jsonPatch.compare(request.object, pod))).toString('base64');
      const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
      reply.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
    } catch {
      reply.writeHead(500).end();
    }
  });
  const { port } = await listening(t, server);
  const webhook = {
    name: 'neighbour.example.com',
    clientConfig: { url: `https://${NODE_IP}:${port}`, caBundle: btoa(pair.cert) },
    rules: [{ ...POD_CREATION, operations }, ...otherRules],
    namespaceSelector: selecting(ns),
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    reinvocationPolicy,
  };
  // Webhooks are called in the order of their names.
  const metadata = { name: `${isEarlier ? 'earlier' : 'later'}-${ns.name}` };
  await createFor(t, { apiVersion, kind: 'MutatingWebhookConfiguration', metadata, webhooks: [webhook] });
  await until('the webhook to be called', async () => (await probe(ns)) && wasCalled);
}

export const mutateSidecars = (t, ns, change, options?) =>
  mutatePods(
    t,
    ns,
    (pod) => {
      const sidecar = sidecarOf(pod);
      if (sidecar) change(sidecar, pod);
    },
    options,
  );
