// Starts, enters and stops the namespaces that a cluster lives in.
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../support/run.ts';
import { until } from '../support/until.ts';
import { createCgroups, removeCgroup } from './cgroups.ts';
import { writeConfiguration } from './configuration.ts';
import { STATE, statePath, TOOLS } from './layout.ts';

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;
const readIfThere = (path) => (existsSync(path) ? readFileSync(path, 'utf8') : '');

const ENVIRONMENT = {
  KUBECONFIG: statePath('kubeconfig'),
  KUBECACHEDIR: statePath('kubectl-cache'),
  CLUSTER_DIR: STATE,
  INSIDE_CLUSTER: STATE,
};

/** Why no cluster can run here, if none can. */
export function obstacle() {
  if (process.platform !== 'linux') return 'the local cluster needs Linux';
  if (process.getuid() !== 0) return 'the local cluster needs root';
}

export function requireClusterHost() {
  if (!obstacle()) return;
  console.error(`Cannot go on: ${obstacle()}, because it runs a real kubelet.
Run this as root on Debian or Ubuntu; a virtual machine will do.
Without that, \`make test\` runs the unit tests, and the README shows how to install jobtracer in a cluster of yours.`);
  process.exit(1);
}

/** The process ID is trusted only while that process still names this state folder. */
function initPid() {
  const pid = Number(readIfThere(statePath('init.pid')));
  return readIfThere(`/proc/${pid}/cmdline`).split('\0').includes(STATE) ? pid : undefined;
}

export const isRunning = () => initPid() !== undefined && existsSync(statePath('ready'));

export const inside = ([program, ...args], options?) =>
  process.env.INSIDE_CLUSTER === STATE
    ? run(program, args, options)
    : run(statePath('in'), [program, ...args], options);

function writeEntrance(pid) {
  const variables = Object.entries(ENVIRONMENT).map(([name, value]) => `${name}=${quote(value)}`);
  const script = `#!/bin/sh
grep -qszxF ${quote(STATE)} /proc/${pid}/cmdline || { echo 'The cluster is not running: make up' >&2; exit 1; }
export ${variables.join(' ')} PATH=${quote(join(TOOLS, 'bin'))}:"$PATH"
exec nsenter --target ${pid} --net --mount --pid --uts --wdns="$PWD" "$@"
`;
  writeFileSync(statePath('in'), script, { mode: 0o755 });
}

function spawnInit(cgroups) {
  // Only what is inside the PID namespace joins the cgroups, so killing its first process empties them.
  const joins = cgroups.map((group) => `echo 0 > ${quote(join(group, 'cgroup.procs'))}`);
  const script = [...joins, 'exec unshare --cgroup catatonit -- "$@"'].join(' && ');
  const boot = [process.execPath, join(import.meta.dirname, 'boot.ts'), STATE];
  const log = openSync(statePath('log/boot'), 'a');
  const namespaces = ['--net', '--mount', '--uts', '--pid', '--fork', '--kill-child', '--mount-proc'];
  return spawn('unshare', [...namespaces, 'sh', '-c', script, 'sh', ...boot], {
    detached: true,
    stdio: ['ignore', log, log],
    env: { ...process.env, ...ENVIRONMENT, PATH: `${join(TOOLS, 'bin')}:${process.env.PATH}` },
  });
}

export async function start() {
  await stop();
  mkdirSync(STATE, { mode: 0o700 });
  const cgroups = createCgroups();
  writeFileSync(statePath('cgroups'), cgroups.join('\n'));
  await writeConfiguration();
  const outer = spawnInit(cgroups);
  outer.unref();
  const hasFailed = () => outer.exitCode !== null || outer.signalCode !== null;
  const child = () => Number(readIfThere(`/proc/${outer.pid}/task/${outer.pid}/children`));
  const pid = await until('the first process', () => hasFailed() || child(), { interval: 10 });
  writeFileSync(statePath('init.pid'), String(pid));
  writeEntrance(pid);
  await until('the cluster', () => hasFailed() || isRunning(), { interval: 50, timeout: 200_000 });
  if (hasFailed()) throw new Error(`the cluster did not start:\n${readIfThere(statePath('log/boot'))}`);
}

export async function stop() {
  if (!existsSync(STATE)) return;
  if (!existsSync(statePath('cgroups'))) throw new Error(`${STATE} is not a cluster's state folder, so it stays`);
  const pid = initPid();
  if (pid) {
    process.kill(pid, 'SIGKILL');
    await until('the cluster to stop', () => !existsSync(`/proc/${pid}`), { interval: 50 });
  }
  for (const group of readFileSync(statePath('cgroups'), 'utf8').split('\n')) {
    await until(`${group} to empty`, () => removeCgroup(group) ?? true, { interval: 50, timeout: 20_000 });
  }
  rmSync(STATE, { recursive: true });
}
