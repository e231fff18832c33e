// Cuts a view into pieces of bounded size that follow each other in C order.
import { Derived, placeInBase } from '../submission/derivation';
import type { Strided } from '../submission/strided';
import type { AxisSlice } from './slicing';

export interface Sliceable<V> {
  readonly shape: readonly number[];
  readonly size: number;
  readonly byteLength: number;
  slice(...axes: AxisSlice[]): V;
}

const TRANSPOSED_PIECE_BYTES = 2 ** 24;

function stepsOf(source: Strided | Derived): readonly number[] {
  if (!(source instanceof Derived)) return source.steps;
  const { steps } = placeInBase(source.derivation);
  return source.derivation.order.map((axis) => steps[axis]);
}

/** A small piece of a transposed view would use a sliver of each cache line or page it touches. */
export function pieceBytesFor(source: Strided | Derived, wanted: number): number {
  const steps = stepsOf(source)
    .filter((step, axis) => step !== 0 && source.sizes[axis] > 1)
    .map(Math.abs);
  const isTransposed = steps.some((step, axis) => step < steps[axis + 1]);
  return isTransposed ? Math.max(wanted, TRANSPOSED_PIECE_BYTES) : wanted;
}

/** A piece has at most `limit` bytes, or else one element. An empty view is its own piece. */
export function* piecesOf<V extends Sliceable<V>>(whole: V, limit: number): Generator<V, void> {
  if (whole.byteLength <= limit || whole.size === 1) return yield whole;
  const [length] = whole.shape;
  const rows = Math.floor(limit / (whole.byteLength / length));
  if (rows === 0) {
    for (let row = 0; row < length; row++) yield* piecesOf(whole.slice(row), limit);
    return;
  }
  for (let row = 0; row < length; row += rows) {
    yield whole.slice([row, Math.min(row + rows, length)]);
  }
}
