import { CudaError, invalid } from '../base/errors';

/** All of an axis, one index (which drops the axis), or a range. Negative indices count from the end. */
export type AxisSlice =
  | null
  | undefined
  | number
  | readonly [start?: number | null, stop?: number | null, step?: number | null];

/** `length` is absent where the axis is dropped. */
export interface Selection {
  start: number;
  step: number;
  length?: number;
}

function position(index: unknown, axis: number, size: number, most: number): number {
  if (!Number.isSafeInteger(index))
    throw invalid('index', `an integer, a range or null on axis ${axis}`, index);
  const at = (index as number) < 0 ? (index as number) + size : (index as number);
  if (at >= 0 && at <= most) return at;
  throw new CudaError(
    'ERR_OUT_OF_BOUNDS',
    `index ${index} is outside axis ${axis}, which has size ${size}`,
    'index',
  );
}

/** NumPy's rules, except that nothing is clamped and no range runs against its step. */
export function select(slice: AxisSlice, axis: number, size: number): Selection {
  if (slice == null) return { start: 0, step: 1, length: size };
  if (!Array.isArray(slice)) return { start: position(slice, axis, size, size - 1), step: 1 };
  const [from, to, by] = slice;
  const step = by ?? 1;
  if (slice.length > 3 || !Number.isSafeInteger(step) || step === 0) {
    throw invalid(
      'index',
      `[start, stop, step] with an integer step other than 0 on axis ${axis}`,
      slice,
    );
  }
  const [first, end] = step > 0 ? [0, size] : [size - 1, -1];
  const start = from == null ? first : position(from, axis, size, step > 0 ? size : size - 1);
  const stop = to == null ? end : position(to, axis, size, size);
  if ((stop - start) * step < 0) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `the range [${slice.join(', ')}] on axis ${axis} runs from ${start} to ${stop}, against its step of ${step}; negative indices count from the end, so for a box that reaches past an edge, use box() with a pad`,
      'index',
    );
  }
  return { start, step, length: Math.ceil(Math.abs((stop - start) / step)) };
}

export function axisIndex(axis: unknown, rank: number): number {
  if (!Number.isSafeInteger(axis)) throw invalid('axis', 'an integer', axis);
  if ((axis as number) >= -rank && (axis as number) < rank) return ((axis as number) + rank) % rank;
  throw new CudaError(
    'ERR_OUT_OF_BOUNDS',
    `there is no axis ${axis} in a view of ${rank} axes`,
    'axis',
  );
}

export function checkSliceCount({ length }: readonly AxisSlice[], rank: number): void {
  if (length <= rank) return;
  throw new CudaError(
    'ERR_INVALID_ARGUMENT',
    `slice() got ${length} axes, but the view has ${rank}`,
    'index',
  );
}

/** The axes that transpose() was given, or their reversal. */
export function axisOrder(axes: readonly number[], rank: number): number[] {
  if (axes.length === 0) return Array.from({ length: rank }, (_, i) => rank - 1 - i);
  const order = axes.map((axis) => axisIndex(axis, rank));
  if (order.length === rank && new Set(order).size === rank) return order;
  throw invalid('axes', `each of the ${rank} axes once`, axes);
}

/** The arguments of slice() that reverse an axis. */
export function flipping(axis: number, rank: number): AxisSlice[] {
  return [...Array(axisIndex(axis, rank)).fill(null), [null, null, -1]];
}
