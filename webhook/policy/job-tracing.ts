// Whether and where a Job is traced. Admission and the controller both ask here, so they cannot disagree.

import { COLLECTOR } from '../../lib/kube/names.ts';
import type { Job, KubeObject } from '../../lib/kube/objects.ts';
import { contextOf, type JobContext, workloadName } from '../../lib/trace/context.ts';
import type { ExpectedDuration } from '../../lib/trace/spans/progress.ts';
import { type Destination, isAddressOf, tenantDestination } from './destination.ts';
import { withInheritedAnnotations } from './inherited-annotations.ts';
import { chosenNameOf, expectedDurationOf, isIgnored, type Problem, parentOf, resourceOf } from './job-annotations.ts';
import type { NamespacePolicy } from './namespace-policy.ts';
import { baseResource } from './resource.ts';

export type UntracedReason = 'namespace-not-traced' | 'ignored' | 'no-collector' | 'bad-collector';

export interface Traced {
  isTraced: true;
  policy: NamespacePolicy;
  destination: Destination;
  /** The address that chose the destination, if the Job or its CronJob did. */
  namedCollector: string | undefined;
  context: JobContext;
  expectedDuration: ExpectedDuration | undefined;
  /** The pod template opted out, which leaves the job span alone. */
  ignoresPods: boolean;
  problems: Problem[];
}

export type Tracing = Traced | { isTraced: false; reason: UntracedReason; problems: Problem[] };

const untraced = (reason: UntracedReason, problems: Problem[] = []): Tracing => ({ isTraced: false, reason, problems });

function destinationOf(job: Job, policy: NamespacePolicy): Destination | Tracing {
  const address = job.metadata.annotations?.[COLLECTOR]?.trim();
  if (address === '') return untraced('ignored');
  if (address === undefined || !policy.allowlist) {
    return policy.destination ?? untraced(policy.problem ? 'bad-collector' : 'no-collector');
  }
  const { namespace } = job.metadata;
  // Naming the namespace's own collector is no reason to lose its protocol, trust and credentials.
  if (policy.destination && isAddressOf(policy.destination, address, namespace)) return policy.destination;
  const own = tenantDestination({ namespace, address }, policy.allowlist);
  if ('problem' in own) {
    const message = `${COLLECTOR} ${own.problem}, so the Job's spans wait until it is corrected`;
    return untraced('bad-collector', [{ reason: 'InvalidCollector', message }]);
  }
  return { ...own, isJobsOwn: true };
}

/** `owners` are those of the Job's owners that could be read, such as its CronJob. */
export function jobTracing(own: Job, owners: readonly KubeObject[], policy: NamespacePolicy | undefined): Tracing {
  const job = withInheritedAnnotations(own, owners);
  if (isIgnored(job.metadata.annotations)) return untraced('ignored');
  if (!policy) return untraced('namespace-not-traced');
  const destination = destinationOf(job, policy);
  if ('isTraced' in destination) return destination;
  const problems: Problem[] = [];
  const workload = chosenNameOf(job, problems);
  const parent = parentOf(job, problems);
  const named = contextOf(job, { workload, parent, resource: {}, failureLogs: policy.failureLogs });
  const resource = resourceOf(job, baseResource(job, workloadName(named), policy), problems);
  return {
    isTraced: true,
    policy,
    destination,
    namedCollector: destination.isJobsOwn ? job.metadata.annotations?.[COLLECTOR]?.trim() : undefined,
    context: { ...named, resource },
    expectedDuration: expectedDurationOf(job, problems),
    ignoresPods: isIgnored(job.spec.template.metadata?.annotations),
    problems,
  };
}
