// Faults that need two things at once: a failure beside another copy, device or thread pool.
const assert = require('node:assert/strict');
const { promisify } = require('node:util');
const zlib = require('node:zlib');
const { copy, copyBatch, copySync, view } = require('cuda-memcpy3d');
const { failCall, stallStream } = require('../../dist/testing');
const { assertCode, sleep, watch } = require('./support/async');
const { expectFilled, KiB, MiB } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { bytesOn } = require('./support/places');

/** For where the wait for zeroing would take an injected failure in the copy's place. */
const unzeroedOn = (device, length) =>
  device.allocVolume({ shape: [length], dtype: 'uint8', uninitialized: true });

isolated(__filename, 'interplay', (cell, deviceName) => {
  cell("pinned bytes outlast dispose() while Node's thread pool reads them", async ({ device }) => {
    const pinned = device.allocPinned(48 * MiB);
    const zipping = promisify(zlib.gzip)(pinned.bytes.fill(1), { chunkSize: 4 * MiB, level: 1 });
    pinned.dispose();
    assert.equal(pinned.bytes.length, 0);
    const unzipped = zlib.gunzipSync(await zipping);
    assert.equal(unzipped.length, 48 * MiB);
    expectFilled(unzipped, 1);
  });

  cell(
    'a write that replaces an aborted one makes the bytes readable again',
    async ({ device }) => {
      const volume = bytesOn(device, KiB);
      const controller = new AbortController();
      const aborted = watch(volume.write(new Uint8Array(KiB), { signal: controller.signal }));
      const dependent = watch(volume.read());
      const replaced = volume.write(new Uint8Array(KiB).fill(2));
      const later = volume.read();
      controller.abort();
      await Promise.all([aborted.done, dependent.done, replaced]);
      assertCode(dependent.error, 'ABORT_ERR');
      expectFilled((await later).data, 2);
    },
  );

  cell('a brick that repeats its neighbour is still checked', async ({ device }) => {
    const volume = bytesOn(device, KiB);
    const src = view({ data: new Uint8Array(16).fill(3), shape: [16] });
    const items = [0, 16, 32].map((at) => ({ dst: volume.slice([at, at + 16]), src }));
    for (const offset of [KiB - 15, -1, 2 ** 53 - 1]) {
      items[2].dst.offset = offset;
      await assert.rejects(copyBatch(items), { code: 'ERR_OUT_OF_BOUNDS', index: 2 });
    }
    expectFilled((await volume.read()).data, 0);
  });

  cell('an unrelated synchronous copy does not start a cancellable one', async ({ device }) => {
    const volume = bytesOn(device, KiB);
    const controller = new AbortController();
    const filled = watch(volume.fill(9, { signal: controller.signal }));
    copySync(...[0, 1].map(() => ({ data: new Uint8Array(4), shape: [4] })));
    controller.abort();
    assert.equal((await filled.done).error.name, 'AbortError');
    expectFilled((await volume.read()).data, 0);
  });

  if (deviceName !== 'simulated') return;

  cell('an exposed stream hears of a failure ahead of its event', async ({ open }) => {
    const device = open();
    const [writer, exposed] = [device.createStream(), device.createStream()];
    assert.ok(exposed.handle);
    // Too large to be merged, so that the failure retires long after its event has passed.
    const [other, from, to] = [0, 1, 2].map(() => unzeroedOn(device, 300 * KiB));
    const resume = stallStream(writer);
    const earlier = Array.from({ length: 200 }, () => other.fill(1, { stream: writer }));
    failCall(device, 0);
    const failed = watch(from.fill(9, { stream: writer }));
    exposed.wait(writer.record());
    const dependent = watch(copy(to, from, { stream: exposed }));
    resume();
    await Promise.all([...earlier, failed.done, dependent.done]);
    assertCode(failed.error, 'CUDA_ERROR_UNKNOWN');
    assertCode(dependent.error, 'CUDA_ERROR_UNKNOWN');
  });

  cell("a failure elsewhere does not block a stalled, exposed stream's calls", async ({ open }) => {
    const [device, other] = [open(), open()];
    const stream = device.createStream();
    assert.ok(stream.handle);
    const [volume, elsewhere] = [bytesOn(device, KiB), unzeroedOn(other, KiB)];
    const resume = stallStream(stream);
    const first = volume.fill(1, { stream });
    failCall(other, 0);
    const failed = watch(elsewhere.fill(1));
    const second = volume.fill(2, { stream });
    resume();
    await Promise.all([first, second, failed.done]);
    assertCode(failed.error, 'CUDA_ERROR_UNKNOWN');
    expectFilled((await volume.read()).data, 2);
  });

  cell('a copy between two busy devices gets its turn', async ({ open }) => {
    const devices = [open(), open()];
    const [from, to] = devices.map((device) => bytesOn(device, 64 * KiB));
    await from.fill(5);
    let busy = true;
    const load = devices.flatMap((device) => {
      const volume = bytesOn(device, 256 * KiB);
      return Array.from({ length: 100 }, async () => {
        const stream = device.createStream();
        while (busy) await Promise.all([volume.read({ stream }), volume.read({ stream })]);
      });
    });
    await copy(to, from, { stream: devices[0].createStream() });
    busy = false;
    await Promise.all(load);
    expectFilled((await to.read()).data, 5);
  });

  cell('an upload that waits behind a download fails with it', async ({ device }) => {
    const [from, to] = [bytesOn(device, KiB), bytesOn(device, KiB)];
    const host = new Uint8Array(KiB).fill(1);
    const controller = new AbortController();
    const resume = stallStream(device.stream);
    const download = watch(from.read({ out: host, signal: controller.signal }));
    const upload = watch(to.write(host));
    await sleep(20);
    controller.abort();
    resume();
    await Promise.all([download.done, upload.done]);
    assertCode(upload.error, 'ABORT_ERR');
    expectFilled((await to.read()).data, 0);
  });

  cell('a broken device waits for the healthy one that makes its copy', async ({ open }) => {
    const [broken, healthy] = [open(), open()];
    const target = { data: healthy.allocPinned(MiB).bytes, shape: [MiB] };
    const [source, other] = [bytesOn(healthy, MiB), bytesOn(broken, 4)];
    const resume = stallStream(healthy.stream);
    const copied = watch(copy(target, source, { stream: broken.createStream() }));
    await sleep(20);
    failCall(broken, 0, { sticky: true });
    await assert.rejects(other.fill(1), { code: 'CUDA_ERROR_ILLEGAL_ADDRESS' });
    await sleep(20);
    assert.equal(copied.settled, false);
    resume();
    await copied.done;
    assertCode(copied.error, 'CUDA_ERROR_ILLEGAL_ADDRESS');
  });
});
