import { IMAGES } from '../cluster/layout.ts';
import { api } from './api.ts';
import { until } from './until.ts';

/** A busybox container that runs a shell script. */
export const container = (name, script = 'true', fields = {}) => ({
  name,
  image: IMAGES.busybox,
  command: ['sh', '-c', script],
  ...fields,
});

/** It pauses on both sides, as containerd can miss a kill that comes close to the container's start or exit. */
export const outOfMemory = (name) =>
  container(name, 'sleep 1; tail /dev/zero; code=$?; sleep 1; exit $code', {
    resources: { limits: { memory: '16Mi' } },
  });

/**
 * A Job that runs once. `spec` and `pod` go into the Job's and the pod's spec, and `template` is the pod's metadata.
 * The backoffLimit is 0 so that a failure ends it at once.
 */
export function job(name, options = {}) {
  const { script, containers = [container('main', script)], initContainers } = options;
  const { annotations, labels, spec, template, pod } = options;
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: { name, annotations, labels },
    spec: {
      backoffLimit: 0,
      template: { metadata: template, spec: { restartPolicy: 'Never', initContainers, containers, ...pod } },
      ...spec,
    },
  };
}

/** `spec` goes into the CronJob's spec, and `options` are those of `job`. */
export function cronJob(name, schedule, spec = {}, options = {}) {
  const { metadata, spec: jobSpec } = job(undefined, options);
  const jobTemplate = { metadata, spec: jobSpec };
  return { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name }, spec: { schedule, jobTemplate, ...spec } };
}

/** Options for `job` with which its pods are admitted but never scheduled. `pod` goes into their spec. */
export const parked = (pod?) => ({ pod: { schedulingGates: [{ name: 'example.com/parked' }], ...pod } });

/** Options for `job` that name the Job's own collector. */
export const sendingTo = (address) => ({ annotations: { 'tracepusher/collector': address } });

/** A Job's spec for indexed pods, which all run at once unless `spec` says otherwise. */
export const indexed = (completions, spec?) => ({
  completionMode: 'Indexed',
  completions,
  parallelism: completions,
  ...spec,
});

export const jobTracer = (spec, name = 'tracer') => ({
  apiVersion: 'tracers.tracepusher.github.io/v1',
  kind: 'JobTracer',
  metadata: { name },
  spec,
});

export const endingOf = (job) =>
  job.status?.conditions?.find(({ type, status }) => ['Complete', 'Failed'].includes(type) && status === 'True');

/** Waits until `test` holds for the object, and gives the object as it is then. */
export const untilObject = (object, what, test, options?) =>
  until(
    `${object.kind} ${object.metadata.name} ${what}`,
    async () => {
      const current = await api.read(object);
      if (!current) throw new Error('it does not exist');
      return test(current) && current;
    },
    options,
  );

export const ended = (job, options?) => untilObject(job, 'to end', endingOf, options);

/** By owner, oldest first. */
export async function podsOf(job) {
  const pods = await api.list('v1', 'Pod', job.metadata.namespace);
  return pods
    .filter(({ metadata }) => metadata.ownerReferences?.some(({ uid }) => uid === job.metadata.uid))
    .sort((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
}

/** Waits for a pod of the Job: any, or one for which `test` holds. */
export const podOf = (job, test = (_pod) => true) =>
  until(`a pod of ${job.metadata.name}`, async () => (await podsOf(job)).find(test));

export const isRunning = (pod) => pod.status.phase === 'Running';
export const isReady = ({ status }) =>
  status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
export const hasFinalPhase = (pod) => ['Succeeded', 'Failed'].includes(pod.status.phase);

export const sidecarOf = (pod) => pod.spec.initContainers?.find(({ name }) => name === 'jobtracer');

/** The runtime's ID in a container's status, without its scheme. */
export const containerIdOf = ({ containerID }) => containerID.split('//')[1];

/** A script that sleeps until it is told to stop, and then exits with `code` at once. */
export const untilStopped = (code = 143) => `trap 'exit ${code}' TERM; sleep 600 & wait`;

export const UNTIL_RELEASED = untilStopped(0);

/** The container may end before the command in it does, which kubectl takes for a failure. */
export const release = (ns, pod) =>
  ns.kubectl(['exec', pod.metadata.name, '--container=main', '--', 'sh', '-c', 'kill 1']).catch(() => {});
