// Shapes that reach the special cases of the kernels, the host loop and the staging pipeline.
const { copy, view } = require('cuda-memcpy3d');
const { expectBytes, noise } = require('../support/bytes');
const { checkAll, combinations } = require('../support/cases');
const { ONE_DTYPE_PER_SIZE, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { product, range } = require('../support/reference');
const { MAIN_KINDS, regionPool } = require('../support/regions');
const { checkCopy, windowOn } = require('../support/windows');

const MiB = 2 ** 20;

/** Each pairing that crosses the link or stays on one side of it, as [destination, source]. */
const PAIRINGS = [
  ['device', 'device'],
  ['device', 'pageable'],
  ['pageable', 'device'],
  ['device', 'pinned'],
  ['pinned', 'device'],
  ['pageable', 'pageable'],
];

const dense = (shape) => ({ shape });

/** A view of `shape` whose memory holds the axes in another order. */
const permuted = (shape, order, extra) => ({
  shape: shape.map((_, axis) => shape[order.indexOf(axis)]),
  order,
  ...extra,
});

function checkShapes(on, capacity, choices, recipesFor) {
  const region = regionPool(on, capacity);
  return checkAll(combinations({ kinds: PAIRINGS, ...choices }), (item) => {
    const { dtype = item.dtype ?? 'uint8', to, from } = recipesFor(item);
    const dst = windowOn(region(item.kinds[0], 'dst'), dtype, to);
    const src = windowOn(region(item.kinds[1], 'src'), dtype, from);
    return checkCopy(on.routes, dst, src);
  });
}

describeOnDevices('hard shapes', (on) => {
  test('wide rows at every relative alignment', () => {
    const choices = { shift: range(0, 16), width: [1001, 4099] };
    return checkShapes(on, 2 ** 16, choices, ({ shift, width }) => ({
      to: {
        shape: [2, 5, width],
        stride: [6 * (width + 6), width + 6, 1],
        offset: (shift * 7) % 16,
      },
      from: { shape: [2, 5, width], stride: [5 * (width + 23), width + 23, 1], offset: shift },
    }));
  });

  test('ragged rows are packed into a dense buffer at any place in a line', () => {
    const choices = { offset: [0, 1, 15, 16, 77, 127], width: [16, 17, 31, 100, 186, 1001] };
    return checkShapes(on, 2 ** 18, choices, ({ offset, width }) => ({
      to: { shape: [3, 41, width], offset },
      from: {
        shape: [3, 41, width],
        stride: [43 * (width + 5), width + 5, 1],
        offset: 3,
        flips: [0],
      },
    }));
  });

  test('rows of widths around each access size', () => {
    const width = [
      1, 2, 3, 4, 7, 8, 12, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 127, 128, 129, 256,
    ];
    return checkShapes(on, 2 ** 17, { width }, (item) => {
      const box = {
        shape: [7, 37, 272],
        slice: [
          [1, 7],
          [2, 37],
          [16, 16 + item.width],
        ],
      };
      const packed = dense([6, 35, item.width]);
      return item.kinds[0] === 'device' ? { to: box, from: packed } : { to: packed, from: box };
    });
  });

  test.each(ONE_DTYPE_PER_SIZE)('transposes of %s with whole and partial tiles', (dtype) => {
    const layout = [
      [
        [128, 256],
        [1, 0],
      ],
      [
        [131, 67],
        [1, 0],
      ],
      [
        [3, 5000],
        [1, 0],
      ],
      [
        [5000, 3],
        [1, 0],
      ],
      [
        [3, 65, 130],
        [0, 2, 1],
      ],
      [
        [68, 3, 132],
        [2, 1, 0],
      ],
      [
        [70, 66, 5],
        [1, 2, 0],
      ],
      [
        [5, 70, 66],
        [2, 0, 1],
      ],
      [
        [2, 65, 2, 2, 67],
        [3, 4, 0, 2, 1],
      ],
    ];
    return checkShapes(on, 42_000 * sizeOf(dtype), { layout, odd: [false, true] }, (item) => {
      const [shape, order] = item.layout;
      return item.odd
        ? {
            dtype,
            to: permuted(shape, order, { offset: 1 }),
            from: { shape, offset: 3, flips: [0] },
          }
        : { dtype, to: dense(shape), from: permuted(shape, order) };
    });
  });

  test.each(['uint8', 'int16'])('transposes of %s into rows of whole words', (dtype) => {
    const choices = { width: [4, 60, 268], start: [2, 4], flips: [[], [0, 1]] };
    return checkShapes(on, MiB, choices, ({ width, start, flips }) => ({
      dtype,
      to: { shape: [3, 139, width + 8], slice: [null, null, [start, start + width]] },
      from: permuted([3, 139, width], [0, 2, 1], { offset: 1, flips }),
    }));
  });

  test.each(ONE_DTYPE_PER_SIZE)('transposes of %s with a few channels on either side', (dtype) => {
    const choices = {
      shape: [
        [150, 70, 3],
        [3, 70, 150],
        [2, 150, 70, 2],
        [500, 5, 7],
      ],
      flips: [[], [0, 2]],
    };
    return checkShapes(on, 42_000 * sizeOf(dtype), choices, ({ shape, flips }) => ({
      dtype,
      to: dense(shape),
      from: permuted(shape, range(0, shape.length).reverse(), { flips }),
    }));
  });

  test.each(['uint8', 'float32'])('images of %s are transposed a chunk at a time', (dtype) => {
    const choices = {
      shape: [
        [3, 270, 401],
        [401, 270, 3],
      ],
    };
    return checkShapes(on, 330_000 * sizeOf(dtype), choices, ({ shape }) => ({
      dtype,
      to: { shape, offset: 1 },
      from: permuted(shape, [2, 1, 0], { flips: [1] }),
    }));
  });

  test.each(ONE_DTYPE_PER_SIZE)('a transpose of %s that is larger than staging', (dtype) => {
    const shape = [67, 1 + 160 / sizeOf(dtype), 131];
    return checkShapes(on, product(shape) * sizeOf(dtype), {}, () => ({
      dtype,
      to: dense(shape),
      from: permuted(shape, [2, 1, 0]),
    }));
  });

  test('steps and flips that are larger than staging', () =>
    checkShapes(on, 3 * MiB, { dtype: ['float32'] }, () => ({
      to: { shape: [2, 3, 301, 203], flips: [1, 3] },
      from: { shape: [2, 3, 302, 407], slice: [null, null, [1, 302], [1, 407, 2]], flips: [2] },
    })));

  test('more rows and slices than one launch dimension holds', () => {
    const shape = [
      [100_000, 2, 3],
      [2, 100_000, 3],
    ];
    return checkShapes(on, 2 * MiB, { shape }, (item) => ({
      to: { shape: item.shape.map((side) => side + 1), slice: item.shape.map((side) => [0, side]) },
      from: dense(item.shape),
    }));
  });

  test('a square is transposed and a line reversed in place', () => {
    const region = regionPool(on, 4 * 600 * 600);
    const from = [
      { shape: [600, 600], order: [1, 0] },
      { shape: [360_000], flips: [0] },
    ];
    return checkAll(combinations({ kind: MAIN_KINDS, from }), (item) => {
      const memory = region(item.kind, 'both');
      const dst = windowOn(memory, 'float32', dense(item.from.shape));
      return checkCopy(on.routes, dst, windowOn(memory, 'float32', item.from));
    });
  });

  test('long rows at an odd host address are filled with whole elements', async () => {
    const shape = [3, 70_001];
    const host = on.region('pageable', 3 + 8 * product(shape));
    const rows = view({ data: host.hostBytes.subarray(3), shape, dtype: 'float64' });
    await rows.slice(null, [0, -1]).fill(Math.PI);
    const row = new Uint8Array(new Float64Array(shape[1] - 1).fill(Math.PI).buffer);
    for (const y of range(0, shape[0])) host.model.set(row, 3 + 8 * shape[1] * y);
    host.verify();
  });

  test('wide elements at an odd host address', () => {
    const cases = combinations({ kind: ['pageable', 'pinned'], dtype: ONE_DTYPE_PER_SIZE });
    return checkAll(cases, async ({ kind, dtype }) => {
      const shape = [70, 70];
      const host = on.region(kind, 1 + product(shape) * sizeOf(dtype));
      const odd = view({ data: host.hostBytes.subarray(1), shape, dtype }).transpose(1, 0);
      const volume = on.volume(shape, dtype);
      await copy(volume, odd);
      expectBytes((await volume.transpose(1, 0).read()).data, host.model.subarray(1));
      host.hostBytes.fill(0, 1);
      await copy(odd, volume);
      host.verify();
    });
  });
});

describeOnDevices(
  'default staging',
  (on) => {
    test('a misaligned box of 7 MB', () =>
      checkShapes(on, 9 * MiB, { dtype: ['float32'] }, () => ({
        to: { shape: [41, 151, 301], offset: 1 },
        from: {
          shape: [43, 160, 320],
          slice: [
            [2, 43],
            [3, 154],
            [7, 308],
          ],
        },
      })));

    test('large boxes that meet inside a word are written at once on two streams', async () => {
      const [rows, half] = [17_000, 1001];
      const volume = on.volume([rows, 2 * half], 'uint8');
      const source = on.volume([rows, 2 * half], 'uint8');
      const expected = noise(volume.size);
      await source.write(expected);
      const halves = [
        [0, half],
        [half, 2 * half],
      ];
      await Promise.all(
        halves.map((x) =>
          copy(volume.slice(null, x), source.slice(null, x), { stream: on.stream() }),
        ),
      );
      expectBytes((await volume.read()).data, expected);
    });

    test('a transpose of 5 MB', () =>
      checkShapes(on, 5 * MiB, { dtype: ['float64'] }, () => ({
        to: dense([70, 67, 131]),
        from: permuted([70, 67, 131], [2, 1, 0]),
      })));

    test.each(['pageable', 'shared'])('80 MB of %s memory go round the ring', async (kind) => {
      const shape = [80_000_003];
      const host = on.region(kind, shape[0]);
      const volume = on.volume(shape, 'uint8');
      await volume.write(host.data);
      host.data.fill(0);
      await volume.read({ out: host.data });
      host.verify();
      expectBytes((await volume.read()).data, host.model);
    });
  },
  {},
);
