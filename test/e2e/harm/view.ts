// All that a workload can see of its pod, as text that is the same for two pods that were treated alike.
import { api, ended, endingOf, podsOf } from '../../support/index.ts';

export const VOLUMES = '/volumes';

/** Prints the view, and then fills the termination message. `$MESSAGE` is that file's path. */
export const LOOK = `
say() { name=$1; shift; "$@" 2>&1 | sed "s|^|$name: |"; }
say user id
say status grep -E '^(Umask|Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp:|Cpus_allowed_list)' /proc/self/status
say limit cat /proc/self/limits /proc/self/oom_score_adj
for file in memory.max cpu.max cpu.weight memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us cpu/cpu.shares; do
  say "cgroup $file" cat /sys/fs/cgroup/$file
done
env | sort | say env cat
say host cat /proc/sys/kernel/hostname /etc/hosts /etc/resolv.conf /proc/sys/net/ipv4/ip_unprivileged_port_start
say folder pwd
awk '$2 ~ "^/(volumes|var/run|run|dev/shm|dev/term|etc|tmp|$)" { print $2, $3, substr($4, 1, 2) }' /proc/mounts | sort | say mount cat
awk '$3 == "tmpfs" && $2 ~ "^/(volumes|dev/shm)" && $4 ~ /^rw/ { print $2 }' /proc/mounts | sort |
  while read -r path; do df -k "$path" | awk 'NR == 2 { print "size:", $6, $2 }'; done
find ${VOLUMES} /var/run/secrets "$MESSAGE" -name '..*' -prune -o -print 2>&1 | sort | while read -r path; do
  say file stat -L -c '%n %u:%g %a %F' "$path"
  if [ -f "$path" ] && ! head -c1 "$path" >/dev/null 2>&1; then echo "unreadable: $path"; fi
done
[ -n "$ON_HOST" ] || {
  ps -o comm | grep -vxF "$(busybox --list)" | grep -v '^runc\\|^exe$' | sort -u | say process cat
  awk '$4 == "0A" { print "listening:", $2 }' /proc/net/tcp
}
yes x | tr -d '\\n' | head -c 4096 >"$MESSAGE"
`;

// The pod's line in /etc/hosts. An older kubelet drops the address from the status of a pod that has ended.
const OWN_ADDRESS = /^(\S+ host: )10\.[\d.]+/;

async function linesOf(pod, { name, state, restartCount }) {
  const { exitCode, reason, message = '' } = state.terminated ?? {};
  const ending = `exit: ${exitCode} ${reason}, ${restartCount} restarts, a message of ${message.length} bytes`;
  const path = `/api/v1/namespaces/${pod.metadata.namespace}/pods/${pod.metadata.name}/log?container=${name}`;
  const log = reason === 'Completed' || reason === 'Error' ? await api.request('GET', path) : message;
  return [ending, ...log.trim().split(/\r?\n/)].map((line) => `${name} ${line}`);
}

/** Waits for the Job's end. What differs between any two pods, such as a name or an address, is replaced. */
export async function viewOf(job) {
  const ending = endingOf(await ended(job, { timeout: 200_000, interval: 1000 }));
  const pods = await podsOf(job);
  const [pod] = pods;
  const { initContainerStatuses = [], containerStatuses, phase, qosClass } = pod.status;
  const workload = [...initContainerStatuses, ...containerStatuses].filter(({ name }) => name !== 'jobtracer');
  const lines = (await Promise.all(workload.map((status) => linesOf(pod, status)))).flat();
  const general = (line) =>
    line
      .replaceAll(pod.metadata.name, 'POD')
      .replaceAll(pod.metadata.namespace, 'NAMESPACE')
      .replace(OWN_ADDRESS, '$1IP');
  return {
    pod,
    lines: [`${ending.type} ${ending.reason}, ${pods.length} pods, ${phase}, ${qosClass}`, ...lines.map(general)],
  };
}

/** The lines that only one view has, but for the variable that jobtracer is documented to add. */
export function differences(traced, untraced) {
  const [ours, theirs] = [traced, untraced].map(({ lines }) => new Set(lines));
  const added = [...ours.difference(theirs)].filter((line) => !/^\S+ env: TRACEPARENT=00-/.test(line));
  return [...added.map((line) => `+ ${line}`), ...[...theirs.difference(ours)].map((line) => `- ${line}`)];
}
