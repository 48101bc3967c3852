// Kubernetes objects as the API server sends them, with the fields that are read before the cache trims them.
// The client library's models hold Dates where JSON has strings, so they would describe these wrongly.
import type { Container, KubeObject, Metadata, Pod, PodSpec, Requirement, Resources, StringMap } from './objects.ts';

export interface WireMetadata extends Metadata {
  generation?: number;
  labels?: StringMap;
  managedFields?: { time?: string; fieldsV1?: unknown }[];
}

export interface WireObject {
  metadata: WireMetadata;
}

export interface WireContainer extends Container {
  env?: { name: string; value?: string; valueFrom?: unknown }[];
  resources?: Resources;
  terminationMessagePath?: string;
  securityContext?: { runAsUser?: number; runAsNonRoot?: boolean };
}

export interface WirePodSpec extends PodSpec {
  containers: WireContainer[];
  initContainers?: WireContainer[];
  shareProcessNamespace?: boolean;
  runtimeClassName?: string;
  resources?: Resources;
  os?: { name: string };
  nodeSelector?: StringMap;
  affinity?: {
    nodeAffinity?: {
      requiredDuringSchedulingIgnoredDuringExecution?: { nodeSelectorTerms?: { matchExpressions?: Requirement[] }[] };
    };
  };
  securityContext?: { runAsUser?: number; seccompProfile?: unknown };
  volumes?: { name: string }[];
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
