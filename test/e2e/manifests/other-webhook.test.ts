// Another webhook writes on each update of a pod or Job, as Kyverno's image verification does.
import t from 'tap';
import { withFieldManager } from '../../../lib/kube/client.ts';
import { api, IMAGES, indexed, parked, podOf, recordedKubelet, sidecarOf, traceOf } from '../../support/index.ts';
import { mutatePods } from '../harm/neighbours.ts';
import { assertUnharmed, tracedNamespace } from '../harm/outcome.ts';
import { asService, denial, SERVICE_USER } from './as-service.ts';

const STAMP = 'neighbour.example.com/seen';
const JOB_UPDATES = { apiGroups: ['batch'], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['jobs'] };

/** A traced namespace in which the service's updates get a new label and annotation, or new values for them. */
async function stampedNamespace(t, onCreate = (_pod) => {}) {
  const ns = await tracedNamespace(t);
  const stamp = (object, { operation, userInfo, uid }) => {
    if (operation === 'CREATE') return onCreate(object);
    if (userInfo.username !== SERVICE_USER) return;
    for (const field of ['labels', 'annotations']) object.metadata[field] = { ...object.metadata[field], [STAMP]: uid };
  };
  await mutatePods(t, ns, stamp, { operations: ['CREATE', 'UPDATE'], otherRules: [JOB_UPDATES] });
  return ns;
}

const isStamped = ({ metadata }) => metadata.labels[STAMP] && metadata.annotations[STAMP];

t.jobs = 3;

t.test("a stuck pod is rescued, and its Job's marks are written", async (t) => {
  const ns = await stampedNamespace(t, (pod) =>
    Object.assign(sidecarOf(pod) ?? {}, { image: 'localhost/absent:local' }),
  );
  const job = await ns.run('stuck');
  const { pod } = await assertUnharmed(t, job);
  t.equal(sidecarOf(pod).image, IMAGES.pause);
  t.ok(isStamped(pod) && isStamped(await api.read(job)), 'the other webhook had its say');
});

t.test("a pod's mark is written, over an annotation that its template set", async (t) => {
  const ns = await stampedNamespace(t);
  const kubelet = await recordedKubelet(t, {
    plan: ({ metadata }) => ({ runMs: metadata.name.startsWith('halfway-1') ? Infinity : 0 }),
  });
  const template = { annotations: { [STAMP]: 'copied' } };
  const job = await ns.run('halfway', { pod: kubelet.placement, spec: indexed(2), template });
  const marked = await podOf(job, ({ metadata }) => metadata.annotations['tracepusher/sent']);
  t.not(marked.metadata.annotations[STAMP], 'copied');
  await kubelet.endAll();
  await traceOf(job);
});

t.test('the service is still held to its own fields', async (t) => {
  const ns = await stampedNamespace(t);
  const { metadata } = await podOf(await ns.run('held', { ...parked(), template: { annotations: { note: 'a' } } }));
  const path = `/api/v1/namespaces/${ns.name}/pods/${metadata.name}`;
  const patch = (changes, query?) => asService('PATCH', path, { metadata: changes }, query);

  const headers = { 'impersonate-user': SERVICE_USER, 'content-type': 'application/merge-patch+json' };
  for (const mark of ['1', '2', '3']) {
    const body = { metadata: { annotations: { 'tracepusher/sent': mark } } };
    t.ok(
      isStamped(await api.request('PATCH', withFieldManager(path), body, headers)),
      'marks may come within a second',
    );
  }

  const refused = denial('no annotation but');
  for (const annotations of [{ added: 'b' }, { note: 'b' }, { note: null }, { [STAMP]: 'forged' }])
    await t.rejects(patch({ annotations }), refused, JSON.stringify(annotations));
  await t.rejects(patch({ labels: { added: 'b' } }), denial('labels'));

  const entry = (manager, fields?) => ({
    manager,
    operation: 'Update',
    apiVersion: 'v1',
    time: '2099-01-01T00:00:00Z',
    fieldsType: 'FieldsV1',
    fieldsV1: { 'f:metadata': { 'f:labels': { [`f:${manager}`]: {} } } },
    ...fields,
  });
  const records = {
    cleared: [{}],
    unreadable: [entry('other', { apiVersion: 'not/a/version' })],
    overfull: Array.from({ length: 12 }, (_, index) => entry(`other-${index}`)),
  };
  const annotations = { added: 'b' };
  for (const [name, managedFields] of Object.entries(records))
    await t.rejects(patch({ annotations, managedFields }), refused, `with managedFields ${name}`);
  await t.rejects(patch({ annotations }, {}), refused, 'with no fieldManager');
  await t.rejects(
    patch({ annotations: { 'tracepusher/sent': '{}' } }, { fieldManager: 'kubectl' }),
    refused,
    'as kubectl',
  );
});
