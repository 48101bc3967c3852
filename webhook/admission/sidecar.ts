import {
  CONTEXT,
  POD_SPAN_ID,
  SERVICE_ACCOUNT_DIR,
  SIDECAR_ENV,
  SIDECAR_NAME,
  TRACE_ID,
} from '../../lib/kube/names.ts';
import type { WireContainer, WirePod, WirePodSpec } from '../../lib/kube/wire.ts';
import type { SidecarMode } from '../policy/namespace-policy.ts';
import type { Settings } from '../settings.ts';

export const TOKEN_VOLUME = 'jobtracer-token';

/** Holds the pod's span ID. A copy of the spec keeps it, so we can tell a TRACEPARENT that we set from the user's. */
export const ADMITTED_AS = 'JOBTRACER_ADMITTED_AS';

const IMAGE_USER = 65532;
const OPENSHIFT_CONSTRAINT = 'openshift.io/scc';
const MESH_PROXIES = new Set(['istio-proxy', 'linkerd-proxy', 'kuma-sidecar', 'consul-dataplane']);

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

/** The user that every container names, if there is one. The kubelet gives that user the pod's tokens. */
export function sharedUser(pod: WirePodSpec, workload: WireContainer[]): number | undefined {
  const userOf = (container?: WireContainer) => container?.securityContext?.runAsUser ?? pod.securityContext?.runAsUser;
  const first = userOf(workload[0]);
  return first !== undefined && workload.every((container) => userOf(container) === first) ? first : undefined;
}

/**
 * The user that the sidecar must name: the workload's, so that its tokens keep their owner, or any other than an
 * inherited root. Otherwise it names none, as its own could lie outside an assigned UID range.
 */
export function userFor(pod: WirePodSpec, workload: WireContainer[]): number | undefined {
  const inherited = pod.securityContext?.runAsUser;
  const shared = sharedUser(pod, workload);
  if (shared) return shared === inherited ? undefined : shared;
  return inherited === 0 ? IMAGE_USER : undefined;
}

/**
 * `restricted` Pod Security demands a profile. OpenShift's `anyuid` constraint allows none, and would hand the whole
 * pod to a constraint with a random user, so there the sidecar names one only if the workload does.
 */
function namesSeccomp({ metadata, spec }: WirePod, workload: WireContainer[]): boolean {
  if (spec.securityContext?.seccompProfile) return false;
  const isOpenShift = metadata.annotations?.[OPENSHIFT_CONSTRAINT] !== undefined;
  return (
    !isOpenShift || workload.some(({ securityContext }) => securityContext?.seccompProfile?.type === 'RuntimeDefault')
  );
}

/** Where the sidecar goes among the other init containers: first, but after a mesh's proxy, which gives it its network. */
export const placeAmong = (others: WireContainer[]): number =>
  others.findLastIndex(({ name, restartPolicy }) => restartPolicy === 'Always' && MESH_PROXIES.has(name)) + 1;

/** It has no `command`, so that a rescue can swap its image for the pause image. */
export function sidecarFor(
  pod: WirePod,
  workload: WireContainer[],
  podSpanId: string,
  mode: SidecarMode,
  settings: Settings['sidecar'],
): WireContainer {
  // Zero leaves scheduling, quotas and the QoS class as they were, and takes no LimitRange default.
  const amounts = mode === 'Always' ? { cpu: settings.cpu, memory: settings.memory } : { cpu: '0', memory: '0' };
  const runAsUser = userFor(pod.spec, workload);
  const sidecar = {
    name: SIDECAR_NAME,
    image: settings.image,
    imagePullPolicy: 'IfNotPresent',
    restartPolicy: 'Always',
    // Only a native sidecar may have this field. If the last webhook strips `restartPolicy`, the pod is then refused
    // and injection backs off. Without this field the pod would wait on an init container that never ends.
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
      ...(namesSeccomp(pod, workload) && { seccompProfile: { type: 'RuntimeDefault' } }),
    },
  };
  return sidecar;
}
