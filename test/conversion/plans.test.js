// What conversion and padding cost: launches, scratch memory, and bytes over the link.
const { copy, copyBatch, explain, prepare, view } = require('cuda-memcpy3d');
const { listCommands } = require('../../dist/testing');
const { counting, expectBytes } = require('../support/bytes');
const { describeOnDevices } = require('../support/harness');
const { range } = require('../support/reference');

const line = view({ data: Int16Array.of(1, 2, 3), shape: [3] });
const valuesOf = async (source) => [...(await source.read()).data];

test.each([
  [9, [9, 9, 9, 9, 1, 2, 3, 9, 9, 9]],
  ['edge', [1, 1, 1, 1, 1, 2, 3, 3, 3, 3]],
  ['reflect', [1, 2, 3, 2, 1, 2, 3, 2, 1, 2]],
  ['symmetric', [3, 3, 2, 1, 1, 2, 3, 3, 2, 1]],
  ['wrap', [3, 1, 2, 3, 1, 2, 3, 1, 2, 3]],
])('the pad %p gives what numpy.pad does, at any distance', async (pad, expected) => {
  expect(await valuesOf(line.box([-4], [10], { pad }))).toEqual(expected);
  const far = line.box([-4 - 12 * 2 ** 40], [10], { pad });
  const isPeriodic = pad !== 9 && pad !== 'edge';
  expect(await valuesOf(far)).toEqual(isPeriodic ? expected : Array(10).fill(expected[0]));
});

test('a constant pads an empty source, and an empty box is empty', async () => {
  expect(await valuesOf(line.slice([1, 1]).box([-1], [2], { pad: 7 }))).toEqual([7, 7]);
  expect(await valuesOf(line.box([-5], [0], { pad: 'wrap' }).convert('uint8'))).toEqual([]);
});

test('a box without a pad is an ordinary view', async () => {
  const data = new Int16Array(3);
  await view({ data, shape: [3] })
    .box([1], [2])
    .write(line.box([0], [2]));
  expect([...data]).toEqual([0, 1, 2]);
});

describeOnDevices('conversion and padding', (on) => {
  const onGpu = on.name === 'cpu' ? test.skip : test;

  test('a prepared halo exchange moves the halo alone, and needs no scratch', async () => {
    const [n, side] = [6, 8];
    const grid = on.volume([side, side, side], 'int32');
    const inside = grid.box([1, 1, 1], [n, n, n]);
    const src = inside.box([-1, -1, -1], grid.shape, { pad: 'wrap' });
    expect(explain(grid, src)).toMatchObject({
      bytes: 4 * (side ** 3 - n ** 3),
      overlapping: false,
    });
    expect(listCommands([{ dst: grid, src }])).toHaveLength(1);

    const exchange = on.own(prepare([{ dst: grid, src }]));
    await inside.write(counting(Int32Array, n ** 3));
    await exchange.run();
    const wrapped = range(0, side).map((i) => (i + n - 1) % n);
    const expected = wrapped.flatMap((z) =>
      wrapped.flatMap((y) => wrapped.map((x) => (z * n + y) * n + x)),
    );
    expect(await valuesOf(grid)).toEqual(expected);
  });

  test.each([5, 'reflect'])(
    'a large new result keeps what every part wrote, with the pad %p',
    async (pad) => {
      const volume = on.volume([40, 40, 40], 'uint8');
      await volume.fill(5);
      const { data } = await volume.box([-64, -64, -64], [168, 168, 168], { pad }).read();
      expectBytes(data, new Uint8Array(168 ** 3).fill(5));
    },
  );

  test('records of an odd length are joined, and converted from any address', async () => {
    const bytes = Buffer.alloc(8 * 33);
    for (let i = 0; i < 128; i++) bytes.writeInt16LE(i, 2 * i + Math.floor(i / 16));
    const { data } = on.region('device', bytes.length).load(bytes);
    const rows = on.volume([8, 16], 'float32');
    const items = range(0, 8).map((i) => ({
      dst: rows.slice(i),
      src: view({ data, dtype: 'int16', shape: [16], byteOffset: 33 * i }).convert('float32'),
    }));
    expect(listCommands(items)).toEqual([expect.stringContaining('x 8 (src 33, dst 64)')]);
    await copyBatch(items);
    expect(await valuesOf(rows)).toEqual(range(0, 128));
  });

  test('neighbours in a batch that differ in the sign of a zero stay apart', async () => {
    const [from, to] = [on.volume([], 'int8'), on.volume([2], 'float32')];
    await from.fill(-1);
    await copyBatch(
      [-0, 0].map((low, i) => ({
        dst: to.slice(i),
        src: from.convert('float32', { clamp: [low, 1] }),
      })),
    );
    expect(await valuesOf(to)).toEqual([-0, 0]);
  });

  test('a small tile is repeated far in a few copies', async () => {
    const tiled = on.volume([1001, 1001], 'uint8');
    const tile = on.volume([2, 2], 'uint8');
    await tile.write([1, 2, 3, 4]);
    const src = tile.box([-1, 0], tiled.shape, { pad: 'wrap' });
    expect(listCommands([{ dst: tiled, src }]).join()).toMatch(
      /^host.*and \d more$|^kernel: table[^:]*$/,
    );
    await tiled.write(src);
    expect(await valuesOf(tiled.slice([999, 1001], [998, 1001]))).toEqual([1, 2, 1, 3, 4, 3]);
  });

  onGpu('a batch of padded, converted patches takes two launches', () => {
    const scan = on.volume([60, 70, 80], 'int16');
    const batch = on.volume([64, 24, 24, 24], 'float16');
    const items = range(0, 64).map((i) => ({
      dst: batch.slice(i),
      src: scan
        .box([((i * 7) % 70) - 12, ((i * 11) % 80) - 12, ((i * 13) % 90) - 12], [24, 24, 24], {
          pad: -1024,
        })
        .convert('float16', { scale: 1 / 2048 }),
    }));
    expect(listCommands(items)).toEqual(Array(2).fill(expect.stringMatching(/^kernel: table/)));
  });

  onGpu.each(['pageable', 'pinned'])('the narrower dtype is staged for %s memory', async (kind) => {
    const shape = [2 ** 20];
    const { data } = on.region(kind, 4 * shape[0]);
    const wide = view({ data, dtype: 'float32', shape });
    const narrow = on.volume(shape, 'uint8');
    const before = on.device.stats();
    const pending = [copy(narrow, wide.convert('uint8')), copy(wide, narrow.convert('float32'))];
    expect(on.device.stats().pooledBytes).toBeLessThanOrEqual(before.pooledBytes);
    await Promise.all(pending);
    expect(on.device.stats().bytesByRoute.staged - before.bytesByRoute.staged).toBe(2 * shape[0]);
  });
});
