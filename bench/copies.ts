// The sections that time one call after another.
import { copy, openDevice, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { denseBox, drawnBoxes, standardBoxes } from './boxes';
import { Buffers } from './buffers';
import {
  type Box,
  bytesOf,
  type Cell,
  type Kind,
  makeCell,
  type Path,
  pathsBetween,
  product,
  type Triple,
  torchPeers,
  triple,
} from './cell';
import { ourMs, type Row, size } from './results';
import { setLoop, workFor, writesTo } from './work';

const driverOnly: Partial<Cell> = { peers: ['driver'] };

function everyBox(bench: Bench, kind: Kind) {
  const cells = bench.allBoxes.flatMap((box) => {
    // The whole volume is dense on both sides, so half of its paths would repeat the others.
    const paths = pathsBetween(kind, 'device');
    return box === bench.boxes.whole
      ? paths.slice(0, paths.length / 2).map((path) => makeCell(box, path, { budgetMs: 60 }))
      : paths.map((path) => makeCell(box, path));
  });
  return bench.measureAll(cells);
}

export const pageable = (bench: Bench) => everyBox(bench, 'pageable');
export const pinned = (bench: Bench) => everyBox(bench, 'pinned');
export const device = (bench: Bench) => everyBox(bench, 'device');

export async function array(bench: Bench) {
  for (const box of Object.values(bench.boxes)) {
    for (const kind of ['pageable', 'pinned', 'device'] as const) {
      for (const path of pathsBetween('array', kind).slice(0, 2)) {
        await bench.measure(makeCell(box, path, { ...driverOnly, budgetMs: 8 }));
      }
    }
  }
}

export async function managed(bench: Bench) {
  const { large, small, yPlane } = bench.boxes;
  for (const box of [large, small, yPlane]) {
    for (const path of pathsBetween('managed', 'device').slice(0, 2)) {
      await bench.measure(makeCell(box, path, driverOnly));
    }
  }
}

export function transposeCell(box: Box, from: Kind, axes: Triple, to: Kind = 'device'): Cell {
  const named = { ...box, name: `${box.name} (${axes})` };
  // NumPy takes seconds to reorder a host volume for CuPy.
  const peers = torchPeers(from, to).concat(from === 'device' ? ['cupy'] : []);
  return makeCell(named, [`[${from}]`, to], { op: 'transpose', axes, peers });
}

export async function transpose(bench: Bench) {
  const { edge, boxes } = bench;
  const orders: Triple[] = [
    [2, 1, 0],
    [0, 2, 1],
    [1, 2, 0],
    [2, 0, 1],
  ];
  const others = [
    denseBox('uint8', 'uint8', [edge, edge, edge]),
    denseBox('int16', 'int16', [edge, edge, edge]),
    denseBox('float64', 'float64', [edge / 2, edge, edge]),
    ...bench.allBoxes.slice(-2),
  ];
  // A host volume in Fortran order beside the same one in C order.
  const host = denseBox('host', 'float32', [edge / 2, edge / 2, edge / 2]);
  await bench.measureAll([
    ...orders.map((axes) => transposeCell(boxes.whole, 'device', axes)),
    ...others.map((box) => transposeCell(box, 'device', orders[0])),
    transposeCell(host, 'pageable', [2, 1, 0]),
    transposeCell(host, 'pageable', [0, 1, 2]),
  ]);
}

/** Images and stacks of small matrices, whose short axes leave a square tile mostly empty. */
function shortAxisCases(edge: number): [name: string, shape: Triple, axes: Triple][] {
  const [height, width] = [6 * edge, 8 * edge];
  return [
    ['pixels', [height, width, 3], [2, 0, 1]],
    ['planar', [3, height, width], [1, 2, 0]],
    ['planar', [3, height, width], [2, 1, 0]],
    ['pixels', [height, width, 3], [2, 1, 0]],
    ['pixels', [height, width, 3], [1, 0, 2]],
    ['30×30', [Math.floor((height * width) / 300), 30, 30], [0, 2, 1]],
  ];
}

export async function channels(bench: Bench) {
  const cells = shortAxisCases(bench.edge).flatMap(([name, shape, axes]) =>
    (['device', 'pageable'] as const).map((from) =>
      transposeCell(denseBox(name, 'uint8', shape), from, axes),
    ),
  );
  await bench.measureAll(cells);
}

/** Transposes from one typed array to another, after a plain copy of as many bytes. */
export async function host(bench: Bench) {
  const images = shortAxisCases(bench.edge);
  const [, planar] = images[1];
  const cases: typeof images = [
    ['plain', planar, [0, 1, 2]],
    ['planar', planar, [0, 2, 1]],
    ...images,
  ];
  for (const [name, shape, axes] of cases) {
    const cell = transposeCell(denseBox(name, 'uint8', shape), 'pageable', axes, 'pageable');
    await bench.measure({ ...cell, peers: [], budgetMs: 200 });
  }
}

/** Dense cubes that are put together into one volume. */
export function bricksCell(
  edge: number,
  grid: Triple,
  from: Kind,
  dtype: Box['dtype'] = 'float32',
) {
  const brick = denseBox(`${product(grid)} × ${edge}³`, dtype, [edge, edge, edge]);
  const box = { ...brick, dims: triple((axis) => grid[axis] * edge) };
  return makeCell(box, [from, '[device]'], { ...driverOnly, op: 'batch', grid, budgetMs: 200 });
}

export async function batch(bench: Bench) {
  for (const from of ['device', 'pageable'] as const) {
    for (const edge of [bench.edge / 32, bench.edge / 16]) {
      await bench.measure(bricksCell(edge, [16, 16, 16], from), { withFloor: true });
    }
  }
}

export async function small(bench: Bench) {
  const shapes: Triple[] = [
    [2, 2, 4],
    [4, 8, 8],
    [16, 16, 16],
    [32, 32, 64],
  ];
  const paths: Path[] = [
    ['[device]', 'device'],
    ['pinned', '[device]'],
    ['[device]', 'pinned'],
    ['pageable', '[device]'],
    ['[device]', 'pageable'],
  ];
  const cells = paths.flatMap((path) =>
    shapes.map((shape) => {
      const box = { ...bench.boxes.medium, name: shape.toReversed().join('×'), shape };
      return makeCell(box, path, { budgetMs: path === paths[0] ? 200 : 20 });
    }),
  );
  await bench.measureAll(cells);
  await bench.measure({ ...bricksCell(bench.edge / 32, [25, 20, 20], 'device'), op: 'promises' });
}

export const readCell = (box: Box, axes: Triple = [0, 1, 2]) =>
  makeCell(box, ['[device]', 'pageable'], {
    op: 'read',
    axes,
    name: `read ${box.name}`,
    peers: ['torch', 'torch pinned', 'cupy'],
    // Long enough to hold several garbage collections.
    budgetMs: 100,
  });

export async function read(bench: Bench) {
  const { whole, large, odd, byteRows, medium, xPlane } = bench.boxes;
  await bench.measureAll([whole, large, odd, byteRows, medium, xPlane].map((box) => readCell(box)));
}

export async function fill(bench: Bench) {
  const { whole, large, slab4, byteRows } = bench.boxes;
  for (const kind of ['device', 'pageable'] as const) {
    for (const box of [whole, large, slab4, byteRows]) {
      const dtype = box.dtype === 'uint8' ? 'uint8' : 'int32';
      const name = `fill ${box.name} [${kind}]`;
      const peers: Cell['peers'] = kind === 'device' ? ['torch', 'cupy'] : ['torch'];
      await bench.measure(makeCell(box, [kind, `[${kind}]`], { op: 'fill', name, dtype, peers }));
    }
  }
}

export async function alloc(bench: Bench) {
  for (const kind of ['device', 'pinned'] as const) {
    for (const box of [bench.boxes.small, bench.boxes.large]) {
      const cell = makeCell(box, [kind, kind], { op: 'alloc', peers: ['torch', 'cupy', 'driver'] });
      const name = `alloc ${size(bytesOf(cell))} ${kind}`;
      await bench.measure({ ...cell, name, ...(kind === 'pinned' && driverOnly) });
    }
  }
}

/** The CPU device beside a row loop in JavaScript. Both are synchronous. */
export async function cpu(bench: Bench) {
  const edge = Math.min(bench.edge, 256);
  const buffers = new Buffers(openDevice('cpu'), 4 * edge ** 3);
  const standard = standardBoxes(edge);
  const least: Box = { ...standard.medium, name: '64 KiB', shape: [16, 16, 64] };
  for (const box of [least, ...Object.values(standard), ...drawnBoxes(edge, bench.results.seed)]) {
    for (const path of pathsBetween('pageable', 'device').slice(0, 2)) {
      const cell = makeCell(box, path, { peers: [], budgetMs: 10 });
      const work = workFor(buffers, cell);
      const { sync, awaited } = work.calls;
      await bench.measure(cell, {
        work: () => ({ ...work, calls: { sync, awaited } }),
        rivals: { 'set loop': setLoop(buffers, cell) },
      });
    }
  }
  buffers.device.dispose();
}

/** Ten times the usual volume, which is over 4 GiB, and ten times the usual batch. */
export async function scale(bench: Bench) {
  const { buffers, edge } = bench;
  const compare = async (name: string, measure: (times: number) => Promise<Row>) => {
    const [once, tenfold] = [ourMs(await measure(1)), ourMs(await measure(10))];
    bench.note('growth', name, tenfold / once / 10, '× linear');
  };

  // The source is a stack of windows on one volume, each a plane further on, which spares the host
  // gigabytes. The last window lies past 4 GiB in the destination and is the one that is checked.
  const window: Triple = [edge - 10, edge, edge];
  const stride = [edge * edge, edge * edge, edge, 1];
  const stacks = [0, 1].map(() =>
    buffers.device.allocVolume({ shape: [10, ...window], dtype: 'float32' }),
  );
  for (const from of ['pageable', 'device'] as const) {
    await compare(`volume from ${from}`, (times) => {
      const box = denseBox(`${times} × volume`, 'float32', window);
      const cell = makeCell(box, [from, 'device'], {
        grid: [times, 1, 1],
        peers: [],
        budgetMs: 10,
      });
      const windows = view({
        data: buffers.random,
        shape: [times, ...window],
        stride,
        dtype: 'float32',
      });
      const [first, second] = stacks.map((stack) => stack.slice([0, times]));
      const [dst, src] = from === 'pageable' ? [first, windows] : [second, first];
      const last = { shape: window, stride: stride.slice(1), offset: (times - 1) * stride[0] };
      const calls = { awaited: () => copy(dst, src) };
      return bench.measure(cell, {
        work: () => ({ ...writesTo(buffers, cell, dst.slice(-1), last), calls }),
      });
    });
  }
  for (const stack of stacks) stack.dispose();

  await compare('batch', (times) =>
    bench.measure({ ...bricksCell(edge / 32, [4 * times, 32, 32], 'device', 'int16'), peers: [] }),
  );
}
