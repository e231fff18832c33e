// Targets F1 to F3: layouts as applications have them, at sizes that are drawn on each run.
import type { Bench } from './bench';
import { denseBox, drawing } from './boxes';
import {
  type Box,
  type Cell,
  type ItemType,
  type Kind,
  makeCell,
  type Path,
  type Triple,
  torchPeers,
  triple,
} from './cell';
import { readCell } from './copies';

/** The driver takes up to a microsecond for each row, and is nowhere near the best peer by then. */
const MOST_DRIVER_ROWS = 2 ** 17;

/** A box, or a whole volume whose axes are permuted. */
type Layout = Box & { axes?: Triple };

function drawnLayouts(edge: number, seed: number): Layout[] {
  const { upTo, logUniform, take } = drawing(seed);
  /** Each volume has three of these sizes, so that it shrinks with the buffers. */
  const n = (low: number, high = low) => Math.floor((logUniform(low, high) * edge) / 512);
  const part = (
    name: string,
    dtype: ItemType,
    dims: Triple,
    cut: (dims: Triple) => Triple,
    steps?: Triple,
  ): Layout => {
    const shape = cut(dims).map(Math.floor) as Triple;
    const origin = triple((axis) => upTo(dims[axis] - shape[axis] * (steps?.[axis] ?? 1)));
    return { name, dtype, shape, dims, origin, steps };
  };
  const permuted = (name: string, dtype: ItemType, shape: Triple, axes: Triple): Layout => ({
    ...denseBox(name, dtype, shape),
    axes,
  });
  const some = (size: number) => size * logUniform(0.3, 0.8);
  const ct = (): Triple => [n(200, 750), n(400, 560), n(400, 560)];
  const grid = (): Triple => [n(130, 390), n(130, 390), n(130, 390)];
  const frames = (channels: number): Triple => [n(8, 48), n(480, 1080), n(640, 1920) * channels];
  const pixels = (channels: number): Triple => [n(8, 32), n(480, 1080) * n(640, 1920), channels];
  const weights = (): Triple => [1, n(64, 128) * n(64), n(4096, 14336)];
  const points = (fields: number): Triple => [1, n(50, 220) * n(50, 220) * n(100, 220), fields];

  return [
    part('CT sagittal plane', 'int16', ct(), ([z, y]) => [z, y, 1]),
    part('CT coronal plane', 'int16', ct(), ([z, , x]) => [z, 1, x]),
    part('CT sagittal slab', 'int16', ct(), ([z, y]) => [z, y, 3 + upTo(30)]),
    part('CT organ', 'int16', ct(), (dims) => triple((axis) => some(dims[axis]))),
    part(
      'CT every second voxel',
      'int16',
      ct(),
      (dims) => triple((axis) => dims[axis] / 2),
      [2, 2, 2],
    ),
    permuted('MRI mask to C order', 'uint8', grid(), [2, 1, 0]),
    permuted('fMRI time last', 'int16', [n(100, 400), n(30, 72), n(64, 104) * 91], [1, 2, 0]),
    permuted(
      'MRI echoes first',
      'float32',
      [n(100, 200), n(180, 260) * n(180, 260), 3 + upTo(4)],
      [2, 0, 1],
    ),
    permuted('video to planar', 'uint8', pixels(3), [0, 2, 1]),
    part('video crop', 'uint8', frames(3), ([t, y, x]) => [
      t,
      some(y),
      3 * Math.floor(some(x / 3)),
    ]),
    part('video alpha', 'uint8', pixels(4), ([t, count]) => [t, count, 1]),
    part('video at half size', 'uint8', frames(1), ([t, y, x]) => [t, y / 2, x / 2], [1, 2, 2]),
    part(
      'attention cache part',
      'int16',
      [n(64, 256), n(1024, 4096), n(128)],
      ([heads, tokens, x]) => [heads, some(tokens), x],
    ),
    permuted(
      'attention heads first',
      'int16',
      [n(500, 8000), n(8, 64), take([n(64), n(80), n(128)])],
      [1, 0, 2],
    ),
    part('weight shard', 'int16', weights(), ([, y, x]) => [1, y, x / take([2, 4, 8])]),
    permuted('weights transposed', take(['uint8', 'int16']), weights(), [0, 2, 1]),
    part('ghost cells along x', 'float64', grid(), ([z, y]) => [z, y, 1 + upTo(2)]),
    part('grid without ghosts', 'float32', grid(), (dims) => triple((axis) => dims[axis] - 4)),
    part('points to xyz', 'float32', points(4 + upTo(4)), ([, count]) => [1, count, 3]),
    permuted('points to columns', take(['int16', 'float32']), points(3 + upTo(4)), [0, 2, 1]),
  ];
}

/** The layout that puts a permuted volume back. */
function inverseOf(layout: Layout): Layout {
  const { name, dtype, shape, axes } = layout;
  if (!axes) return layout;
  const box = denseBox(
    name,
    dtype,
    triple((axis) => shape[axes[axis]]),
  );
  return { ...box, axes: triple((axis) => axes.indexOf(axis)) };
}

function cellOf(layout: Layout, from: Kind, to: Kind, way: 'gather' | 'scatter'): Cell {
  const { axes, ...box } = way === 'gather' ? layout : inverseOf(layout);
  const path: Path = way === 'gather' ? [`[${from}]`, to] : [from, `[${to}]`];
  const isPlain = !axes && !box.steps;
  const peers = torchPeers(from, to);
  // NumPy takes seconds to reorder a host volume for CuPy.
  if (from === 'device' || !axes) peers.push('cupy');
  if (isPlain && box.shape[0] * box.shape[1] <= MOST_DRIVER_ROWS) peers.push('driver');
  const name = `${box.name} ${path.join('→')}`;
  return makeCell(box, axes ? [from, to] : path, {
    name,
    op: isPlain ? 'copy' : 'transpose',
    peers,
    ...(axes && { axes }),
  });
}

export function layouts(bench: Bench) {
  const cells = drawnLayouts(bench.edge, bench.results.seed).flatMap((layout) => [
    cellOf(layout, 'device', 'device', 'gather'),
    cellOf(layout, 'device', 'device', 'scatter'),
  ]);
  return bench.measureAll(cells);
}

export function crossings(bench: Bench) {
  const cells = drawnLayouts(bench.edge, bench.results.seed).flatMap((layout) => [
    cellOf(layout, 'pageable', 'device', 'gather'),
    cellOf(layout, 'device', 'pageable', 'gather'),
    cellOf(layout, 'device', 'pageable', 'scatter'),
    { ...readCell(layout, layout.axes), budgetMs: 40 },
  ]);
  return bench.measureAll(cells);
}
