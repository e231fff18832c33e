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

export const native = loadAddon().createSession(CudaError, defaultThreads);
