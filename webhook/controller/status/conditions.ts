// A JobTracer's status: the answer to "why is there no trace?".
import type { Condition } from '../../../lib/kube/objects.ts';
import { NO_SIDECAR_REASONS, UNTOUCHED_REASONS } from '../../admission/reasons.ts';
import type { Breaker } from '../../back-off/breakers.ts';
import type { Problem } from '../../policy/job-annotations.ts';
import type { JobTracer, NamespacePolicy } from '../../policy/namespace-policy.ts';
import { ADMISSION_MISSED } from './missed-admission.ts';

export interface Findings {
  /** Absent in a namespace that is never traced. */
  policy: NamespacePolicy | undefined;
  isLabelled: boolean;
  isShed: boolean;
  missesAdmission: boolean;
  secretError: string | undefined;
  exportError: string | undefined;
  breaker: Breaker | undefined;
}

export const NAMESPACE_SHED: Problem = {
  reason: 'NamespaceShed',
  message:
    "jobtracer's memory is full, and this namespace holds the most, so its new Jobs are traced only once there is room. " +
    "Delete Jobs or pods that are not needed, or raise jobtracer's memory limit",
};

type Verdict = [isTrue: boolean, reason: string, message: string];

function whyNotApplied({ metadata }: JobTracer, policy: NamespacePolicy | undefined): Verdict | undefined {
  if (metadata.deletionTimestamp)
    return [false, 'Deleting', "It is being deleted, and waits for a finalizer that is not jobtracer's"];
  if (!policy)
    return [false, 'NamespaceExempt', "Jobs in kube-system and in jobtracer's own namespace are never traced"];
  const applies = policy.tracer?.metadata;
  return applies?.uid === metadata.uid
    ? undefined
    : [false, 'Superseded', `The older JobTracer ${applies?.name} applies in this namespace`];
}

function ready({ policy, isLabelled, secretError, exportError, isShed }: Findings): Verdict {
  if (isShed) return [false, 'NamespaceShed', NAMESPACE_SHED.message];
  if (policy?.problem) return [false, 'InvalidEndpoint', policy.problem];
  if (!policy?.destination) {
    return isLabelled
      ? [false, 'NoCollector', 'Neither spec.collectorEndpoint nor the service names a collector']
      : [
          true,
          'NamedCollectorsOnly',
          'With no collectorEndpoint, only Jobs that have tracepusher/collector are traced',
        ];
  }
  if (secretError) return [false, 'SecretUnreadable', `spec.headersSecret: ${secretError}`];
  if (exportError) return [false, 'ExportFailed', `The last export failed: ${exportError}`];
  return [true, 'Tracing', 'Jobs in this namespace are traced'];
}

const BREAKER_REASONS = {
  'sidecar-failed': 'SidecarFailed',
  'sidecar-refused': 'SidecarRefused',
  'patch-refused': 'PatchRefused',
};

function injecting({ policy, breaker, isShed, missesAdmission }: Findings): Verdict {
  if (missesAdmission) return [false, 'AdmissionMissed', ADMISSION_MISSED.message];
  if (isShed) return [false, 'NamespaceShed', NO_SIDECAR_REASONS['namespace-shed'].why];
  if (breaker) {
    const { why, remedy } = { ...UNTOUCHED_REASONS, ...NO_SIDECAR_REASONS }[breaker.reason];
    const until = new Date(breaker.until).toISOString();
    return [
      false,
      BREAKER_REASONS[breaker.reason],
      `${why} ${remedy} The breaker is open until ${until}. Cause: ${breaker.message}`,
    ];
  }
  if (policy?.sidecar === 'Never') return [false, 'SidecarNever', NO_SIDECAR_REASONS.never.why];
  if (policy?.destination?.credentials) return [false, 'Credentials', NO_SIDECAR_REASONS.credentials.why];
  return [true, 'Injecting', 'Pods get the sidecar where it is safe'];
}

export function statusFor(tracer: JobTracer, findings: Findings, now: Date): Required<JobTracer>['status'] {
  const notApplied = whyNotApplied(tracer, findings.policy);
  const condition = (type: string, [isTrue, reason, message]: Verdict): Condition => {
    const status = isTrue ? 'True' : 'False';
    const before = tracer.status?.conditions?.find((each) => each.type === type && each.status === status);
    return {
      type,
      status,
      reason,
      message,
      lastTransitionTime: before?.lastTransitionTime ?? now.toISOString().replace(/\.\d+/, ''),
    };
  };
  return {
    endpoint: (notApplied ? undefined : findings.policy?.destination?.collector.url) ?? '',
    observedGeneration: tracer.metadata.generation,
    conditions: [
      condition('Ready', notApplied ?? ready(findings)),
      condition('Injecting', notApplied ?? injecting(findings)),
    ],
  };
}
