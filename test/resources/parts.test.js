// Subarrays, views of pitched memory, and their way to other threads and libraries.
const { prepare, view } = require('cuda-memcpy3d');
const { openDriver } = require('../sharing/support/driver');
const { counting } = require('../support/bytes');
const { checkAll } = require('../support/cases');
const { describeOnDevices } = require('../support/harness');
const {
  DISPOSED,
  INVALID,
  OUT_OF_BOUNDS,
  expectRejection,
  expectThrow,
} = require('../support/refusals');

const bytesIn = (data) => view({ data, shape: [data.byteLength], dtype: 'uint8' });
const valuesOf = async (source) => [...(await source.read()).data];

describeOnDevices('parts of memory', (on) => {
  test('a subarray is pointer + offset, to views and descriptors', () =>
    checkAll(['device', 'pinned', 'managed', 'registered'], async (kind) => {
      const region = on.region(kind, 64);
      const part = region.data.subarray(8).subarray(3, 4);
      expect([part.pointer, part.byteLength]).toEqual([region.data.pointer + 11n, 4]);
      const row = (WidthInBytes) => ({
        WidthInBytes,
        Height: 1,
        Depth: 1,
        srcHost: counting(Uint8Array, 8),
        [`dst${region.field}`]: part,
      });
      on.device.memcpy3D(row(4));
      await bytesIn(part).slice(1).fill(9);
      expectThrow(() => on.device.memcpy3D(row(5)), { code: OUT_OF_BOUNDS });
      expectThrow(() => view({ data: part, shape: [5], dtype: 'uint8' }), { code: OUT_OF_BOUNDS });
      region.model.set([0, 9, 2, 3], 11);
      region.verify();
      if (kind !== 'device') expect([...part.bytes]).toEqual([0, 9, 2, 3]);
    }));

  test('a subarray stays inside its memory, owns nothing, and ends with it', async () => {
    const memory = on.device.alloc(16);
    expectThrow(() => memory.subarray(17), { code: OUT_OF_BOUNDS, field: 'byteOffset' });
    expectThrow(() => memory.subarray(8, 9), { code: OUT_OF_BOUNDS, field: 'byteLength' });
    expectThrow(() => memory.subarray(-1), { code: INVALID, field: 'byteOffset' });
    const part = memory.subarray(8);
    const batch = on.own(prepare([{ dst: bytesIn(part), src: bytesIn(memory.subarray(0, 8)) }]));
    part.dispose();
    await batch.run();
    memory.dispose();
    expect(part.disposed).toBe(true);
    await expectRejection(batch.run(), { code: DISPOSED });
    expectThrow(() => bytesIn(part), { code: DISPOSED });
  });

  test('pitched memory is viewed without its padding', async () => {
    const extent = { WidthInBytes: 12, Height: 2 };
    const data = on.own(on.device.allocPitched(extent));
    on.device.memcpy3D({ ...extent, Depth: 1, srcHost: counting(Int32Array, 6), dstDevice: data });
    expect(data.view('int32').shape).toEqual([2, 3]);
    expect(await valuesOf(data.view('int32'))).toEqual([0, 1, 2, 3, 4, 5]);
    expect(
      await valuesOf(view({ data: data.subarray(512, 12), shape: [3], dtype: 'int32' })),
    ).toEqual([3, 4, 5]);
    for (const padded of [data, data.subarray(4), on.own(on.device.openShared(data.share()))])
      expectThrow(() => view({ data: padded, shape: [2, 3], dtype: 'int32' }), {
        code: INVALID,
        field: 'stride',
        says: [/pitched\.view/],
      });
    expect(bytesIn(data).size).toBe(1024);
    expectThrow(() => data.view('float64'), { code: INVALID, field: 'dtype', says: [/12/] });

    const deep = on.own(on.device.allocPitched({ WidthInBytes: 512, Height: 3, Depth: 1 }));
    const opened = on.own(on.device.openShared(deep.share())).view('int16');
    expect([opened.shape, opened.stride]).toEqual([
      [1, 3, 256],
      [768, 256, 1],
    ]);
    expect(view({ data: deep, shape: [3, 512], dtype: 'uint8' }).stride).toEqual([512, 1]);
  });

  test('a shared view or subarray opens as the same elements', async () => {
    const memory = on.own(on.device.allocPinned(16));
    memory.bytes.set(counting(Uint8Array, 16));
    const big = view({ data: memory, shape: [2], stride: [-2], byteOffset: 7, dtype: '>u2' });
    const opened = on.own(on.device.openShared(big.share()));
    const part = on.own(on.device.openShared(memory.subarray(5, 3).share()));
    expect([big.pointer, opened.pointer]).toEqual([memory.pointer + 7n, memory.pointer + 7n]);
    memory.dispose();
    expect(await valuesOf(opened)).toEqual([0x0708, 0x0304]);
    expect([...part.subarray(1).bytes]).toEqual([6, 7]);
    expectThrow(() => on.device.openShared(opened.share().slice(0, -9)), {
      code: INVALID,
      field: 'token',
    });
  });

  test('a JavaScript array has no pointer and no token', () => {
    const host = bytesIn(new Uint8Array(4));
    expectThrow(() => host.pointer, { code: 'ERR_UNSUPPORTED' });
    expectThrow(() => host.share(), { code: 'ERR_UNSUPPORTED' });
  });

  test('an array has a handle on a GPU alone, which the driver knows', () => {
    const array = on.own(on.device.createArray({ Width: 5, Height: 4, Depth: 3, Format: 'FLOAT' }));
    if (on.name !== 'cuda') return expectThrow(() => array.handle, { code: 'ERR_UNSUPPORTED' });
    const descriptor = new BigUint64Array(5);
    const driver = openDriver();
    driver.describeArray(descriptor, array.handle);
    driver.setContext(0n);
    expect([...descriptor.subarray(0, 3)]).toEqual([5n, 4n, 3n]);
  });
});
