// Faults that users of other CUDA libraries have reported. Sizes past 32 bits are in large.test.js.
const v8 = require('node:v8');
const vm = require('node:vm');
const { copy, explain, view } = require('cuda-memcpy3d');
const { counting, expectBytes, noise } = require('../support/bytes');
const { describeOnDevices, expectHeldBy } = require('../support/harness');
const { range } = require('../support/reference');
const { INVALID, expectThrow } = require('../support/refusals');

v8.setFlagsFromString('--expose-gc');
const collectGarbage = vm.runInNewContext('gc');

describeOnDevices('reported faults', (on) => {
  async function countingCube(Type, dtype) {
    const cube = on.volume([4, 4, 4], dtype);
    await cube.write(counting(Type, 64));
    return cube;
  }

  test('elements are not taken for bytes', async () => {
    const cube = await countingCube(Float64Array, 'float64');
    const dstHost = new Float64Array(16);
    const source = { srcDevice: cube.data, srcXInBytes: 8, srcPitch: 32, srcHeight: 4 };
    on.device.memcpy3D({ ...source, dstHost, WidthInBytes: 8, Height: 4, Depth: 4 });
    expect([...dstHost]).toEqual(range(1, 64, 4));
    expect([...(await cube.slice(null, null, 1).read()).data]).toEqual(range(1, 64, 4));
  });

  test("the box's height is not taken for the volume's", async () => {
    const cube = await countingCube(Uint8Array, 'uint8');
    const dstHost = new Uint8Array(8);
    const box = {
      srcDevice: cube.data,
      srcPitch: 4,
      dstHost,
      WidthInBytes: 2,
      Height: 2,
      Depth: 2,
    };
    expectThrow(() => on.device.memcpy3D(box), { code: INVALID, field: 'srcHeight' });
    on.device.memcpy3D({ ...box, srcHeight: 4 });
    expect([...dstHost]).toEqual([0, 1, 4, 5, 16, 17, 20, 21]);
    expectBytes((await cube.slice([0, 2], [0, 2], [0, 2]).read()).data, dstHost);
  });

  test('dense buffers need no pitch or height', () => {
    const dst = on.region('device', 64);
    const srcHost = counting(Uint8Array, 64);
    on.device.memcpy3D({ srcHost, ...dst.as('dst'), WidthInBytes: 4, Height: 4, Depth: 4 });
    expectBytes(dst.snapshot(), srcHost);
  });

  test.each(['view', 'descriptor'])('a %s keeps its offsets when pitches differ', async (level) => {
    const cube = on.volume([4, 4, 4], 'int32');
    const box = counting(Int32Array, 9);
    await cube.fill(133);
    if (level === 'view') {
      await cube.slice([0, 3], [0, 3], [3, 4]).write({ data: box, shape: [3, 3, 1] });
    } else {
      const target = { dstDevice: cube.data, dstXInBytes: 12, dstPitch: 16, dstHeight: 4 };
      on.device.memcpy3D({ ...target, srcHost: box, WidthInBytes: 4, Height: 3, Depth: 3 });
    }
    const changed = [3, 7, 11, 19, 23, 27, 35, 39, 43];
    const expected = range(0, 64).map((i) => (changed.includes(i) ? changed.indexOf(i) : 133));
    expect([...(await cube.read()).data]).toEqual(expected);
  });

  test.each(['view', 'descriptor'])('a download by %s leaves the gaps alone', async (level) => {
    const matrix = on.volume([3, 4], 'int32');
    const data = counting(Int32Array, 12);
    await matrix.write(data);
    if (level === 'view') {
      await copy(view({ data, shape: [3, 4] }).slice([0, 2], [0, 2]), matrix.slice([1, 3], [2, 4]));
    } else {
      const source = { srcDevice: matrix.data, srcXInBytes: 8, srcY: 1, srcPitch: 16 };
      const extent = { WidthInBytes: 8, Height: 2, Depth: 1 };
      on.device.memcpy3D({ ...source, ...extent, dstHost: data, dstPitch: 16 });
    }
    expect([...data]).toEqual([6, 7, 2, 3, 10, 11, 6, 7, 8, 9, 10, 11]);
  });

  test('Fortran order is not read as C order', async () => {
    const volume = on.volume([2, 3, 4], 'float32');
    await volume.write({ data: counting(Float32Array, 24), shape: [2, 3, 4], stride: [1, 2, 6] });
    expect([...(await volume.read()).data.subarray(0, 6)]).toEqual([0, 6, 12, 18, 2, 8]);
  });

  test('pitched memory for 2-byte elements allocates', () => {
    const pitched = on.own(on.device.allocPitched({ WidthInBytes: 4096, Height: 160, Depth: 1 }));
    expect(pitched.pitch).toBeGreaterThanOrEqual(4096);
    expect(pitched.height).toBe(160);
  });

  test('an empty extent with a pitch of 0 does nothing', async () => {
    const dst = on.region('device', 64);
    const empty = { WidthInBytes: 0, Height: 3, Depth: 2, srcPitch: 0, dstPitch: 0 };
    on.device.memcpy3D({ ...empty, srcHost: noise(64), ...dst.as('dst') });
    await on.device.memcpy3DAsync({ ...empty, srcHost: noise(64), ...dst.as('dst') });
    await dst.view({ shape: [2, 3, 0], dtype: 'uint8' }).write(new Uint8Array(0));
    dst.verify();
  });

  test.each(['memcpy3D', 'memcpy3DAsync'])(
    'an upload finished by %s is finished for other streams',
    async (method) => {
      const extent = { WidthInBytes: 1_200_000, Height: 1, Depth: 1 };
      const memory = on.own(on.device.alloc(extent.WidthInBytes));
      const dstHost = on.own(on.device.allocPinned(extent.WidthInBytes));
      const versions = noise(extent.WidthInBytes + 200);
      const stream = on.stream();
      for (let round = 0; round < 200; round++) {
        const srcHost = versions.subarray(round, round + extent.WidthInBytes);
        await on.device[method]({ ...extent, srcHost, dstDevice: memory });
        on.device.memcpy3D({ ...extent, srcDevice: memory, dstHost }, { stream });
        expectBytes(dstHost.bytes, srcHost, `round ${round}`);
      }
    },
  );

  test('a slice in flight keeps its disposed parent alive', async () => {
    const half = 2 ** 20;
    const bytes = noise(2 * half);
    const volume = on.volume([half], 'uint8');
    function uploadAndDispose() {
      const pinned = on.device.allocPinned(2 * half);
      pinned.bytes.set(bytes);
      const done = volume.write(pinned.bytes.subarray(half));
      pinned.dispose();
      return done;
    }
    await expectHeldBy(on.device.stream, () => {
      const done = uploadAndDispose();
      collectGarbage();
      // Would land on the same pages if they had gone back to a pool.
      on.own(on.device.allocPinned(2 * half)).bytes.fill(0xee);
      return [done];
    });
    expectBytes((await volume.read()).data, bytes.subarray(half));
  });

  test.each(['pageable', 'pinned', 'device'])(
    'axes of size 1 do not change the plan of a copy from %s memory',
    async (kind) => {
      const n = 300_000;
      const [dst, src] = [on.region('device', 4 * n), on.region(kind, 4 * n)];
      const views = (shape) => [dst, src].map((side) => side.view({ shape, dtype: 'float32' }));
      for (const shape of [
        [n, 1, 1],
        [1, n, 1],
        [1, 1, n],
      ]) {
        expect(explain(...views(shape))).toEqual(explain(...views([n])));
        dst.reset();
        await copy(...views(shape));
        expectBytes(dst.snapshot(), src.model, `shape ${shape}`);
      }
    },
  );
});
