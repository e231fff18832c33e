const { copy, copySync, view } = require('cuda-memcpy3d');
const { counting, expectBytes, noise } = require('../support/bytes');
const { checkAll } = require('../support/cases');
const { ARRAY_TYPES, DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');

const layoutOf = ({ shape, stride, offset }) => [shape, stride, offset];

describe('view arithmetic', () => {
  const data = new Int16Array(120);
  const cube = () => view({ data, shape: [4, 5, 6] });

  test('a view describes its data without copying it', () => {
    const whole = cube();
    expect(layoutOf(whole)).toEqual([[4, 5, 6], [30, 6, 1], 0]);
    expect([whole.dtype, whole.size, whole.byteLength]).toEqual(['int16', 120, 240]);
    expect(whole.data).toBe(data);
  });

  test.each([
    ['an index drops its axis', (v) => v.slice(null, 2, null), [[4, 6], [30, 1], 12]],
    ['axes left out are whole', (v) => v.slice(1), [[5, 6], [6, 1], 30]],
    ['three indices give rank 0', (v) => v.slice(1, 2, 3), [[], [], 45]],
    ['negative indices count from the end', (v) => v.slice(-1, [-3, -1]), [[2, 6], [6, 1], 102]],
    ['a step rounds the length up', (v) => v.slice(0, 0, [1, 6, 2]), [[3], [2], 1]],
    ['a negative step runs backwards', (v) => v.slice(0, 0, [5, 0, -2]), [[3], [-2], 5]],
    ['slices compose', (v) => v.slice([1, 4]).slice([1, 3], 1), [[2, 6], [30, 1], 66]],
    ['transpose reorders', (v) => v.transpose(2, 0, 1), [[6, 4, 5], [1, 30, 6], 0]],
    ['flip starts from the far end', (v) => v.flip(1), [[4, 5, 6], [30, -6, 1], 24]],
    ['a negative axis counts from the end', (v) => v.flip(-1), [[4, 5, 6], [30, 6, -1], 5]],
  ])('%s', (_, change, expected) => {
    const whole = cube();
    expect(layoutOf(change(whole))).toEqual(expected);
    expect(layoutOf(whole)).toEqual(layoutOf(cube()));
  });

  test('`strides` is taken for `stride`', () => {
    expect(view({ data, shape: [2, 3], strides: [1, 2] }).stride).toEqual([1, 2]);
  });

  test("later changes to the caller's shape do not reach the view", () => {
    const shape = [4, 5, 6];
    const whole = view({ data, shape });
    shape[0] = 400;
    expect(whole.shape).toEqual([4, 5, 6]);
  });

  test('the dtype follows from the typed array', () => {
    const inferred = DTYPES.map(
      (dtype) => view({ data: new ARRAY_TYPES[dtype](1), shape: [] }).dtype,
    );
    expect(inferred).toEqual(
      DTYPES.map((dtype) => ARRAY_TYPES[dtype].name.replace(/Big|Array/g, '').toLowerCase()),
    );
  });

  test('host views copy without any device being open', async () => {
    const out = new Int32Array(6);
    const source = view({ data: counting(Int32Array, 6), shape: [2, 3] }).transpose(1, 0);
    copySync({ data: out, shape: [3, 2] }, source);
    expect([...out]).toEqual([0, 3, 1, 4, 2, 5]);
    expect([...(await source.flip(0).read()).data]).toEqual([2, 5, 1, 4, 0, 3]);
  });
});

describeOnDevices('views', (on) => {
  test('a volume is dense, of its dtype, and starts as zeros', () =>
    checkAll(DTYPES, async (dtype) => {
      const volume = on.volume([2, 3], dtype);
      expect(layoutOf(volume)).toEqual([[2, 3], [3, 1], 0]);
      expect([volume.dtype, volume.byteLength]).toEqual([dtype, 6 * sizeOf(dtype)]);
      expectBytes((await volume.read()).data, new Uint8Array(6 * sizeOf(dtype)));
    }));

  test('an empty view is read, written, filled and copied as nothing', async () => {
    const memory = on.region('device', 24);
    const empty = memory
      .view({ shape: [2, 3, 4], dtype: 'uint8' })
      .slice(null, [3, 3])
      .flip(1);
    await empty.fill(1);
    await empty.write(new Uint8Array(0));
    await copy(empty, on.volume([2, 0, 4], 'uint8'));
    const { data, shape } = await empty.read();
    expect([data.length, shape]).toEqual([0, [2, 0, 4]]);
    memory.verify();
  });

  test('read fills `out`, be it a bare typed array or a strided view', async () => {
    const volume = on.volume([2, 3], 'int32');
    await volume.write(counting(Int32Array, 6));
    const bare = new Int32Array(6);
    expect((await volume.read({ out: bare })).data).toBe(bare);
    expect([...bare]).toEqual([0, 1, 2, 3, 4, 5]);
    const data = new Int32Array(8).fill(-1);
    await volume.read({ out: { data, shape: [2, 3], stride: [1, 3] } });
    expect([...data]).toEqual([0, 3, -1, 1, 4, -1, 2, 5]);
  });

  test.each([100, 100_000, 5_000_000])(
    "a result of %i bytes is the caller's for good",
    async (size) => {
      const volume = on.volume([size], 'uint8');
      await volume.write(noise(size));
      const { data } = await volume.read();
      await volume.fill(1);
      await Promise.all([volume.read(), volume.read()]);
      volume.dispose();
      expect([data.byteOffset, data.buffer.byteLength]).toEqual([0, size]);
      expectBytes(data, noise(size));
      expectBytes(
        structuredClone(data, { transfer: [data.buffer] }),
        noise(size),
        'after a transfer',
      );
    },
  );

  test('a result is written back as it is', async () => {
    const [first, second] = [on.volume([2, 2], 'float16'), on.volume([2, 2], 'float16')];
    await first.write(Uint16Array.of(1, 2, 3, 4));
    await second.write(await first.transpose(1, 0).read());
    expect([...(await second.read()).data]).toEqual([1, 3, 2, 4]);
  });

  test('fill stores the value in the dtype', () =>
    checkAll(
      [
        ['int8', -128, Int8Array.of(-128)],
        ['uint32', 2 ** 32 - 1, Uint32Array.of(2 ** 32 - 1)],
        ['int64', -5, BigInt64Array.of(-5n)],
        ['float16', -2.5, Uint16Array.of(0xc100)],
        ['float16', 2 ** -24, Uint16Array.of(1)],
        ['float16', Number.POSITIVE_INFINITY, Uint16Array.of(0x7c00)],
        ['float32', 0.1, Float32Array.of(0.1)],
        ['float32', Number.NaN, Float32Array.of(Number.NaN)],
        ['float64', -0, Float64Array.of(-0)],
      ].map(([dtype, value, element]) => ({
        dtype,
        value,
        element: [...new Uint8Array(element.buffer)],
      })),
      async ({ dtype, value, element }) => {
        const volume = on.volume([300_001], dtype);
        await volume.fill(value);
        expectBytes(
          (await volume.read()).data,
          Buffer.alloc(volume.byteLength, Buffer.from(element)),
        );
      },
    ));
});
