import { randomFillSync } from 'node:crypto';
import {
  type CudaArray,
  copySync,
  type Descriptor,
  type Device,
  type HostMemory,
  type Memory,
  type View,
  view,
} from 'cuda-memcpy3d';
import {
  type Cell,
  dtypeOf,
  ITEM_BYTES,
  type ItemType,
  type Kind,
  originsOf,
  product,
} from './cell';

type Role = 'src' | 'dst';
type LinearKind = Exclude<Kind, 'array'>;

/** Elements of a linear buffer. */
export interface Layout {
  shape: number[];
  stride: number[];
  offset: number;
}

const OPERAND_FIELD = {
  pageable: 'Host',
  pinned: 'Host',
  device: 'Device',
  managed: 'Device',
  array: 'Array',
};
const ARRAY_FORMAT = { uint8: 'UNSIGNED_INT8', float32: 'FLOAT' } as const;

/** As float32 they lie within ±512: arithmetic on subnormals is slow, and on infinities checks little. */
function randomBytes(byteLength: number): Buffer {
  const words = randomFillSync(new Int32Array(byteLength / 4));
  for (let i = 0; i < words.length; i++) words[i] = (words[i] & 0x83ffffff) | 0x40000000;
  return Buffer.from(words.buffer);
}

/** A source and a destination of each memory kind, made once and shared by all cells. */
export class Buffers {
  /** What every source holds. Nothing writes to a source. */
  readonly random: Buffer;
  private readonly readback: HostMemory;
  private readonly linears = new Map<string, Uint8Array | Memory>();
  private readonly arrays: { [R in Role]?: { key: string; array: CudaArray } } = {};

  constructor(
    readonly device: Device,
    readonly byteLength: number,
  ) {
    this.random = randomBytes(byteLength);
    this.readback = device.allocPinned(byteLength, { uninitialized: true });
    this.linears.set('pageable src', this.random);
    this.linears.set('pageable dst', new Uint8Array(byteLength).fill(1));
  }

  linear(kind: LinearKind, role: Role): Uint8Array | Memory {
    const key = `${kind} ${role}`;
    const data = this.linears.get(key) ?? this.allocate(kind, role);
    this.linears.set(key, data);
    return data;
  }

  /** The whole volume on one side of a cell. */
  volume(cell: Cell, role: Role): View {
    const { kind, dims } = cell[role];
    if (kind === 'array') return this.array(cell, role).view();
    return view({
      data: this.linear(kind, role),
      shape: dims,
      dtype: dtypeOf(cell, role),
      offset: 0,
    });
  }

  /** One descriptor for each box of the cell's grid. */
  descriptors(cell: Cell): Descriptor[] {
    const { src, dst, shape } = cell;
    const item = ITEM_BYTES[cell.dtype];
    const [from, to] = (['src', 'dst'] as const).map((role) => {
      const { kind } = cell[role];
      return {
        field: role + OPERAND_FIELD[kind],
        operand: kind === 'array' ? this.array(cell, role) : this.linear(kind, role),
        origins: originsOf(cell, cell[role]),
      };
    });
    return from.origins.map(([z, y, x], index) => ({
      WidthInBytes: shape[2] * item,
      Height: shape[1],
      Depth: shape[0],
      srcXInBytes: x * item,
      srcY: y,
      srcZ: z,
      srcPitch: src.dims[2] * item,
      srcHeight: src.dims[1],
      dstXInBytes: to.origins[index][2] * item,
      dstY: to.origins[index][1],
      dstZ: to.origins[index][0],
      dstPitch: dst.dims[2] * item,
      dstHeight: dst.dims[1],
      [from.field]: from.operand,
      [to.field]: to.operand,
    }));
  }

  /** The dense bytes of `source`, good until the next call. */
  readBack(source: View): Uint8Array {
    copySync(
      view({ data: this.readback, shape: source.shape, dtype: source.dtype, offset: 0 }),
      source,
    );
    return this.readback.bytes;
  }

  private allocate(kind: LinearKind, role: Role) {
    const method =
      kind === 'pinned' ? 'allocPinned' : kind === 'managed' ? 'allocManaged' : 'alloc';
    const data = this.device[method](this.byteLength);
    if (role === 'src') this.randomize(view({ data, shape: [this.byteLength], dtype: 'uint8' }));
    return data;
  }

  /** An array has a shape of its own, so only the latest one is kept. */
  private array(cell: Cell, role: Role): CudaArray {
    const [Depth, Height, Width] = cell[role].dims;
    const key = `${cell.dtype} ${cell[role].dims}`;
    const kept = this.arrays[role];
    if (kept?.key === key) return kept.array;
    kept?.array.dispose();
    const Format = ARRAY_FORMAT[cell.dtype as keyof typeof ARRAY_FORMAT];
    const array = this.device.createArray({ Width, Height, Depth, Format, NumChannels: 1 });
    if (role === 'src') this.randomize(array.view());
    this.arrays[role] = { key, array };
    return array;
  }

  private randomize(target: View) {
    copySync(
      target,
      view({ data: this.random, shape: target.shape, dtype: target.dtype, offset: 0 }),
    );
  }

  /** Throws unless `actual` is all that a source holds. */
  verifyWhole(actual: Uint8Array) {
    if (!this.random.equals(actual)) throw new Error('wrong bytes');
  }

  /**
   * Throws unless the dense `actual` equals the `expected` elements of the sources. It compares
   * every contiguous run, or `maxRuns` of them, evenly spread, where there are more.
   */
  verify(actual: Uint8Array, expected: Layout, dtype: ItemType, maxRuns: number) {
    const { shape, stride, offset } = expected;
    const item = ITEM_BYTES[dtype];
    const outerRank = shape.length - (stride.at(-1) === 1 ? 1 : 0);
    const runs = product(shape.slice(0, outerRank));
    const runBytes = product(shape.slice(outerRank)) * item;
    const count = Math.min(runs, maxRuns);
    for (let i = 0; i < count; i++) {
      const run = Math.round((i * (runs - 1)) / Math.max(count - 1, 1));
      let from = offset * item;
      for (let axis = outerRank - 1, rest = run; axis >= 0; axis--) {
        from += (rest % shape[axis]) * stride[axis] * item;
        rest = Math.floor(rest / shape[axis]);
      }
      const at = run * runBytes;
      if (this.random.compare(actual, at, at + runBytes, from, from + runBytes) !== 0) {
        throw new Error(`wrong bytes in run ${run} of ${runs}`);
      }
    }
  }
}
