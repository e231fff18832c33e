// Freeing waits for a busy GPU, so disposed memory is cached. These tests take neither `pointer`
// nor `bytes`, which hand a block to code that the allocator cannot track.
const assert = require('node:assert/strict');
const { GCProfiler } = require('node:v8');
const { view } = require('cuda-memcpy3d');
const { eventually, onceIdle } = require('../safety/support/async');
const { expectFilled, KiB, MiB } = require('../safety/support/bytes');
const { assertAtMost, usedBytes } = require('../safety/support/footprint');
const { isolated } = require('../safety/support/isolated');

const SIZE = 8 * MiB;
const SECRET = 7;
const OUT_OF_MEMORY = { code: 'CUDA_ERROR_OUT_OF_MEMORY' };
const MORE_THAN_ANY_MACHINE = 2 ** 47;

const line = (data) => view({ data, shape: [data.byteLength], dtype: 'uint8' });

/** Leaves a block full of `SECRET` in the cache. Gives a function for the bytes cached since. */
async function cacheBlock(device, method) {
  const memory = device[method](SIZE);
  await line(memory).fill(SECRET);
  const before = device.stats().pooledBytes;
  const cached = () => device.stats().pooledBytes - before;
  memory.dispose();
  await eventually(() => assert.ok(cached() >= SIZE, `${cached()} bytes are cached`));
  return cached;
}

isolated(__filename, 'the caching allocator', (cell, deviceName) => {
  if (deviceName === 'cpu') return;

  cell(
    'allocating and disposing of large blocks leaves the JavaScript heap alone',
    async ({ device }) => {
      const profiler = new GCProfiler();
      profiler.start();
      for (let round = 0; round < 200; round++) {
        device.alloc(100 * MiB, { uninitialized: true }).dispose();
        await device.synchronize();
      }
      const full = profiler.stop().statistics.filter(({ gcType }) => gcType === 'MarkSweepCompact');
      assert.ok(full.length <= 3, `${full.length} full collections`);
    },
  );

  for (const method of ['alloc', 'allocPinned']) {
    cell(`${method}: disposed memory is pooled, and goes back once idle`, async ({ open }) => {
      const device = open();
      const cached = await cacheBlock(device, method);
      assert.equal(device.stats().liveBytes, 0);
      await onceIdle(() => assert.equal(cached(), 0));
      if (deviceName === 'simulated')
        await onceIdle(() => assertAtMost(usedBytes(device), SIZE / 2));
    });

    for (const [name, size] of Object.entries({ 'the same': SIZE, 'a similar': SIZE - 5 * KiB })) {
      cell(`${method}: a block is reused for ${name} size`, async ({ open }) => {
        const device = open();
        const cached = await cacheBlock(device, method);
        const memory = device[method](size, { uninitialized: true });
        assertAtMost(cached(), SIZE - size);
        assert.equal(memory.byteLength, size);
        // The simulated GPU poisons the start of uninitialized memory.
        expectFilled(
          (
            await line(memory)
              .slice([size / 2, size])
              .read()
          ).data,
          SECRET,
        );
      });

      cell(`${method}: a block reused for ${name} size reads as zeros`, async ({ open }) => {
        const device = open();
        await cacheBlock(device, method);
        const stream = device.createStream();
        expectFilled((await line(device[method](size)).read({ stream })).data, 0);
      });
    }

    for (const whose of ['its own', "another Device's"]) {
      cell(`${method}: ${whose} cache is emptied before an allocation fails`, async ({ open }) => {
        const device = open();
        const asking = whose === 'its own' ? device : open();
        const cached = await cacheBlock(device, method);
        assert.throws(() => asking.alloc(MORE_THAN_ANY_MACHINE), OUT_OF_MEMORY);
        assert.equal(cached(), 0);
      });
    }

    if (deviceName !== 'simulated') continue;
    cell(
      `${method}: the cache makes room for a larger block on a full device`,
      async ({ open }) => {
        const device = open({ memoryLimit: 3 * SIZE });
        const cached = await cacheBlock(device, method);
        const larger = device.alloc(2.5 * SIZE);
        assert.equal(cached(), 0);
        expectFilled((await line(larger).read()).data, 0);
      },
    );
  }
});
