const { MemoryType } = require('cuda-memcpy3d');
const { bytesOf, expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { describeOnDevices } = require('../support/harness');
const { modelDescriptor } = require('../support/reference');

const CUBE = { WidthInBytes: 4, Height: 4, Depth: 4 };

const hostOperands = {
  Uint8Array: () => new Uint8Array(64),
  Uint8ClampedArray: () => new Uint8ClampedArray(64),
  'Float32Array at an offset': () => new Float32Array(new ArrayBuffer(100), 12, 16),
  BigInt64Array: () => new BigInt64Array(8),
  'pooled Buffer': () => Buffer.allocUnsafe(64),
  'DataView at an odd offset': () => new DataView(new ArrayBuffer(100), 3, 64),
  ArrayBuffer: () => new ArrayBuffer(64),
  'resizable ArrayBuffer': () => new ArrayBuffer(64, { maxByteLength: 128 }),
  SharedArrayBuffer: () => new SharedArrayBuffer(64),
  'view of a SharedArrayBuffer': () => new Int16Array(new SharedArrayBuffer(100), 6, 32),
};

test("MemoryType has the driver's values", () => {
  expect(MemoryType).toEqual({ HOST: 1, DEVICE: 2, ARRAY: 3, UNIFIED: 4 });
});

describeOnDevices('descriptors', (on) => {
  test('every kind of host buffer is a source and a destination', () => {
    const cases = combinations({
      operand: Object.keys(hostOperands),
      method: ['memcpy3D', 'memcpy3DAsync'],
    });
    return checkAll(cases, async ({ operand, method }) => {
      const memory = on.region('device', 64);
      const [srcHost, dstHost] = [hostOperands[operand](), hostOperands[operand]()];
      bytesOf(srcHost).set(noise(64, 0));
      await on.device[method]({ ...CUBE, srcHost, ...memory.as('dst') });
      await on.device[method]({ ...CUBE, dstHost, ...memory.as('src') });
      expectBytes(memory.snapshot(), noise(64, 0), 'upload');
      expectBytes(dstHost, noise(64, 0), 'download');
    });
  });

  test('library memory is taken under every memory type that suits it', () => {
    const cases = [
      ...combinations({ kind: ['pinned', 'registered', 'managed'], type: ['HOST', 'UNIFIED'] }),
      ...combinations({ kind: ['device', 'managed'], type: ['DEVICE', 'UNIFIED'] }),
    ];
    return checkAll(cases, ({ kind, type }) => {
      const [dst, src] = [on.region(kind, 64), on.region(kind, 64)];
      const field = type === 'HOST' ? 'Host' : 'Device';
      const types = { srcMemoryType: MemoryType[type], dstMemoryType: MemoryType[type] };
      on.device.memcpy3D({
        ...CUBE,
        ...types,
        [`src${field}`]: src.data,
        [`dst${field}`]: dst.data,
      });
      expectBytes(dst.snapshot(), src.model);
    });
  });

  test('all 25 fields may be given at once', () => {
    const [dst, src] = [on.region('device', 1000), on.region('pageable', 1000)];
    const numbers = {
      ...CUBE,
      ...{ srcXInBytes: 1, srcY: 2, srcZ: 3, srcLOD: 0, srcPitch: 7, srcHeight: 8 },
      ...{ dstXInBytes: 3, dstY: 1, dstZ: 2, dstLOD: 0, dstPitch: 9, dstHeight: 6 },
      ...{ srcMemoryType: MemoryType.HOST, srcDevice: undefined, srcArray: undefined },
      ...{ dstMemoryType: MemoryType.DEVICE, dstHost: undefined, dstArray: undefined },
      ...{ reserved0: null, reserved1: 0 },
    };
    const descriptor = Object.freeze(modelDescriptor(numbers, dst, src));
    expect(Object.keys(descriptor)).toHaveLength(25);
    expect(on.device.memcpy3D(descriptor)).toBeUndefined();
    dst.verify();
  });

  test.each(Object.keys(CUBE))('a %s of 0 copies nothing', async (extent) => {
    const dst = on.region('device', 64);
    const descriptor = { ...CUBE, [extent]: 0, srcHost: noise(64), ...dst.as('dst') };
    on.device.memcpy3D(descriptor);
    await expect(on.device.memcpy3DAsync(descriptor)).resolves.toBeUndefined();
    dst.verify();
  });

  test.each([
    ['the height of a single slice', { Height: 3, Depth: 1, dstY: 2, dstPitch: 10 }],
    ['the pitch of a single row', { Height: 1, Depth: 1, dstXInBytes: 5 }],
  ])('%s may be left out, as it affects no address', (_, box) => {
    const [dst, src] = [on.region('device', 1000), on.region('pageable', 1000)];
    on.device.memcpy3D(modelDescriptor({ ...box, WidthInBytes: 4, srcPitch: 4 }, dst, src));
    dst.verify();
  });

  test('the last row needs no padding', () => {
    const [dst, src] = [on.region('device', 15 * 10 + 4), on.region('pinned', 15 * 7 + 4)];
    const layout = { dstPitch: 10, dstHeight: 4, srcPitch: 7, srcHeight: 4 };
    on.device.memcpy3D(modelDescriptor({ ...CUBE, ...layout }, dst, src));
    dst.verify();
  });

  test('the pitch and height of an array are ignored', () => {
    const shape = { Width: 9, Height: 7, Depth: 5, Format: 'UNSIGNED_INT8', NumChannels: 1 };
    const [dst, src] = [on.region('array', shape), on.region('array', shape)];
    const layout = { dstPitch: 1, dstHeight: 1, srcPitch: 12345, srcHeight: 999, srcZ: 1, dstY: 3 };
    on.device.memcpy3D(modelDescriptor({ ...CUBE, ...layout }, dst, src));
    dst.verify();
  });

  test('a descriptor may be changed as soon as the call returns', async () => {
    const [dst, src] = [on.region('device', 64), on.region('pageable', 64)];
    const row = { WidthInBytes: 8, Height: 1, Depth: 1, ...dst.as('dst'), ...src.as('src') };
    const pending = [];
    for (let x = 0; x < 64; x += 8) {
      pending.push(on.device.memcpy3DAsync(Object.assign(row, { srcXInBytes: x, dstXInBytes: x })));
    }
    await Promise.all(pending);
    expectBytes(dst.snapshot(), src.model);
  });
});
