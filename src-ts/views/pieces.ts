// Cuts a view into pieces of bounded size that follow each other in C order.
import type { AxisSlice } from './slicing';

export interface Sliceable<V> {
  readonly shape: readonly number[];
  readonly size: number;
  readonly byteLength: number;
  slice(...axes: AxisSlice[]): V;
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
