// A node with no kubelet, whose pods' statuses the test writes. The Job controller and admission are the real ones.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { api, ref } from './api.ts';
import { follow } from './follow.ts';
import { finalStatus, type Outcome, runningStatus } from './recorded-status.ts';
import { until } from './until.ts';

export interface Plan extends Outcome {
  /** How long the pod runs. At 0, the default, only its final status is written. `Infinity` holds it for `end`. */
  runMs?: number;
}

interface Options {
  /** Asked once for each new pod. */
  plan?: (pod) => Plan | undefined;
  /** Told each final status, before it is written. */
  onEnd?: (pod, status) => void;
}

const WRITES_AT_ONCE = 16;
const HEARTBEAT_MS = 10_000;
const KILLED = { exitCode: 137 };

/** Without a Node, the pod garbage collector deletes the pods. Without heartbeats, they are marked as not ready. */
async function registerNode(t, name) {
  const node = await api.create({
    ...ref('v1', 'Node', name),
    spec: { unschedulable: true },
    status: { conditions: [{ type: 'Ready', status: 'True', reason: 'KubeletReady' }] },
  });
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid: node.metadata.uid }];
  const lease = await api.create({
    ...ref('coordination.k8s.io/v1', 'Lease'),
    metadata: { name, namespace: 'kube-node-lease', ownerReferences },
  });
  const renew = () => api.patch(lease, { spec: { renewTime: new Date().toISOString().replace('Z', '000Z') } });
  const heartbeat = setInterval(() => renew().catch(() => {}), HEARTBEAT_MS);
  t.teardown(() => {
    clearInterval(heartbeat);
    return api.delete(node);
  });
}

/** Writes through parallel queues. A pod always uses the same one, so that its statuses keep their order. */
function writer(t) {
  const lanes = Array.from({ length: WRITES_AT_ONCE }, () => Promise.resolve());
  let isStopped = false;
  t.teardown(() => {
    isStopped = true;
  });
  async function insist(write) {
    while (!isStopped) {
      try {
        return await write();
      } catch (error) {
        // The pod is gone or replaced. Anything else is taken for an API server that will return.
        if (error.status === 404 || /\buid\b/i.test(error.message)) return;
        if (error.status === 400 || error.status === 422) throw error;
        await sleep(200);
      }
    }
  }
  return (pod, write) => {
    const lane = Number.parseInt(pod.metadata.uid.slice(0, 4), 16) % WRITES_AT_ONCE;
    lanes[lane] = lanes[lane].then(() => insist(write));
    return lanes[lane];
  };
}

/**
 * Runs the pods that have `placement` in their spec, until the test `t` ends. Containers are not restarted.
 *
 *     const kubelet = await recordedKubelet(t, { plan: () => ({ runMs: Infinity }) });
 *     await ns.run('wide', { pod: kubelet.placement, spec: { completions: 300, parallelism: 300 } });
 *     await kubelet.untilRunning(300);
 *     await kubelet.endAll((pod) => ({ exitCode: 0 }));
 */
export async function recordedKubelet(t, { plan, onEnd }: Options = {}) {
  const nodeName = `recorded-${randomUUID().slice(0, 8)}`;
  await registerNode(t, nodeName);
  const write = writer(t);
  const runs = new Map();

  const writeStatus = (pod, status) =>
    write(pod, () => api.patch(pod, { metadata: { uid: pod.metadata.uid }, status }, 'status'));

  function begin(pod) {
    const run = { pod, start: Date.now(), plan: plan?.(pod) ?? {} };
    runs.set(pod.metadata.uid, run);
    const { runMs = 0 } = run.plan;
    if (runMs === 0) return void end(pod);
    if (runMs < Infinity) setTimeout(() => end(pod), runMs).unref();
    void writeStatus(pod, runningStatus(pod, run.start)).then(() => {
      run.isStarted = true;
    });
  }

  async function end({ metadata }, outcome?: Outcome) {
    const run = runs.get(metadata.uid);
    if (!run || run.hasEnded) return;
    run.hasEnded = true;
    const status = finalStatus(run.pod, run.start, Date.now(), outcome ?? run.plan);
    onEnd?.(run.pod, status);
    await writeStatus(run.pod, status);
  }

  function finishDeletion(pod) {
    const run = runs.get(pod.metadata.uid);
    if (run.isDeleted) return;
    run.isDeleted = true;
    void end(pod, KILLED);
    void write(pod, () => api.delete(pod, { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } }));
  }

  await follow(t, '/api/v1/pods', { fieldSelector: `spec.nodeName=${nodeName}` }, (object, isGone) => {
    const pod = { apiVersion: 'v1', kind: 'Pod', ...object };
    if (isGone) return runs.delete(pod.metadata.uid);
    if (!runs.has(pod.metadata.uid)) begin(pod);
    if (pod.metadata.deletionTimestamp) finishDeletion(pod);
  });

  const running = () => [...runs.values()].filter((run) => run.isStarted && !run.hasEnded).map(({ pod }) => pod);
  return {
    /** For a pod's spec. It bypasses the scheduler, and tolerates the taint of a late heartbeat. */
    placement: { nodeName, tolerations: [{ operator: 'Exists' }] },
    /** The pods that run now, as they were when they arrived. */
    running,
    untilRunning: (count, options?) => until(`${count} running pods`, () => running().length >= count, options),
    /** Ends a pod, by default as planned, and resolves when that is written. */
    end,
    endAll: (outcomeOf?: (pod) => Outcome | undefined) =>
      Promise.all(running().map((pod) => end(pod, outcomeOf?.(pod)))),
  };
}
