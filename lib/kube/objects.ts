// Kubernetes objects with only the fields that the service's cache keeps, so that reading any other does not compile.
// `wire.ts` has the fields that are read before an object is trimmed.

export type StringMap = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface Metadata {
  name: string;
  generateName?: string;
  namespace: string;
  uid: string;
  resourceVersion?: string;
  creationTimestamp: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: OwnerReference[];
}

export interface KubeObject {
  metadata: Metadata;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Resources {
  requests?: StringMap;
  limits?: StringMap;
}

export interface Container {
  name: string;
  image?: string;
  /** Only the variable by which our sidecar is recognised. */
  env?: { name: string }[];
  restartPolicy?: string;
  restartPolicyRules?: unknown[];
  terminationMessagePolicy?: string;
  /** Only CPU and memory. */
  resources?: Resources;
}

export interface Termination {
  exitCode: number;
  reason?: string;
  message?: string;
  startedAt?: string | null;
  finishedAt?: string | null;
  containerID?: string;
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: Termination;
}

export interface ContainerStatus {
  name: string;
  restartCount: number;
  ready?: boolean;
  containerID?: string;
  imageID?: string;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  restartPolicy?: string;
  nodeName?: string;
  serviceAccountName?: string;
  activeDeadlineSeconds?: number;
  terminationGracePeriodSeconds?: number;
  schedulingGates?: { name: string }[];
  /** Only CPU and memory. */
  resources?: Resources;
}

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: {
    phase?: string;
    reason?: string;
    message?: string;
    podIP?: string;
    startTime?: string;
    conditions?: Condition[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export interface Job extends KubeObject {
  spec: {
    parallelism?: number;
    completions?: number;
    backoffLimit?: number;
    activeDeadlineSeconds?: number;
    manualSelector?: boolean;
    managedBy?: string;
    suspend?: boolean;
    selector?: { matchExpressions?: Requirement[] };
    podFailurePolicy?: { rules: { onExitCodes?: { containerName?: string | null } | null }[] };
    template: { metadata?: { annotations?: StringMap } };
  };
  status?: {
    startTime?: string;
    active?: number;
    succeeded?: number;
    failed?: number;
    failedIndexes?: string;
    conditions?: Condition[];
  };
}

export type Limit = { type: string } & Partial<
  Record<'min' | 'max' | 'default' | 'defaultRequest' | 'maxLimitRequestRatio', StringMap>
>;

export interface LimitRange extends KubeObject {
  spec?: { limits?: Limit[] | null };
}
