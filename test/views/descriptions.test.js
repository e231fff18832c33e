// The fields of a view-like object are honoured or refused, never dropped.
const { constants } = require('node:buffer');
const { inspect } = require('node:util');
const { copy, copyBatch, view } = require('cuda-memcpy3d');
const { counting } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');
const { INVALID, expectRejection, expectThrow } = require('../support/refusals');

const valuesOf = async (source) => [...(await source.read()).data];
const matrix = (fields) => ({ data: counting(Int16Array, 6), shape: [2, 3], ...fields });
const FORTRAN = [0, 2, 4, 1, 3, 5];

test.each(
  [
    [{ order: 'F' }, FORTRAN],
    [{ order: 'column-major', fortranOrder: true }, FORTRAN],
    [{ fortran_order: true }, FORTRAN],
    [{ order: 'column-major', strides: [3, 1] }, [0, 1, 2, 3, 4, 5]],
    [{ shape: undefined, dims: [2, 3], type: 'int16', order: 'F' }, FORTRAN],
    [{ data: [0, 1, 2, 3, 4, 5], order: 'F' }, FORTRAN],
    [{ shape: [2], offset: 0 }, [0, 1]],
    [{ shape: [2], byteOffset: 8 }, [4, 5]],
    [{ shape: [2], byteOffset: 8, offset: 4, stride: [-3] }, [4, 1]],
    [{ shape: [2], byteOffset: 3 }, [0x200, 0x300]],
    [{ shape: [2], offset: 1, byteOrder: 'big' }, [0x100, 0x200]],
    [{ shape: [2], offset: 1, dtype: '>i2' }, [0x100, 0x200]],
    [{ shape: [2], offset: 1, dtype: '<i2', name: 'ct' }, [1, 2]],
    [{ data: [true, false], shape: [2] }, [1, 0]],
    [{ data: [-1n, 2], shape: [2] }, [-1n, 2n]],
    [{ data: [1, -2], shape: [1], dtype: 'c8' }, [1, -2]],
  ].map(([fields, values]) => [inspect(fields, { breakLength: Infinity }), fields, values]),
)('%s is honoured', async (_, fields, values) => {
  expect(await valuesOf(view(matrix(fields)))).toEqual(values);
});

test('bfloat16 is rounded once, to the nearest even', async () => {
  const data = [
    1,
    1 + 2 ** -8,
    1 + 3 * 2 ** -8,
    1 + 2 ** -8 + 2 ** -40,
    2 ** -133,
    -0,
    Infinity,
    Number.NaN,
  ];
  expect(await valuesOf(view({ data, shape: [8], dtype: 'bfloat16' }))).toEqual([
    0x3f80, 0x3f80, 0x3f82, 0x3f81, 1, 0x8000, 0x7f80, 0x7fc0,
  ]);
});

test('a range against its step is refused, and one that is merely empty is not', () => {
  const line = view({ data: new Uint8Array(300), shape: [300] });
  for (const range of [
    [-8, 24],
    [6, 5],
    [5, 6, -1],
  ])
    expectThrow(() => line.slice(range), {
      code: INVALID,
      field: 'index',
      says: [/axis 0/, /box/],
    });
  for (const range of [[5, 5], [5, 5, -1], [300]]) expect(line.slice(range).shape).toEqual([0]);
});

(constants.MAX_LENGTH <= 2 ** 32 ? test : test.skip)(
  'a read() longer than any typed array says so',
  () =>
    expectRejection(
      view({ data: [1], shape: [] })
        .broadcastTo([2 ** 33])
        .read(),
      { code: 'ERR_UNSUPPORTED', says: [/in parts/] },
    ),
);

(globalThis.Float16Array ? test : test.skip)('a Float16Array comes back as itself', async () => {
  const source = view({ data: Float16Array.of(1, -2.5), shape: [2] });
  const data = new Float16Array(2);
  expect((await source.read({ out: { data, shape: [2] } })).data).toBe(data);
  expect(view({ data, shape: [2] }).flip(0).data).toBe(data);
  expect([...data]).toEqual([1, -2.5]);
});

describeOnDevices('descriptions', (on) => {
  test.each([
    ['order', { order: 'K' }, /'C', 'F'/],
    ['order', { order: [1, 0] }, /'C', 'F'/],
    ['fortranOrder', { fortranOrder: 1 }, /true or false/],
    ['fortran_order', { order: 'C', fortran_order: true }, /contradicts order/],
    ['dims', { dims: [3, 2] }, /contradicts shape/],
    ['strides', { stride: [3, 1], strides: [1, 2] }, /contradicts stride/],
    ['type', { dtype: 'int16', type: 'uint16' }, /contradicts dtype/],
    ['type', { type: 'string' }, /one of/],
    ['byteOffset', { offset: 1, byteOffset: 4 }, /contradicts offset/],
    ['byteOffset', { byteOffset: -2 }, /from 0/],
    ['byteOrder', { byteOrder: 'BE' }, /'little' or 'big'/],
    ['byteOrder', { byteOrder: 'big', dtype: '<i2' }, /contradicts dtype/],
    ['byteOrder', { byteOrder: 'big', data: [0, 1, 2, 3, 4, 5] }, /values/],
    ['littleEndian', { littleEndian: false }, /byteOrder/],
    ['byte_offset', { byte_offset: 2 }, /byteOffset/],
    ['byteStrides', { byteStrides: [2, 4] }, /stride, in elements/],
    ['data', { data: new Int16Array(8) }, /8 int16 elements.*offset: 0/],
    ['data', { data: new ArrayBuffer(13), dtype: 'int16' }, /offset: 0/],
    ['data', { data: [0, 1, 2, 3, 4, 5, 6] }, /offset: 0/],
    ['data', { data: [0, 1, 2, 3, 4, 2 ** 15] }, /fits int16 at index 5/],
  ])('a bad %s is refused, and nothing is written: %j', async (field, fields, cause) => {
    const region = on.region('device', 12);
    const dst = region.view({ shape: [2, 3], dtype: 'int16' });
    await expectRejection(dst.write(matrix(fields)), { code: INVALID, field, says: [cause] });
    region.verify();
  });

  test('a read-only array, or a view of one, is no destination', async () => {
    const volume = on.volume([2, 3], 'int16');
    for (const source of [
      matrix({ flags: { READONLY: true } }),
      matrix({ data: [0, 1, 2, 3, 4, 5] }),
    ]) {
      const derived = view({ ...source, dtype: 'int16' })
        .flip(0)
        .transpose()
        .transpose()
        .reinterpret('int16');
      await expectRejection(copy(source, volume), { code: INVALID, field: 'dst' });
      await expectRejection(volume.read({ out: derived }), { code: INVALID, field: 'out' });
      await expectRejection(derived.fill(9), { code: INVALID, field: 'dst' });
      expect([...source.data]).toEqual([0, 1, 2, 3, 4, 5]);
    }
  });

  test('bare bytes serve for any dtype, and come back as themselves', async () => {
    const volume = on.volume([2], 'int16');
    for (const wrap of [(b) => b, (b) => new DataView(b), (b) => Buffer.from(b)]) {
      await volume.fill(0);
      await volume.write(wrap(Int16Array.of(-1, 2).buffer));
      const result = new Int16Array(2);
      const out = wrap(result.buffer);
      expect((await volume.read({ out })).data).toBe(out);
      expect([...result]).toEqual([-1, 2]);
      await expectRejection(volume.write(wrap(new ArrayBuffer(5))), {
        field: 'src',
        says: [/5 bytes/],
      });
    }
  });

  test.each([
    ['float16', Uint16Array.of(1, 0x3c00)],
    ['bfloat16', Uint16Array.of(1, 0x3f80)],
    ['bool', Uint8Array.of(1, 0)],
    ['complex64', Float32Array.of(1, 2, 3, 4)],
  ])('the array that holds %s needs no dtype', async (dtype, data) => {
    const volume = on.volume([2], dtype);
    const back = { data: data.map(() => 9), shape: [2] };
    await volume.write({ data, shape: [2] });
    await copy(back, volume);
    expect(back.data).toEqual(data);
  });

  test('the result of a read into big-endian memory describes it', async () => {
    const volume = on.volume([2], 'int16');
    await volume.write([1, -2]);
    const data = Buffer.alloc(5);
    const result = await volume.read({ out: { data, shape: [2], dtype: '>i2', byteOffset: 1 } });
    expect([...data]).toEqual([0, 0, 1, 255, 254]);
    expect(await valuesOf(view(result))).toEqual([1, -2]);
  });

  test('an array in place of options is refused at once, whatever its size', async () => {
    const volume = on.volume([2], 'uint8');
    const huge = new Uint8Array(400 ** 3);
    const start = performance.now();
    for (const out of [huge, huge.buffer, Buffer.from(huge.buffer), matrix(), volume])
      await expectRejection(volume.read(out), { code: INVALID, says: [/read\(\{ out \}\)/] });
    await expectRejection(copy(volume, volume, huge), { code: INVALID, field: 'options' });
    await expectRejection(copy(volume, huge), { code: INVALID, field: 'src' });
    await expectRejection(copyBatch([huge]), { code: INVALID, index: 0 });
    expectThrow(() => view({ data: huge, shape: [1], dtype: huge }), { field: 'dtype' });
    expect(performance.now() - start).toBeLessThan(2000);
  });

  test('slips get their cause and mend', async () => {
    const volume = on.volume([2, 3], 'int16');
    const item = { dst: volume, src: matrix(), signal: AbortSignal.abort() };
    await expectRejection(copyBatch([item]), { field: 'signal', index: 0, says: [/whole batch/] });
    await expectRejection(volume.write(new Int16Array(0)), { code: INVALID, says: [/0 elements/] });
    await expectRejection(volume.write(matrix({ data: new Int16Array(0) })), {
      says: [/no elements/],
    });
    const box = { WidthInBytes: 12, Height: 1, Depth: 1, srcHost: new Uint8Array(12) };
    expectThrow(() => on.device.memcpy3D({ ...box, dstDevice: volume }), {
      field: 'dstDevice',
      says: [/\.data/],
    });
    expect(await valuesOf(volume)).toEqual([0, 0, 0, 0, 0, 0]);
  });
});
