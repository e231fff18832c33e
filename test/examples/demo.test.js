const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { gzipSync } = require('node:zlib');
const { PNG } = require('pngjs');
const { hasGpu } = require('../support/devices');
const { niftiFile, npyFile } = require('./files');
const { SHARED, runExample, scratchFolder } = require('./support');

const scratch = scratchFolder();
const GAP = 4;

async function demo(...args) {
  const { stdout, stderr } = await runExample('demo', ...args, '--out', scratch('planes.png'));
  const { width, height, data } = PNG.sync.read(readFileSync(scratch('planes.png')));
  const pixel = (row, column, channel = 0) => data[4 * (row * width + column) + channel];
  const row = (index, length) => Array.from({ length }, (_, column) => pixel(index, column));
  return { stdout, stderr, width, height, pixel, row };
}

function demoOf(name, contents, ...args) {
  writeFileSync(scratch(name), contents);
  return demo(scratch(name), ...args);
}

test('with no argument, shows the phantom on the best device and prints the rates', async () => {
  const { stdout, width, height, pixel } = await demo();
  expect(stdout).toMatch(hasGpu ? /^device .+\(cuda\)$/m : /^device .+\(cpu\)$/m);
  for (const step of ['upload', 'download', 'axial', 'coronal', 'sagittal']) {
    expect(stdout).toMatch(new RegExp(`^${step} .* [\\d.]+ GB/s$`, 'm'));
  }
  expect([width, height]).toEqual([3 * 256 + 2 * GAP, 256]);
  expect([pixel(0, 0), pixel(14, 128)]).toEqual([0, 255]); // air, skull
});

test('draws the three central planes upright, in one window', async () => {
  const voxel = (i) => (i * 7919) % 256;
  const data = Int16Array.from({ length: 210 }, (_, i) => voxel(i));
  const file = npyFile('<i2', [5, 6, 7], data);
  const { pixel } = await demoOf('scan.npy', file, '--level=127.5', '--width=255');

  const at = (z, y, x) => voxel((z * 6 + y) * 7 + x);
  const planes = [
    { left: 0, rows: 6, columns: 7, value: (y, x) => at(2, y, x) },
    { left: 7 + GAP, rows: 5, columns: 7, value: (z, x) => at(z, 3, x) },
    { left: 14 + 2 * GAP, rows: 5, columns: 6, value: (z, y) => at(z, y, 3) },
  ];
  for (const { left, rows, columns, value } of planes) {
    const cells = (f) =>
      Array.from({ length: rows * columns }, (_, i) => f((i / columns) | 0, i % columns));
    expect(cells((row, column) => pixel(rows - 1 - row, left + column))).toEqual(cells(value));
  }
});

test.each([
  ['its range', {}, [], [0, 85, 170, 255]],
  ['a slope of -1', { scaling: [-1, 0] }, [], [255, 170, 85, 0]],
  ['a slope of 0, which is none', { scaling: [0, 99] }, ['--level=15'], [0, 85, 170, 255]],
  [
    'a window in real values',
    { scaling: [2, -1000] },
    ['--level=-968.5', '--width=51'],
    [0, 70, 170, 255],
  ],
  ['the window of its header', { maxAndMin: [25, 0] }, [], [0, 102, 204, 255]],
  [
    'values that are not finite',
    { type: 'Float32', voxel: (i) => [Number.NaN, 1, 2, Infinity][i] },
    [],
    [0, 0, 255, 255],
  ],
  ['a single value', { voxel: () => 7 }, [], [0, 0, 0, 0]],
])('shades a scan by %s', async (_, header, options, shades) => {
  const file = niftiFile({ dims: [4, 1, 1], voxel: (i) => 10 * i, ...header });
  const { row } = await demoOf('scan.nii', file, ...options);
  expect(row(0, 4)).toEqual(shades);
});

test('thick slices are as tall as they are thick', async () => {
  const file = niftiFile({ dims: [1, 1, 2], spacing: [0.5, 0.5, 1.5], voxel: (i) => i });
  const { width, height, pixel } = await demoOf('scan.nii', file);
  expect([width, height]).toEqual([3 + 2 * GAP, 6]);
  expect([0, 1, 2, 3, 4, 5].map((row) => pixel(row, 1 + GAP))).toEqual([255, 255, 255, 0, 0, 0]);
});

test('an absurd spacing gives a picture of bounded size', async () => {
  const file = niftiFile({ dims: [2, 2, 2], spacing: [1e-30, 1, 1e30] });
  expect(await demoOf('scan.nii', file)).toMatchObject({ width: 3 + 2 * GAP, height: 4096 });
});

test('RGB24 keeps its colours, whatever its slope, also when it is stretched', async () => {
  const header = { dims: [2, 2, 1], type: 'RGB24', spacing: [2, 1, 1], scaling: [-3, 5] };
  const { pixel } = await demoOf('scan.nii', niftiFile({ ...header, voxel: (i) => 10 * i }));
  expect([0, 1, 2].map((channel) => pixel(1, 3, channel))).toEqual([30, 40, 50]);
});

describe('a long load shows its progress', () => {
  // 65 MiB, in which two opposite corners of the coronal plane are marked.
  const dims = [512, 512, 130];
  const mark = (file, [left, right]) => {
    const start = file.length - 65 * 2 ** 20;
    file.writeInt16LE(1, start + 2 * left);
    file.writeInt16LE(1, start + 2 * right);
    return file;
  };
  const nifti = () => mark(niftiFile({ dims }), [256 * 512, (129 * 512 + 256) * 512 + 511]);
  const fortran = () =>
    mark(npyFile('<i2', [130, 512, 512], new Int16Array(130 * 2 ** 18), true), [
      256 * 130,
      (511 * 512 + 256) * 130 + 129,
    ]);

  test.each([
    ['long.nii', nifti, / 130\/130 planes/],
    ['long.nii.gz', () => gzipSync(nifti(), { level: 1 }), / (\d+)\/\1 compressed bytes/],
    ['long.npy', fortran, / 512\/512 planes/],
  ])('of %s', async (name, contents, bar) => {
    const { stderr, pixel } = await demoOf(name, contents(), '--level=0.5', '--width=1');
    expect(stderr).toMatch(bar);
    const left = 512 + GAP;
    expect([pixel(129, left), pixel(0, left), pixel(0, left + 511)]).toEqual([255, 0, 255]);
  });
});

(existsSync(SHARED) ? describe : describe.skip)('real scans', () => {
  test.each([
    ['anatomical.nii', [25, 41, 33]],
    ['example4d.nii.gz', [24, 96, 128]],
  ])('reads %s', async (name, [z, y, x]) => {
    const { stdout, width, height } = await demo(join(SHARED, 'volumes', name));
    expect(stdout).toContain(`int16 [${z}, ${y}, ${x}]`);
    expect([width, height]).toEqual([2 * x + y + 2 * GAP, y]);
  });

  test('a brain that is stored head first has its stem at the bottom', async () => {
    const { row } = await demo(join(SHARED, 'files/nifti-reader-js/with_extension.nii.gz'));
    const sagittalWidth = (index) => row(index, 521).slice(330).filter(Boolean).length;
    expect(sagittalWidth(25)).toBeGreaterThan(3 * sagittalWidth(135));
    expect(sagittalWidth(135)).toBeGreaterThan(0);
  });
});

test.each([
  [[__filename], /demo.test.js: this is not a NIfTI file/],
  [[__dirname], /directory/],
  [['missing\x1b[2J\n.npy'], /no such file.*missing \[2J \.npy/],
  [['--width=0'], /width a positive one/],
])('%j gets one plain line and status 1', async (args, message) => {
  const { code, stderr } = await demo(...args).catch((error) => error);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/^\P{Cc}+\n$/u)]);
  expect(stderr).toMatch(message);
});
