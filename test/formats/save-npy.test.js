const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { openNpy, saveNpy, view } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { folderPerTest } = require('../files/support/folder');
const { counting, expectBytes, noise } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');
const { DISPOSED, INVALID, expectRejection } = require('../support/refusals');
const { refusal, using, valuesOf } = require('./support');

const folder = folderPerTest();
const line = (...values) => ({ data: Int16Array.from(values), shape: [values.length] });
const load = (path) => using(openNpy(path), valuesOf);

function expectUntouched(path) {
  expect(fs.readFileSync(path, 'utf8')).toBe('old');
  expect(folder.list()).toEqual(['a.npy']);
}

describeOnDevices('saveNpy', (on) => {
  test('saves any source in C order', async () => {
    const volume = on.volume([30, 70, 300], 'int16');
    await volume.write(noise(volume.byteLength));
    for (const source of [
      volume,
      volume.transpose(2, 0, 1).flip(1),
      volume.reinterpret('>i2'),
      volume.slice(1, 2, 3),
      volume.slice([0, 0]),
      volume.box([-2, 60, 0], [5, 20, 9], { pad: 'edge' }).convert('float32', { scale: 0.5 }),
    ]) {
      await saveNpy(folder.at('a.npy'), source, { stream: on.stream() });
      const { data, shape, dtype } = await source.read();
      await using(openNpy(folder.at('a.npy')), (saved) => {
        expect(saved).toMatchObject({ shape, dtype, byteOrder: 'little' });
      });
      expectBytes(fs.readFileSync(folder.at('a.npy')).subarray(128), data);
    }
    expect(folder.list()).toEqual(['a.npy']);
  });

  test('sees the copies made before the call, and none made after it', async () => {
    const volume = on.volume([2 ** 20], 'uint8');
    const calls = [volume.fill(1), saveNpy(folder.at('a.npy'), volume), volume.fill(2)];
    volume.dispose();
    await Promise.all(calls);
    expectBytes(fs.readFileSync(folder.at('a.npy')).subarray(128), Buffer.alloc(2 ** 20, 1));
  });

  test('of calls for one path the last wins, even if it is the quickest', async () => {
    const [path, stream] = [folder.at('a.npy'), on.stream()];
    const release = holdStream(stream);
    const slow = saveNpy(path, on.volume([1], 'int16'), { stream });
    const gone = on.volume([1], 'int16');
    gone.dispose();
    await expectRejection(saveNpy(path, gone), { code: DISPOSED });
    const quick = saveNpy(path, line(7));
    await saveNpy(folder.at('other.npy'), line(8));
    release();
    await Promise.all([slow, quick]);
    expect(await load(path)).toEqual([7]);
  });

  test('an abort leaves the old file', async () => {
    const [path, stream] = [folder.put('a.npy', 'old'), on.stream()];
    const release = holdStream(stream);
    const controller = new AbortController();
    const options = { stream, signal: controller.signal };
    const saved = saveNpy(path, on.volume([9], 'int16'), options);
    controller.abort('enough');
    await expect(saved.finally(release)).rejects.toBe('enough');
    await expect(saveNpy(path, line(1), options)).rejects.toBe('enough');
    expectUntouched(path);
  });
});

test('saves an array object', async () => {
  await saveNpy(folder.at('a.npy'), { data: [0, 1, 2, 3, 4, 5], shape: [2, 3], order: 'F' });
  expect(await load(folder.at('a.npy'))).toEqual([0, 2, 4, 1, 3, 5]);
});

test('the source may be a view of the same path, and goes on showing the old file', async () => {
  const path = folder.at('a.npy');
  await saveNpy(path, { data: counting(Int16Array, 4), shape: [2, 2] });
  await using(openNpy(path), async (old) => {
    await saveNpy(path, old.transpose());
    expect(await valuesOf(old)).toEqual([0, 1, 2, 3]);
  });
  expect(await load(path)).toEqual([0, 2, 1, 3]);
});

test('a new file gets the usual mode, and a replaced one keeps its mode and owner', async () => {
  const path = folder.at('a.npy');
  await saveNpy(path, line(1));
  expect(fs.statSync(path).mode).toBe(fs.statSync(folder.put('usual', '')).mode);
  fs.chmodSync(path, 0o762);
  if (process.getuid() === 0) fs.chownSync(path, 12, 34);
  const { mode, uid, gid } = fs.statSync(path);
  await saveNpy(path, line(2));
  expect(fs.statSync(path)).toMatchObject({ mode, uid, gid });
});

test('a symbolic link is followed, whether or not its file exists', async () => {
  fs.symlinkSync('a.npy', folder.at('link'));
  for (const value of [1, 2]) {
    await saveNpy(folder.at('link'), line(value));
    expect(fs.readlinkSync(folder.at('link'))).toBe('a.npy');
    expect(await load(folder.at('a.npy'))).toEqual([value]);
  }
});

test('the name may be as long as the file system allows', async () => {
  await saveNpy(folder.at('n'.repeat(255)), line(1));
  expect(await load(folder.at('n'.repeat(255)))).toEqual([1]);
});

test.each([
  ['missing/a.npy', 'ENOENT'],
  ['missing/', 'ENOENT'],
  ['.', 'EISDIR'],
  ['pipe', 'ERR_INVALID_FILE'],
  ['loop', 'ELOOP'],
])('the path %s is %s', async (name, code) => {
  execFileSync('mkfifo', [folder.at('pipe')]);
  fs.symlinkSync('loop', folder.at('loop'));
  const path = folder.at(name);
  await expect(saveNpy(path, line(1))).rejects.toMatchObject(refusal(code, path, path));
  expect(folder.list()).toEqual(['loop', 'pipe']);
});

test.each([
  [view({ data: new Uint16Array(1), shape: [1], dtype: 'bfloat16' }), {}, { says: [/convert/] }],
  [new Uint8Array(2), {}, { code: INVALID }],
  [{ data: new Uint8Array(2), shape: [3] }, {}, { code: 'ERR_OUT_OF_BOUNDS' }],
  [line(1), { stream: 1 }, { code: INVALID, field: 'stream' }],
  [line(1), { signal: 1 }, { code: INVALID, field: 'signal' }],
  [line(1), { mode: 'r' }, { code: INVALID, field: 'mode' }],
])('refusal %# leaves the old file', async (source, options, expected) => {
  const path = folder.put('a.npy', 'old');
  await expectRejection(saveNpy(path, source, options), expected);
  expectUntouched(path);
});
