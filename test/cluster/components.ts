// The cluster's long-running programs. These functions work only inside the cluster.
import { spawn } from 'node:child_process';
import { existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { api } from '../support/api.ts';
import { until } from '../support/until.ts';
import { oomScore } from './configuration.ts';
import { NODE_IP, SERVICE_RANGE, STATE, statePath } from './layout.ts';

const CONTROLLER = ['--kubeconfig=kubeconfig', '--leader-elect=false', '--secure-port=0'];
const FAST_CLIENT = ['--kube-api-qps=500', '--kube-api-burst=1000'];

const commands = () => ({
  etcd: ['etcd', '--data-dir=etcd', '--unsafe-no-fsync', '--heartbeat-interval=50', '--election-timeout=250'],
  containerd: ['containerd', '--config=containerd.toml'],
  'api-server': [
    'kube-apiserver',
    '--etcd-servers=http://127.0.0.1:2379',
    `--advertise-address=${NODE_IP}`,
    `--service-cluster-ip-range=${SERVICE_RANGE}`,
    '--tls-cert-file=api.crt',
    '--tls-private-key-file=api.key',
    '--token-auth-file=tokens.csv',
    '--authorization-mode=RBAC',
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-account-key-file=accounts.key',
    '--service-account-signing-key-file=accounts.key',
    '--kubelet-preferred-address-types=InternalIP',
    // Streamed lists need progress reports that etcd 3.4.16 does not give.
    '--feature-gates=WatchList=false',
  ],
  'controller-manager': [
    'kube-controller-manager',
    ...CONTROLLER,
    ...FAST_CLIENT,
    '--root-ca-file=api.crt',
    '--service-account-private-key-file=accounts.key',
    '--use-service-account-credentials',
    '--flex-volume-plugin-dir=/run/volume-plugins',
  ],
  scheduler: ['kube-scheduler', ...CONTROLLER, ...FAST_CLIENT],
  kubelet: ['kubelet', '--kubeconfig=kubeconfig', '--config=kubelet.json', `--node-ip=${NODE_IP}`],
  proxy: [
    'kube-proxy',
    '--kubeconfig=kubeconfig',
    '--iptables-min-sync-period=0s',
    `--oom-score-adj=${oomScore()}`,
    // Zero leaves the host's connection tracking as it is.
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
  ],
  dns: [process.execPath, join(import.meta.dirname, 'dns.ts')],
  collector: [process.execPath, join(import.meta.dirname, 'collector.ts')],
});

export function startComponent(name) {
  if (existsSync(statePath('pids', name))) return;
  const [program, ...args] = commands()[name];
  const log = openSync(statePath('log', name), 'a');
  const child = spawn(program, args, { cwd: STATE, detached: true, stdio: ['ignore', log, log] });
  writeFileSync(statePath('pids', name), String(child.pid));
  child.unref();
}

export async function killComponent(name) {
  if (process.env.INSIDE_CLUSTER !== STATE) throw new Error(`the process ID of ${name} holds only inside the cluster`);
  const pid = Number(readFileSync(statePath('pids', name), 'utf8'));
  process.kill(pid, 'SIGKILL');
  await until(`${name} to exit`, () => !existsSync(`/proc/${pid}`), { interval: 20 });
  rmSync(statePath('pids', name));
}

/** After the API server was away, these would back off for up to a minute. */
export async function restartWatchers() {
  for (const name of ['controller-manager', 'scheduler', 'proxy']) {
    await killComponent(name);
    startComponent(name);
  }
}

/** When this process has killed the API server. */
export const apiServerKills = [];

export async function killApiServer() {
  await killComponent('api-server');
  apiServerKills.push(Date.now());
}

/** Starts the API server unless it runs already, and waits until it is ready. */
export async function startApiServer() {
  startComponent('api-server');
  await until('the API server', () => api.request('GET', '/readyz'), { interval: 100 });
}
