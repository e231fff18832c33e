import { defaultThreads, native } from '../addon/native';
import { count, fields } from '../base/check';
import { invalid } from '../base/errors';
import { Device } from './device';

export type DeviceName = 'auto' | 'cpu' | 'cuda' | `cuda:${number}` | number;

export interface DeviceOptions {
  /** Pinned memory for copies of pageable memory: 64 MiB by default, and at least 1 MiB. */
  stagingBytes?: number;
  /** The most host threads that one copy uses. By default, up to 14 cores. */
  threads?: number;
  /** Pending calls past which a call rejects with `ERR_QUEUE_FULL`: 131,072 by default. */
  maxQueueDepth?: number;
}

export interface GpuInfo {
  ordinal: number;
  name: string;
  totalBytes: number;
}

const MIB = 2 ** 20;
export const CPU = -1;

const checkOptions = fields('options', ['stagingBytes', 'threads', 'maxQueueDepth']);

function ordinalOf(which: unknown): number {
  if (which === 'cpu') return CPU;
  if (which === 'auto') {
    // A GPU that does not work is an error, not a reason to run slowly.
    const { deviceCount, broken } = native.driverInfo();
    return deviceCount > 0 || broken ? 0 : CPU;
  }
  if (typeof which === 'number') return count(which, 'which');
  const match = typeof which === 'string' && /^cuda(?::(\d{1,9}))?$/.exec(which);
  if (match) return Number(match[1] ?? 0);
  throw invalid('which', "'cuda:N', a number, 'cpu' or 'auto'", which);
}

export function openOrdinal(
  ordinal: number,
  options: DeviceOptions,
  simulatesGpu = false,
  memoryLimit = 0,
): Device {
  const {
    stagingBytes = 64 * MIB,
    threads = defaultThreads,
    maxQueueDepth,
  } = checkOptions(options);
  const { id, name } = native.openDevice(
    ordinal,
    // The CPU device stages nothing.
    Math.min(
      count(stagingBytes, 'stagingBytes', MIB),
      ordinal === CPU && !simulatesGpu ? MIB : Infinity,
    ),
    count(threads, 'threads', 1),
    maxQueueDepth === undefined ? 0 : count(maxQueueDepth, 'maxQueueDepth', 1),
    simulatesGpu,
    memoryLimit,
  );
  return new Device(id, name, ordinal);
}

/** Asking for a GPU never yields the CPU. `'auto'` does, where the machine has no GPU. */
export function openDevice(which: DeviceName = 'cuda:0', options: DeviceOptions = {}): Device {
  return openOrdinal(ordinalOf(which), options);
}

/** The usable GPUs. */
export function listDevices(): GpuInfo[] {
  return Array.from({ length: native.driverInfo().deviceCount }, (_, ordinal) => ({
    ordinal,
    ...native.describeGpu(ordinal),
  }));
}

/** The newest CUDA version that the driver supports, such as `'13.0'`; null without a driver. */
export function driverVersion(): string | null {
  const { version } = native.driverInfo();
  return version === 0 ? null : `${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
}
