// A cell is one measured workload, as plain data: the peers receive it as JSON.

export const ITEM_BYTES = { uint8: 1, int16: 2, int32: 4, float32: 4, float64: 8 };
export type ItemType = keyof typeof ITEM_BYTES;
export type Kind = 'pageable' | 'pinned' | 'device' | 'managed' | 'array';
export type PeerName = 'torch' | 'cupy' | 'driver';
/** Elements, as [z, y, x]. */
export type Triple = [number, number, number];

/** A box of `shape` at `origin` in a C-ordered volume of `dims`. */
export interface Box {
  name: string;
  dtype: ItemType;
  shape: Triple;
  dims: Triple;
  origin: Triple;
}

export interface Side {
  kind: Kind;
  dims: Triple;
  origin: Triple;
  /** Holds nothing but the copied boxes, one after another. */
  packed: boolean;
}

export interface Cell {
  name: string;
  /** `batch` and `promises` copy a grid of boxes, in one call or in one call each. */
  op: 'copy' | 'transpose' | 'batch' | 'promises' | 'read' | 'fill' | 'alloc';
  dtype: ItemType;
  shape: Triple;
  grid: Triple;
  /** The permutation of the source's axes. */
  axes: Triple;
  budgetMs: number;
  peers: PeerName[];
  src: Side;
  dst: Side;
  /** For `alloc`: each call draws its number of rows from this range, and writes the first row. */
  churn?: { rows: [fewest: number, most: number]; uninitialized: boolean };
}

/** One end of a copy: `[kind]` is a box inside a volume, a bare kind is a dense buffer. */
export type End = Kind | `[${Kind}]`;
export type Path = [from: End, to: End];
export const UPLOAD: Path = ['[pageable]', 'device'];
export const DOWNLOAD: Path = ['device', '[pageable]'];

export const product = (values: readonly number[]) => values.reduce((a, b) => a * b, 1);
export const triple = (at: (axis: number) => number): Triple => [at(0), at(1), at(2)];
export const stridesOf = ([, y, x]: Triple): Triple => [y * x, x, 1];
export const rowBytesOf = (cell: Cell) => cell.shape[2] * ITEM_BYTES[cell.dtype];
export const bytesOf = (cell: Cell) =>
  product(cell.shape) * product(cell.grid) * ITEM_BYTES[cell.dtype];
export const touches = (cell: Cell, kind: Kind) => cell.src.kind === kind || cell.dst.kind === kind;

/** Both directions, with the volume on either side. */
export const pathsBetween = (a: Kind, b: Kind): Path[] => [
  [`[${a}]`, b],
  [b, `[${a}]`],
  ...(a === b
    ? []
    : ([
        [a, `[${b}]`],
        [`[${b}]`, a],
      ] satisfies Path[])),
];

export function makeCell(box: Box, [from, to]: Path, changes: Partial<Cell> = {}): Cell {
  const { dtype, shape, dims, origin } = box;
  const { grid = [1, 1, 1], axes = [0, 1, 2] } = changes;
  const side = (end: End, [z, y, x]: Triple): Side =>
    end.startsWith('[')
      ? { kind: end.slice(1, -1) as Kind, dims, origin, packed: false }
      : { kind: end as Kind, dims: [z * product(grid), y, x], origin: [0, 0, 0], packed: true };
  return {
    name: `${box.name} ${from}→${to}`,
    op: 'copy',
    dtype,
    shape,
    grid,
    axes,
    budgetMs: 15,
    peers: ['torch', 'cupy', 'driver'],
    src: side(from, shape),
    dst: side(
      to,
      triple((axis) => shape[axes[axis]]),
    ),
    ...changes,
  };
}

/** Where each box of the cell's grid starts on one side. */
export function originsOf({ grid, shape }: Cell, side: Side): Triple[] {
  const gridStrides = stridesOf(grid);
  return Array.from({ length: product(grid) }, (_, index) => {
    if (side.packed) return [index * shape[0], 0, 0];
    const position = (axis: number) => Math.floor(index / gridStrides[axis]) % grid[axis];
    return triple((axis) => side.origin[axis] + position(axis) * shape[axis]);
  });
}
