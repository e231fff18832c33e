import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import bindings from 'bindings';
import type { Addon } from '../../binding';
import { CudaError, unsupported } from '../base/errors';

const NAME = 'cuda_memcpy3d.node';

function loadAddon(): Addon {
  const chosen = process.env.CUDA_MEMCPY3D_ADDON;
  const places = [
    ['module_root', 'build', 'Release', NAME],
    ['module_root', 'prebuilds', `${process.platform}-${process.arch}`, NAME],
  ];
  try {
    return bindings({
      bindings: NAME,
      module_root: join(__dirname, '../..'),
      try: chosen ? [[chosen]] : places,
    });
  } catch (cause) {
    throw unsupported(
      `cuda-memcpy3d cannot load its addon. On Linux, install CMake and a C++20 compiler, then run "npm rebuild cuda-memcpy3d". ${(cause as Error).message}`,
    );
  }
}

const cores = availableParallelism();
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
);
