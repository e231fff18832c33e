// Files from other projects' test data, in a folder named after each. They are not in the repository.
const { createReadStream, existsSync } = require('node:fs');
const { join } = require('node:path');
const { pipeline } = require('node:stream/promises');
const { createGunzip } = require('node:zlib');
const { openFile, openNpy, openSafetensors, view } = require('cuda-memcpy3d');
const { describeOnDevices } = require('../support/harness');
const { range } = require('../support/reference');
const { expectRejection } = require('../support/refusals');
const { valuesOf } = require('./support');

const volumes = process.env.VOLUMES ?? join(__dirname, '../../../shared/volumes');
const files = join(volumes, '../files');
const testWithFiles = existsSync(volumes) && existsSync(files) ? test : test.skip;

const sumOf = async (source) => (await source.read()).data.reduce((a, b) => a + b, 0);

const skipping = (count) =>
  async function* (chunks) {
    let seen = 0;
    for await (const chunk of chunks) {
      yield chunk.subarray(Math.max(count - seen, 0));
      seen += chunk.length;
    }
  };

describeOnDevices('real files', (on) => {
  async function upload(source) {
    const volume = on.volume(source.shape, source.dtype);
    await volume.write(source);
    return volume;
  }
  const npy = async (name) => upload(on.own(await openNpy(join(files, name))));
  const raw = async (path, layout) => view({ data: on.own(await openFile(path)), ...layout });

  async function unzip(path, byteOffset, shape, dtype) {
    const volume = on.volume(shape, dtype);
    const stages = [createGunzip(), skipping(byteOffset), volume.createWriteStream()];
    await pipeline(createReadStream(path), ...stages);
    return volume;
  }

  testWithFiles('anatomical.nii', async () => {
    const layout = { shape: [25, 41, 33], dtype: '>i2', byteOffset: 352 };
    const scan = await raw(join(volumes, 'anatomical.nii'), layout);
    const boxes = [scan, scan.slice(12), scan.slice(null, 20), scan.slice(null, null, 16)];
    const sums = await Promise.all(boxes.map(async (box) => sumOf(await upload(box))));
    expect(sums).toEqual([284_166_082, 11_555_526, 7_192_085, 7_144_069]);
  });

  testWithFiles('example4d.nii.gz', async () => {
    const series = await unzip(join(volumes, 'example4d.nii.gz'), 416, [2, 24, 96, 128], 'int16');
    expect(await sumOf(series)).toBe(101_985_356);
    expect(await sumOf(series.slice(1, null, null, 64))).toBe(988_961);
  });

  testWithFiles('with_extension.nii.gz', async () => {
    const path = join(files, 'nifti-reader-js/with_extension.nii.gz');
    expect(await sumOf(await unzip(path, 736, [151, 191, 161], 'uint8'))).toBe(1_472_871);
  });

  testWithFiles('BallBinary30x30x30.nrrd', async () => {
    const layout = { shape: [30, 30, 30], dtype: 'int16', byteOffset: 296 };
    const ball = await raw(join(files, 'pynrrd/BallBinary30x30x30.nrrd'), layout);
    expect(await sumOf(await upload(ball))).toBe(3_682_296);
  });

  testWithFiles.each(['little_endian_standard', 'big_endian_fortran'])('f64 %s', async (kind) => {
    const volume = await npy(`ndarray-npy/example_f64_${kind}.npy`);
    expect(volume.shape).toEqual([2, 3, 4]);
    expect(await valuesOf(volume)).toEqual(range(0, 24));
  });

  testWithFiles('complex numbers, bools and halves', async () => {
    const complex = await npy('ndarray-npy/example_c64_big_endian_standard.npy');
    expect(complex.dtype).toBe('complex128');
    expect((await valuesOf(complex)).map((x) => x + 0)).toEqual(
      range(0, complex.size).flatMap((k) => [k, 0 - k]),
    );
    expect(await sumOf(await npy('ndarray-npy/example_bool_standard.npy'))).toBe(14);
    const halves = await npy('npyjs/4x4x4x4x4-float16.npy');
    expect(await sumOf(halves.convert('float64'))).toBe(125_587);
  });

  testWithFiles('strings are refused', () =>
    expectRejection(npy('npyjs/unicode.npy'), { code: 'ERR_UNSUPPORTED', says: [/<U5/] }),
  );

  testWithFiles('bf16_bit_exact.safetensors', async () => {
    const file = on.own(await openSafetensors(join(files, 'raven/bf16_bit_exact.safetensors')));
    expect(await valuesOf(await upload(file.get('bf16_tensor')))).toEqual([
      0, 1, 0x3f80, 0x7f80, 0x7fc1,
    ]);
  });
});
