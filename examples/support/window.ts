import type { ConvertOptions } from 'cuda-memcpy3d';
import { BadInput } from './main';
import { between, type Scan, type Window } from './scan';

const SAMPLES_PER_AXIS = 64;

/** Takes a scan's voxels to 0 at the bottom of the window, and to `top` at its top. */
export function windowing(scan: Scan, { level, width }: Window, top: number): ConvertOptions {
  const gain = top / width;
  const offset = (scan.intercept - (level - width / 2)) * gain;
  return { scale: scan.slope * gain, offset, clamp: [0, top] };
}

/** The file's own window, or else the range of the finite values on a coarse grid. */
export async function defaultWindow({ volume, slope, intercept, window }: Scan): Promise<Window> {
  if (window) return window;
  if (volume.shape.length > 3) return between(0, 255);
  const grid = volume.shape.map((n) => [0, n, Math.ceil(n / SAMPLES_PER_AXIS)] as const);
  const sample = volume.slice(...grid).convert('float64', { scale: slope, offset: intercept });
  const values = (await sample.read()).data.filter(Number.isFinite);
  const low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  const high = values.reduce((a, b) => Math.max(a, b), low);
  return between(low, high > low ? high : low + 1);
}

/** The `--level` and `--width` options, for `parseArgs`. */
export const windowOptions = { level: { type: 'string' }, width: { type: 'string' } } as const;

/** A user's level and width, each in place of the usual one if it is given. */
export function chooseWindow(usual: Window, given: { level?: string; width?: string }): Window {
  const [level, width] = (['level', 'width'] as const).map((name) =>
    given[name]?.trim() === '' ? Number.NaN : Number(given[name] ?? usual[name]),
  );
  if (Number.isFinite(level) && Number.isFinite(width) && width > 0) return { level, width };
  throw new BadInput('level must be a number, and width a positive one');
}
