const assert = require('node:assert/strict');
const { once } = require('node:events');
const fs = require('node:fs');
const { pipeline } = require('node:stream/promises');
const { Worker } = require('node:worker_threads');
const { openFile, openNpy, saveNpy, view } = require('cuda-memcpy3d');
const { eventually, sleep, watch } = require('../safety/support/async');
const { MiB } = require('../safety/support/bytes');
const { isolated } = require('../safety/support/isolated');
const { expectBytes, noise } = require('../support/bytes');
const { disk, preloadBadDisk } = require('./support/bad-disk');
const { openFilesIn } = require('./support/folder');

if (!process.env.SAFETY_DEVICE) preloadBadDisk();

const LAYOUT = { shape: [3, 1024, 1024], dtype: 'uint8' };
const BYTES = noise(3 * MiB);

const expectClosed = (folder) => eventually(() => assert.deepEqual(openFilesIn(folder), []));

/** Gives `use` a view of a file on a disk of this kind, and checks that the file then closes. */
async function withFile(kind, use) {
  const place = disk(kind, BYTES);
  const data = await openFile(place.path, { mode: 'r+' });
  try {
    await use(view({ data, ...LAYOUT }), place);
  } finally {
    place.release();
    data.dispose();
  }
  await expectClosed(place.folder);
}

isolated(__filename, 'a bad disk', (cell, deviceName) => {
  cell('short and interrupted reads and writes are completed', ({ device }) =>
    withFile('short', async (file, { path }) => {
      const volume = device.allocVolume(LAYOUT);
      await volume.write(file.flip(0));
      await file.write(volume);
      await saveNpy(path, file.flip(0));
      const saved = await openNpy(path);
      expectBytes((await saved.read()).data, BYTES);
      saved.dispose();
    }),
  );

  cell('an I/O error fails the copy, and what was to read its result', ({ device }) =>
    withFile('broken', async (file, { path }) => {
      const volume = device.allocVolume(LAYOUT);
      await Promise.all([
        assert.rejects(volume.write(file), { name: 'CudaError', code: 'EIO', path }),
        assert.rejects(volume.read(), { code: 'EIO' }),
      ]);
      await volume.write(BYTES);
      expectBytes((await volume.read()).data, BYTES);
    }),
  );

  cell('a full disk fails a copy, a write stream and saveNpy', ({ device }) =>
    withFile('full', async (file, { folder, path }) => {
      const volume = device.allocVolume(LAYOUT);
      const full = { name: 'CudaError', code: 'ENOSPC', path };
      await assert.rejects(file.write(volume), full);
      await assert.rejects(pipeline(volume.createReadStream(), file.createWriteStream()), full);
      await assert.rejects(saveNpy(path, volume), full);
      assert.deepEqual(fs.readdirSync(folder), ['file']);
      expectBytes(fs.readFileSync(path), BYTES);
    }),
  );

  cell("stalled reads hold up no other stream, no other file and not libuv's pool", ({ open }) =>
    withFile('stalled', async (file, { reached, release }) => {
      const device = open({ stagingBytes: 64 * MiB });
      const volumes = Array.from({ length: 6 }, () => device.allocVolume(LAYOUT));
      const stalled = volumes.map((volume) =>
        watch(volume.write(file, { stream: device.createStream() })),
      );
      await reached();
      const other = device.allocVolume(LAYOUT);
      await other.write(BYTES);
      const { path } = disk('sound', '');
      await saveNpy(path, other);
      const saved = await openNpy(path);
      expectBytes((await saved.read()).data, BYTES);
      saved.dispose();
      expectBytes((await fs.promises.readFile(path)).subarray(128), BYTES);
      assert.ok(stalled.every(({ settled }) => !settled));
      release();
      for (const { done } of stalled) assert.ifError((await done).error);
      expectBytes((await volumes[5].read()).data, BYTES);
    }),
  );

  cell('many stalled reads leave staging memory for other streams', ({ device }) =>
    withFile('stalled', async (file, { reached, release }) => {
      const stalled = Array.from({ length: 64 }, () =>
        device.allocVolume(LAYOUT).write(file, { stream: device.createStream() }),
      );
      await reached();
      const other = device.allocVolume(LAYOUT);
      await other.write(BYTES);
      expectBytes((await other.read()).data, BYTES);
      release();
      await Promise.all(stalled);
    }),
  );

  cell('an abort in mid-read settles only once the read has let go', ({ device }) =>
    withFile('stalled', async (file, { reached, release }) => {
      const controller = new AbortController();
      const read = watch(device.allocVolume(LAYOUT).write(file, { signal: controller.signal }));
      await reached();
      controller.abort('enough');
      await sleep(10);
      assert.equal(read.settled, false);
      release();
      assert.equal((await read.done).error, 'enough');
      expectBytes((await file.read()).data, BYTES);
    }),
  );

  cell('a file that is disposed of in mid-read is read to the end', ({ device }) =>
    withFile('stalled', async (file, { reached, release }) => {
      const volume = device.allocVolume(LAYOUT);
      const read = volume.write(file);
      await reached();
      file.data.dispose();
      release();
      await read;
      expectBytes((await volume.read()).data, BYTES);
    }),
  );

  cell('worker.terminate() in mid-read closes the file', async () => {
    const { folder, path, reached, release } = disk('stalled', BYTES);
    const argv = [deviceName, 'read', path];
    const worker = new Worker(require.resolve('./programs/fault'), { argv });
    const exited = once(worker, 'exit');
    await reached();
    worker.terminate();
    await sleep(10);
    release();
    assert.deepEqual(await exited, [1]);
    await expectClosed(folder);
  });
});
