// Checks the arguments of box().
import { readAxes, readShape } from '../base/axes';
import { fields } from '../base/check';
import type { DType, ElementType } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { elementWords } from '../base/values';
import { PAD_MODES, type Padding } from '../submission/derivation';
import type { Shaped } from '../submission/strided';
import type { FillValue } from './types';

/** A constant, or a mode of `numpy.pad`. */
export type Pad<D extends DType> = FillValue<D> | (typeof PAD_MODES)[number];

export interface Box {
  origin: number[];
  shape: number[];
  padding: Padding | undefined;
}

const checkOptions = fields('options', ['pad']);

function paddingOf(pad: unknown, type: ElementType): Padding {
  const mode = 1 + (PAD_MODES as readonly unknown[]).indexOf(pad);
  if (mode === 0 && typeof pad === 'string')
    throw invalid('pad', `a value of ${type.name}, or one of ${PAD_MODES.join(', ')}`, pad);
  const value = mode > 0 ? 0 : Array.isArray(pad) ? pad.slice(0, 3) : pad;
  return { mode, value, words: elementWords(type, value, 'pad'), type };
}

export function checkBox(
  { type, sizes }: Shaped,
  givenOrigin: unknown,
  givenShape: unknown,
  options: { pad?: unknown } = {},
): Box {
  const origin = readAxes(givenOrigin, 'origin', -Infinity);
  const shape = readShape(givenShape);
  for (const [field, axes] of [['origin', origin] as const, ['shape', shape] as const]) {
    if (axes.length !== sizes.length)
      throw invalid(field, `${sizes.length} long, with an entry for each axis`, axes);
  }
  const { pad } = checkOptions(options);
  const padding = pad === undefined ? undefined : paddingOf(pad, type);
  sizes.forEach((size, axis) => {
    const end = origin[axis] + shape[axis];
    if (!Number.isSafeInteger(end))
      throw invalid('origin', 'such that the box ends below 2^53', origin);
    if (origin[axis] >= 0 && end <= size) return;
    if (padding && (padding.mode === 0 || size > 0 || shape.includes(0))) return;
    const mend = padding
      ? 'an empty axis can only be padded with a constant'
      : 'give a pad to reach outside';
    throw new CudaError(
      'ERR_OUT_OF_BOUNDS',
      `the box runs from ${origin[axis]} to ${end} on axis ${axis}, which has size ${size}; ${mend}`,
      padding ? 'pad' : origin[axis] < 0 || origin[axis] > size ? 'origin' : 'shape',
    );
  });
  return { origin, shape, padding };
}

/** The arguments of slice() for a box that lies inside. */
export function rangesOf({ origin, shape }: Box): [number, number][] {
  return origin.map((start, axis) => [start, start + shape[axis]]);
}
