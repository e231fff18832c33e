// Shapes and strides: lists with one integer per axis.
import { count } from './check';
import { elementTypeOf } from './dtype';
import { invalid } from './errors';

const MAX_RANK = 8;

export function sizeOf(shape: readonly number[]): number {
  let size = 1;
  for (const length of shape) size *= length;
  return size;
}

export function areEqual(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  let axis = 0;
  while (axis < a.length && a[axis] === b[axis]) axis++;
  return axis === a.length;
}

export function denseStride(shape: readonly number[], fortranOrder = false): number[] {
  const stride = shape.slice();
  for (let i = 0, step = 1; i < shape.length; i++) {
    const axis = fortranOrder ? i : shape.length - 1 - i;
    stride[axis] = step;
    step *= Math.max(shape[axis], 1);
  }
  return stride;
}

export function readAxes(values: unknown, field: string, least: number): number[] {
  const rank = Array.isArray(values) || elementTypeOf(values) ? (values as number[]).length : -1;
  if (!(rank >= 0 && rank <= MAX_RANK))
    throw invalid(field, `an array of up to ${MAX_RANK} integers`, values);
  const axes: number[] = [];
  for (let axis = 0; axis < rank; axis++) {
    const value = (values as number[])[axis];
    if (!Number.isSafeInteger(value) || value < least) {
      throw invalid(
        field,
        `${least === -Infinity ? 'an integer' : `an integer from ${least} up`} on axis ${axis}`,
        value,
      );
    }
    axes.push(value);
  }
  return axes;
}

export function readShape(shape: unknown, field = 'shape'): number[] {
  const axes = readAxes(shape, field, 0);
  count(sizeOf(axes), field);
  return axes;
}

const recent: (readonly number[])[] = Array(8).fill([]);
let oldest = 0;

/**
 * An equal list, shared with recent views where it can be. The thousands of bricks of a
 * batch then fit the processor's cache.
 */
export function intern(axes: readonly number[]): readonly number[] {
  for (const known of recent) if (areEqual(known, axes)) return known;
  oldest = (oldest + 1) % recent.length;
  recent[oldest] = axes.slice();
  return recent[oldest];
}
