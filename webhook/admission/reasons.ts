// The one table of reasons. The codes are stable: they appear on pods, in metrics and in the docs.

export interface Reason {
  why: string;
  remedy: string;
}

const NONE_NEEDED = 'Nothing: the service sends the same spans.';
const OR_ALWAYS = 'Nothing, or accept the risk with `sidecar: Always`.';

/** Why a pod is left exactly as it came. */
export const UNTOUCHED_REASONS = {
  'not-a-job': { why: 'The request does not create a pod of a Job.', remedy: 'Nothing.' },
  'namespace-not-traced': {
    why: 'The namespace has neither the label nor a JobTracer.',
    remedy: 'Label it `tracepusher/enabled=true`, or create a JobTracer in it.',
  },
  ignored: {
    why: 'The Job or its CronJob has `tracepusher/ignore`, or an empty `tracepusher/collector`.',
    remedy: 'Remove the annotation.',
  },
  'pods-ignored': {
    why: 'The pod template has `tracepusher/ignore`, so only the job span is sent.',
    remedy: 'Remove the annotation.',
  },
  'no-collector': {
    why: 'Neither the Job, a JobTracer nor the service names a collector.',
    remedy: "Set `collectorEndpoint`, or label the namespace and set the service's `OTEL_EXPORTER_OTLP_ENDPOINT`.",
  },
  'bad-collector': {
    why: "The collector's address cannot be used.",
    remedy: "Correct it, as the Job's Events or the JobTracer's conditions say. The spans wait until then.",
  },
  'job-not-found': { why: "The pod's Job could not be read in time.", remedy: NONE_NEEDED },
  'annotations-full': {
    why: "The pod's annotations are too near the limit of 256 KiB to take more.",
    remedy: NONE_NEEDED,
  },
  'patch-refused': {
    why: "The cluster refused a pod for jobtracer's annotations, label or `TRACEPARENT`.",
    remedy: 'Allow those in the policy that refused it. The service still sends every span.',
  },
} satisfies Record<string, Reason>;

/** Why a pod gets no sidecar, even under `sidecar: Always`. */
const OBSTACLES = {
  'not-sampled': {
    why: "The Job's `tracepusher/traceparent` is not sampled, so no span is sent.",
    remedy: 'Sample the calling trace.',
  },
  'over-budget': {
    why: 'The Job has more pods than its trace can hold, and this one is shown only if it fails.',
    remedy: 'Raise `JOBTRACER_SPAN_BUDGET`, if your backend takes larger traces.',
  },
  never: { why: 'The JobTracer says `sidecar: Never`.', remedy: NONE_NEEDED },
  'sidecar-refused': {
    why: 'The cluster lately refused a pod in this namespace for its sidecar.',
    remedy: "Allow the sidecar's image in the policy that refused it, or set `sidecar: Never`.",
  },
  'sidecar-failed': {
    why: 'The sidecar lately could not be pulled or run in this namespace.',
    remedy: 'Check `JOBTRACER_SIDECAR_IMAGE` and its pull secrets.',
  },
  'namespace-shed': {
    why: "jobtracer's memory is full and it has shed this namespace, so it could not free a pod that is stuck on the sidecar.",
    remedy: "Delete Jobs or pods that are not needed, or raise jobtracer's memory limit.",
  },
  windows: { why: 'The pod runs on Windows, and the sidecar does not.', remedy: NONE_NEEDED },
  architecture: { why: 'The pod asks for a processor other than amd64 or arm64.', remedy: NONE_NEEDED },
  'virtual-node': {
    why: 'The pod may go to a virtual node, which refuses a native sidecar or never ends it.',
    remedy: NONE_NEEDED,
  },
  'old-kubelet': {
    why: 'The pod may go to a node whose kubelet is older than 1.29, and has no native sidecars.',
    remedy: 'Nothing, or upgrade that node.',
  },
  'name-clash': { why: 'The pod has its own container `jobtracer` or volume `jobtracer-token`.', remedy: NONE_NEEDED },
  credentials: { why: 'The collector needs credentials, and those never go into a pod.', remedy: NONE_NEEDED },
  'local-collector': {
    why: "The service's collector has an address that means something else in each pod.",
    remedy: NONE_NEEDED,
  },
  'large-settings': { why: 'The resource attributes and CA bundle come to more than 32 KiB.', remedy: NONE_NEEDED },
  'secret-in-spec': {
    why: "A literal variable, an argument or an annotation looks like a credential, and the sidecar's grant would show it to other pods.",
    remedy: 'Nothing, or move the value into a Secret.',
  },
} satisfies Record<string, Reason>;

/** Why a pod gets no sidecar under `sidecar: Auto`. */
const RISKS = {
  'resources-rewritten': {
    why: "Another webhook replaced the sidecar's zero resources, as GKE Autopilot does, so the pod would cost more.",
    remedy: OR_ALWAYS,
  },
  'pod-memory-limit': { why: "The sidecar's memory would count toward the pod-level limit.", remedy: OR_ALWAYS },
  'pod-resources': {
    why: "The pod has pod-level `resources`, whose defaults are worked out from its containers'.",
    remedy: OR_ALWAYS,
  },
  guaranteed: { why: 'The pod would lose its Guaranteed class.', remedy: OR_ALWAYS },
  'limit-range': {
    why: 'A LimitRange would refuse the sidecar, give it resources, or pass a pod that it should refuse.',
    remedy: OR_ALWAYS,
  },
  'role-quota': {
    why: "A ResourceQuota counts Roles or RoleBindings, and the sidecar's grant would take a place in it.",
    remedy: OR_ALWAYS,
  },
  'failure-policy': {
    why: "A `podFailurePolicy` rule reads exit codes. It could match the sidecar's, or miss one that is lost at an eviction.",
    remedy: OR_ALWAYS,
  },
  'backoff-limit': {
    why: 'With `restartPolicy: OnFailure`, restarts of the sidecar could use up a `backoffLimit` under 6, or under 3 for each parallel pod.',
    remedy: OR_ALWAYS,
  },
  'short-deadline': {
    why: '`activeDeadlineSeconds` is under 300, or under 60 for each round of pods, and the sidecar takes a few seconds.',
    remedy: OR_ALWAYS,
  },
  'short-grace-period': {
    why: '`terminationGracePeriodSeconds` is under 2, and the sidecar may need one to stop.',
    remedy: OR_ALWAYS,
  },
  'runtime-class': {
    why: "The pod has a `runtimeClassName`. Another runtime may be unable to run the sidecar, or enforce only the pod's total limits, which the sidecar lifts.",
    remedy: OR_ALWAYS,
  },
  'shared-processes': {
    why: "With `shareProcessNamespace` or `hostPID` the workload could see, signal or wait for the sidecar's process.",
    remedy: OR_ALWAYS,
  },
  'termination-messages': {
    why: 'The pod has three or more containers, and one more would shorten their termination messages.',
    remedy: OR_ALWAYS,
  },
  parallelism: {
    why: 'Parallelism is above 100, and each sidecar holds a watch on the API server.',
    remedy: OR_ALWAYS,
  },
  'memory-volume': {
    why: "A Memory `emptyDir` takes its size from the pod's memory limit, which the sidecar would change.",
    remedy: "Nothing, or give it a `sizeLimit` within the first container's memory limit.",
  },
  'sub-path': {
    why: 'A container mounts a `subPath` of a ConfigMap, Secret, downward API or projected volume. Behind a sidecar it fails to start if the kubelet updates that volume first.',
    remedy: 'Nothing, or mount the whole volume.',
  },
  'storage-limit': {
    why: 'An `ephemeral-storage` limit or an `emptyDir` `sizeLimit` can get the pod evicted, and with a sidecar the kubelet then often loses its exit code.',
    remedy: OR_ALWAYS,
  },
  'no-token': {
    why: "The pod mounts no ServiceAccount token. It would hang on the sidecar's if its ServiceAccount were deleted before it starts.",
    remedy: OR_ALWAYS,
  },
  'root-user': {
    why: 'Every container has `runAsUser: 0`, and the kubelet would make their token readable to all for a sidecar that is not root.',
    remedy: OR_ALWAYS,
  },
  'local-profile': {
    why: 'The pod has a `Localhost` seccomp or AppArmor profile, or its own SELinux type, which the sidecar may be given too and not survive.',
    remedy: OR_ALWAYS,
  },
  'restart-rules': {
    why: "A container's `restartPolicyRules` would restart the sidecar too.",
    remedy: OR_ALWAYS,
  },
  'unknown-field': {
    why: 'The pod sets a field that this release of jobtracer does not know.',
    remedy: 'Nothing, or upgrade jobtracer.',
  },
} satisfies Record<string, Reason>;

/** Why a pod gets its IDs, but no sidecar. */
export const NO_SIDECAR_REASONS = { ...OBSTACLES, ...RISKS };

export type UntouchedReason = keyof typeof UNTOUCHED_REASONS;
export type NoSidecarReason = keyof typeof NO_SIDECAR_REASONS;

const PLACES = new Map(Object.keys(NO_SIDECAR_REASONS).map((reason, place) => [reason, place]));

export const isNoSidecarReason = (text: string | undefined): text is NoSidecarReason => PLACES.has(text ?? '');

export const isObstacle = (reason: NoSidecarReason): boolean => reason in OBSTACLES;

/** The one that stands higher in the table, so that the order of a pod's fields never decides. */
export const firstOf = (a: NoSidecarReason | undefined, b: NoSidecarReason | undefined): NoSidecarReason | undefined =>
  a && b && Number(PLACES.get(b)) < Number(PLACES.get(a)) ? b : (a ?? b);
