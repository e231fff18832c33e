// Checks padded and converted elements, bit for bit, against the reference that the tests use.
import {
  type Cell,
  type Conversion,
  dtypeOf,
  ITEM_BYTES,
  type ItemType,
  product,
  stridesOf,
  triple,
} from './cell';

const elements: {
  convertAll(
    bytes: Uint8Array,
    from: ItemType,
    to: ItemType,
    options: Conversion | undefined,
    channelOf: (index: number) => number,
  ): Uint8Array;
  encodeAll(dtype: ItemType, values: number[]): Uint8Array;
  adoptNaNs(expected: Uint8Array, actual: Uint8Array, dtype: ItemType): Uint8Array;
} = require('../../test/support/elements');

/** The reference takes microseconds for an element. */
const MOST_SAMPLES = 20_000;
const GOLDEN = (Math.sqrt(5) - 1) / 2;

/** For an index less than `size` outside its axis. NaN stands for the constant. */
function padded(index: number, size: number, pad: Cell['pad']): number {
  if (index >= 0 && index < size) return index;
  if (pad === 'edge') return index < 0 ? 0 : size - 1;
  if (pad === 'wrap') return (index + size) % size;
  if (pad === 'reflect') return index < 0 ? -index : 2 * (size - 1) - index;
  return Number.NaN;
}

/** Throws unless samples of the dense `actual` are what the cell makes of `source`. */
export function verifyConversion(
  actual: Uint8Array,
  source: Uint8Array,
  cell: Cell,
  maxSamples: number,
) {
  const { shape, axes, src, pad, convert, patches = [src.origin] } = cell;
  const [from, to] = [cell.dtype, dtypeOf(cell, 'dst')];
  const sizes = triple((axis) => shape[axes[axis]]);
  const [strides, srcStrides] = [stridesOf(sizes), stridesOf(src.dims)];
  const total = patches.length * product(shape);
  // Even steps could all fall in one column. These spread over every axis, and take both ends.
  const indices = Array.from({ length: Math.min(maxSamples, MOST_SAMPLES) }, (_, n) =>
    Math.floor(((n * GOLDEN) % 1) * total),
  ).concat(total - 1);
  const position = (index: number, axis: number) => Math.floor(index / strides[axis]) % sizes[axis];
  const element = (bytes: Uint8Array, dtype: ItemType, at: number) =>
    bytes.subarray(at * ITEM_BYTES[dtype], (at + 1) * ITEM_BYTES[dtype]);

  const constant = elements.encodeAll(from, typeof pad === 'number' ? [pad] : []);
  const inputs = indices.map((index) => {
    const origin = patches[Math.floor(index / product(shape))];
    const at = axes.reduce(
      (sum, axis, place) =>
        sum + padded(origin[axis] + position(index, place), src.dims[axis], pad) * srcStrides[axis],
      0,
    );
    return Number.isNaN(at) ? constant : element(source, from, at);
  });
  const channelOf = (n: number) => position(indices[n], convert?.axis ?? 0);
  const expected = elements.convertAll(Buffer.concat(inputs), from, to, convert, channelOf);
  const got = Buffer.concat(indices.map((index) => element(actual, to, index)));
  const wrong = elements.adoptNaNs(expected, got, to).findIndex((byte, at) => byte !== got[at]);
  if (wrong >= 0)
    throw new Error(`element ${indices[Math.floor(wrong / ITEM_BYTES[to])]} is wrong`);
}
