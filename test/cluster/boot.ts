// The first program in the cluster's new namespaces. The cluster ends when it does.
import { writeFileSync } from 'node:fs';
import { api, ref } from '../support/api.ts';
import { isReady } from '../support/jobs.ts';
import { run } from '../support/run.ts';
import { until } from '../support/until.ts';
import { remountCgroups } from './cgroups.ts';
import { startApiServer, startComponent } from './components.ts';
import { NODE_IP, NODE_NAME, SERVICE_RANGE, statePath } from './layout.ts';

// The kubelet insists on these, and they belong to the whole machine. It is shown files that already agree.
const KERNEL_SETTINGS = {
  'vm/overcommit_memory': 1,
  'vm/panic_on_oom': 0,
  'kernel/panic': 10,
  'kernel/panic_on_oops': 1,
  'kernel/keys/root_maxkeys': 1_000_000,
  'kernel/keys/root_maxbytes': 25_000_000,
};

async function createNetwork() {
  writeFileSync('/proc/sys/kernel/hostname', NODE_NAME);
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
  const steps = [
    'link set lo up',
    'link add uplink up type bridge',
    `address add ${NODE_IP}/32 dev uplink`,
    `route add ${SERVICE_RANGE} dev uplink`,
  ];
  await run('ip', ['-batch', '-'], { input: steps.join('\n') });
}

async function shieldHost() {
  const bind = (source, target) => run('mount', ['--bind', source, target]);
  await run('mount', ['--make-rshared', '/']);
  await run('mount', ['-t', 'tmpfs', 'tmpfs', '/run']);
  await run('mount', ['-t', 'tmpfs', 'tmpfs', '/var/log']);
  await bind(statePath('var-lib'), '/var/lib');
  // Under systemd this is a link into /run, which is now empty.
  const resolvConf = await run('realpath', ['--canonicalize-missing', '/etc/resolv.conf']);
  if (resolvConf.startsWith('/run/')) await run('install', ['-D', statePath('resolv.conf'), resolvConf]);
  else await bind(statePath('resolv.conf'), resolvConf);
  for (const [setting, value] of Object.entries(KERNEL_SETTINGS)) {
    const file = `/run/${setting.replaceAll('/', '.')}`;
    writeFileSync(file, `${value}\n`);
    await bind(file, `/proc/sys/${setting}`);
  }
}

async function isNodeUsable() {
  const node = await api.read(ref('v1', 'Node', NODE_NAME));
  return isReady(node) && !node.spec.taints?.length && api.read(ref('v1', 'ServiceAccount', 'default', 'default'));
}

await remountCgroups();
await Promise.all([createNetwork(), shieldHost()]);
for (const name of ['etcd', 'containerd']) startComponent(name);
await startApiServer();
for (const name of ['kubelet', 'controller-manager', 'scheduler', 'proxy', 'dns', 'collector']) startComponent(name);
await until('the node', isNodeUsable, { interval: 100 });
writeFileSync(statePath('ready'), '');
setInterval(() => {}, 2 ** 30);
