// A cell is one measured workload, as plain data: the peers receive it as JSON.

export const ITEM_BYTES = {
  ...{ int8: 1, uint8: 1, int16: 2, int32: 4 },
  ...{ float16: 2, bfloat16: 2, float32: 4, float64: 8 },
};
export type ItemType = keyof typeof ITEM_BYTES;
export type Kind = 'pageable' | 'pinned' | 'device' | 'managed' | 'array';
export type PeerName =
  | ('driver' | 'cupy' | 'torch' | 'torch pinned' | 'torch compiled')
  | ('safetensors' | 'numpy' | 'tensorstore');
/** Elements, as [z, y, x]. */
export type Triple = [number, number, number];

/** A box of `shape` at `origin` in a C-ordered volume of `dims`. */
export interface Box {
  name: string;
  dtype: ItemType;
  shape: Triple;
  dims: Triple;
  origin: Triple;
  /** Of the volume's elements, every so many are taken. */
  steps?: Triple;
}

export interface Side {
  kind: Kind;
  dims: Triple;
  origin: Triple;
  steps?: Triple;
  /** Holds nothing but the copied boxes, one after another. */
  packed: boolean;
}

/** As the library's `convert` takes it. `axis` is one of the destination. */
export interface Conversion {
  dtype: ItemType;
  scale?: number | number[];
  offset?: number | number[];
  axis?: number;
}

/** The file that takes the place of a cell's pageable side. */
export interface CellFile {
  path: string;
  byteOffset?: number;
  /** Is evicted from the page cache before each call. */
  cold?: boolean;
  /** The last elements of the source, by which a peer checks its result. */
  ending?: number[];
}

export interface Cell {
  name: string;
  /**
   * `transpose` is any copy that a descriptor cannot express. `batch` and `promises` copy a grid of
   * boxes, in one call or in one call each.
   */
  op: 'copy' | 'transpose' | 'convert' | 'batch' | 'promises' | 'read' | 'fill' | 'alloc';
  /** The source's. */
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
  convert?: Conversion;
  /** A number goes with `patches`, and a mode with a box that holds its whole volume. */
  pad?: number | 'reflect' | 'edge' | 'wrap';
  /** The origins of the source's boxes, where they lie on no grid. */
  patches?: Triple[];
  file?: CellFile;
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
export const dtypeOf = (cell: Cell, role: 'src' | 'dst') =>
  (role === 'dst' && cell.convert?.dtype) || cell.dtype;
export const touches = (cell: Cell, kind: Kind) => cell.src.kind === kind || cell.dst.kind === kind;

/** The size of the contiguous copy that is a cell's floor. The narrower dtype crosses the link. */
export function floorBytesOf(cell: Cell): number {
  const [from, to] = [ITEM_BYTES[cell.dtype], ITEM_BYTES[dtypeOf(cell, 'dst')]];
  const item = cell.src.kind === cell.dst.kind ? (from + to) / 2 : Math.min(from, to);
  return Math.ceil((bytesOf(cell) / from) * item);
}

/** Eager PyTorch, and the way that its best users would take instead on this path. */
export function torchPeers(from: Kind, to: Kind): PeerName[] {
  if (from === 'device' && to === 'device') return ['torch', 'torch compiled'];
  return from === 'pageable' || to === 'pageable' ? ['torch', 'torch pinned'] : ['torch'];
}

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
  const { dtype, shape, dims, origin, steps } = box;
  const { grid = [1, 1, 1], axes = [0, 1, 2] } = changes;
  const side = (end: End, [z, y, x]: Triple): Side =>
    end.startsWith('[')
      ? { kind: end.slice(1, -1) as Kind, dims, origin, steps, packed: false }
      : { kind: end as Kind, dims: [z * product(grid), y, x], origin: [0, 0, 0], packed: true };
  const src = side(from, shape);
  const dst = side(
    to,
    triple((axis) => shape[axes[axis]]),
  );
  return {
    name: `${box.name} ${from}→${to}`,
    op: 'copy',
    dtype,
    shape,
    grid,
    axes,
    budgetMs: 15,
    peers: [...torchPeers(src.kind, dst.kind), 'cupy', 'driver'],
    src,
    dst,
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
