const { copy, copySync, explain, view } = require('cuda-memcpy3d');
const { checkAll } = require('../support/cases');
const { describeOnDevices } = require('../support/harness');
const {
  DISPOSED,
  INVALID,
  OUT_OF_BOUNDS,
  expectRejection,
  expectThrow,
} = require('../support/refusals');

describe('view refusals', () => {
  const data = new Int16Array(7 * 11 * 13);
  const shape = [7, 11, 13];
  const cube = view({ data, shape });

  test.each([
    [[7], [/axis 0/, /7/]],
    [
      [null, -12],
      [/axis 1/, /-12/, /11/],
    ],
    [
      [null, null, 20],
      [/axis 2/, /20/, /13/],
    ],
    [
      [null, [0, 12]],
      [/axis 1/, /12/, /11/],
    ],
    [
      [null, null, [-14, 3]],
      [/axis 2/, /-14/, /13/],
    ],
  ])('slice(...%j) is not clamped, and names the axis and the limit', (selectors, says) => {
    expectThrow(() => cube.slice(...selectors), { code: OUT_OF_BOUNDS, says });
  });

  test.each([
    ['a fractional index', (v) => v.slice(null, 1.5), [/axis 1/]],
    ['NaN as a bound', (v) => v.slice([0, Number.NaN]), [/axis 0/]],
    ['a step of 0', (v) => v.slice(null, null, [0, 4, 0]), [/axis 2/]],
    ['a string as an index', (v) => v.slice('1'), [/axis 0/]],
    ['more selectors than axes', (v) => v.slice(0, 0, 0, 0), [/3/]],
    ['a repeated axis', (v) => v.transpose(0, 1, 1), []],
    ['too few axes', (v) => v.transpose(1, 0), []],
  ])('%s is refused', (_, change, says) => {
    expectThrow(() => change(cube), { code: INVALID, says });
  });

  test('an axis that does not exist is refused', () => {
    expectThrow(() => cube.flip(3), { code: [INVALID, OUT_OF_BOUNDS], says: [/3/] });
    expectThrow(() => cube.transpose(0, 1, 3), { code: [INVALID, OUT_OF_BOUNDS], says: [/3/] });
  });

  test.each([
    ['shape', { shape: undefined }],
    ['shape', { shape: [1, 1, 1, 1, 1, 1, 1, 1, 1] }],
    ['shape', { shape: [7, -1, 13] }],
    ['shape', { shape: [7, 1.5, 13] }],
    ['stride', { stride: [13, 1] }],
    ['stride', { stride: [143, 0.5, 1] }],
    ['offset', { offset: Number.NaN }],
    ['dtype', { dtype: 'complex64' }],
    ['dtype', { dtype: 'float32' }],
    ['data', { data: [1, 2, '3'] }],
    ['data', { data: null }],
  ])('a bad %s is refused: %j', (field, changes) => {
    expectThrow(() => view({ data, shape, ...changes }), { code: INVALID, field });
  });
});

describeOnDevices('refused view copies', (on) => {
  const shape = [7, 11, 13];
  const SIZE = 7 * 11 * 13;
  const host = (changes) => ({ data: new Int16Array(SIZE), shape, ...changes });

  /** Checks every copying call with `sides(volume)`, which gives a destination and a source. */
  async function expectRefusal(sides, expected) {
    const memory = on.region('device', 2 * SIZE);
    const [dst, src] = sides({ data: memory.data, shape, dtype: 'int16' });
    await expectRejection(copy(dst, src), expected);
    expectThrow(() => copySync(dst, src), expected);
    expectThrow(() => explain(dst, src), expected);
    memory.verify();
  }

  test.each([
    ['length', { shape: [7, 10, 13] }, [/axis 1/, /10/, /11/]],
    ['length of 1, which is not broadcast', { shape: [7, 11, 1] }, [/axis 2/, /13/]],
    ['rank', { shape: [77, 13] }, [/77/, /11/]],
    ['dtype of the same size', { data: new Uint16Array(SIZE) }, [/uint16/, /\bint16/]],
    ['dtype of another size', { data: new Float32Array(SIZE) }, [/float32/, /int16/]],
  ])('another %s', (_, changes, says) =>
    expectRefusal((volume) => [volume, host(changes)], { code: INVALID, says }),
  );

  // The limit may be given in elements or in bytes.
  const limit = /1001|2002/;

  test.each([
    [{ stride: [144, 13, 1] }, [/axis \d/, limit]],
    [{ stride: [143, 13, 2] }, [/axis \d/, limit]],
    [{ stride: [143, -13, 1] }, [/axis 1/]],
    [{ stride: [2 ** 31, 13, 1] }, [/axis 0/, limit]],
    [{ stride: [2 ** 52, 13, 1] }, []],
    [{ offset: 1 }, [limit]],
  ])('%j leaves the buffer, on either side', async (changes, says) => {
    const expected = { code: OUT_OF_BOUNDS, says };
    await expectRefusal((volume) => [volume, host(changes)], expected);
    await expectRefusal((volume) => [{ ...volume, ...changes }, host()], expected);
  });

  test.each([[[0, 13, 1]], [[143, 12, 1]], [[13, 13, 1]], [[143, 2, 2]]])(
    'a destination with strides %j has elements that alias',
    (stride) =>
      expectRefusal((volume) => [{ ...volume, stride }, host()], {
        code: INVALID,
        says: [/ax[ie]s/],
      }),
  );

  test('a destination whose axes interleave without aliasing is accepted', async () => {
    const data = new Uint8Array(8);
    const source = on.volume([2, 3], 'uint8');
    await source.write(Uint8Array.of(1, 2, 3, 4, 5, 6));
    await copy({ data, shape: [2, 3], stride: [3, 2] }, source);
    expect([...data]).toEqual([1, 0, 2, 4, 3, 5, 0, 6]);
  });

  test('something that is no view', async () => {
    await expectRefusal((volume) => [volume, null], { code: INVALID, field: 'src' });
    await expectRefusal(() => [42, host()], { code: INVALID, field: 'dst' });
  });

  test('library memory without a dtype', () =>
    expectRefusal(({ data }) => [{ data, shape }, host()], { code: INVALID, says: [/dtype/] }));

  test('a slice of a disposed volume', async () => {
    const gone = on.volume(shape, 'int16');
    const slice = gone.flip(0);
    gone[Symbol.dispose]();
    await expectRefusal((volume) => [volume, slice], { code: DISPOSED, field: 'src' });
    await expectRejection(slice.fill(0), { code: DISPOSED });
  });

  test('a bare array of the wrong length or type', async () => {
    const volume = on.volume(shape, 'int16');
    for (const data of [
      new Int16Array(SIZE - 1),
      new Int16Array(SIZE + 1),
      new Float32Array(SIZE),
    ]) {
      await expectRejection(volume.write(data), { code: INVALID });
      await expectRejection(volume.read({ out: data }), { code: INVALID });
    }
  });

  test('a fill value that the dtype cannot hold', () =>
    checkAll(
      [
        ['uint8', 256],
        ['uint8', -1],
        ['int16', 1.5],
        ['int32', Number.NaN],
        ['uint64', -1],
        ['float32', '1'],
      ],
      ([dtype, value]) =>
        expectRejection(on.volume([4], dtype).fill(value), { code: INVALID, field: 'value' }),
    ));

  test('a volume with a bad shape or dtype', () => {
    const allocate = (changes) => () =>
      on.device.allocVolume({ shape, dtype: 'int16', ...changes });
    expectThrow(allocate({ shape: [2, -2] }), { code: INVALID, field: 'shape' });
    expectThrow(allocate({ shape: [2 ** 30, 2 ** 30, 2 ** 30] }), { code: INVALID });
    expectThrow(allocate({ dtype: 'int' }), { code: INVALID, field: 'dtype' });
  });
});
