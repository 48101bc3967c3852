// The service's own decision, put into words.

import type { Operation } from 'fast-json-patch';
import { COLLECTOR } from '../../lib/kube/names.ts';
import { sampledShare } from '../../lib/trace/budget.ts';
import { decide } from '../../webhook/admission/decide.ts';
import { otelEnvWarnings } from '../../webhook/admission/otel-env.ts';
import { buildPatch } from '../../webhook/admission/patch.ts';
import { NO_SIDECAR_REASONS, type Reason, UNTOUCHED_REASONS } from '../../webhook/admission/reasons.ts';
import { isInForce } from '../../webhook/back-off/breakers.ts';
import { jobTracing, type Traced } from '../../webhook/policy/job-tracing.ts';
import { type Installation, UNKNOWN_COLLECTOR } from './installation.ts';
import { type Setting, settingsOf, sourceOfAnnotation } from './settings.ts';
import { podOf, type Workload, withToken } from './simulate.ts';
import type { Surroundings } from './surroundings.ts';

export interface Verdict extends Partial<Reason> {
  traced: boolean;
  /** Its `url` is absent if the service's default could not be read. */
  collector: { url?: string; protocol?: string; chosenBy: string; credentials: boolean } | undefined;
  sidecar: boolean;
  /** `injected`, or a code from the service's table of reasons. */
  reason: string;
  /** Empty if the Job is not traced. */
  settings: Setting[];
  warnings: string[];
  patch: Operation[];
}

// A large Job's pods are sampled by span ID, and this one is low enough to be in every sample.
const POD_SPAN_ID = '0000000011111111';
const REASONS: Record<string, Reason> = { ...UNTOUCHED_REASONS, ...NO_SIDECAR_REASONS };

function collectorOf(
  { destination, policy }: Traced,
  workload: Workload,
  { settings }: Installation,
): Verdict['collector'] {
  const { url, protocol } = destination.collector;
  const ofNamespace =
    destination === settings.defaultDestination ? "the service's default" : `JobTracer ${policy.tracer?.metadata.name}`;
  return {
    ...(!url.startsWith(UNKNOWN_COLLECTOR) && { url, protocol }),
    chosenBy: destination.isJobsOwn ? sourceOfAnnotation(COLLECTOR, workload) : ofNamespace,
    credentials: destination.credentials !== undefined,
  };
}

export function verdictOn(workload: Workload, surroundings: Surroundings, installation: Installation): Verdict {
  const { job, cronJob } = workload;
  const { policy, limitRanges, tokenless, exception } = surroundings;
  const { settings, breakers } = installation;
  const pod = podOf(job, limitRanges);
  const tracing = jobTracing(job, cronJob ? [cronJob] : [], policy);
  const breaker = breakers?.get(job.metadata.namespace);
  const isOpen = breaker && isInForce(breaker, settings.sidecar.image, Date.now());
  const backOff = isOpen ? [breaker.reason] : [];
  const { reason, plan } = decide({
    ...surroundings,
    pod: withToken(pod, tokenless),
    job,
    tracing,
    backOff,
    newSpanId: POD_SPAN_ID,
    settings,
  });

  const isSent = tracing.isTraced && tracing.context.parent?.sampled !== false;
  const share = plan && isSent ? sampledShare(job, pod, settings.spanBudget) : 1;
  const warnings = [
    ...tracing.problems.map(({ message }) => message),
    reason === 'bad-collector' && policy?.problem && `JobTracer ${policy.tracer?.metadata.name}: ${policy.problem}`,
    ...(plan && tracing.isTraced ? otelEnvWarnings(tracing, pod) : []),
    share < 1 &&
      `The trace has room for about ${Number((share * 100).toPrecision(2))}% of the pods, and for failed ones`,
  ];
  return {
    traced: isSent,
    collector: isSent ? collectorOf(tracing, workload, installation) : undefined,
    sidecar: reason === 'injected',
    reason,
    ...((reason === 'namespace-not-traced' && exception) || REASONS[reason]),
    settings: tracing.isTraced ? settingsOf(tracing, workload, surroundings.namespaceLabels, settings) : [],
    warnings: warnings.filter((warning) => typeof warning === 'string'),
    patch: plan ? buildPatch(pod, plan) : [],
  };
}
