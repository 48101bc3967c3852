import { SIDECAR_ENV } from '../lib/kube/names.ts';
import { authorityOf, type Collector } from '../lib/otlp/collector.ts';
import type { PodContext } from '../lib/trace/context.ts';

export interface Identity {
  podName: string;
  podUid: string;
  traceId: string;
  podSpanId: string;
  context: PodContext;
  collector: Collector;
  apiServer: string;
}

/** Reads what the downward API and the kubelet put in the environment. A pod that was only copied lacks some of it. */
export function identityIn(env: NodeJS.ProcessEnv): Identity {
  const read = (name: string): string => {
    const value = env[name];
    if (!value) throw new Error(`${name} is empty`);
    return value;
  };
  const context: PodContext = JSON.parse(read(SIDECAR_ENV.context));
  if (!context.collector) throw new Error(`${SIDECAR_ENV.context} names no collector`);
  return {
    podName: read(SIDECAR_ENV.podName),
    podUid: read(SIDECAR_ENV.podUid),
    traceId: read(SIDECAR_ENV.traceId),
    podSpanId: read(SIDECAR_ENV.podSpanId),
    context,
    collector: context.collector,
    apiServer: `https://${authorityOf(read('KUBERNETES_SERVICE_HOST'), read('KUBERNETES_SERVICE_PORT'))}`,
  };
}
