import t from 'tap';
import { FactFinder } from '../../../../webhook/admission/facts.ts';
import { readSettings } from '../../../../webhook/settings.ts';
import { HOUR, MINUTE, newWorld, OWN } from '../controller/world.ts';

const EVERY = 'kubernetes.io/metadata.name';
const STATE = { metadata: { name: 'jobtracer-state', namespace: OWN } };
const settingsWith = (selector) =>
  readSettings({
    JOBTRACER_SIDECAR_IMAGE: 'sidecar',
    OTEL_EXPORTER_OTLP_ENDPOINT: 'default.example',
    JOBTRACER_NAMESPACE_SELECTOR: selector,
  });

/** A cluster with these namespaces, where each step is five minutes after the last. */
function clusterWith(namespaces) {
  const world = newWorld();
  const later = async (result) => {
    await world.clock.advance(5 * MINUTE);
    return result;
  };
  const label = (name, labels, more = {}) =>
    world.api.put('namespaces', { metadata: { name, labels: { [EVERY]: name, ...labels }, ...more } });
  for (const [name, labels] of Object.entries(namespaces)) label(name, labels);
  return {
    ...world,
    label,
    start: async (selector) => later(await world.startReplica(settingsWith(selector))),
    run: (namespace) => later(world.finish(namespace)),
    counts: (...jobs) => jobs.flatMap(world.timesSent),
  };
}

t.test('turning the selector on sends no history, and a later outage loses nothing', async (t) => {
  const { start, run, counts } = clusterWith({ team: {}, 'kube-system': {}, out: { 'tracepusher/enabled': 'False' } });
  const history = await run('team');
  const [first, second] = [await start(EVERY), await start(EVERY)];
  const [traced, exempt, optedOut] = [await run('team'), await run('kube-system'), await run('out')];
  first.kill();
  const afterTakeover = await run('team');
  second.kill();
  const inOutage = await run('team');
  await start(EVERY);
  t.strictSame(counts(history, exempt, optedOut), [0, 0, 0]);
  t.strictSame(counts(traced, afterTakeover, inOutage), [1, 1, 1]);
});

t.test('a wider selector is new only to the namespaces that it adds', async (t) => {
  const { start, run, counts } = clusterWith({ old: { tier: 'a' }, added: { tier: 'b' } });
  (await start('tier=a')).kill();
  const jobs = [await run('old'), await run('added')];
  (await start('tier')).kill();
  await start('tier');
  t.strictSame(counts(...jobs), [1, 0]);
});

t.test('the time while it was off is history', async (t) => {
  const { start, run, counts } = clusterWith({ team: {} });
  for (const selector of [EVERY, '']) (await start(selector)).kill();
  const whileOff = await run('team');
  await start(EVERY);
  t.strictSame(counts(whileOff), [0]);
});

t.test('a rollout that was given up leaves no time behind', async (t) => {
  const { start, run, counts, clock } = clusterWith({ team: {} });
  const old = await start('');
  (await start(EVERY)).kill();
  const afterwards = await run('team');
  await clock.advance(HOUR);
  old.kill();
  await start(EVERY);
  t.strictSame(counts(afterwards), [0]);
});

t.test('a namespace that loses the label that kept it out brings no history', async (t) => {
  const { start, run, counts, label, api, clock } = clusterWith({ team: { 'tracepusher/enabled': 'false' } });
  const replica = await start(EVERY);
  const whileOut = await run('team');
  const namespace = label('team', {});
  await clock.advance(1000);
  api.delete('configmaps', STATE);
  await clock.advance(MINUTE);
  replica.kill();
  const inOutage = await run('team');
  await start(EVERY);
  t.strictSame(counts(whileOut, inOutage), [0, 1], 'even if the ConfigMap was deleted meanwhile');
  const stored = () => JSON.stringify(api.get('configmaps', STATE.metadata));
  t.match(stored(), '/team');
  api.delete('namespaces', namespace);
  await clock.advance(1000);
  t.notMatch(stored(), '/team', 'its time goes when it does');
});

t.test('nor does one that is labelled during an outage', async (t) => {
  const { start, run, counts, label, clock } = clusterWith({ team: {} });
  (await start('tier')).kill();
  const before = await run('team');
  const fieldsV1 = { 'f:metadata': { 'f:labels': { 'f:tier': {} } } };
  label('team', { tier: 'a' }, { managedFields: [{ time: new Date(clock.now()).toISOString(), fieldsV1 }] });
  const after = await run('team');
  await start('tier');
  t.strictSame(counts(before, after), [0, 1]);
});

t.test('the stored format is read as it was first written', async (t) => {
  const { start, run, counts, api } = clusterWith({ early: {}, late: {} });
  const jobs = [await run('early'), await run('early'), await run('late'), await run('late')];
  const annotations = {
    'tracepusher/selectors': '[{"selector":"kubernetes.io/metadata.name","since":"2027-01-01T00:01:00.000Z"}]',
    'selected-at.tracepusher/late': '2027-01-01T00:11:00.000Z',
  };
  api.patch('configmaps', STATE, { metadata: { annotations } });
  await start(EVERY);
  t.strictSame(counts(...jobs), [0, 1, 0, 1]);
});

t.test('a pod is admitted in a namespace that no watch has shown yet', async (t) => {
  const { start, label, finish, api } = clusterWith({});
  const { controller } = await start('!sandbox');
  const finder = new FactFinder({ kube: api.connect(), settings: {} }, controller.caches);
  // The clock stands still, so the watches deliver nothing.
  label('new', {});
  label('play', { sandbox: 'true' });
  const about = (namespace) => finder.about(finish(namespace)[0].pod, namespace);
  t.equal((await about('new')).tracing?.isTraced, true);
  t.equal(await about('play'), 'namespace-not-traced');
  t.equal(controller.caches.policies.of('new'), undefined);
});
