// No result may depend on cpp/base/tuning.h. So its knobs force small copies down the paths that
// only large ones, or other processors, would take.
const fc = require('fast-check');
const { copyBatch } = require('cuda-memcpy3d');
const { listCommands, resetTuning, tune } = require('../../dist/testing');
const { MAX_RANK, between, often, recipePair, record } = require('../support/arbitraries');
const { checkAll, draw, drawForEach } = require('../support/cases');
const { ONE_DTYPE_PER_SIZE, sizeOf } = require('../support/dtypes');
const { SMALL_STAGING, describeOnDevices, withRoute } = require('../support/harness');
const { product, range } = require('../support/reference');
const { regionPool } = require('../support/regions');
const { checkCopy, modelCopy, windowOn } = require('../support/windows');

const CAPACITY = 2 ** 17;
const NEVER = 2 ** 40;
const NARROW = ['uint8', 'int16'];

/** A dense view of `shape`. */
const dense = (shape) => fc.constant({ shape });

/** A view of `shape` whose axes are stored in the order `stored`, inside a larger volume. */
function box(shape, stored, flippable = range(0, shape.length)) {
  const margins = fc.tuple(...shape.map(() => often(0, between(1, 3))));
  return fc.tuple(margins, between(0, 19), often([], fc.subarray(flippable))).map((drawn) => ({
    shape: stored.map((axis) => shape[axis] + drawn[0][axis]),
    slice: stored.map((axis) => [0, shape[axis]]),
    offset: drawn[1],
    flips: drawn[2].map((axis) => stored.indexOf(axis)),
    order: shape.map((_, axis) => stored.indexOf(axis)),
  }));
}

const inOrder = (shape) => box(shape, [0, 1, 2], [0, 1]);
const transposed = (shape) =>
  fc.constantFrom([0, 2, 1], [2, 0, 1]).chain((stored) => box(shape, stored));
const permuted = (shape) =>
  fc.shuffledSubarray([0, 1, 2], { minLength: 3 }).chain((stored) => box(shape, stored));

/** Copies of three axes, whose lengths are drawn from `sides`. */
function copiesOf({ dtypes = ONE_DTYPE_PER_SIZE, sides, to = inOrder, from = inOrder }) {
  const fits = (dtype, { shape, offset = 0 }) =>
    (product(shape) + offset) * sizeOf(dtype) <= CAPACITY;
  return fc
    .tuple(...sides)
    .chain((shape) =>
      record({ dtype: fc.constantFrom(...dtypes), to: to(shape), from: from(shape) }),
    )
    .filter((copy) => fits(copy.dtype, copy.to) && fits(copy.dtype, copy.from));
}

const ANY = fc
  .tuple(fc.constantFrom(...ONE_DTYPE_PER_SIZE), between(0, MAX_RANK))
  .chain(([dtype, rank]) => recipePair(rank, CAPACITY / 8).map((pair) => ({ dtype, ...pair })));
const ROW_SIDES = [between(1, 3), between(2, 12), between(17, 300)];
const ROWS = copiesOf({ sides: ROW_SIDES });
const PACKED_ROWS = copiesOf({ sides: ROW_SIDES, to: dense });
const LONG_ROWS = fc.oneof(
  copiesOf({ sides: [between(1, 2), between(1, 6), between(256, 1200)] }),
  // Rows of several pages are written in another order.
  copiesOf({ dtypes: NARROW, sides: [fc.constant(1), between(1, 2), between(16_384, 24_000)] }),
);
const TRANSPOSES = copiesOf({
  sides: [between(1, 2), between(24, 80), between(24, 80)],
  from: transposed,
});
const ALIGNED_TRANSPOSES = copiesOf({
  dtypes: NARROW,
  sides: [between(1, 2), between(24, 80), between(3, 12).map((words) => 8 * words)],
  to: dense,
  from: transposed,
});
// Buffers are only used where the source's rows lie far apart.
const TALL_TRANSPOSES = copiesOf({
  sides: [fc.constant(1), between(512, 600), between(17, 40)],
  from: transposed,
});
const PIXELS = copiesOf({
  dtypes: NARROW,
  sides: [between(2, 20), between(40, 150), between(2, 4)],
  to: dense,
  from: permuted,
});
const TURNS = fc.oneof(TRANSPOSES, PIXELS);

const ONLY_WORDS = { tileMode: 0, realignRowWords: NEVER };
const EDGES = { fetchedEdgesBytes: 0 };
const PERMUTE = {
  linkPermuteBytes: 0,
  channelPermuteBytes: 0,
  bytewisePermuteBytes: 0,
  tiledPermuteBytes: 0,
};

const KERNEL_MODES = [
  { mode: 'words', knobs: { ...ONLY_WORDS, simpleKernel: 0 }, copies: ANY },
  { mode: 'simple words', knobs: ONLY_WORDS, copies: ANY },
  { mode: 'realign', knobs: { simpleKernel: 0 }, copies: ROWS },
  { mode: 'simple realign', knobs: {}, copies: ROWS },
  { mode: 'realign with edges', knobs: { ...EDGES, simpleKernel: 0 }, copies: ROWS },
  { mode: 'simple realign with edges', knobs: EDGES, copies: ROWS },
  { mode: 'pack', knobs: {}, copies: PACKED_ROWS, dst: 'pinned' },
  { mode: 'tiles', knobs: { gatheredTileMode: 0 }, copies: TRANSPOSES },
  { mode: 'gathered tiles', knobs: {}, copies: ALIGNED_TRANSPOSES },
  { mode: 'permute', knobs: PERMUTE, copies: TURNS },
  { mode: 'permute', knobs: PERMUTE, copies: TURNS, dst: 'pinned' },
  { mode: 'permute', knobs: PERMUTE, copies: TURNS, src: 'pinned' },
].map((row) => ({ src: 'device', dst: 'device', ...row }));

const STREAMED = { tinyBytes: 0, streamingBytes: 0, streamingUploadBytes: 0 };
const DEMOTED = { ...STREAMED, demotedBytes: 0, demotingThreads: 1 };
const MIXED = fc.oneof(ANY, LONG_ROWS, TURNS);

// Where the processor lacks an instruction set, its row repeats the one without it.
const HOST_PATHS = [
  ['vector transposes', { vectorTranspose: 1 }, TRANSPOSES],
  ['transposes without vectors', { vectorTranspose: 0 }, TRANSPOSES],
  ['shuffles with AVX2', { vectorBytes: 32 }, PIXELS],
  ['shuffles without AVX2', { vectorBytes: 16 }, PIXELS],
  ['cached stores', { streamingBytes: NEVER, streamingUploadBytes: NEVER }, LONG_ROWS],
  ['streamed stores with AVX-512', { ...STREAMED, vectorBytes: 64 }, LONG_ROWS],
  ['streamed stores without AVX-512', { ...STREAMED, vectorBytes: 32 }, LONG_ROWS],
  ['demoted stores with CLDEMOTE', { ...DEMOTED, cldemote: 1 }, LONG_ROWS],
  ['demoted stores without CLDEMOTE', { ...DEMOTED, cldemote: 0 }, LONG_ROWS],
  ['buffered transposes', { ...STREAMED, bufferedBytes: 0 }, TALL_TRANSPOSES],
  [
    'tiny pieces on many threads',
    {
      inlineBytes: 0,
      tinyBytes: 0,
      minPieceBytes: 64,
      maxPieceBytes: 200,
      coldThreadBytes: 1,
      warmThreadBytes: 1,
    },
    MIXED,
  ],
  ['tiny chunks', { maxChunkBytes: 4096, inlineBytes: 0, tinyBytes: 0 }, MIXED],
  ['tiny chunks, one at a time', { maxChunkBytes: 4096, chunksAtOnce: 1, tinyBytes: 0 }, MIXED],
];

afterEach(resetTuning);

describeOnDevices('kernel modes', (on) => {
  const TABLE_ITEMS = 3;
  const withKernels = on.name === 'cpu' ? test.skip : test;
  const commandsOf = (items) => withRoute('kernel', () => listCommands(items));

  /** Tunes for a mode, and returns the drawn copies that then take it. */
  function drawInMode({ mode, knobs, copies, src, dst }, salt) {
    tune(knobs);
    const [target, source] = [on.region(dst, CAPACITY), on.region(src, CAPACITY)];
    const taken = draw(copies, 36, salt).filter(({ dtype, to, from }) => {
      const item = {
        dst: windowOn(target, dtype, to).view,
        src: windowOn(source, dtype, from).view,
      };
      return commandsOf([item])[0].startsWith(`kernel (${mode}):`);
    });
    expect(taken.length).toBeGreaterThanOrEqual(2 * TABLE_ITEMS);
    return taken;
  }

  withKernels.each(KERNEL_MODES)('$mode, from $src to $dst', (row) => {
    const region = regionPool(on, CAPACITY);
    return checkAll(drawInMode(row, 0), ({ dtype, to, from }) =>
      checkCopy(
        ['kernel'],
        windowOn(region(row.dst, 'dst'), dtype, to),
        windowOn(region(row.src, 'src'), dtype, from),
      ),
    );
  });

  // A table's entries take the modes that they would alone, but never the simple kernel.
  const inTables = KERNEL_MODES.filter(({ mode }) => !mode.startsWith('simple'));
  withKernels.each(inTables)('$mode, from $src to $dst, in a table', (row) => {
    const region = regionPool(on, CAPACITY);
    const copies = drawInMode(row, 1);
    const batches = range(TABLE_ITEMS, copies.length + 1, TABLE_ITEMS).map((end) =>
      copies.slice(end - TABLE_ITEMS, end),
    );
    return checkAll(batches, async (batch) => {
      const source = region(row.src, 'src');
      const targets = batch.map((_, i) => region(row.dst, i));
      const items = batch.map(({ dtype, to, from }, i) =>
        modelCopy(windowOn(targets[i], dtype, to), windowOn(source, dtype, from)),
      );
      expect(commandsOf(items)).toEqual([expect.stringMatching(/^kernel: table of/)]);
      await withRoute('kernel', () => copyBatch(items));
      for (const touched of [...targets, source]) touched.verify();
    });
  });

  withKernels('tables that are copied to the device take turns there', async () => {
    const region = regionPool(on, CAPACITY);
    const copies = drawInMode(KERNEL_MODES[0], 2).slice(0, 2 * TABLE_ITEMS);
    tune({ rereadTableBytes: 0 });
    const source = region('device', 'src');
    const targets = copies.map((_, i) => region('device', i));
    const items = copies.map(({ dtype, to, from }, i) =>
      modelCopy(windowOn(targets[i], dtype, to), windowOn(source, dtype, from)),
    );
    const batches = [items.slice(0, TABLE_ITEMS), items.slice(TABLE_ITEMS)];
    await withRoute('kernel', () => Promise.all(batches.map((batch) => copyBatch(batch))));
    for (const touched of [...targets, source]) touched.verify();
  });
});

describeOnDevices(
  'host paths',
  (on) => {
    // The CPU device has no staging, so each of these would take the same route there.
    const directions = [['pageable', 'pageable']];
    if (on.name !== 'cpu') directions.push(['device', 'pageable'], ['pageable', 'device']);

    test.each(HOST_PATHS)('%s', (_, knobs, copies) => {
      const region = regionPool(on, CAPACITY);
      tune(knobs);
      const cases = drawForEach({ kinds: directions }, on.name === 'cpu' ? 18 : 6, () => copies);
      return checkAll(cases, ({ kinds: [dst, src], dtype, to, from }) =>
        checkCopy(
          ['planned'],
          windowOn(region(dst, 'dst'), dtype, to),
          windowOn(region(src, 'src'), dtype, from),
        ),
      );
    });
  },
  { ...SMALL_STAGING, threads: 4 },
);
