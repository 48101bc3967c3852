// The service holds every Job and Job pod in the cluster, so it keeps only the fields that it reads.
import { isOurSidecar } from '../../lib/kube/fields.ts';
import { COMPLETION_INDEX, RESOURCE_PREFIX, SCHEDULED_TIME, SIDECAR_ENV } from '../../lib/kube/names.ts';
import type {
  Condition,
  Container,
  ContainerStatus,
  Job,
  KubeObject,
  Metadata,
  Pod,
  StringMap,
} from '../../lib/kube/objects.ts';

const SIDECAR_SIGN = [{ name: SIDECAR_ENV.context }];
const POD_CONDITIONS = new Set(['PodScheduled', 'DisruptionTarget', 'Ready']);

const isRead = (name: string): boolean =>
  name.startsWith('tracepusher/') ||
  name.startsWith(RESOURCE_PREFIX) ||
  name === COMPLETION_INDEX ||
  name === SCHEDULED_TIME;

function trimAnnotations(annotations: StringMap | undefined): StringMap | undefined {
  let kept: StringMap | undefined;
  for (const name in annotations) {
    if (!isRead(name)) continue;
    kept ??= {};
    kept[name] = annotations[name] as string;
  }
  return kept;
}

function trimMetadata(metadata: Metadata): Metadata {
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    creationTimestamp: metadata.creationTimestamp,
    deletionTimestamp: metadata.deletionTimestamp,
    deletionGracePeriodSeconds: metadata.deletionGracePeriodSeconds,
    annotations: trimAnnotations(metadata.annotations),
    ownerReferences: metadata.ownerReferences,
  };
}

export const trimToMetadata = ({ metadata }: KubeObject): KubeObject => ({ metadata: trimMetadata(metadata) });

function trimCondition({ type, status, reason, message, lastTransitionTime }: Condition): Condition {
  return { type, status, reason, message, lastTransitionTime };
}

export function trimJob({ metadata, spec, status = {} }: Job): Job {
  const { startTime, active, succeeded, failed, failedIndexes, conditions } = status;
  return {
    metadata: trimMetadata(metadata),
    spec: {
      parallelism: spec.parallelism,
      completions: spec.completions,
      backoffLimit: spec.backoffLimit,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      manualSelector: spec.manualSelector,
      suspend: spec.suspend,
      selector: spec.selector?.matchExpressions && { matchExpressions: spec.selector.matchExpressions },
      podFailurePolicy: spec.podFailurePolicy,
      template: { metadata: { annotations: trimAnnotations(spec.template.metadata?.annotations) } },
    },
    status: { startTime, active, succeeded, failed, failedIndexes, conditions: conditions?.map(trimCondition) },
  };
}

function trimContainer(container: Container): Container {
  const { name, image, restartPolicy, restartPolicyRules, terminationMessagePolicy } = container;
  const env = isOurSidecar(container) ? SIDECAR_SIGN : undefined;
  return { name, image, restartPolicy, restartPolicyRules, terminationMessagePolicy, env };
}

function trimStatus({
  name,
  restartCount,
  ready,
  containerID,
  imageID,
  state,
  lastState,
}: ContainerStatus): ContainerStatus {
  return { name, restartCount, ready, containerID, imageID, state, lastState: lastState?.terminated && lastState };
}

export function trimPod({ metadata, spec, status = {} }: Pod): Pod {
  return {
    metadata: trimMetadata(metadata),
    spec: {
      containers: spec.containers.map(trimContainer),
      initContainers: spec.initContainers?.map(trimContainer),
      restartPolicy: spec.restartPolicy,
      nodeName: spec.nodeName,
      serviceAccountName: spec.serviceAccountName,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
    },
    status: {
      phase: status.phase,
      reason: status.reason,
      message: status.message,
      startTime: status.startTime,
      conditions: status.conditions?.filter(({ type }) => POD_CONDITIONS.has(type)).map(trimCondition),
      initContainerStatuses: status.initContainerStatuses?.map(trimStatus),
      containerStatuses: status.containerStatuses?.map(trimStatus),
    },
  };
}
