// The share of the machine that this process may use, which a container or systemd may limit.
import { readFileSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';

/** Empty where the file is absent, as all of these are outside Linux. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}

/** Each CPU quota on this process, as "quota period". One that is not set has "max" or -1. */
function cpuQuotas(): string[] {
  const v1 = '/sys/fs/cgroup/cpu/cpu.cfs';
  const group = (/^0::(.*)/m.exec(read('/proc/self/cgroup'))?.[1] ?? '').split('/');
  // In cgroup v2, the quota of each ancestor applies too.
  const v2 = group.map((_, i) => read(`/sys/fs/cgroup${group.slice(0, i + 1).join('/')}/cpu.max`));
  return [`${read(`${v1}_quota_us`)} ${read(`${v1}_period_us`)}`, ...v2];
}

/** Node 20's `availableParallelism` counts the cores, and ignores a quota. */
export function usableCores(): number {
  const allowed = cpuQuotas()
    .map((text) => text.split(' ').map(Number))
    .map(([quota, period]) => quota / period)
    .filter((cores) => cores > 0);
  return Math.max(1, Math.floor(Math.min(availableParallelism(), ...allowed)));
}

export function usableMemoryBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}
