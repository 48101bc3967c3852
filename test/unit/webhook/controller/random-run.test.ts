// Seeded runs of two replicas: Jobs of many fates, watches that lag behind each other, and one fault after another.
import t from 'tap';
import { sleep } from '../../../../lib/clock.ts';
import { jobSpanIdOf } from '../../../../lib/trace/ids.ts';
import { random } from '../../../chaos/random.ts';
import { finalStatus, runningStatus } from '../../../support/recorded-status.ts';
import { finishedJob } from './objects.ts';
import { MINUTE, newWorld } from './world.ts';

const TRACED = ['a', 'b'];
const FATES = ['kept', 'ttl-0', 'expires', 'cancelled', 'orphaned'];
const JOBS = 40;
const ROUNDS = 3;
const ROUND_MS = 2 * MINUTE;

const stamp = (time) => new Date(time - (time % 1000)).toISOString();

/** Makes each replica hear of each resource after a delay of its own. */
function lagWatches({ api, clock }, { pick }) {
  const { connect } = api;
  api.connect = () => {
    const kube = connect();
    const { watch, list } = kube;
    // A small cache stands for a large one only if a page of a list is small too.
    kube.list = async (selection, onObject) => {
      const objects = [];
      const version = await list(selection, (object) => objects.push(object));
      for (const object of objects) {
        onObject(object);
        await sleep(clock, 1);
      }
      return version;
    };
    kube.watch = async (selection, from, signal, onEvent, seconds) => {
      const lagMs = ['jobs', 'pods'].includes(selection.resource) ? pick([0, 0, 300, 1500]) : 0;
      if (lagMs === 0) return watch(selection, from, signal, onEvent, seconds);
      await watch(selection, from, signal, (event) => clock.after(lagMs, () => onEvent(event)), seconds);
      await sleep(clock, lagMs);
    };
    return kube;
  };
}

function podOf(job, template, hasSidecar, now) {
  const uid = crypto.randomUUID();
  const metadata = { ...template.metadata, uid, name: `pod-${uid}`, creationTimestamp: stamp(now) };
  const spec = { ...template.spec, nodeName: 'node' };
  if (!hasSidecar) return { metadata, spec };
  const annotations = {
    'tracepusher/span-id': jobSpanIdOf(job.metadata.uid),
    'tracepusher/pod-span-id': uid.replaceAll('-', '').slice(0, 16),
    'tracepusher/sidecar': 'injected',
  };
  const sidecar = {
    name: 'jobtracer',
    image: 'sidecar',
    restartPolicy: 'Always',
    env: [{ name: 'JOBTRACER_CONTEXT' }],
  };
  return { metadata: { ...metadata, annotations }, spec: { ...spec, initContainers: [sidecar] } };
}

/** Plays one Job as its controller and kubelet would. Gives it with its pods. */
async function playJob({ api, clock }, { between, chance, pick }, name, fates) {
  const namespace = pick([...TRACED, 'untraced']);
  const fate = pick(fates);
  const hasSidecar = namespace !== 'untraced' && chance(0.5);
  const { job, pod: template } = finishedJob({ namespace, name, began: Date.parse(stamp(clock.now())) });
  const pause = () => sleep(clock, pick([0, 100, 1000, 4000, 15_000]));
  const report = (status) => api.patch('jobs', job, { status });
  const pods = [];
  async function runPod(exitCode, meanwhile?) {
    await pause();
    const began = clock.now();
    const pod = podOf(job, template, hasSidecar, began);
    pods.push(api.put('pods', { ...pod, status: runningStatus(pod, began) }));
    report({ active: 1 });
    await pause();
    await meanwhile?.();
    api.patch('pods', pod, { status: finalStatus(pod, began, clock.now(), { exitCode }) });
  }
  function deleteJob() {
    if (fate === 'orphaned') for (const pod of pods) api.patch('pods', pod, { metadata: { ownerReferences: null } });
    api.delete('jobs', job);
    return pause();
  }

  api.put('jobs', { ...job, status: {} });
  for (let failures = between(0, 2); failures > 0; failures--) {
    await runPod(1);
    report({ active: 0, failed: pods.length });
  }
  if (['cancelled', 'orphaned'].includes(fate)) await runPod(0, deleteJob);
  else {
    await runPod(0);
    const conditions = [{ type: 'Complete', status: 'True', lastTransitionTime: stamp(clock.now()) }];
    report({ active: 0, succeeded: 1, conditions });
  }
  if (fate === 'expires') await pause();
  if (['ttl-0', 'expires'].includes(fate)) api.delete('jobs', job);
  if (!['kept', 'orphaned'].includes(fate)) for (const pod of pods) api.delete('pods', pod);
  return { job, pods, fate };
}

/** One fault, perhaps while a collector is away, and time to catch up. Gives whether a leader was killed. */
async function playRound(world, replicas, { between, chance, pick }, { faults, settings }) {
  const { api, clock, down } = world;
  const until = clock.now() + ROUND_MS;
  if (chance(0.5)) down.add(`${pick(TRACED)}.example`);
  await clock.advance(between(0, 30_000));
  const fault = pick(faults);
  const index = between(0, 1);
  const old = replicas[index];
  const killsLeader = fault === 'kill' && old.metric('jobtracer_leader') === 1;
  if (fault === 'kill') old.kill();
  if (fault === 'kill' || fault === 'roll') replicas[index] = await world.startReplica(settings);
  if (fault === 'roll') await old.stop();
  if (fault === 'new JobTracer') {
    api.delete('jobtracers', { metadata: { name: 'tracer', namespace: TRACED[0] } });
    world.trace(TRACED[0]);
  }
  await clock.advance(between(0, 20_000));
  down.clear();
  await clock.advance(until - clock.now());
  return killsLeader;
}

function problemsOf(world, { job: { metadata }, pods, fate }, mayRepeat) {
  const spans = world.spans.filter(({ traceId }) => traceId === metadata.uid.replaceAll('-', ''));
  const distinct = [...new Map(spans.map((span) => [span.spanId, span])).values()];
  const countOf = (type) => distinct.filter(({ attributes }) => attributes.type === type).length;
  const counts = ['job', 'pod', 'container'].map(countOf);
  const wanted = metadata.namespace === 'untraced' ? [0, 0, 0] : [1, pods.length, pods.length];
  const repeats = mayRepeat ? [] : spans.filter((span) => !distinct.includes(span));
  const problems = repeats.map(({ name }) => `repeats ${name}`);
  if (`${counts}` !== `${wanted}`) problems.push(`has ${counts} of ${wanted} job, pod and container spans`);
  return problems.map((problem) => `${metadata.name} (${fate}) ${problem}`);
}

const RUNS = [
  { name: 'JobTracers are replaced', faults: ['new JobTracer'], fates: FATES, settings: {} },
  { name: 'replicas are rolled', faults: ['roll'], fates: FATES, settings: {} },
  { name: 'replicas are killed', faults: ['kill'], fates: FATES, settings: {} },
  { name: 'memory is short', faults: ['none'], fates: ['kept'], settings: { cacheBytes: 70_000 } },
];

for (const { name, faults, fates, settings } of RUNS) {
  t.test(`every span arrives and nothing is left behind while ${name}`, async (t) => {
    const choices = random(name);
    const world = newWorld();
    const { api, clock } = world;
    lagWatches(world, choices);
    for (const namespace of TRACED) world.trace(namespace);
    const replicas = [await world.startReplica(settings), await world.startReplica(settings)];
    const playing = Array.from({ length: JOBS }, async (_, index) => {
      await sleep(clock, choices.between(0, ROUNDS * ROUND_MS));
      return playJob(world, random(`${name} ${index}`), `job-${index}`, fates);
    });
    const kills = [];
    while (kills.length < ROUNDS) kills.push(await playRound(world, replicas, choices, { faults, settings }));
    await clock.advance(('cacheBytes' in settings ? 10 : 3) * MINUTE);
    const played = await Promise.all(playing);
    t.strictSame(
      played.flatMap((each) => problemsOf(world, each, kills.includes(true))),
      [],
    );
    t.strictSame(
      api.all('roles').flatMap(({ rules }) => rules),
      [],
      'no grant stands',
    );

    for (const resource of ['jobs', 'pods', 'jobtracers'])
      for (const object of api.all(resource)) api.delete(resource, object);
    await clock.advance(2 * MINUTE);
    for (const { held, metric } of replicas) {
      t.strictSame(['jobs', 'pods', 'tombstones'].map(held), [0, 0, 0]);
      t.strictSame([metric('jobtracer_cache_bytes'), metric('jobtracer_faults_total')], [0, 0]);
    }
  });
}
