// A container's private memory and CPU time, from its cgroup.
import { existsSync, globSync, readFileSync } from 'node:fs';
import { containerIdOf } from '../support/jobs.ts';

const isVersion2 = existsSync('/sys/fs/cgroup/cgroup.controllers');
const numberIn = (file, pattern) => Number(pattern.exec(readFileSync(file, 'utf8'))[1]);

export function usageOf(status) {
  const id = containerIdOf(status);
  const find = (file) => globSync([`/sys/fs/cgroup/*/${id}/${file}`, `/sys/fs/cgroup/*/*/${id}/${file}`])[0];
  const [memory, cpu] = ['memory.stat', isVersion2 ? 'cpu.stat' : 'cpuacct.usage'].map(find);
  return {
    bytes: () => numberIn(memory, /^(?:rss|anon) (\d+)/m),
    cpuMs: () => (isVersion2 ? numberIn(cpu, /usage_usec (\d+)/) / 1e3 : numberIn(cpu, /(\d+)/) / 1e6),
  };
}
