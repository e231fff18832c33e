// Targets C1 to C5: conversion and padding inside the copy.
import { copy, openDevice, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { denseBox, drawing } from './boxes';
import { Buffers } from './buffers';
import {
  type Box,
  type Cell,
  type Conversion,
  floorBytesOf,
  type ItemType,
  makeCell,
  type Path,
  stridesOf,
  type Triple,
  triple,
  UPLOAD,
} from './cell';
import { workFor } from './work';

const ON_DEVICE: Path = ['[device]', 'device'];
const DOWN: Path = ['[device]', 'pageable'];
const ON_HOST: Path = ['[pageable]', 'pageable'];

/** About the largest value of each dtype in the random sources. Scales map one onto another. */
const REACH: Record<ItemType, number> = {
  ...{ int8: 2 ** 7, uint8: 2 ** 8, int16: 2 ** 15, int32: 2 ** 31 },
  ...{ float16: 512, bfloat16: 512, float32: 512, float64: 2 ** 32 },
};
const SCALED = { scale: 1 / 2048, offset: 0.5 };
const WINDOWED: Conversion = { dtype: 'uint8', scale: 255 / 40_000, offset: 102 };
const [MEANS, DEVIATIONS] = [
  [0.485, 0.456, 0.406],
  [0.229, 0.224, 0.225],
];

type Case = [box: Box, convert: Conversion, changes?: Partial<Cell>];

function cellOf([box, convert, changes]: Case, path: Path): Cell {
  const how = [
    changes?.axes && `(${changes.axes})`,
    typeof changes?.pad === 'string' && changes.pad,
  ];
  const name = [box.name, `${box.dtype}→${convert.dtype}`, ...how].filter(Boolean).join(' ');
  const peers: Cell['peers'] = ['torch', 'torch compiled'];
  if (path !== ON_DEVICE) peers.push('torch pinned');
  return makeCell({ ...box, name }, path, { op: 'convert', peers, convert, ...changes });
}

function fixedCases(edge: number) {
  const cube: Triple = [edge, edge, edge];
  const scan = denseBox('scan', 'int16', cube);
  const normalised = {
    scale: DEVIATIONS.map((deviation) => 1 / (255 * deviation)),
    offset: MEANS.map((mean, channel) => -mean / DEVIATIONS[channel]),
    axis: 1,
  };
  const images = denseBox('images', 'uint8', [edge / 8, (1.25 * edge) ** 2, 3]);
  return {
    scan: [scan, { dtype: 'float32', ...SCALED }],
    images: (dtype: ItemType): Case => [images, { dtype, ...normalised }, { axes: [0, 2, 1] }],
    halves: [denseBox('volume', 'float32', cube), { dtype: 'float16' }],
    windowed: [scan, WINDOWED],
  } satisfies Record<string, Case | ((dtype: ItemType) => Case)>;
}

/** The box's volume, shrunk by a margin that the padding gives back. */
function withMargin([box, convert]: Case, margin: number, pad: Cell['pad']): Case {
  const dims = triple((axis) => box.shape[axis] - 2 * margin);
  return [{ ...box, dims, origin: triple(() => -margin) }, convert, { pad }];
}

/** Boxes of a quarter to a third of the volume's elements, between pairs of `dtypes`. */
function drawnCases(edge: number, seed: number, dtypes: ItemType[]): Case[] {
  const { upTo, logUniform, take } = drawing(seed);
  const left = [...dtypes];
  return [0, 1, 2].map(() => {
    const [from, to] = [take(left), take(left)];
    const [z, y] = [0, 1].map(() => Math.round(edge * logUniform(0.4, 1)));
    const shape: Triple = [z, y, Math.ceil((edge ** 3 * logUniform(0.26, 0.36)) / (z * y))];
    const margin = triple((axis) => upTo(Math.floor(shape[axis] / 16)));
    const box = {
      ...denseBox(shape.toReversed().join('×'), from, shape),
      dims: triple((axis) => shape[axis] + margin[axis]),
      origin: triple((axis) => upTo(margin[axis])),
    };
    const scale = (REACH[to] / REACH[from]) * logUniform(0.5, 1);
    return [box, { dtype: to, scale, offset: logUniform(0.1, 10) }];
  });
}

/** 64 cubes, each with its centre anywhere in the scan. */
function patchesCase(edge: number, seed: number): Case {
  const { upTo } = drawing(seed);
  const size = (3 * edge) / 16;
  const patches = Array.from({ length: 64 }, () => triple(() => upTo(edge - 1) - size / 2));
  const box = denseBox(`64 patches of ${size}³`, 'int16', [size, size, size]);
  return [
    { ...box, dims: [edge, edge, edge] },
    { dtype: 'float16', ...SCALED },
    { grid: [64, 1, 1], patches, pad: -1024, budgetMs: 60 },
  ];
}

export async function convert(bench: Bench) {
  const {
    edge,
    boxes,
    results: { seed },
  } = bench;
  const { scan, images, halves } = fixedCases(edge);
  const drawn = drawnCases(edge, seed, Object.keys(REACH) as ItemType[]);
  const { take } = drawing(seed);
  const axes = take<Triple>([
    [2, 1, 0],
    [0, 2, 1],
    [1, 2, 0],
    [2, 0, 1],
  ]);
  const onDevice: Case[] = [
    ...[scan, images('float16'), halves, ...drawn],
    [scan[0], scan[1], { axes: [2, 1, 0] }],
    withMargin(scan, edge / 64, 'reflect'),
    [drawn[0][0], drawn[0][1], { axes }],
    withMargin(drawn[1], 3, take(['reflect', 'edge', 'wrap'] as const)),
    patchesCase(edge, seed),
  ];
  await bench.measureAll([
    ...[scan, images('float16'), ...drawn].map((each) => cellOf(each, UPLOAD)),
    ...[halves, ...drawn].map((each) => cellOf(each, DOWN)),
    ...onDevice.map((each) => cellOf(each, ON_DEVICE)),
    cellOf([{ ...boxes.xPlane, dtype: 'int16' }, WINDOWED, { budgetMs: 60 }], DOWN),
  ]);
}

/** The dtypes that JavaScript can store. A clamped array rounds and saturates by itself. */
const ARRAYS = {
  ...{ int8: Int8Array, uint8: Uint8ClampedArray, int16: Int16Array, int32: Int32Array },
  ...{ float32: Float32Array, float64: Float64Array },
};

/** What a program without the library does. Each loop is its own code, so V8 sees one pair of types. */
function elementLoop(buffers: Buffers, { dtype, shape, axes, src, convert }: Cell): () => void {
  const { dtype: toType = dtype, scale, offset, axis = 0 } = convert ?? {};
  const arrayOf = (type: ItemType, { buffer }: Uint8Array) =>
    new ARRAYS[type as keyof typeof ARRAYS](buffer as ArrayBuffer);
  const stride = stridesOf(src.dims);
  const start = src.origin.reduce((sum, at, each) => sum + at * stride[each], 0);
  const factor = (name: string, value: unknown) =>
    Array.isArray(value) ? `${name}[i${axis}]` : value;
  const loops = axes.map(
    (each, n) =>
      `for (let i${n} = 0, at${n} = ${n ? `at${n - 1}` : start}; i${n} < ${shape[each]}; i${n}++, at${n} += ${stride[each]})`,
  );
  const value = `from[at2] * ${factor('scale', scale)} + ${factor('offset', offset)}`;
  const reach = REACH[toType];
  // Math.round is several times slower, and treats ties no better.
  const stored = toType.startsWith('int')
    ? `Math.floor(Math.min(Math.max(${value}, ${-reach}), ${reach - 1}) + 0.5)`
    : value;
  const loop = new Function(
    'to',
    'from',
    'scale',
    'offset',
    `let n = 0; ${loops.join(' ')} to[n++] = ${stored};`,
  );
  const [to, from] = [
    arrayOf(toType, buffers.linear('pageable', 'dst') as Uint8Array),
    arrayOf(dtype, buffers.random),
  ];
  return () => loop(to, from, scale, offset);
}

/** Between typed arrays and on the CPU device, beside a loop in JavaScript. */
export async function casts(bench: Bench) {
  const edge = Math.min(bench.edge, 256);
  const buffers = new Buffers(openDevice('cpu'), 4 * edge ** 3);
  const { scan, images, windowed } = fixedCases(edge);
  const drawn = drawnCases(edge, bench.results.seed, Object.keys(ARRAYS) as ItemType[]);
  for (const each of [scan, images('float32'), windowed, ...drawn]) {
    for (const path of [ON_HOST, ON_DEVICE]) {
      const cell = { ...cellOf(each, path), peers: [], budgetMs: 30 };
      const [to, from] = (['dst', 'src'] as const).map((role) =>
        view({
          data: buffers.linear('pageable', role),
          shape: [floorBytesOf(cell)],
          offset: 0,
          dtype: 'uint8',
        }),
      );
      await bench.measure(cell, {
        work: () => workFor(buffers, cell),
        rivals: { loop: elementLoop(buffers, cell) },
        floor: () => copy(to, from),
      });
    }
  }
  buffers.device.dispose();
}
