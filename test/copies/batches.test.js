const fc = require('fast-check');
const { copyBatch, copyBatchSync, prepare } = require('cuda-memcpy3d');
const { MAX_RANK, between, recipePair, record } = require('../support/arbitraries');
const { noise } = require('../support/bytes');
const { checkAll, combinations, draw } = require('../support/cases');
const { DTYPES } = require('../support/dtypes');
const { describeOnDevices, expectHeldBy, withRoute } = require('../support/harness');
const { modelDescriptor, range } = require('../support/reference');
const {
  DISPOSED,
  INVALID,
  OUT_OF_BOUNDS,
  expectRejection,
  expectThrow,
} = require('../support/refusals');
const { MAIN_KINDS, regionPool } = require('../support/regions');
const { modelCopy, windowOn } = require('../support/windows');

const CAPACITY = 2 ** 15;

const RUNNERS = {
  copyBatch,
  copyBatchSync,
  async prepared(items) {
    const batch = prepare(items);
    await batch.run();
    batch.dispose();
  },
};

describeOnDevices('batches', (on) => {
  /** Runs items, already applied to the models, once on each route. */
  async function checkBatch(runner, items, regions) {
    const expected = regions.map((region) => region.model.slice());
    for (const route of on.routes) {
      for (const [i, region] of regions.entries()) region.reset().model.set(expected[i]);
      await withRoute(route, () => RUNNERS[runner](items));
      for (const [i, region] of regions.entries()) region.verify(`region ${i}, ${route} route`);
    }
  }

  test.each(Object.keys(RUNNERS))(
    '%s of random dependent items equals copies in turn',
    (runner) => {
      const kinds = ['device', 'device', 'pageable', 'pinned', 'managed', 'shared'];
      const item = between(0, MAX_RANK).chain((rank) =>
        record({
          sides: fc.tuple(between(0, 2), between(0, 2)),
          dtype: fc.constantFrom(...DTYPES),
          pair: recipePair(rank, CAPACITY / 16),
        }),
      );
      const batch = record({
        memories: fc.shuffledSubarray(range(0, kinds.length), { minLength: 3, maxLength: 3 }),
        items: fc.array(item, { minLength: 2, maxLength: 10 }),
      });
      const region = regionPool(on, CAPACITY);
      return checkAll(draw(batch, 40, runner.length), ({ memories, items }) => {
        const regions = memories.map((i) => region(kinds[i], i));
        const copies = items.map(({ sides: [dst, src], dtype, pair }) =>
          modelCopy(
            windowOn(regions[dst], dtype, pair.to),
            windowOn(regions[src], dtype, pair.from),
          ),
        );
        return checkBatch(runner, copies, regions);
      });
    },
  );

  // 512 bricks of 9³ float32: together more than the staging ring.
  const SIDE = 9;
  const GRID = 8;
  const BRICKS = GRID ** 3;
  const VOLUME = [GRID * SIDE, GRID * SIDE, GRID * SIDE];
  const VOLUME_BYTES = 4 * BRICKS * SIDE ** 3;

  function brick(region, n, shift = 0) {
    const cell = [Math.floor(n / GRID ** 2), Math.floor(n / GRID) % GRID, n % GRID];
    const starts = cell.map((i) => Math.max(0, i * SIDE - shift));
    const slice = starts.map((start) => [start, start + SIDE]);
    return windowOn(region, 'float32', { shape: VOLUME, slice });
  }
  const packed = (region, n) =>
    windowOn(region, 'float32', { shape: [SIDE, SIDE, SIDE], offset: n * SIDE ** 3 });
  const shuffled = (n) => (n * 197 + 31) % BRICKS;

  const BRICK_JOBS = {
    'scattered into a volume': (a, b, n) => [brick(a, shuffled(n)), packed(b, n)],
    'gathered from a volume': (a, b, n) => [packed(b, n), brick(a, shuffled(n))],
    'assembled in order': (a, b, n) => [brick(a, n), packed(b, n)],
    'taken apart backwards': (a, b, n) => [packed(b, n), brick(a, BRICKS - 1 - n)],
    'stamped out of one, with gaps': (a, b, n) => [brick(a, n % 37 ? n : 0), packed(b, 5)],
    'written over their neighbours': (a, b, n) => [brick(a, shuffled(n), n % 4), packed(b, n)],
    'passed along a chain': (a, b, n) => [
      brick(n % 2 ? a : b, shuffled(n)),
      brick(n % 2 ? b : a, shuffled(n + BRICKS - 1), n % 3),
    ],
  };

  test.each(Object.keys(BRICK_JOBS))('hundreds of bricks %s', (job) => {
    const region = regionPool(on, VOLUME_BYTES);
    const cases = MAIN_KINDS.map((kind, i) => ({ kind, runner: Object.keys(RUNNERS)[i] }));
    return checkAll(cases, ({ kind, runner }) => {
      const regions = [region('device', 'volume'), region(kind, 'other')];
      const items = range(0, BRICKS).map((n) => modelCopy(...BRICK_JOBS[job](...regions, n)));
      return checkBatch(runner, items, regions);
    });
  });

  test.each(MAIN_KINDS)('equally spaced boxes of %s memory, of any rank and step', (kind) => {
    const region = regionPool(on, CAPACITY);
    const axes = [
      { shape: [] },
      { shape: [19] },
      { shape: [3, 5], stride: [8, 1] },
      { shape: [2, 2, 2, 2, 2], stride: [243, 81, 27, 9, 3] },
    ];
    const steps = [
      [701, 640],
      [-640, 701],
      [640, 0],
      [1, 640],
      [640, -3],
    ];
    return checkAll(combinations({ axes, steps, up: [true, false] }), (item) => {
      const regions = [region('device', 'volume'), region(kind, 'other')];
      const [dst, src] = item.up ? regions : regions.toReversed();
      const box = (memory, step, n) =>
        windowOn(memory, 'uint16', { ...item.axes, offset: 7000 + step * n });
      const items = range(0, 9).map((n) =>
        modelCopy(box(dst, item.steps[0], n), box(src, item.steps[1], n)),
      );
      return checkBatch('copyBatch', items, regions);
    });
  });

  test('tiles in order fill a CUDA array, and are read back in reverse', () => {
    const texels = { Width: 32, Height: 24, Depth: 8, Format: 'UNSIGNED_INT8', NumChannels: 1 };
    const array = on.region('array', texels);
    const [from, to] = ['device', 'pinned'].map((kind) => on.region(kind, 32 * 24 * 8));
    const corners = combinations({ z: range(0, 8, 2), y: range(0, 24, 6), x: range(0, 32, 8) });
    const tile = ({ z, y, x }) =>
      windowOn(array, 'uint8', {
        shape: [8, 24, 32],
        slice: [
          [z, z + 2],
          [y, y + 6],
          [x, x + 8],
        ],
      });
    const slot = (region, n) => windowOn(region, 'uint8', { shape: [2, 6, 8], offset: 96 * n });
    const items = [
      ...corners.map((corner, n) => modelCopy(tile(corner), slot(from, n))),
      ...corners.toReversed().map((corner, n) => modelCopy(slot(to, n), tile(corner))),
    ];
    return checkBatch('copyBatch', items, [array, from, to]);
  });

  test('4,096 bricks, each in a buffer of its own, assemble a volume', async () => {
    const volume = on.region('device', 2 * 64 ** 3);
    const items = combinations({ z: range(0, 64, 4), y: range(0, 64, 4), x: range(0, 64, 4) }).map(
      (corner, n) => {
        const slice = Object.values(corner).map((start) => [start, start + 4]);
        const target = windowOn(volume, 'uint16', { shape: [64, 64, 64], slice });
        const bytes = noise(128, n);
        target.set(bytes);
        return { dst: target.view, src: { data: new Uint16Array(bytes.buffer), shape: [4, 4, 4] } };
      },
    );
    await checkBatch('copyBatch', items, [volume]);
  });

  test.each(MAIN_KINDS)('periodic halo faces in %s memory reach the corners', (kind) => {
    const shape = [18, 20, 22];
    const grid = on.region(kind, 8 * 18 * 20 * 22);
    const face = (axis, index) =>
      windowOn(grid, 'float64', { shape, slice: [null, null, null].with(axis, index) });
    const items = [0, 1, 2].flatMap((axis) => [
      modelCopy(face(axis, 0), face(axis, -2)),
      modelCopy(face(axis, -1), face(axis, 1)),
    ]);
    return checkBatch('copyBatch', items, [grid]);
  });

  test.each(Object.keys(RUNNERS))('%s mixes views, descriptors and arrays', (runner) => {
    const texels = { Width: 8, Height: 4, Depth: 2, Format: 'UNSIGNED_INT8', NumChannels: 1 };
    const array = on.region('array', texels);
    const [host, memory, result] = ['pageable', 'device', 'pinned'].map((k) => on.region(k, 64));
    const whole = (region, flips) => windowOn(region, 'uint8', { shape: [2, 4, 8], flips });
    const box = { WidthInBytes: 5, Height: 3, Depth: 2, srcPitch: 8, srcHeight: 4, dstXInBytes: 2 };
    const items = [
      modelCopy(whole(memory), whole(host, [2])),
      modelDescriptor(box, array, memory),
      modelCopy(whole(result), whole(array, [0])),
      modelCopy(whole(host), whole(result, [1])),
    ];
    return checkBatch(runner, items, [host, memory, array, result]);
  });

  test.each(Object.keys(RUNNERS))('%s of no items succeeds', async (runner) => {
    expect(await RUNNERS[runner]([])).toBeUndefined();
  });

  const line = (region, length = 64) => windowOn(region, 'uint8', { shape: [length] });

  test('a bad item is named by its index, and nothing is written', () => {
    const [dst, src, gone] = ['device', 'pageable', 'device'].map((kind) => on.region(kind, 64));
    const good = { dst: line(dst).view, src: line(src).view };
    const row = { WidthInBytes: 64, Height: 1, Depth: 1, ...dst.as('dst'), ...src.as('src') };
    const bad = {
      shape: [{ ...good, src: line(src, 63).view }, INVALID],
      dtype: [{ ...good, src: { data: new Int8Array(64), shape: [64] } }, INVALID],
      stride: [{ ...good, src: { data: src.data, shape: [64], stride: [2] } }, OUT_OF_BOUNDS],
      disposed: [{ ...good, src: line(gone).view }, DISPOSED],
      descriptor: [{ ...row, dstXInBytes: 1 }, OUT_OF_BOUNDS],
      missing: [{ dst: good.dst }, INVALID],
      null: [null, INVALID],
    };
    gone.dispose();
    return checkAll(Object.keys(bad), async (name) => {
      const [item, code] = bad[name];
      const items = [good, row, item, good];
      const expected = { code, index: 2, says: [/^item 2: /] };
      await expectRejection(copyBatch(items), expected);
      expectThrow(() => copyBatchSync(items), expected);
      expectThrow(() => prepare(items), expected);
      dst.verify();
    });
  });

  test.each(MAIN_KINDS)('a prepared batch reads %s memory afresh on each run', async (kind) => {
    const [dst, middle, src] = ['pageable', 'device', kind].map((k) => on.region(k, 64));
    const steps = () => [modelCopy(line(middle), line(src)), modelCopy(line(dst), line(middle))];
    const batch = on.own(prepare(steps()));
    const stream = on.stream();
    const runs = [
      () => batch.run(),
      () => batch.runSync(),
      () => Promise.all([batch.run(), batch.run()]),
      () => expectHeldBy(stream, () => [batch.run({ stream })]),
    ];
    for (const [round, run] of runs.entries()) {
      src.load(noise(64, -round));
      steps();
      await run();
      dst.verify(`round ${round}`);
    }
  });

  test('a prepared batch stays right, and is counted, once its table is on the device', async () => {
    const [dst, src] = [0, 1].map(() => on.region('device', 128 * 64));
    const row = (region, y, length) =>
      windowOn(region, 'uint8', { shape: [length], offset: 64 * y });
    const steps = () =>
      range(0, 128).map((y) =>
        modelCopy(row(dst, 127 - y, 1 + (y % 61)), row(src, y, 1 + (y % 61))),
      );
    const batch = on.own(prepare(steps()));
    const before = on.device.stats().liveBytes;
    for (const round of range(0, 6)) {
      src.load(noise(128 * 64, -round));
      steps();
      await Promise.all([batch.run(), batch.run(), batch.run()]);
      dst.verify(`round ${round}`);
    }
    expect(on.device.stats().liveBytes > before).toBe(on.name !== 'cpu');
    batch.dispose();
    expect(on.device.stats().liveBytes).toBe(before);
  });

  test.each([
    ['disposed memory', 'device', (src) => src.dispose(), DISPOSED],
    [
      'a detached buffer',
      'pageable',
      ({ data }) => structuredClone(0, { transfer: [data.buffer] }),
      'ERR_DETACHED',
    ],
    ['its own disposal', 'device', (_, batch) => batch.dispose(), DISPOSED],
  ])('a prepared batch notices %s, and writes nothing', async (_, kind, spoil, code) => {
    const [dst, intact, src] = ['device', 'device', kind].map((k) => on.region(k, 64));
    const items = [intact, src].map((from) => ({ dst: line(dst).view, src: line(from).view }));
    const batch = on.own(prepare(items));
    spoil(src, batch);
    await expectRejection(batch.run(), { code });
    expectThrow(() => batch.runSync(), { code });
    dst.verify();
  });
});
