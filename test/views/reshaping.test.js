const { readFileSync } = require('node:fs');
const { view } = require('cuda-memcpy3d');
const fc = require('fast-check');
const { between, partOf, record } = require('../support/arbitraries');
const { counting, expectBytes, noise } = require('../support/bytes');
const { checkAll, drawForEach } = require('../support/cases');
const { DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { NaiveView, product } = require('../support/reference');
const { INVALID, expectRejection, expectThrow } = require('../support/refusals');
const { MAIN_KINDS, regionPool } = require('../support/regions');
const { windowOn } = require('../support/windows');

const verdicts = readFileSync(`${__dirname}/reshape-verdicts.jsonl`, 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

test('reshape needs a copy exactly where NumPy does, and has its strides elsewhere', () => {
  const data = new Uint8Array(2 ** 15);
  return checkAll(verdicts, ([shape, stride, target, expected]) => {
    const reshape = () => view({ data, shape, stride, offset: 2 ** 14 }).reshape(target);
    if (expected === null)
      return expectThrow(reshape, { code: INVALID, field: 'shape', says: [/needs a copy/] });
    const used = (steps) => steps.filter((_, axis) => target[axis] > 1);
    expect(used(reshape().stride)).toEqual(used(expected));
  });
});

describe('shapes', () => {
  const cube = view({ data: counting(Int16Array, 24), shape: [2, 3, 4] });

  test('one -1 takes the rest, and a single element has any rank', () => {
    expect(cube.reshape([4, -1]).shape).toEqual([4, 6]);
    expect(cube.slice(1, 1, 1).reshape([1, 1]).reshape([]).offset).toBe(17);
    expect(cube.slice([1, 1]).reshape([-1, 6]).shape).toEqual([0, 6]);
  });

  test.each([
    ['shape', (v) => v.reshape([-1, -1]), /more than one/],
    ['shape', (v) => v.reshape([5, -1]), /24/],
    ['shape', (v) => v.reshape([0, -1]), /24/],
    ['shape', (v) => v.reshape([-2, -12]), /axis 0/],
    ['shape', (v) => v.broadcastTo([3, 4]), /broadcast/],
    ['shape', (v) => v.broadcastTo([2, 3, 8]), /size 1/],
    ['dtype', (v) => v.transpose().reinterpret('int8'), /stride 12/],
    ['dtype', (v) => v.slice(0, 0, [0, 3]).reinterpret('int32'), /6 bytes/],
    ['dtype', (v) => v.reshape([8, 3]).slice(null, [0, 2]).reinterpret('int32'), /axis 0/],
    ['dtype', (v) => v.slice(0, 0, 0).reinterpret('int8'), /no axis/],
  ])('a bad %s is refused: %s', (field, change, cause) => {
    expectThrow(() => change(cube), { code: INVALID, field, says: [cause] });
  });

  test('reinterpret keeps the byte order, unless a type string has one', async () => {
    const big = view({ data: Buffer.from([0x3f, 0x80, 0, 0]), shape: [1], dtype: '>f4' });
    expect([...(await big.reinterpret('uint32').read()).data]).toEqual([0x3f800000]);
    expect([...(await big.reinterpret('<u4').read()).data]).toEqual([0x803f]);
  });
});

describeOnDevices('view operations against a naive indexer', (on) => {
  test('reshape keeps the elements in C order', async () => {
    const region = on.region('device', 2 ** 15);
    const cases = verdicts.filter(([, , , stride]) => stride !== null);
    await checkAll(cases, async ([shape, stride, target]) => {
      const window = windowOn(region, 'uint8', { shape, stride, offset: 2 ** 14 });
      expectBytes((await window.view.reshape(target).read()).data, window.get());
    });
  });

  test('reinterpret keeps the bytes, at any alignment', () => {
    const region = regionPool(on, 2 ** 12);
    const cases = drawForEach({ kind: MAIN_KINDS, to: DTYPES }, 2, () =>
      record({ dtype: fc.constantFrom(...DTYPES), start: between(0, 15) }),
    );
    return checkAll(cases, async ({ kind, dtype, to, start }) => {
      const recipe = {
        shape: [3, 32],
        offset: 1,
        slice: [
          [0, 3, 2],
          [start, start + 16],
        ],
        flips: [0],
      };
      const window = windowOn(region(kind, 'only'), dtype, recipe);
      const other = window.view.reinterpret(to);
      expect(other.shape).toEqual([2, (16 * sizeOf(dtype)) / sizeOf(to)]);
      expectBytes((await other.read()).data, window.get());
      const bytes = noise(other.byteLength, start);
      await other.write(bytes);
      window.set(bytes);
      window.region.verify();
    });
  });

  test('broadcastTo repeats the elements', () => {
    const region = regionPool(on, 2 ** 10);
    const cases = drawForEach({ kind: MAIN_KINDS }, 10, () => partOf([3, 2, 4, 2]));
    return checkAll(cases, async ({ kind, recipe, lengths }) => {
      const window = windowOn(region(kind, 'only'), 'int16', { ...recipe, offset: 0 });
      const shape = [2, ...lengths.map((length) => (length === 1 ? 3 : length))];
      const stride = lengths.map((length, axis) =>
        length === 1 ? 0 : product(lengths.slice(axis + 1)),
      );
      const repeated = window.view.broadcastTo(shape);
      const expected = NaiveView.of({ shape, stride: [0, ...stride] }).gather(window.get(), 2);
      expectBytes((await repeated.read()).data, expected);
      await expectRejection(repeated.fill(0), { code: INVALID, field: 'dst' });
    });
  });
});
