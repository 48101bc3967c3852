// All that a cluster test needs, from one import.
import t from 'tap';

export { killApiServer, startApiServer } from '../cluster/components.ts';
export { IMAGES, NODE_IP, NODE_NAME, ROOT, SYSTEM_NAMESPACE } from '../cluster/layout.ts';
export { api, ifOlderThan, kubectl, ref } from './api.ts';
export * from './certificate.ts';
export * from './default-collector.ts';
export * from './events.ts';
export * from './jobs.ts';
export * from './jobtracer.ts';
export * from './namespace.ts';
export * from './project.ts';
export * from './rbac.ts';
export { startReceiver } from './receiver.ts';
export { recordedKubelet } from './recorded-kubelet.ts';
export * from './run.ts';
export * from './service.ts';
export * from './traces.ts';
export * from './until.ts';

if (!process.env.INSIDE_CLUSTER) throw new Error('This test needs the cluster: make up, then .cluster/in node FILE');
if (!process.env.TAP_TIMEOUT) t.setTimeout(300_000);
