// The installed service. Only disruptive and lifecycle tests may change it.

import { SYSTEM_NAMESPACE } from '../cluster/layout.ts';
import { api, kubectl, ref } from './api.ts';
import { fetchOnce } from './fetch-once.ts';
import { until } from './until.ts';

export const DEPLOYMENT = ref('apps/v1', 'Deployment', 'jobtracer', SYSTEM_NAMESPACE);
export const leaseIn = (namespace = SYSTEM_NAMESPACE) => ref('coordination.k8s.io/v1', 'Lease', 'jobtracer', namespace);
const SELECTOR = 'app.kubernetes.io/name=jobtracer';

export const servicePods = () => api.list('v1', 'Pod', SYSTEM_NAMESPACE, { labelSelector: SELECTOR });

export const serviceLogs = () => kubectl(['logs', '-n', SYSTEM_NAMESPACE, '-l', SELECTOR, '--tail=-1']);

/** The number of a replica's port `webhook` or `metrics`. */
export const portOf = (pod, name) => pod.spec.containers[0].ports.find((port) => port.name === name).containerPort;

/** Calls a replica's plain port, as in `askReplica(pod, '/metrics')`. */
export const askReplica = (pod, path) => fetchOnce(`http://${pod.status.podIP}:${portOf(pod, 'metrics')}${path}`);

export const metricsOf = async (pod) => (await askReplica(pod, '/metrics')).text();

/** The values in a page of metrics: of one series if `name` has labels, and otherwise of all the metric's series. */
export const valuesIn = (metrics, name) =>
  metrics
    .split('\n')
    .filter((line) => line.startsWith(`${name} `) || line.startsWith(`${name}{`))
    .map((line) => Number(line.split(' ').at(-1)));

async function hasRolledOut() {
  const { metadata, spec, status } = await api.read(DEPLOYMENT);
  const counts = [status.updatedReplicas ?? 0, status.readyReplicas ?? 0, (await servicePods()).length];
  return status.observedGeneration === metadata.generation && counts.every((count) => count === spec.replicas);
}

/** Waits until the wanted replicas are ready and the earlier ones are gone. */
export const untilServiceIsReady = () => until('jobtracer to roll out', hasRolledOut, { timeout: 60_000 });

export async function scaleService(replicas) {
  await api.patch(DEPLOYMENT, { spec: { replicas } });
  await untilServiceIsReady();
}

/** Puts the Deployment back as it is now when the test `t` ends. */
export async function restoreServiceAfter(t) {
  const { spec } = await api.read(DEPLOYMENT);
  t.teardown(async () => {
    await api.patch(DEPLOYMENT, [{ op: 'replace', path: '/spec', value: spec }]);
    await untilServiceIsReady();
  });
}

/** Changes environment variables until the test `t` ends; null removes one. It does not wait for the rollout. */
export async function changeSettings(t, settings) {
  await restoreServiceAfter(t);
  const changes = Object.entries(settings).map(([name, value]) => (value === null ? `${name}-` : `${name}=${value}`));
  await kubectl(['set', 'env', '-n', SYSTEM_NAMESPACE, 'deployment/jobtracer', ...changes]);
}
