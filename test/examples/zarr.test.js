const { execFile } = require('node:child_process');
const { mkdirSync, writeFileSync } = require('node:fs');
const { promisify } = require('node:util');
const { deflateSync } = require('node:zlib');
const { view } = require('cuda-memcpy3d');
const { assemble } = require('../../out/examples/zarr');
const { describeDevices } = require('../support/devices');
const { runExample, runNode, scratchFolder } = require('./support');

const scratch = scratchFolder();
let arrays = 0;

/** The folder of a new Zarr 2 array, with `files` by name. */
function version2(metadata, files) {
  const folder = scratch(`array-${arrays++}`);
  const plain = { zarr_format: 2, order: 'C', compressor: null, filters: null, fill_value: 1 };
  mkdirSync(folder);
  writeFileSync(`${folder}/.zarray`, JSON.stringify({ ...plain, ...metadata }));
  for (const [name, bytes] of Object.entries(files)) writeFileSync(`${folder}/${name}`, bytes);
  return folder;
}

/** In a process of its own, because jest cannot import zarrita. */
async function readZarr(folder) {
  const program = `(async () => {
    const array = await require('./out/examples/support/zarr-chunks').openZarr(process.argv[1]);
    const { shape, dtype } = array;
    const volume = require('cuda-memcpy3d').openDevice('auto').allocVolume({ shape, dtype });
    await require('./out/examples/zarr').assemble(array, volume, 1000, () => {});
    const { voxels } = await array.openChunk(shape.map(() => 0));
    const direct = 'path' in voxels.data;
    console.log(JSON.stringify({ direct, values: [...(await volume.read()).data] }));
  })()`;
  return JSON.parse((await runNode('--eval', program, folder)).stdout);
}

describeDevices('assembling chunks', ({ open }) => {
  test('places every voxel and holds two batches at most', async () => {
    const device = open();
    const volume = device.allocVolume({ shape: [9, 10, 11], dtype: 'int32' });
    const progress = [];
    let chunksRead = 0;
    let mostHeld = 0;
    const array = {
      shape: volume.shape,
      chunks: [4, 4, 4],
      async openChunk([z, y, x]) {
        mostHeld = Math.max(mostHeld, ++chunksRead - (progress.at(-1) ?? 0));
        const voxel = (i) =>
          (4 * z + (i >> 4)) * 110 + (4 * y + ((i >> 2) & 3)) * 11 + 4 * x + (i & 3);
        const data = Int32Array.from({ length: 64 }, (_, i) => voxel(i));
        return { voxels: view({ data, shape: [4, 4, 4] }) };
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
  const values = Array.from({ length: 990 }, (_, i) => i);
  expect(await readZarr(scratch('array.zarr'))).toEqual({ direct: true, values });
});

test.each([
  ['<f2', [3], Uint16Array.of(0, 0xc100, 0), 'float16 [3]', '-2.5'],
  ['<f2', [9], Uint16Array.of(0, 0, 0), 'float16 [9]', '1'],
  ['|b1', [3], Uint8Array.of(0, 1, 0), 'bool [3]', 'true'],
  ['<i2', [0], new Int16Array(0), 'int16 [0]', undefined],
])('shows the values of %s %j', async (dtype, shape, chunk, title, centre) => {
  const folder = version2({ dtype, shape, chunks: [3] }, { 0: chunk });
  const { stdout } = await runExample('zarr', folder);
  expect(stdout).toContain(title);
  expect(/central voxel: (.*)/.exec(stdout)?.[1]).toBe(centre);
});

test.each([
  ['straight from their files', null, (bytes) => bytes],
  ['through zarrita if they are compressed', { id: 'zlib' }, deflateSync],
])('reads big-endian Fortran chunks %s, and fills a missing one', async (_, compressor, pack) => {
  const chunk = (...values) => pack(Buffer.from(Int16Array.from(values).buffer).swap16());
  const folder = version2(
    { dtype: '>i2', shape: [3, 3], chunks: [2, 2], order: 'F', compressor },
    { '0.0': chunk(10, 13, 11, 14), 0.1: chunk(12, 15, 0, 0), 1.1: chunk(18, 0, 0, 0) },
  );
  const values = [10, 11, 12, 13, 14, 15, 1, 1, 18];
  expect(await readZarr(folder)).toEqual({ direct: !compressor, values });
});

test.each([4, 8])('refuses a chunk of %i bytes where 6 belong, by name', async (length) => {
  const folder = version2({ dtype: '<i2', shape: [3], chunks: [3] }, { 0: Buffer.alloc(length) });
  await expect(runExample('zarr', folder)).rejects.toMatchObject({
    code: 1,
    stderr: `${folder}/0 has ${length} bytes, which is not a chunk of int16 [3]\n`,
  });
});

test('reads more chunks than it may have files open', async () => {
  const files = Array.from({ length: 1000 }, (_, i) => Int16Array.of(i));
  const folder = version2({ dtype: '<i2', shape: [1000], chunks: [1] }, files);
  const example = [process.execPath, require.resolve('../../out/examples/zarr'), folder];
  const limited = ['-c', 'ulimit -n 320 && exec "$@"', 'sh', ...example];
  expect((await promisify(execFile)('sh', limited)).stdout).toContain('central voxel: 500\n');
});
