const { existsSync, readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { gzipSync } = require('node:zlib');
const { PNG } = require('pngjs');
const { hasGpu } = require('../support/devices');
const { runExample, scratchFolder } = require('./support');

const scratch = scratchFolder();
const VOLUMES = process.env.VOLUMES ?? join(__dirname, '../../../shared/volumes');
const GAP = 4;

async function demo(...args) {
  const { stdout } = await runExample('demo', ...args, '--out', scratch('planes.png'));
  const { width, height, data } = PNG.sync.read(readFileSync(scratch('planes.png')));
  const pixel = (row, column, channel = 0) => data[4 * (row * width + column) + channel];
  return { stdout, width, height, pixel };
}

/** A NIfTI-1 file; `dims` is x first, and `voxel(i)` gives the i-th value. */
function niftiFile({ dims, type, littleEndian, voxel, affine }) {
  const [code, size] = { Uint8: [128, 1], Int16: [4, 2], Float32: [16, 4], Float64: [64, 8] }[type];
  const channels = type === 'Uint8' ? 3 : 1; // RGB24
  const count = dims.reduce((a, b) => a * b, channels);
  const file = Buffer.alloc(352 + count * size);
  const fields = new DataView(file.buffer);
  fields.setInt32(0, 348, littleEndian);
  for (const [i, n] of [dims.length, ...dims].entries())
    fields.setInt16(40 + 2 * i, n, littleEndian);
  fields.setInt16(70, code, littleEndian);
  fields.setInt16(72, 8 * size * channels, littleEndian);
  fields.setFloat32(108, 352, littleEndian);
  if (affine) fields.setInt16(254, 1, littleEndian);
  for (const [i, value] of (affine ?? []).flat().entries())
    fields.setFloat32(280 + 4 * i, value, littleEndian);
  file.write('n+1', 344);
  for (let i = 0; i < count; i++) fields[`set${type}`](352 + i * size, voxel(i), littleEndian);
  return file;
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

test.each([
  { type: 'Int16', littleEndian: false, gzip: false, dims: [7, 6, 5] },
  { type: 'Float32', littleEndian: false, gzip: true, dims: [7, 6, 5, 2] },
  { type: 'Float64', littleEndian: true, gzip: true, dims: [7, 6, 5] },
])('draws the central planes of %j', async (layout) => {
  const voxel = (i) => ((i * 7919) % 1009) - 300;
  const file = niftiFile({ ...layout, voxel });
  writeFileSync(scratch('volume.nii'), layout.gzip ? gzipSync(file) : file);
  const { pixel } = await demo(scratch('volume.nii'));

  const at = (z, y, x) => voxel((z * 6 + y) * 7 + x);
  const planes = [
    { left: 0, rows: 6, columns: 7, value: (y, x) => at(2, y, x) },
    { left: 7 + GAP, rows: 5, columns: 7, value: (z, x) => at(z, 3, x) },
    { left: 14 + 2 * GAP, rows: 5, columns: 6, value: (z, y) => at(z, y, 3) },
  ];
  for (const { left, rows, columns, value } of planes) {
    const cells = Array.from({ length: rows * columns }, (_, i) => [
      (i / columns) | 0,
      i % columns,
    ]);
    const values = cells.map(([row, column]) => value(row, column));
    const [low, high] = [Math.min(...values), Math.max(...values)];
    for (const [i, [row, column]] of cells.entries()) {
      const exact = (255 * (values[i] - low)) / (high - low);
      expect(Math.abs(pixel(rows - 1 - row, left + column) - exact)).toBeLessThan(0.51);
    }
  }
});

test('a scan that is stored head first, or sagittally, gives the same picture', async () => {
  const value = (z, y, x) => (z * 31 + y * 17 + x * 5) % 23;
  async function picture(dims, affine, at) {
    const voxel = (i) =>
      at(i % dims[0], Math.floor(i / dims[0]) % dims[1], Math.floor(i / dims[0] / dims[1]));
    writeFileSync(
      scratch('volume.nii'),
      niftiFile({ dims, type: 'Int16', littleEndian: true, voxel, affine }),
    );
    await demo(scratch('volume.nii'));
    return readFileSync(scratch('planes.png'));
  }
  const row = (axis, sign = 1) => [0, 0, 0, 0].with(axis, sign);
  const plain = await picture([7, 6, 5], [row(0), row(1), row(2)], (i, j, k) => value(k, j, i));
  expect(
    await picture([7, 6, 5], [row(0), row(1), row(2, -1)], (i, j, k) => value(4 - k, j, i)),
  ).toEqual(plain);
  expect(
    await picture([6, 5, 7], [row(2), row(0, -1), row(1)], (i, j, k) => value(j, 5 - i, k)),
  ).toEqual(plain);
});

test('RGB24 keeps its colours', async () => {
  const file = niftiFile({
    dims: [2, 2, 1],
    type: 'Uint8',
    littleEndian: true,
    voxel: (i) => 10 * i,
  });
  writeFileSync(scratch('volume.nii'), file);
  const { pixel } = await demo(scratch('volume.nii'));
  expect([0, 1, 2].map((channel) => pixel(1, 1, channel))).toEqual([30, 40, 50]);
});

(existsSync(VOLUMES) ? test : test.skip).each([
  ['anatomical.nii', [25, 41, 33]],
  ['example4d.nii.gz', [24, 96, 128]],
])('reads the MRI scan %s', async (name, [z, y, x]) => {
  const { stdout, width, height } = await demo(join(VOLUMES, name));
  expect(stdout).toContain(`int16 [${z}, ${y}, ${x}]`);
  expect([width, height]).toEqual([2 * x + y + 2 * GAP, y]);
});

test('a file that is not NIfTI gets a message and status 1', async () => {
  await expect(demo(__filename)).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^.*NIFTI.*\n$/),
  });
});
