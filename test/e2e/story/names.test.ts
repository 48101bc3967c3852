import t from 'tap';
import { job, NODE_NAME, spanNamed } from '../../support/index.ts';
import { recordedNamespace, shown } from './record.ts';

t.jobs = 3;
const ns = await recordedNamespace(t);

t.test("tracepusher/name names the job span, and Kubernetes' identity is on the resource", async (t) => {
  const annotations = { 'tracepusher/name': 'Billing run', 'resource.opentelemetry.io/k8s.job.name': 'other' };
  const created = await ns.run('billing-0412', { annotations, script: 'sleep 2' });
  const { root, spans, pods } = await ns.story(t, created);
  const ofJob = {
    'service.name': 'k8s',
    'k8s.namespace.name': ns.name,
    'k8s.job.name': 'billing-0412',
    'k8s.job.uid': created.metadata.uid,
  };
  t.strictSame([root.name, root.resource], ['Billing run', ofJob]);
  const [{ metadata, status }] = pods;
  const ofPod = { 'k8s.pod.name': metadata.name, 'k8s.pod.uid': metadata.uid, 'k8s.pod.ip': status.podIP };
  for (const name of ['pod', 'main'])
    t.strictSame(spanNamed(spans, name).resource, { ...ofJob, ...ofPod, 'k8s.node.name': NODE_NAME }, name);
  t.match(await shown(created), new RegExp(`^Job +${ns.name}/billing-0412\\n.*^Billing run `, 'ms'));
});

t.test('a generated name loses its random part, and a Job names its owner', async (t) => {
  // The garbage collector deletes a Job whose owner is absent, so this is one that exists.
  const { metadata } = await ns.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'pipeline' } });
  const ownerReferences = [
    { apiVersion: 'v1', kind: 'ConfigMap', name: 'pipeline', uid: metadata.uid, controller: true },
  ];
  const created = await ns.create({ ...job(''), metadata: { generateName: 'migrate-', ownerReferences } });
  t.hasStrict((await ns.story(t, created)).root, {
    name: 'migrate',
    attributes: { 'jobtracer.owner.kind': 'ConfigMap', 'jobtracer.owner.name': 'pipeline' },
  });
  t.match(await shown(created), /^Job +\S+, of ConfigMap pipeline\n.*^migrate /ms);
});

t.test('a manual run has the name that its CronJob gives, and says that it is manual', async (t) => {
  const spec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: job('').spec } };
  await ns.create({
    apiVersion: 'batch/v1',
    kind: 'CronJob',
    metadata: { name: 'yearly', annotations: { 'tracepusher/name': 'Year end' } },
    spec,
  });
  const created = JSON.parse(await ns.kubectl(['create', 'job', 'by-hand', '--from=cronjob/yearly', '-o=json']));
  t.hasStrict((await ns.story(t, created)).root, {
    name: 'Year end',
    attributes: { 'jobtracer.cronjob.manual': true },
  });
  t.match(await shown(created), /^Job +\S+, a manual run of CronJob yearly$.*^Year end /ms);
});
