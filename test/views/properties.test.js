const fc = require('fast-check');
const {
  MAX_RANK,
  between,
  highRankPair,
  often,
  recipePair,
  record,
} = require('../support/arbitraries');
const { bytesOf, expectBytes, noise } = require('../support/bytes');
const { checkAll, drawForEach } = require('../support/cases');
const { ARRAY_TYPES, DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { denseStride, product, range } = require('../support/reference');
const { LINEAR_KINDS, MAIN_KINDS, regionPool } = require('../support/regions');
const { checkCopy, windowOn } = require('../support/windows');

const CAPACITY = 2 ** 16;
const RANKS = range(0, 9);

/** A value, and the scalars that it is stored as. */
const FILLS = {
  int64: [-(2n ** 60n) - 3n, -(2n ** 60n) - 3n],
  uint64: [2n ** 63n + 5n, 2n ** 63n + 5n],
  bool: [true, 1],
  float16: [-2.5, 0xc100],
  bfloat16: [-2.5, 0xc020],
  complex64: [[1.5, -3], 1.5, -3],
  complex128: [[1.5, -3], 1.5, -3],
};

const inAnyOrder = (recipe) =>
  often('little', fc.constant('big')).map((byteOrder) => ({ ...recipe, byteOrder }));

/** Two recipes of one shape; the dtype and rank are drawn unless given. */
function pairs({ dtype, rank }) {
  return record({
    dtype: fc.constantFrom(...(dtype ? [dtype] : DTYPES)),
    rank: rank === undefined ? between(0, 8) : fc.constant(rank),
    sync: fc.boolean(),
  }).chain((head) =>
    (head.rank > MAX_RANK ? highRankPair : recipePair)(head.rank, CAPACITY / sizeOf(head.dtype))
      .chain(({ to, from }) => record({ to: inAnyOrder(to), from: inAnyOrder(from) }))
      .map((pair) => ({ ...head, ...pair })),
  );
}

describeOnDevices('views against a naive indexer', (on) => {
  /** Runs `check(dst, src, drawn)`; a case without `srcKind` has both windows on one region. */
  function checkWindows(cases, check) {
    const region = regionPool(on, CAPACITY);
    return checkAll(cases, (drawn) => {
      const { dstKind, srcKind, dtype, to, from } = drawn;
      const dst = region(dstKind, 'dst');
      const src = srcKind ? region(srcKind, 'src') : dst;
      return check(windowOn(dst, dtype, to), windowOn(src, dtype, from), drawn);
    });
  }

  const checkCopies = (cases) =>
    checkWindows(cases, (dst, src, drawn) => checkCopy(on.routes, dst, src, drawn));

  test.each(LINEAR_KINDS)('copies of every rank from %s memory to every kind', (srcKind) =>
    checkCopies(drawForEach({ srcKind: [srcKind], dstKind: LINEAR_KINDS, rank: RANKS }, 3, pairs)),
  );

  test('copies of every dtype', () =>
    checkCopies(
      drawForEach({ srcKind: MAIN_KINDS, dstKind: MAIN_KINDS, dtype: DTYPES }, 3, pairs),
    ));

  test('overlapping copies read the whole source first', () =>
    checkCopies(drawForEach({ dstKind: LINEAR_KINDS, rank: RANKS }, 6, pairs)));

  test('a source stride of 0 repeats its elements', () => {
    const choices = { srcKind: MAIN_KINDS, dstKind: MAIN_KINDS, rank: RANKS.slice(1) };
    const cases = drawForEach(choices, 3, pairs).map((drawn, i) => {
      const stride = drawn.from.stride.with(i % drawn.from.stride.length, 0);
      return { ...drawn, from: { ...drawn.from, stride } };
    });
    return checkCopies(cases);
  });

  const everyDestination = () => drawForEach({ dstKind: LINEAR_KINDS, dtype: DTYPES }, 3, pairs);

  test('read gives the elements densely, in the typed array of the dtype', () =>
    checkWindows(everyDestination(), async (window, _, { dtype }) => {
      const { data, ...layout } = await window.view.read();
      expect(layout).toMatchObject({
        shape: window.shape,
        stride: denseStride(window.shape),
        dtype,
      });
      expect(data.constructor.name).toBe(ARRAY_TYPES[dtype].name);
      expectBytes(data, window.get());
    }));

  test('write takes the elements from a bare typed array', () =>
    checkWindows(everyDestination(), async (window, _, { dtype }) => {
      const data = new ARRAY_TYPES[dtype](new ArrayBuffer(product(window.shape) * sizeOf(dtype)));
      bytesOf(data).set(noise(data.byteLength, 0));
      await window.view.write(data);
      window.set(bytesOf(data));
      window.region.verify();
    }));

  test('fill sets the elements and nothing else', () =>
    checkWindows(everyDestination(), async (window, _, { dtype }) => {
      const [value, ...stored] = FILLS[dtype] ?? [101, 101];
      await window.view.fill(value);
      window.set(bytesOf(ARRAY_TYPES[dtype].from(stored)));
      window.region.verify();
    }));
});
