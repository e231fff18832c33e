// Byte swaps and views of more axes than one copy of the engine has, at sizes that reach the fast paths.
const { copy, copyBatch, explain, prepare, view } = require('cuda-memcpy3d');
const { listCommands } = require('../../dist/testing');
const { expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { FORMAT_DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { INVALID, OUT_OF_BOUNDS, expectRejection } = require('../support/refusals');
const { MAIN_KINDS, regionPool } = require('../support/regions');
const { checkCopy, modelCopy, windowOn } = require('../support/windows');

const ORDER = [3, 7, 1, 5, 0, 4, 2, 6];
const cube = (side, more) => ({ shape: Array(8).fill(side), offset: 0, ...more });

describeOnDevices('byte swaps and many axes', (on) => {
  test('large swaps, on either side and in place', () => {
    const bytes = 2 ** 20 + 2 ** 18;
    const region = regionPool(on, bytes);
    const paths = [
      'pageable device',
      'device pageable',
      'pinned device',
      'device pinned',
      'device device',
      'pageable pageable',
      'device',
      'pageable',
    ];
    return checkAll(
      paths.map((path, i) => [path, ['int16', 'complex128', 'float32'][i % 3], i % 2]),
      ([path, dtype, side]) => {
        const [from, to] = path.split(' ');
        const src = region(from, 'src');
        const recipe = (big) => ({
          shape: [bytes / sizeOf(dtype) - 3],
          offset: 1,
          byteOrder: big ? 'big' : 'little',
        });
        const dst = windowOn(to ? region(to, 'dst') : src, dtype, recipe(side));
        return checkCopy(['planned'], dst, windowOn(src, dtype, recipe(!side)));
      },
    );
  });

  test('swaps that also transpose, over several tiles', () => {
    const region = regionPool(on, 8 * 3 * 131 * 270);
    const cases = combinations({
      dtype: ['int16', 'float32', 'float64'],
      from: ['pageable', 'device'],
      to: ['pageable', 'device'],
    });
    return checkAll(cases, ({ dtype, from, to }) => {
      const src = { shape: [131, 3, 270], order: [2, 1, 0], flips: [0], byteOrder: 'big' };
      const dst = windowOn(region(to, 'dst'), dtype, { shape: [270, 3, 131] });
      return checkCopy(['planned'], dst, windowOn(region(from, 'src'), dtype, src));
    });
  });

  test('swaps into and out of CUDA arrays', () =>
    checkAll(
      combinations({ Format: ['SIGNED_INT16', 'FLOAT'], NumChannels: [1, 2], kind: MAIN_KINDS }),
      async ({ kind, ...format }) => {
        const array = on.region('array', { Width: 9, Height: 5, Depth: 3, ...format });
        const [dtype, { shape }] = [FORMAT_DTYPES[format.Format], array.view()];
        const texels = windowOn(array, dtype, { shape });
        const big = windowOn(on.region(kind, array.byteLength), dtype, {
          shape,
          byteOrder: 'big',
          flips: [1],
        });
        await checkCopy(on.routes, texels, big);
        big.region.load(noise(array.byteLength, 0));
        await checkCopy(on.routes, big, texels);
      },
    ));

  test('a large new result is filled by all its parts', async () => {
    const shape = [5, 6, 5, 6, 5, 6, 5, 5];
    const window = windowOn(on.region('device', 8 * 675_000), 'float64', { shape, order: ORDER });
    expectBytes((await window.view.read()).data, window.get());
  });

  test('a batch keeps its order around such items, prepared or not', () =>
    checkAll(
      combinations({ kind: MAIN_KINDS, prepared: [false, true] }),
      async ({ kind, prepared }) => {
        const [a, b] = [on.region('device', 2048), on.region(kind, 2048)];
        const at = (region, more) => windowOn(region, 'int16', cube(2, more));
        const items = [
          modelCopy(at(a), at(b, { offset: 5 })),
          modelCopy(at(b), at(a, { order: ORDER, byteOrder: 'big' })),
          // The same views at other offsets.
          modelCopy(at(b, { offset: 200 }), at(a, { order: ORDER, byteOrder: 'big', offset: 9 })),
          modelCopy(at(b, { offset: 100 }), at(b, { order: ORDER })),
          modelCopy(at(a, { offset: 300 }), at(b, { byteOrder: 'big' })),
          modelCopy(at(a, { offset: 600 }), at(b, { byteOrder: 'big', offset: 300 })),
          modelCopy(at(a, { offset: 0 }), at(b, { offset: 300 })),
        ];
        await (prepared ? on.own(prepare(items)).run() : copyBatch(items));
        a.verify();
        b.verify();
      },
    ));

  test('the parts count as one copy, and share a command', () => {
    const [dst, src] = [0, 1].map(() => on.volume(cube(3).shape, 'int16'));
    const permuted = src.transpose(...ORDER);
    expect(explain(dst, permuted)).toMatchObject({ bytes: dst.byteLength, overlapping: false });
    expect(explain(src, permuted)).toMatchObject({ bytes: dst.byteLength, overlapping: true });
    expect(listCommands([{ dst, src: permuted }])).toHaveLength(1);
  });

  test('bounds and aliasing are checked across the parts', async () => {
    const region = on.region('device', 512);
    const src = view({ data: new Uint8Array(256), ...cube(2) }).transpose(...ORDER);
    const dst = (slowest) => ({
      data: region.data,
      dtype: 'uint8',
      ...cube(2),
      stride: [slowest, 64, 32, 16, 8, 4, 2, 1],
    });
    await expectRejection(copy(dst(127), src), { code: INVALID, field: 'dst', says: [/alias/] });
    await expectRejection(copy(dst(385), src), { code: OUT_OF_BOUNDS, field: 'dst' });
    region.verify();
  });
});

test('a batch of too many parts is refused', async () => {
  const [dst, src] = [0, 1].map(() => view({ data: new Uint8Array(8 ** 8), ...cube(8) }));
  const items = Array(4097).fill({ dst, src: src.transpose(...ORDER) });
  await expectRejection(copyBatch(items), { code: INVALID, index: 4096, says: [/several calls/] });
});
