const { mkdtempSync, readFileSync, rmSync, writeFileSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const fc = require('fast-check');
const { copy, copyBatch, copySync, openFile, prepare, view } = require('cuda-memcpy3d');
const { resetTuning, tune } = require('../../dist/testing');
const {
  MAX_RANK,
  between,
  highRankPair,
  often,
  recipePair,
  record,
} = require('../support/arbitraries');
const { expectBytes, noise } = require('../support/bytes');
const { checkAll, drawForEach } = require('../support/cases');
const { derivationOf, derive } = require('../support/derivations');
const { DTYPES, sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { product, range } = require('../support/reference');
const { follow } = require('../support/windows');

const CAPACITY = 2 ** 18;
const KINDS = ['pageable', 'resizable', 'pinned', 'device', 'file'];

const folder = mkdtempSync(join(tmpdir(), 'files-'));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(resetTuning);

const viewOf = (data, dtype, { shape, stride, offset = 0, byteOrder, shift = 0, ...steps }) =>
  follow(
    view({ data, dtype, shape, stride, byteOrder, byteOffset: offset * sizeOf(dtype) + shift }),
    steps,
  );

const anywhere = (recipe) =>
  record({ byteOrder: often('little', fc.constant('big')), shift: often(0, between(0, 3)) }).map(
    (place) => ({ ...recipe, ...place }),
  );

function plainCopy({ rank }) {
  return fc.constantFrom(...DTYPES).chain((dtype) =>
    (rank > MAX_RANK ? highRankPair : recipePair)(rank, CAPACITY / sizeOf(dtype) - 3).chain(
      ({ to, from }) =>
        record({ to: anywhere(to), from: anywhere(from), sync: fc.boolean() }).map((drawn) => ({
          ...drawn,
          dtype,
          srcType: dtype,
          steps: [],
        })),
    ),
  );
}

const derivedCopy = (choice) =>
  plainCopy(choice).chain((drawn) => {
    const { shape } = viewOf(new Uint8Array(CAPACITY), drawn.dtype, drawn.from);
    return derivationOf({ shape, dtype: drawn.dtype }, 1500)
      .filter(
        (derived) =>
          product(derived.shape) * sizeOf(derived.dtype) <= CAPACITY &&
          !derived.dtype.includes('float'),
      )
      .map(({ steps, dtype, shape: sizes }) => ({
        ...drawn,
        steps,
        dtype,
        to: { shape: sizes.toReversed(), order: range(0, sizes.length).reverse() },
      }));
  });

describeOnDevices('views of a file against the same views of a Buffer', (on) => {
  let made = 0;

  /** Memory of a kind, a Buffer with the same bytes, and a check that they still agree. */
  async function twins(kind, bytes = CAPACITY) {
    const model = Buffer.from(noise(bytes, ++made));
    if (kind === 'file') {
      const path = join(folder, `${on.name}-${made}`);
      writeFileSync(path, model);
      const data = on.own(await openFile(path, { mode: 'r+' }));
      return { data, model, verify: () => expectBytes(readFileSync(path), model, kind) };
    }
    if (kind === 'resizable') {
      const data = new Uint8Array(new ArrayBuffer(bytes, { maxByteLength: 2 * bytes }));
      data.set(model);
      return { data, model, verify: () => expectBytes(data, model, kind) };
    }
    const region = on.region(kind, bytes).load(model);
    return { data: region.data, model, verify: () => expectBytes(region.snapshot(), model, kind) };
  }

  /** Copies between the models, and returns the same copy of the memories as a batch item. */
  function modelItem(dst, src, { dtype, srcType, to, from, steps }) {
    const item = (part) => ({
      dst: viewOf(dst[part], dtype, to),
      src: derive(viewOf(src[part], srcType, from), steps),
    });
    copySync(item('model').dst, item('model').src);
    return item('data');
  }

  async function checkBothWays(kind, arbitrary, ranks) {
    const [file, other] = [await twins('file'), await twins(kind)];
    const cases = drawForEach({ writes: [false, true], rank: ranks }, 3, arbitrary);
    await checkAll(cases, async (drawn) => {
      const { dst, src } = drawn.writes
        ? modelItem(file, other, drawn)
        : modelItem(other, file, drawn);
      await (drawn.sync ? copySync : copy)(dst, src);
      file.verify();
      other.verify();
    });
  }

  test.each(KINDS)('to and from %s memory', (kind) => checkBothWays(kind, plainCopy, range(0, 9)));

  test.each(KINDS)('converted and padded, to and from %s memory', (kind) =>
    checkBothWays(kind, derivedCopy, range(0, 6)),
  );

  test.each(KINDS)('in tiny chunks and with no rows joined, to and from %s memory', (kind) => {
    tune({ maxChunkBytes: 4096, fileBounceBytes: 4096, fileGapBytes: 0 });
    return checkBothWays(kind, plainCopy, [2, 3, 4]);
  });

  test('within one file, through two handles, the source is read whole first', async () => {
    const file = await twins('file');
    const again = { ...file, data: on.own(await openFile(file.data.path)) };
    const cases = [plainCopy, derivedCopy].flatMap((kind) =>
      drawForEach({ rank: range(0, 6) }, 3, kind),
    );
    await checkAll(cases, async (drawn) => {
      const { dst, src } = modelItem(file, again, drawn);
      await copy(dst, src);
      file.verify();
    });
  });

  test('fills and broadcasts', async () => {
    const file = await twins('file');
    await checkAll(
      drawForEach({ rank: range(1, 6) }, 6, plainCopy),
      async ({ dtype, to, from }) => {
        const repeated = { ...from, stride: from.stride.with(0, 0) };
        const value = dtype === 'bool' ? 1 : dtype.startsWith('complex') ? [1.5, -3] : 101;
        for (const part of ['data', 'model']) await viewOf(file[part], dtype, to).fill(value);
        file.verify();
        const [got, wanted] = await Promise.all(
          ['data', 'model'].map((part) => viewOf(file[part], dtype, repeated).read()),
        );
        expectBytes(got.data, wanted.data);
      },
    );
  });

  test('batches, prepared batches and calls that are not awaited keep their order', async () => {
    const memories = await Promise.all([...KINDS, 'file'].map((kind) => twins(kind)));
    const index = between(0, memories.length - 1);
    const item = record({
      dst: index,
      src: index,
      drawn: between(1, 4).chain((rank) => plainCopy({ rank })),
    });
    const calls = {
      copyBatch,
      prepare: (items) => on.own(prepare(items)).run(),
      copy: (items) => Promise.all(items.map(({ dst, src }) => copy(dst, src))),
    };
    const batch = () => record({ items: fc.array(item, { minLength: 4, maxLength: 12 }) });
    await checkAll(drawForEach({ call: Object.keys(calls) }, 6, batch), async ({ call, items }) => {
      await calls[call](
        items.map(({ dst, src, drawn }) => modelItem(memories[dst], memories[src], drawn)),
      );
      for (const memory of memories) memory.verify();
    });
  });

  test.each(KINDS)('boxes of a large volume, to and from %s memory', async (kind) => {
    const shape = [37, 301, 413];
    const [file, other] = [
      await twins('file', 2 * product(shape)),
      await twins(kind, 4 * product(shape)),
    ];
    const boxes = [
      {},
      {
        slice: [
          [3, 30],
          [10, 290],
          [100, 300],
        ],
      },
      { slice: [null, null, 7] },
      { slice: [null, [0, 301, 9]], flips: [2] },
      { slice: [[0, 9]], order: [2, 1, 0] },
    ];
    for (const box of boxes) {
      const inFile = { shape, ...box };
      const dense = { shape: viewOf(file.model, 'int16', inFile).shape };
      const convert = (to) => [{ call: 'convert', to, options: { scale: 3 } }];
      for (const [dst, src, drawn] of [
        [other, file, { dtype: 'int16', srcType: 'int16', to: dense, from: inFile, steps: [] }],
        [
          other,
          file,
          { dtype: 'int32', srcType: 'int16', to: dense, from: inFile, steps: convert('int32') },
        ],
        [
          file,
          other,
          { dtype: 'int16', srcType: 'int32', to: inFile, from: dense, steps: convert('int16') },
        ],
      ]) {
        const item = modelItem(dst, src, drawn);
        await copy(item.dst, item.src);
        dst.verify();
      }
    }
  });

  test('a descriptor takes a file as either host', async () => {
    const [file, volume] = [await twins('file'), await twins('device')];
    const box = {
      WidthInBytes: 33,
      Height: 7,
      Depth: 3,
      srcY: 2,
      dstXInBytes: 5,
      srcPitch: 100,
      srcHeight: 20,
      dstPitch: 64,
      dstHeight: 9,
    };
    await on.device.memcpy3DAsync({ ...box, srcHost: file.data, dstDevice: volume.data });
    on.device.memcpy3D({ ...box, srcDevice: volume.data, dstHost: file.data });
    on.device.memcpy3D({ ...box, srcHost: file.model, dstHost: volume.model });
    on.device.memcpy3D({ ...box, srcHost: volume.model, dstHost: file.model });
    volume.verify();
    file.verify();
  });

  test('sync follows pending writes, and goes on once the file is disposed of', async () => {
    const [file, source] = [await twins('file'), await twins('device')];
    const [dst, src] = [file, source].map(({ data }) =>
      viewOf(data, 'uint8', { shape: [CAPACITY] }),
    );
    const [written, synced] = [copy(dst, src), file.data.sync()];
    file.data.dispose();
    await synced;
    expectBytes(readFileSync(file.data.path), source.model);
    await written;
    await expect(file.data.sync()).rejects.toMatchObject({ code: 'ERR_DISPOSED' });
  });

  test('two streams write interleaved rows', async () => {
    const shape = [2000, 2, 37];
    const file = await twins('file', product(shape));
    const rows = view({ data: file.data, dtype: 'uint8', shape });
    const source = await twins('device', product(shape));
    const from = view({ data: source.data, dtype: 'uint8', shape });
    await Promise.all(
      [0, 1].map((half) =>
        copy(rows.slice(null, half), from.slice(null, half), { stream: on.stream() }),
      ),
    );
    expectBytes(readFileSync(file.data.path), source.model);
  });
});
