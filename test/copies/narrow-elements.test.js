// Copies that the host or a kernel makes with whole vectors, although their elements are narrower.
// Each memory is just as large as its view, so that a sanitizer sees any access that overshoots.
const { copyBatch } = require('cuda-memcpy3d');
const { checkAll, combinations } = require('../support/cases');
const { ONE_DTYPE_PER_SIZE, sizeOf } = require('../support/dtypes');
const { describeOnDevices, withRoute } = require('../support/harness');
const { product } = require('../support/reference');
const { checkCopy, modelCopy, windowOn } = require('../support/windows');

const MiB = 2 ** 20;

/** How to see an image of `height` × `width` pixels with `channels` each. */
const SOURCES = {
  'planes from pixels': (h, w, c) => ({ shape: [h, w, c], order: [2, 0, 1] }),
  'pixels from planes': (h, w, c) => ({ shape: [c, h, w], order: [1, 2, 0] }),
  'pixels from mirrored planes': (h, w, c) => ({ shape: [c, h, w], flips: [2], order: [1, 2, 0] }),
  'reversed channels': (h, w, c) => ({ shape: [h, w, c], flips: [2] }),
  'mirrored pixels': (h, w, c) => ({ shape: [h, w, c], flips: [1] }),
  'all reversed': (h, w, c) => ({ shape: [h, w, c], flips: [0, 1, 2] }),
  'a dropped channel': (h, w, c) => ({ shape: [h, w, c + 1], slice: [null, null, [1, c + 1]] }),
  'every third channel': (h, w, c) => ({
    shape: [h, w, 3 * c - 2],
    slice: [null, null, [0, 3 * c - 2, 3]],
  }),
  'the last channel': (h, w, c) => ({ shape: [h, w, c], slice: [null, null, c - 1] }),
  'the first channel, mirrored': (h, w, c) => ({
    shape: [h, w, c],
    slice: [null, null, 0],
    flips: [1],
  }),
  'a repeated channel': (h, w, c) => ({ shape: [h, w, c], stride: [w, 1, 0] }),
  'a repeated pixel': (h, w, c) => ({ shape: [h, w, c], stride: [c, 0, 1] }),
  'turned pixels': (h, w, c) => ({ shape: [w, h, c], flips: [1], order: [1, 0, 2] }),
  'turned planes': (h, w, c) => ({ shape: [c, w, h], flips: [2], order: [0, 2, 1] }),
  'Fortran order': (h, w, c) => ({ shape: [c, w, h], order: [2, 1, 0] }),
};

describeOnDevices('narrow elements', (on) => {
  function exactWindow(kind, dtype, recipe) {
    const stored = recipe.shape.filter((_, axis) => recipe.stride?.[axis] !== 0);
    return windowOn(on.region(kind, product(stored) * sizeOf(dtype)), dtype, recipe);
  }

  /** With a `margin`, the destination's rows have bytes between them that must stay as they are. */
  function check({ kind, srcKind = 'pageable', route = 'planned', dtype, margin = 0 }, from) {
    const src = exactWindow(srcKind, dtype, from);
    const [rows, length, ...rest] = src.shape;
    const to = { shape: [rows, length + margin, ...rest], slice: [null, [0, length]] };
    return checkCopy([route], exactWindow(kind, dtype, to), src);
  }

  test.each(Object.keys(SOURCES))('%s', (source) => {
    const choices = { dtype: ONE_DTYPE_PER_SIZE, channels: [2, 3, 6, 16], width: [160, 173] };
    const targets = [
      { kind: 'pageable', margin: 0 },
      { kind: 'pageable', margin: 1 },
      { kind: 'device', margin: 0 },
    ];
    return checkAll(combinations({ ...choices, target: targets }), (item) =>
      check({ ...item, ...item.target }, SOURCES[source](5, item.width, item.channels)),
    );
  });

  test.each(Object.keys(SOURCES))('%s, by a kernel over the link', (source) => {
    const choices = {
      dtype: ['uint8', 'int16'],
      size: [
        [144, 160, 3],
        [67, 173, 6],
        [17_001, 2, 2],
      ],
      target: [
        { kind: 'pinned', srcKind: 'device', margin: 0 },
        { kind: 'device', srcKind: 'pinned', margin: 1 },
      ],
    };
    return checkAll(combinations(choices), ({ dtype, size, target }) =>
      check({ dtype, route: 'kernel', ...target }, SOURCES[source](...size)),
    );
  });

  test.each([
    ['uint8', 'pixels from planes'],
    ['uint8', 'all reversed'],
    ['uint8', 'a dropped channel'],
    ['int16', 'Fortran order'],
    ['float32', 'Fortran order'],
    ['float64', 'turned pixels'],
  ])('5 MiB of %s on the device: %s', (dtype, source) => {
    const width = Math.ceil((5 * MiB) / (1031 * 3 * sizeOf(dtype)));
    const target = { kind: 'device', srcKind: 'device', margin: 1 };
    return check({ dtype, ...target }, SOURCES[source](1031, width, 3));
  });

  test('a batch of equal transposes, at aligned places and then at odd ones', async () => {
    const [to, from] = ['pinned', 'device'].map((kind) => on.region(kind, MiB));
    const items = [0, 16, 17, 32, 37, 3, 48].map((shift, n) => {
      const shape = n === 5 ? [16, 16, 2] : [32, 48, 48];
      const src = windowOn(from, 'uint8', { shape, offset: 3 * shift, order: [2, 1, 0] });
      const dst = windowOn(to, 'uint8', { shape: src.shape, offset: n * 2 ** 17 + shift });
      return modelCopy(dst, src);
    });
    await withRoute('kernel', () => copyBatch(items));
    to.verify();
  });

  test.each([
    ['uint8', 'turned pixels'],
    ['int16', 'turned planes'],
    ['float32', 'Fortran order'],
  ])('9 MiB of %s: %s', (dtype, source) => {
    const width = Math.ceil((9 * MiB) / (1031 * 3 * sizeOf(dtype)));
    const src = windowOn(on.region('pageable', 10 * MiB), dtype, SOURCES[source](1031, width, 3));
    const dst = windowOn(on.region('pageable', 10 * MiB), dtype, { shape: src.shape, offset: 1 });
    return checkCopy(['planned'], dst, src);
  });
});
