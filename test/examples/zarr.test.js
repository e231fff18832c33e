const { mkdirSync, writeFileSync } = require('node:fs');
const { assemble } = require('../../out/examples/zarr');
const { describeDevices } = require('../support/devices');
const { runExample, runNode, scratchFolder } = require('./support');

const scratch = scratchFolder();

describeDevices('assembling chunks', ({ open }) => {
  test('places every voxel and holds two batches at most', async () => {
    const device = open();
    const volume = device.allocVolume({ shape: [9, 10, 11], dtype: 'int32' });
    const progress = [];
    let chunksRead = 0;
    let mostHeld = 0;
    const array = {
      chunks: [4, 4, 4],
      async getChunk([z, y, x]) {
        mostHeld = Math.max(mostHeld, ++chunksRead - (progress.at(-1) ?? 0));
        const voxel = (i) =>
          (4 * z + (i >> 4)) * 110 + (4 * y + ((i >> 2) & 3)) * 11 + 4 * x + (i & 3);
        const data = Int32Array.from({ length: 64 }, (_, i) => voxel(i));
        return { data, shape: [4, 4, 4], stride: [16, 4, 1] };
      },
    };
    await assemble(array, volume, 5 * 64 * 4, (done) => progress.push(done));

    expect([...(await volume.read()).data]).toEqual(Array.from({ length: 990 }, (_, i) => i));
    expect(progress).toEqual([5, 10, 15, 20, 25, 27]);
    expect(mostHeld).toBe(10);
    device.dispose();
  });
});

test('loads a transposed Zarr array from disk and shows its progress', async () => {
  await runNode('test/examples/write-zarr.mjs', scratch('array.zarr'));
  const { stdout, stderr } = await runExample('zarr', scratch('array.zarr'), '--batch-mib=0.001');
  expect(stdout).toContain('uint16 [9, 10, 11]');
  expect(stdout).toContain(`central voxel: ${4 * 110 + 5 * 11 + 5}\n`);
  expect(stderr).toContain('27/27 chunks');
});

test.each([
  ['<f2', [3], Uint16Array.of(0, 0xc100, 0), 'float16 [3]', '-2.5'],
  ['<f2', [9], Uint16Array.of(0, 0, 0), 'float16 [9]', '1'],
  ['|b1', [3], Uint8Array.of(0, 1, 0), 'bool [3]', 'true'],
  ['<i2', [0], new Int16Array(0), 'int16 [0]', undefined],
])('shows the values of %s %j', async (dtype, shape, chunk, title, centre) => {
  const folder = scratch(dtype.slice(1) + shape);
  const plain = { zarr_format: 2, order: 'C', compressor: null, filters: null, fill_value: 1 };
  mkdirSync(folder);
  writeFileSync(`${folder}/.zarray`, JSON.stringify({ ...plain, dtype, shape, chunks: [3] }));
  writeFileSync(`${folder}/0`, chunk);
  const { stdout } = await runExample('zarr', folder);
  expect(stdout).toContain(title);
  expect(/central voxel: (.*)/.exec(stdout)?.[1]).toBe(centre);
});
