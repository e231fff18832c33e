// The driver's frees wait for every stream of the GPU, and other calls wait for them in turn.
const assert = require('node:assert/strict');
const { onceIdle, sleep } = require('../safety/support/async');
const { expectBytes, KiB, MiB, noise } = require('../safety/support/bytes');
const { isolated } = require('../safety/support/isolated');
const { bytesOn, places } = require('../safety/support/places');
const { openDriver } = require('./support/driver');

/** Longer than the cache's idle time, so that the allocator wants to free. */
const PAST_IDLE_MS = 1500;
const BUSY_MS = 4000;

isolated(__filename, "releasing while another library's stream is busy", (cell, deviceName) => {
  if (deviceName !== 'cuda') return;

  // No counter shows when a pin() has been undone, so it comes last.
  for (const kind of ['device', 'pinned', 'managed', 'array', 'registered']) {
    cell(`${kind} memory does not hold up a read`, async ({ device }) => {
      const driver = openDriver();
      const [stream, pointer] = [driver.createStream(), driver.alloc(4)];
      const expected = noise(4 * KiB);
      const volume = bytesOn(device, expected.length);
      await volume.write(expected);
      await volume.read();
      const pooled = device.stats().pooledBytes;
      const { resource } = places[kind](device, 64 * MiB);

      driver.add({ stream, pointer, count: 1, amount: 1, delayMs: BUSY_MS });
      resource.dispose();
      await sleep(PAST_IDLE_MS);
      const { data } = await volume.read();
      const stillBusy = driver.isBusy(stream);

      driver.synchronize(stream);
      driver.destroyStream(stream);
      driver.free(pointer);
      assert.ok(stillBusy, 'the read settled only once the other stream was idle');
      expectBytes(data, expected);
      await onceIdle(() => assert.ok(device.stats().pooledBytes <= pooled));
      // A failing allocation waits for pending frees, which could else meet the next cell's work.
      assert.throws(() => device.alloc(2 ** 47), { code: 'CUDA_ERROR_OUT_OF_MEMORY' });
    });
  }
});
