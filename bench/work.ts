// How the library carries out a cell, through its public API, and how the result is checked.
import {
  copy,
  copyBatch,
  copySync,
  explain,
  type PreparedBatch,
  prepare,
  type View,
  view,
} from 'cuda-memcpy3d';
import type { Buffers, Layout } from './buffers';
import {
  bytesOf,
  type Cell,
  ITEM_BYTES,
  originsOf,
  type Side,
  stridesOf,
  type Triple,
  touches,
  triple,
} from './cell';
import { verifyConversion } from './reference';

export interface Work {
  /** Ways to do the same thing, by name. Targets apply to the first. */
  calls: Record<string, () => unknown>;
  /** Spoils the destination, so that a call which does nothing fails the check. */
  clear?(): Promise<void>;
  check(maxRuns: number): unknown;
  route?(): string;
  dispose?(): void;
}

export function boxOf(volume: View, origin: Triple, shape: Triple, steps = [1, 1, 1]): View {
  return volume.slice(
    ...origin.map(
      (start, axis) => [start, start + (shape[axis] - 1) * steps[axis] + 1, steps[axis]] as const,
    ),
  );
}

/** The source's elements in the order in which they lie in the destination. */
function expectedLayout({ src, dst, shape, grid, axes }: Cell): Layout {
  const stride = stridesOf(src.dims);
  const gridStride = triple((axis) =>
    src.packed ? stridesOf(grid)[axis] * shape[0] * stride[0] : shape[axis] * stride[axis],
  );
  const stepped = triple((axis) => stride[axis] * (src.steps?.[axis] ?? 1));
  const order = dst.packed ? [0, 1, 2, ...axes.map((axis) => 3 + axis)] : [0, 3, 1, 4, 2, 5];
  return {
    shape: order.map((axis) => [...grid, ...shape][axis]),
    stride: order.map((axis) => [...gridStride, ...stepped][axis]),
    offset: src.origin.reduce((sum, start, axis) => sum + start * stride[axis], 0),
  };
}

/** All that the cell's grid covers on one side. */
function regionOf(buffers: Buffers, cell: Cell, role: 'src' | 'dst'): View {
  const { packed, origin, steps }: Side = cell[role];
  const volume = buffers.volume(cell, role);
  return packed
    ? volume
    : boxOf(
        volume,
        origin,
        triple((axis) => cell.shape[axis] * cell.grid[axis]),
        steps,
      );
}

/** Clearing and checking, for work that leaves the `expected` elements in `dst`. */
export function writesTo(buffers: Buffers, cell: Cell, dst: View, expected = expectedLayout(cell)) {
  return {
    clear: () => dst.fill(0),
    check: (maxRuns: number) =>
      cell.convert
        ? verifyConversion(buffers.readBack(dst), buffers.random, cell, maxRuns)
        : buffers.verify(buffers.readBack(dst), expected, cell.dtype, maxRuns),
  };
}

function copyWork(buffers: Buffers, cell: Cell): Work {
  const { device } = buffers;
  const [descriptor] = buffers.descriptors(cell);
  const src = regionOf(buffers, cell, 'src').transpose(...cell.axes);
  const dst = regionOf(buffers, cell, 'dst');
  const sync = () => device.memcpy3D(descriptor);
  const awaited = () => device.memcpy3DAsync(descriptor);
  const syncView = () => copySync(dst, src);
  const awaitedView = () => copy(dst, src);
  const work = { ...writesTo(buffers, cell, dst), route: () => explain(dst, src).route };
  const isAwaited = touches(cell, 'pageable');
  if (cell.op === 'transpose') {
    return {
      ...work,
      calls: isAwaited ? { awaited: awaitedView } : { sync: syncView, awaited: awaitedView },
    };
  }
  return {
    ...work,
    calls: isAwaited ? { awaited, sync, view: awaitedView } : { sync, awaited, view: syncView },
  };
}

/** Each patch, or the one box, is padded, transposed and converted into its part of the destination. */
function convertWork(buffers: Buffers, cell: Cell): Work {
  const { dtype, ...options } = cell.convert ?? { dtype: cell.dtype };
  const [volume, dst] = [buffers.volume(cell, 'src'), buffers.volume(cell, 'dst')];
  const depth = cell.shape[cell.axes[0]];
  const items = (cell.patches ?? [cell.src.origin]).map((origin, index) => ({
    dst: dst.slice([index * depth, (index + 1) * depth]),
    src: volume
      .box(origin, cell.shape, { pad: cell.pad })
      .transpose(...cell.axes)
      .convert(dtype, options),
  }));
  const [{ src }] = items;
  const work = { ...writesTo(buffers, cell, dst), route: () => explain(items[0].dst, src).route };
  if (!cell.patches) {
    const [sync, awaited] = [() => copySync(dst, src), () => copy(dst, src)];
    return { ...work, calls: touches(cell, 'pageable') ? { awaited } : { sync, awaited } };
  }
  const batch = prepare(items);
  return {
    ...work,
    calls: { awaited: () => copyBatch(items), prepared: () => batch.runSync() },
    dispose: () => batch.dispose(),
  };
}

function promisesWork(buffers: Buffers, cell: Cell): Work {
  const descriptors = buffers.descriptors(cell);
  const awaited = () => Promise.all(descriptors.map((each) => buffers.device.memcpy3DAsync(each)));
  return { ...writesTo(buffers, cell, regionOf(buffers, cell, 'dst')), calls: { awaited } };
}

function batchWork(buffers: Buffers, cell: Cell): Work {
  const [sources, destinations] = (['src', 'dst'] as const).map((role) => {
    const volume = buffers.volume(cell, role);
    return originsOf(cell, cell[role]).map((origin) => boxOf(volume, origin, cell.shape));
  });
  const items = sources.map((src, index) => ({ dst: destinations[index], src }));
  // Boxes in the order of their grid are joined into one copy. These must be made one by one.
  const shuffled = items
    .map((item) => ({ item, key: Math.random() }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
  const prepared = [prepare(items), prepare(shuffled)];
  const run = (batch: PreparedBatch) => (touches(cell, 'pageable') ? batch.run() : batch.runSync());
  return {
    ...writesTo(buffers, cell, regionOf(buffers, cell, 'dst')),
    calls: {
      awaited: () => copyBatch(items),
      prepared: () => run(prepared[0]),
      shuffled: () => copyBatch(shuffled),
      'shuffled, prepared': () => run(prepared[1]),
    },
    dispose() {
      for (const batch of prepared) batch.dispose();
    },
  };
}

function readWork(buffers: Buffers, cell: Cell): Work {
  const src = regionOf(buffers, cell, 'src').transpose(...cell.axes);
  let result: Uint8Array = new Uint8Array();
  const awaited = async () => {
    const { data } = await src.read();
    result = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  };
  return {
    calls: { awaited },
    check: (maxRuns) => buffers.verify(result, expectedLayout(cell), cell.dtype, maxRuns),
  };
}

/** Fills with the first element of the sources, which makes it a copy with strides of 0. */
function fillWork(buffers: Buffers, cell: Cell): Work {
  const dst = regionOf(buffers, cell, 'dst');
  const value = cell.dtype === 'uint8' ? buffers.random[0] : buffers.random.readInt32LE(0);
  return {
    ...writesTo(buffers, cell, dst, { shape: cell.shape, stride: [0, 0, 0], offset: 0 }),
    calls: { awaited: () => dst.fill(value) },
  };
}

/** Allocates zeroed memory, waits until it is ready and releases it. */
function allocWork(buffers: Buffers, cell: Cell): Work {
  const { device } = buffers;
  const bytes = bytesOf(cell);
  const allocate = () => device[cell.dst.kind === 'pinned' ? 'allocPinned' : 'alloc'](bytes);
  const awaited = async () => {
    const memory = allocate();
    await device.synchronize();
    memory.dispose();
  };
  const check = () => {
    const data = allocate();
    const actual = buffers.readBack(view({ data, shape: [bytes], dtype: 'uint8' }));
    data.dispose();
    if (Buffer.alloc(bytes).compare(actual, 0, bytes) !== 0)
      throw new Error('new memory is not zero');
  };
  return { calls: { awaited }, check };
}

const WORK = {
  copy: copyWork,
  transpose: copyWork,
  convert: convertWork,
  promises: promisesWork,
  batch: batchWork,
  read: readWork,
  fill: fillWork,
  alloc: allocWork,
};

export const workFor = (buffers: Buffers, cell: Cell): Work => WORK[cell.op](buffers, cell);

/** What a program without the library does: one `TypedArray.set` for each row. */
export function setLoop(buffers: Buffers, { src, dst, shape, dtype }: Cell): () => void {
  const item = ITEM_BYTES[dtype];
  const from = new Uint8Array(buffers.random.buffer);
  const to = buffers.linear('pageable', 'dst') as Uint8Array;
  const rowStart = ({ dims, origin }: Side, z: number, y: number) =>
    (((origin[0] + z) * dims[1] + origin[1] + y) * dims[2] + origin[2]) * item;
  return () => {
    for (let z = 0; z < shape[0]; z++) {
      for (let y = 0; y < shape[1]; y++) {
        const start = rowStart(src, z, y);
        to.set(from.subarray(start, start + shape[2] * item), rowStart(dst, z, y));
      }
    }
  };
}
