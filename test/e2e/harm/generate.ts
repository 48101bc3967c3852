// Jobs drawn at random over the fields of a pod, a container and a volume that this node can run.
import { random } from '../../chaos/random.ts';
import { container, job, NODE_NAME, untilStopped } from '../../support/index.ts';
import { core } from './outcome.ts';
import { LOOK, VOLUMES } from './view.ts';

/** The objects that the Jobs refer to. */
export const FIXTURES = [
  core('ConfigMap', 'settings', { data: { colour: 'blue' } }),
  core('Secret', 'vault', { stringData: { word: 'open' } }),
  core('ServiceAccount', 'worker'),
  core('ServiceAccount', 'tokenless', { automountServiceAccountToken: false }),
];

/** A container that prints its view and then runs `script`. */
export function looking(name, fields = {}, script = '') {
  const message = { name: 'MESSAGE', value: fields.terminationMessagePath ?? '/dev/termination-log' };
  return container(name, LOOK + script, { ...fields, env: [message, ...(fields.env ?? [])] });
}

// Each table gives a field's chance of being set, and its values. Those that keep the sidecar out are the rarer.
const [OFTEN, SOMETIMES, RARELY] = [0.4, 0.15, 0.03];
const USERS = [0, 1000, 1000, 1000, 1000680000];
const SECCOMP = [{ type: 'RuntimeDefault' }, { type: 'Unconfined' }];
const PROBE = { exec: { command: ['true'] }, periodSeconds: 60, timeoutSeconds: 60 };
const LINUX = { key: 'kubernetes.io/os', operator: 'In', values: ['linux'] };
const NAME = { fieldRef: { fieldPath: 'metadata.name' } };

const POD = {
  activeDeadlineSeconds: [SOMETIMES, [280, 600, 3600]],
  affinity: [
    SOMETIMES,
    [
      {
        nodeAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [LINUX] }] },
        },
      },
    ],
  ],
  automountServiceAccountToken: [SOMETIMES, [true, true, false]],
  dnsConfig: [SOMETIMES, [{ options: [{ name: 'ndots', value: '1' }] }]],
  dnsPolicy: [SOMETIMES, ['Default', 'ClusterFirstWithHostNet']],
  enableServiceLinks: [SOMETIMES, [false]],
  hostAliases: [SOMETIMES, [[{ ip: '192.0.2.1', hostnames: ['alias'] }]]],
  hostIPC: [RARELY, [true]],
  hostNetwork: [RARELY, [true]],
  hostPID: [RARELY, [true]],
  hostname: [SOMETIMES, ['named']],
  imagePullSecrets: [RARELY, [[{ name: 'absent' }]]],
  nodeName: [SOMETIMES, [NODE_NAME]],
  nodeSelector: [SOMETIMES, [{ 'kubernetes.io/os': 'linux' }]],
  os: [SOMETIMES, [{ name: 'linux' }]],
  readinessGates: [RARELY, [[{ conditionType: 'example.com/ready' }]]],
  restartPolicy: [SOMETIMES, ['OnFailure']],
  serviceAccountName: [SOMETIMES, ['worker', 'worker', 'tokenless']],
  setHostnameAsFQDN: [RARELY, [true]],
  shareProcessNamespace: [RARELY, [true]],
  subdomain: [SOMETIMES, ['sub']],
  terminationGracePeriodSeconds: [SOMETIMES, [10, 60]],
  tolerations: [SOMETIMES, [[{ key: 'example.com/batch', operator: 'Exists' }]]],
  topologySpreadConstraints: [
    RARELY,
    [[{ maxSkew: 1, topologyKey: 'kubernetes.io/hostname', whenUnsatisfiable: 'ScheduleAnyway' }]],
  ],
};

const POD_SECURITY = {
  fsGroup: [SOMETIMES, [0, 2000]],
  fsGroupChangePolicy: [SOMETIMES, ['OnRootMismatch']],
  runAsUser: [OFTEN, USERS],
  seccompProfile: [SOMETIMES, SECCOMP],
  supplementalGroups: [SOMETIMES, [[4000, 4001]]],
  sysctls: [SOMETIMES, [[{ name: 'net.ipv4.ip_unprivileged_port_start', value: '80' }]]],
};

const CONTAINER = {
  args: [SOMETIMES, [['first', '--second']]],
  env: [
    OFTEN,
    [
      [{ name: 'NAME', valueFrom: NAME }],
      [{ name: 'TRACEPARENT', value: 'my-own' }],
      ['limits.memory', 'requests.cpu'].map((resource, i) => ({
        name: `HAS_${i}`,
        valueFrom: { resourceFieldRef: { resource } },
      })),
    ],
  ],
  envFrom: [SOMETIMES, [[{ configMapRef: { name: 'settings' } }], [{ secretRef: { name: 'vault' } }]]],
  imagePullPolicy: [SOMETIMES, ['Never']],
  resources: [
    0.6,
    [
      { requests: { cpu: '10m', memory: '16Mi' } },
      { requests: { 'ephemeral-storage': '1Mi' } },
      { limits: { memory: '64Mi' } },
      { limits: { memory: '96Mi' }, requests: { memory: '32Mi' } },
      { limits: { cpu: '1', memory: '64Mi' }, requests: { cpu: '10m' } },
      { limits: { cpu: '100m', memory: '64Mi' } },
      { limits: { cpu: '1' }, requests: { cpu: '10m' } },
      { limits: { cpu: '1', memory: '64Mi' }, requests: { cpu: '10m', memory: '16Mi' } },
      { requests: { cpu: '10m' } },
      { limits: { 'ephemeral-storage': '1Gi' } },
    ],
  ],
  stdin: [RARELY, [true]],
  terminationMessagePath: [SOMETIMES, ['/tmp/result']],
  terminationMessagePolicy: [SOMETIMES, ['FallbackToLogsOnError']],
  tty: [RARELY, [true]],
  workingDir: [SOMETIMES, ['/tmp']],
};

const LONG_RUNNING = {
  livenessProbe: [RARELY, [{ ...PROBE, initialDelaySeconds: 60 }]],
  lifecycle: [SOMETIMES, [{ preStop: { exec: { command: ['true'] } } }]],
  readinessProbe: [RARELY, [{ ...PROBE, initialDelaySeconds: 60 }]],
  ports: [SOMETIMES, [[{ containerPort: 8080 }]]],
};

const SECURITY = {
  allowPrivilegeEscalation: [SOMETIMES, [false]],
  capabilities: [SOMETIMES, [{ drop: ['ALL'] }, { add: ['NET_ADMIN'] }]],
  readOnlyRootFilesystem: [SOMETIMES, [true]],
  runAsUser: [OFTEN, USERS],
  seccompProfile: [SOMETIMES, SECCOMP],
};

const TOKEN = { serviceAccountToken: { path: 'token', audience: 'example' } };
const ITEMS = [{ path: 'name', ...NAME }];
const SOURCES = [
  { emptyDir: {} },
  { emptyDir: { sizeLimit: '1Gi' } },
  { emptyDir: { medium: 'Memory' } },
  { emptyDir: { medium: 'Memory', sizeLimit: '8Mi' } },
  { emptyDir: { medium: 'Memory', sizeLimit: '80Mi' } },
  { configMap: { name: 'settings', defaultMode: 0o400 } },
  { secret: { secretName: 'vault', defaultMode: 0o440 } },
  { downwardAPI: { items: ITEMS, defaultMode: 0o400 } },
  { projected: { sources: [TOKEN], defaultMode: 0o400 } },
  { projected: { sources: [TOKEN, { secret: { name: 'vault' } }, { downwardAPI: { items: ITEMS } }] } },
  { projected: { sources: [{ configMap: { name: 'settings' } }], defaultMode: 0o400 } },
  { hostPath: { path: '/etc/passwd', type: 'File' } },
];

export function generateJob(seed, index) {
  const choose = random(`${seed} pod ${index}`);
  const draw = (table) =>
    Object.fromEntries(
      Object.entries(table).flatMap(([name, [chance, values]]) =>
        choose.chance(chance) ? [[name, choose.pick(values)]] : [],
      ),
    );
  const some = (counts, make) => Array.from({ length: choose.pick(counts) }, (_, place) => make(place));

  /** A group needs a user, and `runAsNonRoot` would stop the image's root. */
  function security(table, mayForbidRoot) {
    const context = draw(table);
    if (context.runAsUser !== undefined && choose.chance(OFTEN)) context.runAsGroup = 3000;
    if (context.runAsUser && mayForbidRoot && choose.chance(OFTEN)) context.runAsNonRoot = true;
    return context;
  }

  const pod = { ...draw(POD), securityContext: security(POD_SECURITY, false) };
  // The API server refuses these together.
  if (pod.hostPID) delete pod.shareProcessNamespace;
  if (pod.hostNetwork) delete pod.securityContext.sysctls;
  pod.volumes = some([0, 1, 2, 3], (place) => ({ name: `v${place}`, ...choose.pick(SOURCES) }));

  function member(name, extra = {}, script = '') {
    const fields = { ...draw(CONTAINER), securityContext: security(SECURITY, true), ...extra };
    fields.volumeMounts = pod.volumes
      .filter(() => choose.chance(0.8))
      .map(({ name, hostPath, emptyDir, projected }) => ({
        name,
        subPath: (emptyDir || projected?.sources[0] === TOKEN) && choose.chance(SOMETIMES) ? 'token' : undefined,
        mountPath: `${VOLUMES}/${name}`,
        readOnly: !!hostPath || choose.chance(SOMETIMES),
      }));
    // The host's processes and ports change all the time.
    if (pod.hostPID || pod.hostNetwork) fields.env = [...(fields.env ?? []), { name: 'ON_HOST', value: 'yes' }];
    return looking(name, fields, script);
  }

  const hasLooked = {
    exec: { command: ['sh', '-c', 'test -s "$MESSAGE"'] },
    periodSeconds: 1,
    timeoutSeconds: 60,
    failureThreshold: 200,
  };
  const initContainers = some([0, 0, 0, 1], (place) =>
    choose.chance(0.5)
      ? member(`init-${place}`)
      : member(
          choose.pick(['helper', 'istio-proxy']),
          { restartPolicy: 'Always', startupProbe: hasLooked },
          untilStopped(0),
        ),
  );
  const mayFail = pod.restartPolicy !== 'OnFailure';
  const containers = some([1, 1, 1, 2], (place) =>
    member(
      `main-${place}`,
      pod.hostNetwork ? {} : draw(LONG_RUNNING),
      mayFail && choose.chance(SOMETIMES) ? 'exit 3' : '',
    ),
  );
  return job(`drawn-${index}`, { initContainers, containers, pod, spec: { backoffLimit: mayFail ? 0 : 6 } });
}
