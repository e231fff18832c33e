// Hooks for the tests and the benchmark. The package does not export them.
import type { Route } from '../binding';
import { native } from './addon/native';
import { schedule } from './addon/pump';
import { type BatchItem, writeBatch } from './api/copy';
import type { Device } from './api/device';
import { CPU, type DeviceOptions, openOrdinal } from './api/open';
import type { Stream } from './resources/stream';
import { withMessage } from './submission/message';

/** A CPU device that takes a GPU's routes and runs its kernel, on asynchronous queues. */
export function openSimulatedGpu({
  memoryLimit,
  ...options
}: DeviceOptions & { memoryLimit?: number } = {}): Device {
  return openOrdinal(CPU, options, true, memoryLimit);
}

/** Every copy takes this route where it can. */
export function forceRoute(route: Route | null): void {
  native.forceRoute(['direct', 'kernel', 'staged', 'host'].indexOf(route ?? ''));
}

/** Overrides values of cpp/base/tuning.h for the whole process, until `resetTuning`. */
export function tune(values: Record<string, number>): void {
  for (const [name, value] of Object.entries(values)) native.tune(name, value);
}

export function resetTuning(): void {
  native.resetTuning();
}

/** The commands that a batch compiles to. */
export function listCommands(items: readonly BatchItem[]): string[] {
  const text = withMessage((message) => writeBatch(message, items), native.listCommands);
  return text.split('\n').slice(0, -1);
}

/** Later work stays queued until the result is called. */
export function holdStream(stream: Stream): () => void {
  const gate = native.createGate();
  native.wait(stream.id, gate);
  schedule();
  return () => {
    native.openGate(gate);
    schedule();
  };
}

/** The simulated GPU takes work but runs none, until the result is called. */
export function stallStream(stream: Stream): () => void {
  const alias = native.aliasStream(stream.id);
  native.stall(alias, true);
  return () => native.stall(alias, false);
}

/** Makes a later call of the simulated GPU's device interface fail: 0 is the next, -1 none. */
export function failCall(device: Device, after: number, { sticky = false } = {}): void {
  native.failCall(device.id, after, sticky);
}

export function callCount(device: Device): number {
  return native.callCount(device.id);
}
