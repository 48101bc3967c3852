// Kubernetes objects as the API server sends them, with the fields that are read before the cache trims them.
// The client library's models hold Dates where JSON has strings, so they would describe these wrongly.
import type { Container, KubeObject, Metadata, Pod, PodSpec, Requirement, Resources, StringMap } from './objects.ts';

export interface WireMetadata extends Metadata {
  generation?: number;
  managedFields?: { time?: string; fieldsV1?: unknown }[];
}

export interface WireObject {
  metadata: WireMetadata;
}

export interface Profile {
  type: string;
}

export interface WindowsOptions {
  hostProcess?: boolean;
}

export interface SecurityContext {
  runAsUser?: number;
  runAsNonRoot?: boolean;
  seccompProfile?: Profile;
  appArmorProfile?: Profile;
  seLinuxOptions?: { type?: string };
  windowsOptions?: WindowsOptions;
}

export interface PodSecurityContext extends SecurityContext {
  fsGroup?: number;
}

/** What a probe or a lifecycle hook does. */
export interface Action {
  exec?: { command?: string[] };
  httpGet?: { path?: string; httpHeaders?: { name: string; value?: string }[] };
}

export interface WireContainer extends Container {
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: unknown }[];
  envFrom?: { prefix?: string }[];
  resources?: Resources;
  restartPolicyRules?: { action?: string }[];
  volumeMounts?: { name: string; mountPath?: string; subPath?: string; subPathExpr?: string }[];
  lifecycle?: { postStart?: Action; preStop?: Action };
  livenessProbe?: Action;
  readinessProbe?: Action;
  startupProbe?: Action;
  securityContext?: SecurityContext;
}

export interface EmptyDir {
  medium?: string;
  sizeLimit?: string;
}

export interface Volume {
  name: string;
  emptyDir?: EmptyDir;
  configMap?: object;
  secret?: object;
  downwardAPI?: object;
  projected?: { sources?: { serviceAccountToken?: object }[] | null };
}

export interface Affinity {
  nodeAffinity?: {
    requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms?: { matchExpressions?: Requirement[] }[] };
  };
}

export interface Toleration {
  key?: string;
  effect?: string;
}

export interface WirePodSpec extends PodSpec {
  containers: WireContainer[];
  initContainers?: WireContainer[];
  automountServiceAccountToken?: boolean;
  serviceAccount?: string;
  shareProcessNamespace?: boolean;
  runtimeClassName?: string;
  resources?: Resources;
  os?: { name: string };
  nodeSelector?: StringMap;
  affinity?: Affinity;
  tolerations?: Toleration[];
  securityContext?: PodSecurityContext;
  volumes?: Volume[];
  imagePullSecrets?: { name?: string }[];
}

export interface WirePod extends Pod {
  metadata: WireMetadata;
  spec: WirePodSpec;
}

export interface KubeEvent extends KubeObject {
  involvedObject: { uid?: string; fieldPath?: string };
  type?: string;
  reason?: string;
  message?: string;
  count?: number;
  firstTimestamp?: string | null;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { count?: number; lastObservedTime?: string };
}
