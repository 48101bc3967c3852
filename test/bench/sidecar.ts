import assert from 'node:assert';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ended,
  grant,
  IMAGES,
  isRunning,
  namespace,
  podOf,
  spanNamed,
  startReceiver,
  traceOf,
} from '../support/index.ts';
import { atMost, inTurns, MIB, median, report } from './figures.ts';
import { usageOf } from './usage.ts';

const LIFE_SECONDS = 20;
const SETTLED_MS = 12_000;
const WAITING_MS = 5000;
const INSTANT_ROUNDS = 9;

async function bareWatcher(t) {
  const ns = await namespace(t, { labelled: false });
  await grant(ns, 'watch', { name: 'default' }, [{ apiGroups: [''], resources: ['pods'], verbs: ['watch'] }]);
  const script = readFileSync(join(import.meta.dirname, 'rivals/bare-watch.js'), 'utf8');
  return {
    ns,
    initContainers: [{ name: 'watch', image: IMAGES.node, restartPolicy: 'Always', command: ['node', '-e', script] }],
  };
}

async function traced(t, protocol) {
  const receiver = await startReceiver(t, { protocol });
  return { receiver, ns: await namespace(t, { tracer: receiver.tracer }) };
}

/** Reads the cgroup every millisecond until it is removed, which is some time after the process has exited. */
async function untilExit(usage) {
  const last = { peak: 0, cpuMs: 0 };
  try {
    for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(1)) {
      last.peak = Math.max(last.peak, usage.bytes());
      last.cpuMs = usage.cpuMs();
    }
  } catch {
    return last;
  }
  throw new Error('the sidecar did not exit');
}

async function life({ ns, initContainers, receiver }, round) {
  const job = await ns.run(`life-${round}`, { script: `sleep ${LIFE_SECONDS}`, initContainers });
  const usage = usageOf((await podOf(job, isRunning)).status.initContainerStatuses[0]);
  const exited = untilExit(usage);
  await sleep(SETTLED_MS);
  const before = usage.cpuMs();
  await sleep(WAITING_MS);
  const waiting = { bytes: usage.bytes(), idleMs: usage.cpuMs() - before };
  const whole = await exited;
  if (receiver)
    assert.equal(spanNamed(await traceOf(job, receiver), 'main').attributes['jobtracer.emitter'], 'sidecar');
  return { ...waiting, ...whole };
}

export async function sidecar(t) {
  const rivals = {
    'bare watch': await bareWatcher(t),
    gRPC: await traced(t, 'grpc'),
    HTTP: await traced(t, 'http/protobuf'),
  };
  const lives = await inTurns(rivals, 3, life);
  const of = (rival, figure) => median(lives[rival].map((each) => each[figure]));
  for (const rival of Object.keys(rivals)) {
    const isOurs = rival !== 'bare watch';
    report(`${rival}, memory while waiting`, of(rival, 'bytes') / MIB, 'MiB');
    report(`${rival}, memory at its peak`, of(rival, 'peak') / MIB, 'MiB', isOurs ? atMost(24) : undefined);
    report(`${rival}, CPU for a whole life`, of(rival, 'cpuMs'), 'ms');
    report(
      `${rival}, CPU in ${WAITING_MS / 1000} s of waiting`,
      of(rival, 'idleMs'),
      'ms',
      isOurs ? atMost(1) : undefined,
    );
    if (!isOurs) continue;
    report(
      `${rival}, waiting memory to the bare watch's`,
      of(rival, 'bytes') / of('bare watch', 'bytes'),
      'times',
      atMost(1.1),
    );
    report(`${rival}, CPU to the bare watch's`, of(rival, 'cpuMs') / of('bare watch', 'cpuMs'), 'times', atMost(2));
  }
}

async function secondsFor({ ns, initContainers }, name) {
  const began = performance.now();
  const job = await ended(await ns.run(name, { initContainers }), { interval: 10 });
  assert.equal(job.status.succeeded, 1);
  return (performance.now() - began) / 1000;
}

/** The two start together. Apart, each would meet another point of the kubelet's one-second cycle. */
async function sideBySide(name, [floorTitle, floor], [ourTitle, ours]) {
  const rounds = [];
  for (let round = 0; round < INSTANT_ROUNDS; round++) {
    const inOrder = (pair) => (round % 2 ? pair.toReversed() : pair);
    rounds.push(inOrder(await Promise.all(inOrder([floor, ours]).map((each) => secondsFor(each, `${name}-${round}`)))));
  }
  report(`An instant Job ${floorTitle}`, median(rounds.map(([seconds]) => seconds)), 's');
  report(`An instant Job ${ourTitle}`, median(rounds.map(([, seconds]) => seconds)), 's');
  report('The difference, median', median(rounds.map(([least, seconds]) => seconds - least)), 's', atMost(0.1));
}

export async function instantJob(t) {
  const untraced = await namespace(t, { labelled: false });
  const never = await namespace(t, { labelled: true, tracer: { sidecar: 'Never' } });
  const initContainers = [{ name: 'pause', image: IMAGES.pause, restartPolicy: 'Always' }];
  await sideBySide('plain', ['without jobtracer', { ns: untraced }], ['with sidecar: Never', { ns: never }]);
  await sideBySide(
    'sidecar',
    ['with a pause sidecar', { ns: untraced, initContainers }],
    ['with our sidecar', { ns: await namespace(t) }],
  );
}
