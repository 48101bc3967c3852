/** What users write on namespaces, Jobs and pod templates. */
export const ENABLED_LABEL = 'tracepusher/enabled';
export const IGNORE = 'tracepusher/ignore';
export const COLLECTOR = 'tracepusher/collector';
export const TRACEPARENT = 'tracepusher/traceparent';
export const NAME = 'tracepusher/name';
export const EXPECTED_DURATION = 'tracepusher/expected-duration';
export const RESOURCE_PREFIX = 'resource.opentelemetry.io/';

/** What jobtracer writes on Jobs and pods. */
export const TRACED_LABEL = 'tracepusher/traced';
export const TRACE_ID = 'tracepusher/trace-id';
export const SPAN_ID = 'tracepusher/span-id';
export const POD_SPAN_ID = 'tracepusher/pod-span-id';
export const SIDECAR = 'tracepusher/sidecar';
export const CONTEXT = 'tracepusher/context';
export const SENT = 'tracepusher/sent';

/** What Kubernetes writes. */
export const JOB_NAME_LABEL = 'batch.kubernetes.io/job-name';
export const COMPLETION_INDEX = 'batch.kubernetes.io/job-completion-index';
export const SCHEDULED_TIME = 'batch.kubernetes.io/cronjob-scheduled-timestamp';
export const INSTANTIATE = 'cronjob.kubernetes.io/instantiate';

export const SIDECAR_NAME = 'jobtracer';

/** The sidecar's environment, filled by the downward API. */
export const SIDECAR_ENV = {
  podName: 'JOBTRACER_POD_NAME',
  podUid: 'JOBTRACER_POD_UID',
  traceId: 'JOBTRACER_TRACE_ID',
  podSpanId: 'JOBTRACER_POD_SPAN_ID',
  context: 'JOBTRACER_CONTEXT',
} as const;

export const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';
export const TERMINATION_MESSAGE_PATH = '/dev/termination-log';
