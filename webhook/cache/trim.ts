// What the service keeps of a Job, its owners and its pods: the fields that it reads, each within a limit.
import { isOurSidecar } from '../../lib/kube/fields.ts';
import { SIDECAR_ENV, TRACED_LABEL } from '../../lib/kube/names.ts';
import type {
  Container,
  ContainerState,
  ContainerStatus,
  Job,
  KubeObject,
  Pod,
  Resources,
  StringMap,
} from '../../lib/kube/objects.ts';
import { clip, copyOf } from '../../lib/text.ts';
import {
  keep,
  MESSAGE,
  NAME,
  ON_JOB,
  ON_POD,
  SETTINGS,
  trimAnnotations,
  trimConditions,
  trimLabels,
  trimMetadata,
  WORD,
} from './trim-metadata.ts';

const JOB_CONDITIONS = ['Complete', 'Failed', 'Suspended', 'FailureTarget', 'SuccessCriteriaMet'];
const POD_CONDITIONS = ['PodScheduled', 'DisruptionTarget'];
const LONGEST_INDEX_LIST = 16 * 1024;
/** Of each of a pod's two lists. */
export const MOST_CONTAINERS = 128;
const LONGEST_IMAGE = 512;
// The kubelet's own limit for a termination message.
const LONGEST_EXIT_MESSAGE = 4096;
// What a pod's images, container IDs and container messages may have together.
const CONTAINER_TEXT = 128 * 1024;
const MOST_GATES = 4;
const LONGEST_QUANTITY = 24;
const SIDECAR_SIGN = [{ name: SIDECAR_ENV.context }];
const HAS_RULES = [{}];

export const trimOwner = ({ metadata }: KubeObject): KubeObject => ({
  metadata: trimMetadata(metadata, trimAnnotations(metadata.annotations, SETTINGS)),
});

/** A list such as `1,3-5` is cut between two of its entries. */
const trimIndexes = (list: string | undefined): string | undefined =>
  list && list.length > LONGEST_INDEX_LIST
    ? copyOf(list.slice(0, Math.max(0, list.lastIndexOf(',', LONGEST_INDEX_LIST))))
    : list;

/** `wantedLabels` are those that the settings copy to its spans. */
export function trimJob({ metadata, spec, status = {} }: Job, wantedLabels: readonly string[] = []): Job {
  const selectsOnOurLabel = spec.selector?.matchExpressions?.find(({ key }) => key === TRACED_LABEL);
  return {
    metadata: {
      ...trimMetadata(metadata, trimAnnotations(metadata.annotations, ON_JOB)),
      generateName: keep(metadata.generateName, NAME),
      labels: trimLabels(metadata.labels, wantedLabels),
    },
    spec: {
      parallelism: spec.parallelism,
      completions: spec.completions,
      backoffLimit: spec.backoffLimit,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      manualSelector: spec.manualSelector,
      managedBy: keep(spec.managedBy, WORD),
      suspend: spec.suspend,
      selector: selectsOnOurLabel && {
        matchExpressions: [{ key: TRACED_LABEL, operator: selectsOnOurLabel.operator }],
      },
      // The API server allows 20 rules, and only names of the Job's containers.
      podFailurePolicy: spec.podFailurePolicy && {
        rules: spec.podFailurePolicy.rules.map(({ onExitCodes }) => ({
          onExitCodes: onExitCodes && { containerName: onExitCodes.containerName },
        })),
      },
      template: { metadata: { annotations: trimAnnotations(spec.template.metadata?.annotations, SETTINGS) } },
    },
    status: {
      startTime: status.startTime,
      active: status.active,
      succeeded: status.succeeded,
      failed: status.failed,
      failedIndexes: trimIndexes(status.failedIndexes),
      conditions: trimConditions(status.conditions, JOB_CONDITIONS),
    },
  };
}

type Keep = typeof keep;

/** Like `keep`, but all its texts share one allowance. Those that come after it is used up are dropped. */
function sharing(allowance: number): Keep {
  let left = allowance;
  return (text, most) => {
    const kept = keep(text, most);
    left -= kept?.length ?? 0;
    return left >= 0 ? kept : undefined;
  };
}

const trimAmount = (amount: string | undefined) => (amount && amount.length <= LONGEST_QUANTITY ? amount : undefined);

function trimAmounts(amounts: StringMap | undefined): StringMap | undefined {
  const [cpu, memory] = [trimAmount(amounts?.cpu), trimAmount(amounts?.memory)];
  return cpu || memory ? ({ cpu, memory } as StringMap) : undefined;
}

function trimResources(resources: Resources | undefined): Resources | undefined {
  const [requests, limits] = [trimAmounts(resources?.requests), trimAmounts(resources?.limits)];
  return requests || limits ? { requests, limits } : undefined;
}

function trimContainer(container: Container, keepText: Keep): Container {
  return {
    name: container.name,
    image: keepText(container.image, LONGEST_IMAGE),
    restartPolicy: container.restartPolicy,
    restartPolicyRules: container.restartPolicyRules?.length ? HAS_RULES : undefined,
    terminationMessagePolicy: container.terminationMessagePolicy,
    resources: isOurSidecar(container) ? undefined : trimResources(container.resources),
    env: isOurSidecar(container) ? SIDECAR_SIGN : undefined,
  };
}

function trimState({ waiting, running, terminated }: ContainerState, keepText: Keep): ContainerState | undefined {
  if (running) return { running: { startedAt: running.startedAt } };
  if (!terminated)
    return waiting && { waiting: { reason: keep(waiting.reason, WORD), message: keepText(waiting.message, MESSAGE) } };
  return {
    terminated: {
      exitCode: terminated.exitCode,
      reason: keep(terminated.reason, WORD),
      message: keepText(terminated.message, LONGEST_EXIT_MESSAGE),
      startedAt: terminated.startedAt,
      finishedAt: terminated.finishedAt,
      containerID: keepText(terminated.containerID, NAME),
    },
  };
}

function trimStatuses(statuses: ContainerStatus[] | undefined, containers: Container[] | undefined, keepText: Keep) {
  const wanted = statuses && statuses.length > MOST_CONTAINERS && new Set(containers?.map(({ name }) => name));
  const kept = wanted ? statuses.filter(({ name }) => wanted.delete(name)) : statuses;
  return kept?.map(
    ({ name, restartCount, ready, containerID, imageID, state, lastState }): ContainerStatus => ({
      name: clip(name, WORD),
      restartCount,
      ready,
      containerID: keepText(containerID, NAME),
      imageID: keepText(imageID, LONGEST_IMAGE),
      state: state && trimState(state, keepText),
      lastState: lastState?.terminated && trimState({ terminated: lastState.terminated }, keepText),
    }),
  );
}

export function trimPod({ metadata, spec, status = {} }: Pod): Pod {
  const keepText = sharing(CONTAINER_TEXT);
  const trimList = (list: Container[]) => list.slice(0, MOST_CONTAINERS).map((each) => trimContainer(each, keepText));
  const initContainers = spec.initContainers && trimList(spec.initContainers);
  const containers = trimList(spec.containers);
  return {
    metadata: trimMetadata(metadata, trimAnnotations(metadata.annotations, ON_POD)),
    spec: {
      containers,
      initContainers,
      restartPolicy: spec.restartPolicy,
      nodeName: spec.nodeName,
      serviceAccountName: spec.serviceAccountName,
      activeDeadlineSeconds: spec.activeDeadlineSeconds,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      schedulingGates: spec.schedulingGates?.slice(0, MOST_GATES).map(({ name }) => ({ name: clip(name, NAME) })),
      resources: trimResources(spec.resources),
    },
    status: {
      phase: keep(status.phase, WORD),
      reason: keep(status.reason, WORD),
      message: keep(status.message, MESSAGE),
      podIP: keep(status.podIP, WORD),
      startTime: status.startTime,
      conditions: trimConditions(status.conditions, POD_CONDITIONS),
      initContainerStatuses: trimStatuses(status.initContainerStatuses, initContainers, keepText),
      containerStatuses: trimStatuses(status.containerStatuses, containers, keepText),
    },
  };
}
