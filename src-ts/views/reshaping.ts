// The strides of NumPy's reshape, view and broadcast_to. None of them moves a byte.
import { denseStride, readAxes, readShape, sizeOf } from '../base/axes';
import { CudaError } from '../base/errors';

type Axes = readonly number[];

export interface Layout {
  sizes: Axes;
  steps: Axes;
}

const show = (axes: Axes): string => `[${axes.join(', ')}]`;

function refusal(field: string, message: string): CudaError {
  return new CudaError('ERR_INVALID_ARGUMENT', message, field);
}

function resolveShape(shape: unknown, from: Axes): number[] {
  const sizes = readAxes(shape, 'shape', -1);
  const size = sizeOf(from);
  const free = sizes.indexOf(-1);
  if (free !== sizes.lastIndexOf(-1))
    throw refusal('shape', `shape ${show(sizes)} has more than one -1; give the other sizes`);
  const resolved = free < 0 ? sizes : sizes.with(free, size / sizeOf(sizes.with(free, 1)));
  if (resolved.every(Number.isInteger) && sizeOf(resolved) === size) return resolved;
  throw refusal(
    'shape',
    `shape ${show(sizes)} does not fit the ${size} elements of ${show(from)}; give sizes whose product is ${size}`,
  );
}

export function reshaped({ sizes, steps }: Layout, shape: unknown): Layout {
  const target = resolveShape(shape, sizes);
  const stride = denseStride(target);
  if (sizeOf(sizes) === 0) return { sizes: target, steps: stride };

  // From the fastest axis up, new axes are cut out of a run of equally spaced elements.
  let old = sizes.length;
  let length = 1;
  let step = 1;
  for (let axis = target.length - 1; axis >= 0; axis--) {
    while (length % target[axis] !== 0) {
      if (sizes[--old] === 1) continue;
      if (length === 1) step = steps[old];
      else if (steps[old] !== step * length) {
        throw refusal(
          'shape',
          `shape ${show(target)} needs a copy, as axis ${old} of ${show(sizes)} with stride ${show(steps)} does not continue the next; copy the view to a dense one first`,
        );
      }
      length *= sizes[old];
    }
    stride[axis] = step;
    step *= target[axis];
    length /= target[axis];
  }
  return { sizes: target, steps: stride };
}

/** For elements of `to` bytes in place of `from`. The last axis takes up the difference. */
export function reinterpreted({ sizes, steps }: Layout, from: number, to: number): Layout {
  if (from === to) return { sizes, steps };
  const refuse = (cause: string) =>
    refusal('dtype', `a dtype of ${to} bytes cannot replace one of ${from}: ${cause}`);
  const last = sizes.length - 1;
  if (last < 0) throw refuse('the view has no axis; reshape([1]) it first');
  const isEmpty = sizeOf(sizes) === 0;
  if (steps[last] !== 1 && sizes[last] !== 1 && !isEmpty)
    throw refuse(
      `the last axis has stride ${steps[last]}, not 1; copy the view to a dense one first`,
    );
  const scaled = (elements: number) => (elements * from) / to;
  if (!Number.isInteger(scaled(sizes[last])))
    throw refuse(`the last axis has ${sizes[last] * from} bytes; slice it to a multiple of ${to}`);
  const stride = steps.map((step, axis) => {
    if (axis === last) return 1;
    if (Number.isInteger(scaled(step))) return scaled(step);
    if (sizes[axis] === 1 || isEmpty) return 0;
    throw refuse(`axis ${axis} steps by ${step * from} bytes; copy the view to a dense one first`);
  });
  return { sizes: readShape(sizes.with(last, scaled(sizes[last]))), steps: stride };
}

export function broadcast({ sizes, steps }: Layout, shape: unknown): Layout {
  const target = readShape(shape);
  const added = target.length - sizes.length;
  if (added < 0 || sizes.some((size, axis) => size !== 1 && size !== target[added + axis])) {
    throw refusal(
      'shape',
      `${show(sizes)} cannot be broadcast to shape ${show(target)}; keep its last ${sizes.length} axes, and change only those of size 1`,
    );
  }
  const stride = target.map((size, axis) =>
    sizes[axis - added] === size ? steps[axis - added] : 0,
  );
  return { sizes: target, steps: stride };
}
