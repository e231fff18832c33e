const { execFileSync } = require('node:child_process');
const { readFileSync, truncateSync } = require('node:fs');
const m3d = require('cuda-memcpy3d');
const { refusal } = require('../formats/support');
const { expectBytes, expectZeros, noise } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');
const refusals = require('../support/refusals');
const { folderPerTest } = require('./support/folder');

const { copy, copySync, openFile, prepare, view } = m3d;
const { DISPOSED, INVALID, OUT_OF_BOUNDS, expectRejection, expectThrow } = refusals;
const folder = folderPerTest();
const LAYOUT = { shape: [3, 700, 1000], dtype: 'uint8' };
const BYTES = noise(2_100_000);

describe.each(['openFile', 'openNpy', 'openSafetensors'])('%s', (open) => {
  test.each([
    ['missing', 'ENOENT'],
    ['pipe/below', 'ENOTDIR'],
    ['.', 'EISDIR'],
    ['pipe', 'ERR_INVALID_FILE'],
  ])('the path %s is %s', async (name, code) => {
    execFileSync('mkfifo', [folder.at('pipe')]);
    const path = folder.at(name);
    await expect(m3d[open](path)).rejects.toMatchObject(refusal(code, path, path));
    expect(folder.openFiles()).toEqual([]);
  });
});

test("mode 'wx' makes a file of zeros, and replaces none", async () => {
  const path = folder.at('a');
  (await openFile(path, { mode: 'wx', byteLength: 5 })).dispose();
  await expectRejection(openFile(path, { mode: 'wx', byteLength: 9 }), { code: 'EEXIST' });
  expectBytes(readFileSync(path), new Uint8Array(5));
});

test.each([
  ['mode', { mode: 'w' }],
  ['byteLength', { mode: 'wx' }],
  ['byteLength', { byteLength: 1 }],
])('a wrong %s is refused: %j', async (field, options) => {
  await expectRejection(openFile(folder.at('a'), options), { code: INVALID, field });
  expect(folder.list()).toEqual([]);
});

describeOnDevices('faults of files', (on) => {
  async function setUp(options) {
    const data = on.own(await openFile(folder.put('a', BYTES), options));
    return { data, file: view({ data, ...LAYOUT }), volume: on.volume(LAYOUT.shape, LAYOUT.dtype) };
  }

  test('a file that is too short', async () => {
    const { data, volume } = await setUp();
    await expectRejection(volume.write({ data, ...LAYOUT, offset: 1 }), { code: OUT_OF_BOUNDS });
    expectZeros((await volume.read()).data);
  });

  test('a file that shrinks', async () => {
    const { data, file, volume } = await setUp();
    truncateSync(data.path, 1_500_000);
    const shrunk = refusal('ERR_INVALID_FILE', data.path, /shrunk/);
    await expect(copy(volume, file)).rejects.toMatchObject(shrunk);
    await expect(file.transpose().convert('int16').read()).rejects.toMatchObject(shrunk);
    expectThrow(() => copySync(volume, file), { code: 'ERR_INVALID_FILE' });
    await copy(volume.slice(0), file.slice(0));
    expectBytes((await volume.slice(0).read()).data, BYTES.subarray(0, 700_000));
  });

  test('a read-only file as a destination', async () => {
    const { data, file, volume } = await setUp();
    const readOnly = { code: INVALID, says: [/r\+/] };
    await expectRejection(copy(file, volume), readOnly);
    await expectRejection(file.fill(0), readOnly);
    expectThrow(() => prepare([{ dst: file, src: volume }]), readOnly);
    const extent = { WidthInBytes: 9, Height: 1, Depth: 1 };
    expectThrow(
      () => on.device.memcpy3D({ ...extent, srcDevice: volume.data, dstHost: data }),
      readOnly,
    );
    expectBytes(readFileSync(data.path), BYTES);
  });

  test('a disposed file, also in a prepared batch', async () => {
    const { data, file, volume } = await setUp();
    const batch = on.own(prepare([{ dst: volume, src: file }]));
    await batch.run();
    data.dispose();
    for (const promise of [copy(volume, file), batch.run(), data.sync()])
      await expectRejection(promise, { code: DISPOSED });
    expectThrow(() => batch.runSync(), { code: DISPOSED });
    expectThrow(() => data.subarray(1), { code: DISPOSED });
    expect(folder.openFiles()).toEqual([]);
  });

  test('sync() comes after writes that were not awaited', async () => {
    const { data, file, volume } = await setUp({ mode: 'r+' });
    const written = copy(file.slice(1), volume.slice(1));
    await data.sync();
    expectZeros(readFileSync(data.path).subarray(700_000, 1_400_000));
    await written;
  });
});
