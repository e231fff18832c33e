// Finds and loads the native addon, or says what to do about it.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Addon } from '../../binding';
import { unsupported } from '../base/errors';
import { MARK_EXTERNAL } from './bundlers';

const SYSTEM = `${process.platform}-${process.arch}`;
const RUNNER = process.versions.pnp ? 'yarn' : process.versions.bun ? 'bunx' : 'npx';
const COMPILE = `run "${RUNNER} cuda-memcpy3d build", which needs CMake and a C++20 compiler`;
const ALLOW = 'Allow addons: drop --no-addons, or add --allow-addons (for Deno, --allow-ffi)';

/** Bundlers leave this one alone, unlike `require`. */
const requireAtRunTime = createRequire(__filename);

/** By name, so that a bundle too finds the installed package. */
function packageFolder(): string {
  try {
    return dirname(requireAtRunTime.resolve('cuda-memcpy3d/package.json'));
  } catch {
    throw unsupported(MARK_EXTERNAL);
  }
}

function load(file: string, remedy: string): Addon {
  try {
    return requireAtRunTime(file);
  } catch (cause) {
    const { code, name, message } = cause as NodeJS.ErrnoException;
    const advice = code === 'ERR_DLOPEN_DISABLED' || name === 'NotCapable' ? ALLOW : remedy;
    throw unsupported(`cuda-memcpy3d cannot load its addon: ${message}\n${advice}.`);
  }
}

export function loadAddon(): Addon {
  const chosen = process.env.CUDA_MEMCPY3D_ADDON;
  if (chosen) return load(chosen, 'Correct or unset CUDA_MEMCPY3D_ADDON');

  const folder = packageFolder();
  const compiled = join(folder, 'build/Release/cuda_memcpy3d.node');
  if (existsSync(compiled)) {
    return load(compiled, `If it was compiled on another system, delete ${join(folder, 'build')}`);
  }
  const prebuilt = join(folder, 'prebuilds', SYSTEM, 'cuda_memcpy3d.node');
  if (existsSync(prebuilt)) {
    const needs = 'On Linux it needs glibc 2.28 or later, which Alpine lacks';
    return load(prebuilt, `${needs}. To compile one for this system, ${COMPILE}`);
  }
  const why = existsSync(join(folder, 'prebuilds'))
    ? `has no prebuilt addon for ${SYSTEM}`
    : 'was installed from source, not from its tarball, so it has no addon yet';
  throw unsupported(`cuda-memcpy3d ${why}. To compile one, ${COMPILE}.`);
}
