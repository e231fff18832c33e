import { CudaError } from '../base/errors';
import { usableCores, usableMemoryBytes } from './limits';
import { loadAddon } from './load';

const cores = usableCores();
/** More threads than this add nothing to a memory bus, and a large machine keeps two cores free. */
export const defaultThreads = Math.min(cores > 8 ? cores - 2 : cores, 14);

/** The addon reaches past Node-API to hold a buffer's bytes, on the versions that are tested. */
function heldBufferSupport(): [knowsV8: boolean, holdsBuffers: boolean] {
  const { node, bun, deno, electron } = process.versions;
  const major = Number.parseInt(node, 10);
  const knowsV8 = [20, 22, 24, 26].includes(major) && !(bun ?? deno ?? electron);
  // Before Node 24, transfer(otherLength) reallocates the bytes, whoever holds them. Node 20 has
  // that method only behind a flag.
  return [
    knowsV8,
    knowsV8 && (major >= 24 || (major === 20 && !('transfer' in ArrayBuffer.prototype))),
  ];
}

export const native = loadAddon().createSession(
  CudaError,
  cores,
  defaultThreads,
  ...heldBufferSupport(),
  usableMemoryBytes(),
);
