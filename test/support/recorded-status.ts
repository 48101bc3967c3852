// Pod statuses in the shape that the real kubelet gives them. test/e2e/recorded-kubelet.test.ts compares the two.
import { createHash } from 'node:crypto';

export interface Exit {
  exitCode?: number;
  /** By default Completed or Error. */
  reason?: string;
  message?: string;
}

export interface Outcome extends Exit {
  /** Other exits for some containers, by name. */
  containers?: Record<string, Exit>;
}

const HOST_IP = '192.0.2.1';
const POD_IP = '192.0.2.2';

const stamp = (time) => new Date(time).toISOString().replace(/\.\d+Z$/, 'Z');
const digest = (text) => createHash('sha256').update(text).digest('hex');
const idOf = (pod, { name }) => `containerd://${digest(pod.metadata.uid + name)}`;

function containerStatus(pod, container, state) {
  const { name, image } = container;
  const isRunning = Boolean(state.running);
  const ids = { containerID: idOf(pod, container), imageID: `sha256:${digest(image)}` };
  return { name, image, ...ids, state, lastState: {}, ready: isRunning, started: isRunning, restartCount: 0 };
}

const running = (pod, container, start) => containerStatus(pod, container, { running: { startedAt: stamp(start) } });

function terminated(pod, container, start, end, { exitCode = 0, reason, message }: Exit = {}) {
  const times = { startedAt: stamp(start), finishedAt: stamp(end) };
  const exit = { exitCode, reason: reason ?? (exitCode ? 'Error' : 'Completed'), message };
  return containerStatus(pod, container, { terminated: { ...exit, ...times, containerID: idOf(pod, container) } });
}

function podStatus(pod, phase, start, end?) {
  const condition = (type, isTrue, time, reason?) => ({
    type,
    status: isTrue ? 'True' : 'False',
    reason,
    lastTransitionTime: stamp(time),
  });
  const reason = { Succeeded: 'PodCompleted', Failed: 'PodFailed' }[phase];
  const conditions = [
    condition('PodReadyToStartContainers', !end, end ?? start),
    condition('Initialized', true, start, phase === 'Succeeded' ? reason : undefined),
    condition('Ready', !end, end ?? start, reason),
    condition('ContainersReady', !end, end ?? start, reason),
    condition('PodScheduled', true, pod.metadata.creationTimestamp),
  ];
  const addresses = { hostIP: HOST_IP, hostIPs: [{ ip: HOST_IP }], podIP: POD_IP, podIPs: [{ ip: POD_IP }] };
  return { phase, conditions, ...addresses, startTime: stamp(start) };
}

const isSidecar = ({ restartPolicy }) => restartPolicy === 'Always';

export const runningStatus = (pod, start) => ({
  ...podStatus(pod, 'Running', start),
  initContainerStatuses: pod.spec.initContainers?.map((each) =>
    isSidecar(each) ? running(pod, each, start) : terminated(pod, each, start, start),
  ),
  containerStatuses: pod.spec.containers.map((each) => running(pod, each, start)),
});

/** Init containers succeed. No sidecar really ran, so none leaves a receipt and the service sends every span. */
export function finalStatus(pod, start, end, outcome: Outcome) {
  const { containers, initContainers } = pod.spec;
  const statuses = containers.map((each) =>
    terminated(pod, each, start, end, outcome.containers?.[each.name] ?? outcome),
  );
  const hasFailed = statuses.some(({ state }) => state.terminated.exitCode !== 0);
  return {
    ...podStatus(pod, hasFailed ? 'Failed' : 'Succeeded', start, end),
    initContainerStatuses: initContainers?.map((each) => terminated(pod, each, start, isSidecar(each) ? end : start)),
    containerStatuses: statuses,
  };
}
