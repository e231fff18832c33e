const { types } = require('node:util');
const { copy, explain, view } = require('cuda-memcpy3d');
const { expectBytes, expectZeros, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { describeOnDevices, expectHeldBy } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');
const { DISPOSED, INVALID, expectRejection, expectThrow } = require('../support/refusals');
const { Region } = require('../support/regions');

const ALLOCATORS = ['alloc', 'allocPinned', 'allocManaged'];

const bytesView = (data) => view({ data, dtype: 'uint8', shape: [data.byteLength] });

describeOnDevices('memory', (on) => {
  test.each(ALLOCATORS)('%s gives its size and an aligned pointer', (method) => {
    const [first, second] = [1001, 1001].map((size) => on.own(on.device[method](size)));
    expect(first.byteLength).toBe(1001);
    expect(first.pointer % 16n).toBe(0n);
    expect(first.pointer).not.toBe(second.pointer);
  });

  test.each(ALLOCATORS)('%s of 0 bytes is empty memory', async (method) => {
    const { data } = await bytesView(on.own(on.device[method](0))).read();
    expect(data).toHaveLength(0);
  });

  test('new memory reads as zeros on any stream, even where other bytes just were', () => {
    const allocate = {
      ...Object.fromEntries(
        ALLOCATORS.map((method) => [method, (size) => on.device[method](size)]),
      ),
      allocPitched: (size) => on.device.allocPitched({ WidthInBytes: size, Height: 2, Depth: 1 }),
      allocVolume: (size) => on.device.allocVolume({ shape: [size], dtype: 'uint8' }).data,
    };
    const stream = on.stream();
    const cases = combinations({ method: Object.keys(allocate), size: [1, 1000, 3_000_001] });
    return checkAll(cases, async ({ method, size }) => {
      for (let round = 0; round < 3; round++) {
        const memory = allocate[method](size);
        expectZeros((await bytesView(memory).read({ stream })).data, `round ${round}`);
        await bytesView(memory).fill(0xa5);
        memory.dispose();
      }
    });
  });

  test('memory that is disposed of in mid-copy is not handed out again until the copy ends', async () => {
    const size = 100_000;
    const [old, stream] = [on.device.alloc(size), on.stream()];
    await bytesView(old).write(noise(size));
    const [{ data }] = await expectHeldBy(stream, () => {
      const reading = bytesView(old).read({ stream });
      old.dispose();
      on.own(on.device.alloc(size));
      return [reading];
    });
    expectBytes(data, noise(size));
  });

  test('memories that are made and dropped in turn keep their own bytes', async () => {
    const live = [];
    for (let round = 0; round < 60; round++) {
      const memory = on.own(on.device.alloc(round % 7 === 0 ? 8192 : 4096));
      await bytesView(memory).fill(round);
      live.push({ memory, round });
      if (live.length < 6) continue;
      for (const gone of live.splice(round % 4, 3)) {
        const { data } = await bytesView(gone.memory).read();
        expect(new Set(data)).toEqual(new Set([gone.round]));
        gone.memory.dispose();
      }
    }
  });

  test.each(ALLOCATORS)('uninitialized memory from %s holds what is written', async (method) => {
    const memory = bytesView(on.own(on.device[method](5000, { uninitialized: true })));
    await memory.write(noise(5000));
    expectBytes((await memory.read()).data, noise(5000));
  });

  test('a size that is no byte count is refused', () =>
    checkAll(
      combinations({ method: ALLOCATORS, size: [-1, 0.5, Number.NaN, '8', undefined] }),
      (c) => expectThrow(() => on.device[c.method](c.size), { code: INVALID, field: 'byteLength' }),
    ));

  test.each(['allocPinned', 'allocManaged'])(
    'the bytes of %s are the memory itself',
    async (method) => {
      const memory = on.own(on.device[method](64));
      expect(types.isUint8Array(memory.bytes)).toBe(true);
      await bytesView(memory).write(noise(64));
      expectBytes(memory.bytes, noise(64));
      memory.bytes.reverse();
      expectBytes((await bytesView(memory).read()).data, noise(64).reverse());
    },
  );

  test.each(ALLOCATORS)(
    'memory from %s may be disposed of twice, and is then refused',
    async (method) => {
      const memory = on.device[method](64);
      const [window, bytes] = [bytesView(memory), memory.bytes];
      memory[Symbol.dispose]();
      memory.dispose();
      await expectRejection(window.read(), { code: DISPOSED });
      expect(bytes?.length).toBe(method === 'alloc' ? undefined : 0);
    },
  );

  describe('pinned', () => {
    const SIZE = 2 ** 21;
    const routeFrom = (data) =>
      explain(on.volume([data.length], 'float32'), { data, shape: [data.length] }).route;
    const routes = on.name === 'cpu' ? ['host', 'host'] : ['direct', 'staged'];

    test('any typed array over it is recognised', async () => {
      const { bytes } = on.own(on.device.allocPinned(SIZE));
      bytes.set(noise(SIZE));
      const floats = new Float32Array(bytes.buffer, bytes.byteOffset + 64, SIZE / 8);
      expect([routeFrom(floats), routeFrom(floats.slice())]).toEqual(routes);
      const volume = on.volume([floats.length], 'float32');
      await volume.write(floats);
      expectBytes((await volume.read()).data, floats);
    });

    test('pin() registers part of a SharedArrayBuffer until it is disposed of', async () => {
      const floats = new Float32Array(new SharedArrayBuffer(SIZE), 100, SIZE / 8);
      const pinned = on.device.pin(floats);
      expect(pinned.byteLength).toBe(floats.byteLength);
      await bytesView(pinned).write(noise(floats.byteLength));
      const whilePinned = routeFrom(floats);
      pinned.dispose();
      expect([whilePinned, routeFrom(floats)]).toEqual(routes);
      expectBytes(floats, noise(floats.byteLength));
    });

    test('a buffer that is pinned only in part is copied whole', async () => {
      const whole = on.region('shared', SIZE);
      on.own(on.device.pin(whole.data.subarray(8192, SIZE / 2)));
      const volume = on.volume([SIZE], 'uint8');
      await copy(volume, bytesView(whole.data));
      expectBytes((await volume.read()).data, whole.model);
    });

    test('pin() refuses memory that JavaScript could free', () => {
      expectThrow(() => on.device.pin(new Uint8Array(4096)), {
        code: INVALID,
        says: [/SharedArrayBuffer/],
      });
    });
  });

  describe('pitched', () => {
    const EXTENT = { WidthInBytes: 37, Height: 5, Depth: 3 };

    test('supplies its own pitch and height, unless others are given', () => {
      const data = on.own(on.device.allocPitched(EXTENT));
      expect(data.pitch).toBeGreaterThanOrEqual(37);
      expect([data.height, data.byteLength]).toEqual([5, data.pitch * 15]);
      const pitched = new Region(on.device, 'device', data.byteLength, { field: 'Device', data });
      pitched.extent = { WidthInBytes: data.pitch, Height: 5, Depth: 3 };
      const host = on.region('pageable', 10 * 2 * 2);
      const box = {
        WidthInBytes: 10,
        Height: 2,
        Depth: 2,
        srcPitch: 10,
        srcHeight: 2,
        dstY: 1,
        dstZ: 1,
      };

      const own = modelDescriptor({ ...box, dstPitch: data.pitch, dstHeight: 5 }, pitched, host);
      on.device.memcpy3D({ ...own, dstPitch: 0, dstHeight: undefined });
      pitched.verify('with its own layout');
      on.device.memcpy3D(modelDescriptor({ ...box, dstPitch: 11, dstHeight: 3 }, pitched, host));
      pitched.verify('with a given layout');
    });

    test.each(Object.keys(EXTENT))('a fractional %s is refused', (field) => {
      expectThrow(() => on.device.allocPitched({ ...EXTENT, [field]: 1.5 }), {
        code: INVALID,
        field,
      });
    });
  });
});
