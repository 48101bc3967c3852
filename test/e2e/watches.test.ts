// The service's informer and election, run here against the real API server in a namespace of their own.
import { subscribe } from 'node:diagnostics_channel';
import { metrics as otel } from '@opentelemetry/api';
import t from 'tap';
import { systemClock } from '../../lib/clock.ts';
import { Kube } from '../../lib/kube/client.ts';
import { loadKubeConfig } from '../../lib/kube/kubeconfig.ts';
import { ObjectStore } from '../../lib/kube/object-store.ts';
import { Election } from '../../webhook/controller/leader/election.ts';
import { createMetrics } from '../../webhook/metrics.ts';
import { informerOf } from '../../webhook/runtime.ts';
import { api, leaseIn, namespace, ref, until } from '../support/index.ts';

t.jobs = 3;
const metrics = createMetrics(otel.getMeter('test'));
const connect = () => new Kube(loadKubeConfig({}));

// By itself, as its 260 writes would hold up those of the elections, which have a deadline.
await t.test('lists are paged, of the present and of an earlier version', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const create = (name) => ns.create({ ...ref('v1', 'ConfigMap'), metadata: { name, labels: { paged: '' } } });
  await Promise.all(Array.from({ length: 260 }, (_, index) => create(`map-${index}`)));
  const kube = connect();
  let requests = 0;
  subscribe('http.client.request.start', ({ request }) => {
    if (request.path.includes('labelSelector=paged')) requests++;
  });
  const selection = { resource: 'configmaps', namespace: ns.name, labelSelector: 'paged' };
  const version = await kube.list(selection, () => {});
  t.equal(requests, 2);

  await create('later');
  const names = [];
  await kube.list(selection, ({ metadata }) => names.push(metadata.name), version);
  t.strictSame([requests, names.length, names.includes('later')], [4, 260, false]);

  const store = new ObjectStore(
    (object) => object.data?.state ?? 'first',
    () => {},
  );
  const informer = informerOf({ kube, clock: systemClock, metrics }, selection, store);
  t.teardown(() => informer.stop());
  await informer.start();
  t.equal(store.size, 261, 'an informer starts when its last page is in');

  const [changed, ...others] = await api.list('v1', 'ConfigMap', ns.name, { labelSelector: 'paged' });
  for (const { metadata } of others) store.vanish(metadata.uid);
  await Promise.all([informer.relist(ns.name), api.patch(changed, { data: { state: 'second' } })]);
  t.equal(store.size, 261, 'and lists a namespace again while it watches');
  t.ok(await until('the change', () => store.get(changed.metadata.uid) === 'second'));
});

async function candidate(t, ns, holdsOlderThan = () => false) {
  const state = { isLeading: false, heard: new Set(), heardAtElection: undefined };
  const election = new Election(
    { kube: connect(), clock: systemClock, metrics, settings: { namespace: ns.name } },
    {
      holdsOlderThan,
      onCheckpoint() {},
      checkpoint: () => '',
      onReport: (uid) => state.heard.add(uid),
      onElected(signal) {
        Object.assign(state, { isLeading: true, heardAtElection: state.heard.size });
        signal.addEventListener('abort', () => Object.assign(state, { isLeading: false }));
      },
    },
  );
  t.teardown(() => election.release());
  await election.watch();
  return Object.assign(state, { election });
}

t.test('a handover carries more reports than one Lease can hold', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const [first, second] = [await candidate(t, ns), await candidate(t, ns)];
  first.election.campaign();
  await until('the first to lead', () => first.isLeading);
  second.election.campaign();
  for (let count = 0; count < 6000; count++) {
    first.election.feed.report({ kind: 'job', uid: crypto.randomUUID(), sent: new Set(['job']), isDone: false });
  }
  await first.election.release();
  await until('the second to lead', () => second.isLeading);
  t.equal(second.heardAtElection, 6000, 'all before the next leader begins');

  await api.delete(leaseIn(ns.name));
  t.ok(await until('a deleted Lease to return', () => api.read(leaseIn(ns.name))));
});

t.test('a standby that holds spans from before the leader began takes its place', async (t) => {
  const ns = await namespace(t, { labelled: false });
  const lease = await ns.create({ ...leaseIn(ns.name), spec: { holderIdentity: 'other', leaseDurationSeconds: 600 } });
  const [holding, idle] = [await candidate(t, ns, () => true), await candidate(t, ns)];
  for (const { election } of [idle, holding]) election.campaign();
  const began = Date.now();
  await until('a takeover', async () => {
    if (holding.isLeading || idle.isLeading) return true;
    const { metadata, spec } = await api.read(lease);
    const renewal = {
      resourceVersion: metadata.resourceVersion,
      annotations: { 'tracepusher/watched-ms': '0', at: `${Date.now()}` },
    };
    if (spec.holderIdentity === 'other') await api.patch(lease, { metadata: renewal });
  });
  t.strictSame([holding.isLeading, idle.isLeading], [true, false]);
  t.ok(Date.now() - began >= 5000, 'but only when it is clearly the older');
});
