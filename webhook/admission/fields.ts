// The verdict on every field of a pod, a container and a volume, under the names of the API's own types.
// A field that is not listed keeps the sidecar out. A verdict that is not `within` covers all that the field holds.
import { SIDECAR_NAME } from '../../lib/kube/names.ts';
import type { Resources } from '../../lib/kube/objects.ts';
import type * as wire from '../../lib/kube/wire.ts';
import * as placement from './placement.ts';
import { firstOf, type NoSidecarReason } from './reasons.ts';
import * as risks from './risks.ts';

/** The field acts on the workload in the same way, with or without another container. */
const HARMLESS = 'harmless';
/** The field is harmless because `sidecar.ts` gives the sidecar the workload's value. */
const MIRRORED = 'mirrored';

type Rule<Value> = (value: Value, pod: risks.Candidate) => NoSidecarReason | undefined;
type Verdict<Value> = typeof HARMLESS | typeof MIRRORED | Rule<Value>;
type Verdicts<Type> = { [Name in keyof Type]?: Verdict<NonNullable<Type[Name]>> } & Record<string, Verdict<never>>;

const harmless = (names: string) => Object.fromEntries(names.split(/\s+/).map((name) => [name, HARMLESS] as const));

const leaveOut =
  <Value>(reason: NoSidecarReason, applies: (value: Value, pod: risks.Candidate) => unknown = Boolean): Rule<Value> =>
  (value, pod) =>
    applies(value, pod) ? reason : undefined;

const all =
  <Value>(...rules: Rule<Value>[]): Rule<Value> =>
  (value, pod) => {
    let reason: NoSidecarReason | undefined;
    for (const rule of rules) reason = firstOf(reason, rule(value, pod));
    return reason;
  };

/** The fields of the value, or of each item in it, have verdicts of their own. */
const within =
  (type: string): Rule<object> =>
  (value, pod) =>
    Array.isArray(value) ? judgeEach(type, value, pod) : judge(type, value, pod);

const profile = leaveOut<wire.Profile>('local-profile', ({ type }) => type === 'Localhost');
const windowsOptions = leaveOut<wire.WindowsOptions>('windows', ({ hostProcess }) => hostProcess);

const PodSpec: Verdicts<wire.WirePodSpec> = {
  ...harmless(`dnsConfig dnsPolicy enableServiceLinks hostAliases hostIPC hostNetwork hostUsers hostname
    hostnameOverride imagePullSecrets preemptionPolicy priority priorityClassName readinessGates resourceClaims
    schedulerName schedulingGates schedulingGroup workloadRef evictionResponders setHostnameAsFQDN subdomain
    topologySpreadConstraints`),
  // No pod can be created with it.
  ephemeralContainers: HARMLESS,
  // Each pod has `containers`, so the rules about the whole workload are listed here, init containers included.
  containers: all(
    (_, pod) => judgeEach('Container', pod.workload, pod),
    leaveOut('old-kubelet', (_, pod) => placement.mayMeetOldKubelet(pod)),
    leaveOut('guaranteed', (_, pod) => pod.workload.every(risks.isGuaranteed)),
    leaveOut('termination-messages', (_, pod) => risks.fillsMessageSpace(pod)),
    leaveOut('no-token', (_, pod) => !risks.mountsToken(pod)),
    leaveOut('root-user', (_, pod) => risks.hasRootOnlyToken(pod)),
  ),
  // `containers` judges these too.
  initContainers: HARMLESS,
  // The API server has turned these into a token volume, or none, before admission. `no-token` reads that.
  ...harmless('automountServiceAccountToken serviceAccount serviceAccountName'),
  activeDeadlineSeconds: leaveOut('short-deadline', (seconds) => seconds < risks.SHORTEST_DEADLINE_SECONDS),
  affinity: placement.byAffinity,
  hostPID: leaveOut('shared-processes'),
  nodeName: leaveOut('virtual-node', (name, { unfitNodes }) => placement.isAmong(unfitNodes.virtual, name)),
  nodeSelector: placement.bySelector,
  os: leaveOut('windows', ({ name }) => name === 'windows'),
  overhead: leaveOut('runtime-class'),
  resources: ({ limits, requests }) => {
    if (risks.isPositive(limits?.memory)) return 'pod-memory-limit';
    return Object.keys({ ...limits, ...requests }).length > 0 ? 'pod-resources' : undefined;
  },
  restartPolicy: leaveOut(
    'backoff-limit',
    (policy, { job }) => policy === 'OnFailure' && risks.hasLowBackoffLimit(job),
  ),
  runtimeClassName: leaveOut('runtime-class'),
  securityContext: within('PodSecurityContext'),
  shareProcessNamespace: leaveOut('shared-processes'),
  terminationGracePeriodSeconds: leaveOut('short-grace-period', (seconds) => seconds < risks.SHORTEST_GRACE_SECONDS),
  tolerations: leaveOut('virtual-node', placement.toleratesVirtualNode),
  volumes: all(
    within('Volume'),
    leaveOut('sub-path', risks.mountsPartOfRewrittenVolume),
    leaveOut('name-clash', (_, pod) => risks.hasOwnTokenVolume(pod)),
  ),
};

const PodSecurityContext: Verdicts<wire.PodSecurityContext> = {
  ...harmless(`fsGroup fsGroupChangePolicy runAsGroup runAsNonRoot seLinuxChangePolicy supplementalGroups
    supplementalGroupsPolicy sysctls`),
  runAsUser: MIRRORED,
  appArmorProfile: profile,
  seccompProfile: profile,
  // The sidecar inherits the type, and only the runtimes' own two are known to let it run.
  seLinuxOptions: leaveOut('local-profile', ({ type }) => type && type !== 'container_t' && type !== 'spc_t'),
  windowsOptions,
};

const Container: Verdicts<wire.WireContainer> = {
  ...harmless(`envFrom image imagePullPolicy ports resizePolicy restartPolicy stdin stdinOnce terminationMessagePath
    terminationMessagePolicy tty volumeDevices workingDir`),
  // `secrets.ts` searches these for credentials.
  ...harmless('args command env lifecycle livenessProbe readinessProbe startupProbe'),
  name: leaveOut('name-clash', (name) => name === SIDECAR_NAME),
  resources: within('ResourceRequirements'),
  restartPolicyRules: leaveOut('restart-rules', (rules) => rules.some(({ action }) => action !== 'Restart')),
  securityContext: within('SecurityContext'),
  volumeMounts: within('VolumeMount'),
};

const SecurityContext: Verdicts<wire.SecurityContext> = {
  ...harmless(`allowPrivilegeEscalation capabilities privileged procMount readOnlyRootFilesystem runAsGroup
    runAsNonRoot seLinuxOptions`),
  runAsUser: MIRRORED,
  appArmorProfile: profile,
  seccompProfile: profile,
  windowsOptions,
};

const ResourceRequirements: Verdicts<Resources> = {
  ...harmless('claims requests'),
  limits: leaveOut('storage-limit', (limits) => limits['ephemeral-storage'] !== undefined),
};

const Volume: Verdicts<wire.Volume> = {
  ...harmless(`name awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI ephemeral fc
    flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs persistentVolumeClaim
    photonPersistentDisk portworxVolume quobyte rbd scaleIO secret storageos vsphereVolume`),
  emptyDir: all(
    within('EmptyDirVolumeSource'),
    leaveOut('memory-volume', risks.isSizedByPodLimit),
    leaveOut('storage-limit', ({ medium, sizeLimit }) => !medium && risks.isPositive(sizeLimit)),
  ),
  projected: within('ProjectedVolumeSource'),
};

export const VERDICTS: Record<string, Record<string, Verdict<never>>> = {
  PodSpec,
  PodSecurityContext,
  Container,
  SecurityContext,
  ResourceRequirements,
  // `PodSpec.volumes` judges a subpath together with its volume.
  VolumeMount: harmless(
    'bindMountOptions mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr',
  ),
  Volume,
  // `Volume.emptyDir` judges the medium and the size together.
  EmptyDirVolumeSource: harmless('medium mode sizeLimit'),
  ProjectedVolumeSource: { ...harmless('defaultMode defaultUser'), sources: within('VolumeProjection') },
  VolumeProjection: {
    ...harmless('configMap downwardAPI secret'),
    // The kubelet gives these files to the containers' user, if all containers name the same one.
    clusterTrustBundle: MIRRORED,
    podCertificate: MIRRORED,
    serviceAccountToken: MIRRORED,
  },
};

const TABLES = new Map(Object.entries(VERDICTS).map(([type, table]) => [type, new Map(Object.entries(table))]));

function judge(type: string, object: object, pod: risks.Candidate): NoSidecarReason | undefined {
  const table = TABLES.get(type);
  let reason: NoSidecarReason | undefined;
  for (const name in object) {
    const verdict = table?.get(name);
    if (typeof verdict === 'string') continue;
    const value = object[name as keyof object];
    if (value !== undefined && value !== null)
      reason = firstOf(reason, verdict ? verdict(value, pod) : 'unknown-field');
  }
  return reason;
}

function judgeEach(type: string, objects: object[], pod: risks.Candidate): NoSidecarReason | undefined {
  let reason: NoSidecarReason | undefined;
  for (const object of objects) reason = firstOf(reason, judge(type, object, pod));
  return reason;
}

/** The first reason, in the order of `reasons.ts`, that any of the pod's fields gives. */
export const reasonInFields = (pod: risks.Candidate): NoSidecarReason | undefined => judge('PodSpec', pod.spec, pod);

/** The same for the security context of one container. */
export const reasonInSecurity = (context: wire.SecurityContext, pod: risks.Candidate): NoSidecarReason | undefined =>
  judge('SecurityContext', context, pod);
