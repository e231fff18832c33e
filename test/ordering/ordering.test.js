const fc = require('fast-check');
const { copy, copyBatch, copySync } = require('cuda-memcpy3d');
const { between, record } = require('../support/arbitraries');
const { bytesOf, expectBytes } = require('../support/bytes');
const { checkAll, combinations, draw } = require('../support/cases');
const { describeOnDevices, expectHeldBy, withRoute } = require('../support/harness');
const { range } = require('../support/reference');
const { LINEAR_KINDS, MAIN_KINDS, regionPool } = require('../support/regions');
const { modelCopy, windowOn } = require('../support/windows');

const ROW = 512;

/** `rows` rows of float32 from row `first` on, with a gap after each. */
const rowsOf = (region, rows, first = 0) =>
  windowOn(region, 'float32', {
    shape: [rows, ROW / 4 - 3],
    stride: [ROW / 4, 1],
    offset: (first * ROW) / 4,
  });

function start(dstWindow, srcWindow, options) {
  const { dst, src } = modelCopy(dstWindow, srcWindow);
  return copy(dst, src, options);
}

function verifyAll(regions) {
  for (const [i, region] of regions.entries()) region.verify(`region ${i}`);
}

describeOnDevices('order', (on) => {
  // The race between the driver's copy engines shows only above about 256 KiB.
  const ROWS = 2400;
  const KINDS = ['device', 'device', 'pageable', 'pinned', 'shared', 'managed'];

  /** Steps over shared regions, so that most depend on earlier ones. */
  const programs = (count) => {
    const step = record({
      call: fc.constantFrom('copy', 'copy', 'copy', 'batch', 'fill', 'sync'),
      route: fc.constantFrom(...on.routes),
      rows: fc.constantFrom(1, 8, 600, ROWS - 8),
      to: fc.tuple(between(0, KINDS.length - 1), between(0, 8)),
      from: fc.tuple(between(0, KINDS.length - 1), between(0, 8)),
    });
    return draw(fc.array(step, { minLength: 12, maxLength: 12 }), count);
  };

  function runStep(regions, { call, route, rows, to, from }, stream) {
    const [dst, src] = [to, from].map(([i, first]) => rowsOf(regions[i], rows, first));
    if (call === 'fill') {
      dst.set(bytesOf(Float32Array.of(rows)));
      return dst.view.fill(rows, { stream });
    }
    const item = modelCopy(dst, src);
    return withRoute(route, () =>
      call === 'batch'
        ? copyBatch([item], { stream })
        : (call === 'sync' ? copySync : copy)(item.dst, item.src, { stream }),
    );
  }

  function checkPrograms(streamForStep) {
    const region = regionPool(on, ROWS * ROW);
    return checkAll(programs(8), async (steps) => {
      const regions = KINDS.map(region);
      await Promise.all(steps.map((step, i) => runStep(regions, step, streamForStep(i))));
      verifyAll(regions);
    });
  }

  test('mixed routes on one stream take effect in the order of the calls', () => {
    const stream = on.stream();
    return checkPrograms(() => stream);
  });

  test('mixed routes on streams chained by events take effect in order', () => {
    const streams = [on.device.stream, on.stream(), on.stream()];
    return checkPrograms((i) => {
      streams[i % 3].wait(on.own(streams[(i + 2) % 3].record()));
      return streams[i % 3];
    });
  });

  test('an event holds back a copy of any kind behind a copy of any kind', () => {
    const region = regionPool(on, ROWS * ROW);
    const [first, second] = [on.stream(), on.stream()];
    return checkAll(combinations({ from: MAIN_KINDS, to: MAIN_KINDS }), async ({ from, to }) => {
      const regions = [region(from, 'src'), region('device', 'middle'), region(to, 'dst')];
      const [src, middle, dst] = regions.map((memory) => rowsOf(memory, ROWS));
      await expectHeldBy(first, () => {
        const upload = start(middle, src, { stream: first });
        second.wait(on.own(first.record()));
        return [upload, start(dst, middle, { stream: second })];
      });
      verifyAll(regions);
    });
  });

  test.each(LINEAR_KINDS)(
    'a synchronous call comes after a queued upload from %s memory',
    async (kind) => {
      const [src, memory] = [on.region(kind, ROWS * ROW), on.region('device', ROWS * ROW)];
      const upload = start(rowsOf(memory, ROWS), rowsOf(src, ROWS));
      memory.verify();
      await upload;
    },
  );

  test('unawaited reads each see the write before them', async () => {
    const volume = on.volume([300_000], 'int32');
    const versions = range(0, 8).map((n) => new Int32Array(300_000).fill(n + 1));
    const results = await Promise.all(
      versions.flatMap((data) => [volume.write(data), volume.read()]),
    );
    for (const [n, data] of versions.entries())
      expectBytes(results[2 * n + 1].data, data, `read ${n}`);
  });

  const COUNT = 3000;
  const cell = (region, n, width = 16) =>
    windowOn(region, 'int32', { shape: [width], offset: n * 16 });

  /** The windows of the n-th small copy, given a device region and another. */
  const FLOODS = {
    'independent uploads': (a, b, n) => [cell(a, n), cell(b, COUNT - n)],
    'independent downloads': (a, b, n) => [cell(b, n), cell(a, COUNT - n)],
    'writes over one another': (a, b, n) => [
      cell(a, n % 7, 1 + (n % 40)),
      cell(b, n, 1 + (n % 40)),
    ],
    'links of a chain': (a, b, n) => [cell(n % 2 ? a : b, n + 1), cell(n % 2 ? b : a, n)],
    'writes over what was just read': (a, b, n) => [
      cell(n % 2 ? a : b, n),
      cell(n % 2 ? b : a, n + 1),
    ],
  };

  test.each(Object.keys(FLOODS))('thousands of unawaited %s', (flood) => {
    const region = regionPool(on, 64 * (COUNT + 3));
    return checkAll(MAIN_KINDS, async (kind) => {
      const regions = [region('device', 'a'), region(kind, 'b')];
      await Promise.all(range(0, COUNT).map((n) => start(...FLOODS[flood](...regions, n))));
      verifyAll(regions);
    });
  });
});
