import assert from 'node:assert';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { statePath } from '../cluster/layout.ts';
import { api, container, namespace, ref, run, sidecarOf, until } from '../support/index.ts';
import { atLeast, atMost, inTurns, median, report } from './figures.ts';
import { createIdleJob, podFor } from './synthetic.ts';
import { jobtracerUrl, post, recordReviews, registerWebhook, startRivals } from './webhooks.ts';

const CONNECTIONS = 16;
const SECONDS = 3;
const ROUNDS = 5;
const POD_CREATIONS = 500;

const withEnv = (name, count, length) =>
  container(name, 'true', {
    env: Array.from({ length: count }, (_, index) => ({ name: `SETTING_${index}`, value: 'v'.repeat(length) })),
  });

const SHAPES = {
  ordinary: {},
  '50kb': { containers: ['a', 'b'].map((name) => withEnv(name, 170, 40)) },
  '1mb': { containers: ['a', 'b'].map((name) => withEnv(name, 1000, 400)) },
};

async function load(url, file) {
  const options = [
    '-t1',
    `-c${CONNECTIONS}`,
    `-d${SECONDS}s`,
    '--timeout=10s',
    '-s',
    join(import.meta.dirname, 'post.lua'),
  ];
  const result = JSON.parse((await run('wrk', [...options, url, '--', file])).split('\n').at(-1));
  assert.equal(result.errors, 0, `${url} failed under load`);
  return result;
}

async function throughput(name, body, urls) {
  const file = statePath('bench', 'review.json');
  writeFileSync(file, body);
  const hasSidecar = async (url) => atob((await post(url, body)).patch).includes('JOBTRACER_CONTEXT');
  for (const url of [urls.jobtracer, urls.Pepr]) await until(`a patch from ${url}`, () => hasSidecar(url));
  // Node takes some seconds of load to compile its hot code.
  await inTurns(urls, name === 'ordinary' ? 3 : 1, (url) => load(url, file));
  const results = await inTurns(urls, name === 'ordinary' ? ROUNDS : 3, (url) => load(url, file));
  assert(
    results.jobtracer.every(({ answerBytes }) => answerBytes > 2000),
    'each answer has the full patch',
  );
  const of = (rival, figure) => median(results[rival].map((result) => result[figure]));
  const size = `${(body.length / 1000).toFixed(1)} kB review`;
  for (const rival of Object.keys(urls)) {
    report(`${size}, ${rival}`, of(rival, 'perSecond'), 'a second');
    report(`${size}, ${rival}, p99`, of(rival, 'p99'), 'ms');
  }
  const goal = (wanted) => (name === 'ordinary' ? wanted : undefined);
  report(
    `${size}, throughput to Pepr's`,
    of('jobtracer', 'perSecond') / of('Pepr', 'perSecond'),
    'times',
    goal(atLeast(5)),
  );
  report(`${size}, p99 to Pepr's`, of('jobtracer', 'p99') / of('Pepr', 'p99'), 'times', goal(atMost(0.25)));
  report(
    `${size}, throughput to the floor's`,
    of('jobtracer', 'perSecond') / of('floor', 'perSecond'),
    'times',
    goal(atLeast(0.5)),
  );
}

/** Keeps our webhook out of the namespaces where a rival stands in for it. */
async function exempt(namespaces) {
  const configuration = ref('admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration', 'jobtracer');
  const path = '/webhooks/0/namespaceSelector/matchExpressions';
  await api.patch(configuration, [
    {
      op: 'add',
      path: `${path}/0`,
      value: { key: 'kubernetes.io/metadata.name', operator: 'NotIn', values: namespaces },
    },
  ]);
}

async function podCreation(t, rivals) {
  const [floor, canned, traced] = await Promise.all([false, false, true].map((labelled) => namespace(t, { labelled })));
  await exempt([floor.name, canned.name]);
  await registerWebhook(floor.name, rivals.floorAt('/'));
  await registerWebhook(canned.name, rivals.floorAt('/canned'));
  const [floorJob, cannedJob, tracedJob] = await Promise.all(
    [floor, canned, traced].map((ns) => createIdleJob(ns, 'owner')),
  );
  await until(
    'the webhooks to be called',
    async () => (await api.create(podFor(floorJob))) && sidecarOf(await api.create(podFor(cannedJob))),
  );
  const jobs = {
    'the do-nothing webhook': floorJob,
    'a webhook that replays our patch': cannedJob,
    jobtracer: tracedJob,
  };
  const times = await inTurns(jobs, POD_CREATIONS, async (job) => {
    const began = performance.now();
    const pod = await api.create(podFor(job));
    const ms = performance.now() - began;
    assert.equal(Boolean(sidecarOf(pod)), job !== floorJob);
    // Lets those who watch pods finish with this one, as there are only so many cores.
    await sleep(20);
    return ms;
  });
  const [least, replayed, ours] = Object.values(times).map(median);
  for (const [rival, each] of Object.entries(times)) report(`Pod creation with ${rival}, median`, median(each), 'ms');
  report('Pod creation, more than with the do-nothing webhook', ours - least, 'ms', atMost(1));
  report("Pod creation, of which the API server's work on the patch", replayed - least, 'ms');
}

export async function admission(t) {
  const reviewOf = await recordReviews(await namespace(t));
  const bodies = {};
  for (const [name, options] of Object.entries(SHAPES)) bodies[name] = await reviewOf(`pod-${name}`, options);
  const jobtracer = await jobtracerUrl();
  const rivals = await startRivals((await post(jobtracer, bodies.ordinary)).patch);
  for (const [name, body] of Object.entries(bodies))
    await throughput(name, body, { floor: rivals.floor, Pepr: rivals.pepr, jobtracer });
  await podCreation(t, rivals);
}
