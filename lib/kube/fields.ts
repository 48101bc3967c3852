import { memoized } from '../memoize.ts';
import { COMPLETION_INDEX, SCHEDULED_TIME, SIDECAR_ENV, SIDECAR_NAME } from './names.ts';
import type { Condition, Container, ContainerStatus, Job, Metadata, OwnerReference, Pod } from './objects.ts';

const parseTime = memoized(Date.parse);

/** Kubernetes writes null, or the start of 1970, for a time that it does not have. */
export function timeOf(stamp: string | null | undefined): number | undefined {
  const time = stamp ? parseTime(stamp) : 0;
  return time > 0 ? time : undefined;
}

export const createdAt = (object: { metadata: Metadata }): number => timeOf(object.metadata.creationTimestamp) ?? 0;

/** `deletionTimestamp` is when the grace period runs out, not when it began. */
export function deletionRequestedAt({ deletionTimestamp, deletionGracePeriodSeconds }: Metadata): number | undefined {
  const deadline = timeOf(deletionTimestamp);
  return deadline && deadline - (deletionGracePeriodSeconds ?? 0) * 1000;
}

export function trueCondition(object: { status?: { conditions?: Condition[] } }, type: string): Condition | undefined {
  return object.status?.conditions?.find((condition) => condition.type === type && condition.status === 'True');
}

/** The pods that the Job has counted as ended, whether or not the cluster still has them. */
export const endedPodCount = ({ status }: Job): number => (status?.succeeded ?? 0) + (status?.failed ?? 0);

/** The controller that runs the Job in place of Kubernetes' own, such as MultiKueue. */
export const otherManager = ({ spec }: Job): string | undefined =>
  spec.managedBy === 'kubernetes.io/job-controller' ? undefined : spec.managedBy;

export function batchOwner(metadata: Partial<Metadata>, kind: 'Job' | 'CronJob'): OwnerReference | undefined {
  // `kubectl create job --from` names the CronJob as owner, but not in every release as controller.
  return metadata.ownerReferences?.find(
    (owner) => isBatchKind(owner, kind) && (owner.controller || kind === 'CronJob'),
  );
}

export const isBatchKind = (owner: OwnerReference, kind: 'Job' | 'CronJob'): boolean =>
  owner.kind === kind && owner.apiVersion.startsWith('batch/');

/** Whether the Job controller has written nothing to its status yet. */
export const isUnstarted = (job: Job): boolean =>
  !job.status?.startTime && !job.status?.conditions?.length && !job.status?.active && endedPodCount(job) === 0;

/** When its CronJob was to run it. Nothing for a manual run, even one that was copied from a scheduled Job. */
export function dueTimeOf(job: Job): number | undefined {
  const due = timeOf(job.metadata.annotations?.[SCHEDULED_TIME]);
  const isNamedForIt = due !== undefined && job.metadata.name.endsWith(`-${Math.floor(due / 60_000)}`);
  return isNamedForIt && batchOwner(job.metadata, 'CronJob') && due <= createdAt(job) + 60_000 ? due : undefined;
}

/** The name alone is not enough, as a workload may use it too. */
export const isOurSidecar = (container: Container): boolean =>
  container.name === SIDECAR_NAME && (container.env?.some(({ name }) => name === SIDECAR_ENV.context) ?? false);

type Containers<C> = { containers: C[]; initContainers?: C[] };

export const allContainers = <C>(spec: Containers<C>): C[] => [...(spec.initContainers ?? []), ...spec.containers];

export const workloadContainers = <C extends Container>(spec: Containers<C>): C[] =>
  allContainers(spec).filter((container) => !isOurSidecar(container));

export function statusOf(pod: Pod, name: string): ContainerStatus | undefined {
  const named = (status: ContainerStatus) => status.name === name;
  return pod.status?.containerStatuses?.find(named) ?? pod.status?.initContainerStatuses?.find(named);
}

export const sidecarStatus = (pod: Pod): ContainerStatus | undefined =>
  pod.spec.initContainers?.some(isOurSidecar) ? statusOf(pod, SIDECAR_NAME) : undefined;

export function completionIndex({ metadata }: Pod): number | undefined {
  const text = metadata.annotations?.[COMPLETION_INDEX] ?? '';
  return /^\d{1,10}$/.test(text) ? Number(text) : undefined;
}

export const hasFinalPhase = (pod: Pod): boolean => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';
