const { fork } = require('node:child_process');
const { once } = require('node:events');
const { existsSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { gzipSync } = require('node:zlib');
const { describeDevices } = require('../support/devices');
const { niftiFile, npyFile } = require('./files');
const { SHARED, scratchFolder } = require('./support');

const scratch = scratchFolder();
const ramp = (length) => Array.from({ length }, (_, i) => i);
const plain = () => niftiFile({ dims: [7, 6, 5], voxel: (i) => i });
const patched = (file, change) => {
  change(file);
  return file;
};

describeDevices('loading a scan', ({ name: device }) => {
  let loader;
  beforeAll(() => {
    loader = fork(require.resolve('./scan-loader'), [device], { serialization: 'advanced' });
  });
  afterAll(async () => {
    loader.disconnect();
    await once(loader, 'exit');
  });

  async function loadPath(path) {
    loader.send(path);
    const [scan] = await once(loader, 'message');
    if (scan.error) throw new Error(scan.error);
    return scan;
  }

  async function load(name, contents) {
    writeFileSync(scratch(name), contents);
    const { data, shape, spacing, slope } = await loadPath(scratch(name));
    return { shape: [...shape], voxels: [...data], spacing: [...spacing], slope };
  }

  describe.each([
    ['plain', (file) => file],
    ['zipped', gzipSync],
  ])('from %s NIfTI', (_, pack) => {
    test.each([
      { type: 'Int16', littleEndian: false },
      { type: 'Float32', littleEndian: false, dims: [7, 6, 5, 2] },
      { type: 'Float64', start: 352 + 2 ** 21 },
      { version: 2, start: 544 + 32 },
    ])('gives the first volume of %j', async (layout) => {
      const file = niftiFile({ dims: [7, 6, 5], voxel: (i) => i, ...layout });
      const expected = { shape: [5, 6, 7], voxels: ramp(210), slope: 1, spacing: [1, 1, 1] };
      expect(await load('scan.nii', pack(file))).toMatchObject(expected);
    });

    test('turns each of the 48 orientations upright, with its spacing', async () => {
      const [sizes, strides, steps] = [
        [4, 3, 2],
        [1, 4, 12],
        [1, 2, 3],
      ];
      for (const order of ['012', '021', '102', '120', '201', '210']) {
        for (let flips = 0; flips < 8; flips++) {
          const axes = [...order].map(Number);
          const dims = axes.map((axis) => sizes[axis]);
          const sign = (i) => ((flips >> i) & 1 ? -1 : 1);
          // A little oblique, as scans are.
          const row = (world) => [...axes.map((axis, i) => (axis === world ? sign(i) : 0.1)), 0];
          const voxel = (n) =>
            [n % dims[0], Math.floor(n / dims[0]) % dims[1], Math.floor(n / dims[0] / dims[1])]
              .map((at, i) => (sign(i) < 0 ? dims[i] - 1 - at : at) * strides[axes[i]])
              .reduce((a, b) => a + b);
          const spacing = axes.map((axis) => steps[axis]);
          const affine = [0, 1, 2].map(row);
          const file = niftiFile({ dims, voxel, spacing, affine, littleEndian: flips % 3 === 0 });
          const expected = { shape: [2, 3, 4], voxels: ramp(24), spacing: [3, 2, 1] };
          expect(await load('scan.nii', pack(file))).toMatchObject(expected);
        }
      }
    });

    test.each([
      ['a cut file', plain().subarray(0, 500), /promises 772 bytes, but it has 500$/],
      ['a cut header', plain().subarray(0, 100), /not a NIfTI file/],
      ['an empty file', Buffer.alloc(0), /not a NIfTI file/],
      ['a negative size', patched(plain(), (f) => f.writeInt16LE(-7, 42)), /no voxels/],
      ['a start of NaN', patched(plain(), (f) => f.writeFloatLE(Number.NaN, 108)), /byte NaN/],
      ['complex voxels', niftiFile({ dims: [2, 2], type: 'Complex64' }), /datatype 32/],
      [
        'sizes far past the file',
        patched(plain(), (f) => f.fill(0x7f, 42, 48)),
        /promises \d+ bytes/,
      ],
    ])('refuses %s, by name', async (_, file, message) => {
      const loading = load('bad.nii', pack(file));
      await expect(loading).rejects.toThrow(message);
      await expect(loading).rejects.toThrow(scratch('bad.nii'));
    });
  });

  test('notices a wrong checksum behind the first volume', async () => {
    // Stored, not deflated, so that the checksum lies far from the header.
    const file = gzipSync(niftiFile({ dims: [32, 32, 32, 2] }), { level: 0 });
    file[file.length - 8] ^= 1;
    await expect(load('bad.nii.gz', file)).rejects.toThrow(/bad.nii.gz: incorrect data check/);
  });

  test.each([
    ['<i2', [2, 3, 4], Int16Array.from(ramp(24)), false, [2, 3, 4], ramp(24)],
    ['<f4', [2, 3], Float32Array.of(0, 3, 1, 4, 2, 5), true, [1, 2, 3], ramp(6)],
    ['<i2', [2, 1, 2, 3], Int16Array.from(ramp(12)), false, [1, 2, 3], ramp(6)],
    ['|u1', [2, 1, 2, 3], Uint8Array.from(ramp(12)), false, [2, 1, 2, 3], ramp(12)],
  ])('takes a .npy of %s %j', async (descr, stored, data, fortran, shape, voxels) => {
    const file = npyFile(descr, stored, data, fortran);
    expect(await load('scan.npy', file)).toMatchObject({ shape, voxels });
  });

  test.each([
    ['<i2', [4]],
    ['<i2', [0, 2, 2]],
    ['<c8', [1, 1]],
  ])('refuses a .npy of %s %j', async (descr, shape) => {
    const file = npyFile(descr, shape, new Uint8Array(shape[0] && 8));
    await expect(load('bad.npy', file)).rejects.toThrow(/bad.npy: .* is not an image or a volume/);
  });

  (existsSync(SHARED) ? test : test.skip).each([
    ['volumes/anatomical.nii', 284_166_082],
    ['files/nifti-reader-js/with_extension.nii.gz', 1_472_871],
    ['files/ndarray-npy/example_f64_big_endian_fortran.npy', 276],
  ])('gives the voxels of %s', async (name, sum) => {
    const { data } = await loadPath(join(SHARED, name));
    expect(data.reduce((a, b) => a + b)).toBe(sum);
  });
});
