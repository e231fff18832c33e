const { getEventListeners, once } = require('node:events');
const { truncateSync } = require('node:fs');
const { connect, createServer } = require('node:net');
const { finished, pipeline } = require('node:stream/promises');
const { openFile, view } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { sleep, turn } = require('../safety/support/async');
const { expectBytes, expectZeros, noise } = require('../support/bytes');
const { sizeOf } = require('../support/dtypes');
const { describeOnDevices } = require('../support/harness');
const { DISPOSED, INVALID, expectRejection, expectThrow } = require('../support/refusals');
const { folderPerTest } = require('./support/folder');

const MiB = 2 ** 20;
const folder = folderPerTest();

const VIEWS = {
  dense: (volume) => volume,
  transposed: (volume) => volume.transpose(2, 0, 1),
  'flipped and stepped': (volume) => volume.flip(0).slice(null, [1, 6, 2], [40, 0, -3]),
  'one long row': (volume) => volume.reshape([1, -1]),
  'big-endian': (volume) => volume.reinterpret('>i2'),
  'rank 0': (volume) => volume.slice(1, 2, 3),
  empty: (volume) => volume.slice(null, [2, 2]),
};
const SOURCES = {
  ...VIEWS,
  broadcast: (volume) => volume.slice(0, 0).broadcastTo([3, 41]),
  derived: (volume) =>
    volume
      .box([-1, 5, 30], [3, 4, 20], { pad: 'wrap' })
      .convert('float64', { scale: [1, 2, 3], axis: 0 }),
};

const writeChunk = (writable, chunk) => new Promise((resolve) => writable.write(chunk, resolve));

/** Writes chunks of the sizes in turn, from one misaligned buffer that it spoils at once. */
async function writeAll(writable, bytes, sizes) {
  const reused = Buffer.alloc(1 + Math.max(...sizes)).subarray(1);
  for (let at = 0, i = 0; at < bytes.length; i++) {
    const chunk = bytes.subarray(at, at + sizes[i % sizes.length]);
    reused.set(chunk);
    await writeChunk(writable, reused.subarray(0, chunk.length));
    reused.fill(0xee);
    at += chunk.length;
  }
  await finished(writable.end());
}

describeOnDevices('Node streams', (on) => {
  const pending = () => on.device.stats().queueDepth;
  const copied = () => Object.values(on.device.stats().bytesByRoute).reduce((a, b) => a + b);

  async function filled(shape = [5, 7, 41]) {
    const volume = on.volume(shape, 'int16');
    await volume.write(noise(volume.byteLength));
    return volume;
  }

  test.each(Object.keys(SOURCES))('reading: %s', async (name) => {
    const source = SOURCES[name](await filled());
    for (const chunkBytes of [1, 33, 82, 600, undefined]) {
      const chunks = await source.createReadStream({ chunkBytes }).toArray();
      expectBytes(Buffer.concat(chunks), (await source.read()).data);
      const element = sizeOf(source.dtype);
      const isSound = ({ length, buffer }) =>
        length <= Math.max(chunkBytes ?? MiB, element) &&
        length % element === 0 &&
        length === buffer.byteLength;
      expect(chunks.every(isSound)).toBe(true);
    }
  });

  test.each(Object.keys(VIEWS))('writing: %s', async (name) => {
    for (const chunkBytes of [33, 600, undefined]) {
      for (const sizes of [[1], [7, 0, 700, 31], [9999]]) {
        const [volume, model] = [await filled(), await filled()];
        const target = VIEWS[name](volume);
        const bytes = noise(target.byteLength, 2);
        await writeAll(target.createWriteStream({ chunkBytes }), bytes, sizes);
        await VIEWS[name](model).write(bytes);
        expectBytes((await volume.read()).data, (await model.read()).data);
      }
    }
  });

  test('megabytes go from a volume to a file and back', async () => {
    const [volume, back] = [await filled([9, 301, 1201]), on.volume([9, 301, 1201], 'int16')];
    const { shape, dtype, byteLength } = volume;
    const data = on.own(await openFile(folder.at('a'), { mode: 'wx', byteLength }));
    const file = view({ data, shape, dtype });
    await pipeline(volume.createReadStream({ chunkBytes: 65_536 }), file.createWriteStream());
    await pipeline(file.createReadStream(), back.createWriteStream({ chunkBytes: 100_000 }));
    expectBytes((await back.read()).data, noise(byteLength));
  });

  test('a reader that does not read stops the copies, and chunks are not joined', async () => {
    const volume = on.volume([16 * MiB], 'uint8');
    const before = copied();
    const readable = volume.createReadStream();
    await once(readable, 'readable');
    await sleep(20);
    await on.device.synchronize();
    expect(copied() - before).toBeGreaterThan(MiB);
    expect(copied() - before).toBeLessThanOrEqual(5 * MiB);
    expect(readable.read()).toHaveLength(MiB);
    await once(readable.destroy(), 'close');
  });

  test('a writer goes on while copies wait, until the window is full', async () => {
    const [volume, stream] = [on.volume([16 * MiB], 'uint8'), on.stream()];
    const release = holdStream(stream);
    let taken = 0;
    function* chunks() {
      for (; taken < volume.byteLength; taken += MiB / 16) yield Buffer.alloc(MiB / 16, 7);
    }
    const piped = pipeline(chunks, volume.createWriteStream({ stream }));
    while (pending() < 4) await turn();
    await sleep(20);
    const takenWhileHeld = taken;
    release();
    await piped;
    expect(takenWhileHeld).toBeLessThanOrEqual(6 * MiB);
    expectBytes((await volume.read()).data, Buffer.alloc(16 * MiB, 7));
  });

  test.each([
    [[], /given 0 bytes.* has 8/],
    [[3, 4], /given 7 bytes.* has 8/],
    [[8, 1], /given at least 9 bytes.* has 8/],
    [[20], /given at least 20 bytes.* has 8/],
  ])('chunks of %j bytes are refused for a view of 8', async (sizes, says) => {
    const writable = on.volume([4], 'int16').createWriteStream();
    const chunks = sizes.map((size) => Buffer.alloc(size));
    await expectRejection(pipeline(chunks, writable), { code: INVALID, says: [says] });
  });

  describe.each(['createReadStream', 'createWriteStream'])('%s', (create) => {
    const start = (node) => (node.resume ? node.resume() : node.end(Buffer.alloc(4096, 1)));

    test.each(['abort', 'destroy'])('%s withdraws the copies', async (how) => {
      const [volume, stream] = [on.volume([4096], 'uint8'), on.stream()];
      const release = holdStream(stream);
      const controller = new AbortController();
      const node = start(volume[create]({ stream, signal: controller.signal, chunkBytes: 64 }));
      const ended = finished(node).finally(release);
      while (pending() === 0) await turn();
      const reason = new Error('enough');
      how === 'abort' ? controller.abort(reason) : node.destroy(reason);
      const error = await ended.catch((thrown) => thrown);
      expect(how === 'abort' ? error.cause : error).toBe(reason);
      expect(pending()).toBe(0);
      expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
      await stream.synchronize();
      expectZeros((await volume.read()).data);
    });

    test('a signal that is already aborted, and disposed memory, are its errors', async () => {
      const volume = on.volume([4096], 'uint8');
      const aborted = volume[create]({ signal: AbortSignal.abort() });
      await expect(finished(aborted)).rejects.toMatchObject({ name: 'AbortError' });
      const node = volume[create]();
      volume.dispose();
      await expectRejection(finished(start(node)), { code: DISPOSED });
    });

    test.each([{ chunkBytes: 0 }, { stream: 1 }, { signal: null }, { highWaterMark: 1 }])(
      '%j is refused',
      (options) => {
        const [field] = Object.keys(options);
        expectThrow(() => on.volume([1], 'uint8')[create](options), { code: INVALID, field });
      },
    );

    test('a closed socket leaves nothing pending', async () => {
      const server = createServer().listen(folder.at('socket'));
      await once(server, 'listening');
      const client = connect(folder.at('socket'));
      const [socket] = await once(server, 'connection');
      server.close();
      const node = on.volume([32 * MiB], 'uint8')[create]();
      const closed = new Promise((resolve) => node.on('close', resolve));
      const piped = node.resume ? pipeline(node, socket) : pipeline(socket, node);
      if (node.resume) client.once('data', () => client.destroy());
      else client.write(Buffer.alloc(3 * MiB), () => client.destroy());
      await expect(piped).rejects.toMatchObject({ code: expect.any(String) });
      await closed;
      expect(pending()).toBe(0);
    });
  });
});

test('a big-endian view of a volume takes big-endian bytes', async () => {
  const host = view({ data: new Int16Array(2), shape: [2] });
  await pipeline([Buffer.of(0, 1, 0, 2)], host.reinterpret('>i2').createWriteStream());
  expect([...host.data]).toEqual([1, 2]);
});

test('a read-only view has no write stream', () => {
  const fixed = view({ data: new Uint8Array(1), shape: [1], readOnly: true });
  expectThrow(() => fixed.createWriteStream(), { code: INVALID, says: [/read-only/] });
});

test('a file that shrinks fails its read stream', async () => {
  const data = await openFile(folder.put('a', noise(4096)));
  const readable = view({ data, shape: [4096], dtype: 'uint8' }).createReadStream({
    chunkBytes: 64,
  });
  truncateSync(data.path, 3000);
  await expectRejection(finished(readable.resume()), { code: 'ERR_INVALID_FILE' });
  data.dispose();
});
