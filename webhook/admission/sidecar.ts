import {
  CONTEXT,
  POD_SPAN_ID,
  SERVICE_ACCOUNT_DIR,
  SIDECAR_ENV,
  SIDECAR_NAME,
  TRACE_ID,
} from '../../lib/kube/names.ts';
import type { WireContainer, WirePodSpec } from '../../lib/kube/wire.ts';
import type { SidecarMode } from '../policy/namespace-policy.ts';
import type { Settings } from '../settings.ts';

export const TOKEN_VOLUME = 'jobtracer-token';

/** Unlike the annotation, this survives in a copy of the spec, where it tells our TRACEPARENT from the user's. */
export const ADMITTED_AS = 'JOBTRACER_ADMITTED_AS';

const IMAGE_USER = 65532;

// The downward API passes text exactly, where a literal value would expand $(NAME).
const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });
const ENV = [
  fromField(SIDECAR_ENV.podName, 'metadata.name'),
  fromField(SIDECAR_ENV.podUid, 'metadata.uid'),
  fromField(SIDECAR_ENV.traceId, `metadata.annotations['${TRACE_ID}']`),
  fromField(SIDECAR_ENV.podSpanId, `metadata.annotations['${POD_SPAN_ID}']`),
  fromField(SIDECAR_ENV.context, `metadata.annotations['${CONTEXT}']`),
];

/** The sidecar's own token, so that a workload which turned its token off still has none. */
export const tokenVolume = {
  name: TOKEN_VOLUME,
  projected: {
    sources: [{ serviceAccountToken: { path: 'token' } }, { configMap: { name: 'kube-root-ca.crt', optional: true } }],
  },
};

/** Naming a user would break an assigned UID range, but under `runAsNonRoot` an inherited root would never start. */
export const userFor = (pod: WirePodSpec): number | undefined =>
  pod.securityContext?.runAsUser === 0 ? IMAGE_USER : undefined;

/** It has no `command`, so that a rescue can swap its image for the pause image. */
export function sidecarFor(
  pod: WirePodSpec,
  podSpanId: string,
  mode: SidecarMode,
  settings: Settings['sidecar'],
): WireContainer {
  // Zero leaves scheduling, quotas and the QoS class as they were, and takes no LimitRange default.
  const amounts = mode === 'Always' ? { cpu: settings.cpu, memory: settings.memory } : { cpu: '0', memory: '0' };
  const runAsUser = userFor(pod);
  const sidecar = {
    name: SIDECAR_NAME,
    image: settings.image,
    imagePullPolicy: 'IfNotPresent',
    restartPolicy: 'Always',
    // Only a native sidecar may have this field. If another webhook has the last word and strips `restartPolicy`,
    // the pod is refused and injection backs off, where it would have waited on an init container that never ends.
    lifecycle: {},
    env: [...ENV, { name: ADMITTED_AS, value: podSpanId }],
    resources: { requests: amounts, limits: amounts },
    volumeMounts: [{ name: TOKEN_VOLUME, mountPath: SERVICE_ACCOUNT_DIR, readOnly: true }],
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      readOnlyRootFilesystem: true,
      runAsNonRoot: true,
      ...(runAsUser && { runAsUser }),
      ...(!pod.securityContext?.seccompProfile && { seccompProfile: { type: 'RuntimeDefault' } }),
    },
  };
  return sidecar;
}
