const assert = require('node:assert/strict');
const { once } = require('node:events');
const { Worker } = require('node:worker_threads');
const { view } = require('cuda-memcpy3d');
const { onceIdle } = require('../safety/support/async');
const { expectBytes, expectFilled, MiB, noise } = require('../safety/support/bytes');
const { assertAtMost, mappedBytes, residentBytes } = require('../safety/support/footprint');
const { isolated } = require('../safety/support/isolated');
const { bytesOn } = require('../safety/support/places');

const LARGE = 128 * MiB;
const ROUNDS = 12;

isolated(__filename, 'allocPinnedAsync', (cell, deviceName) => {
  /** Pinned pages are resident; the CPU's stand-ins stay untouched, and only take addresses. */
  const footprint = deviceName === 'cuda' ? residentBytes : mappedBytes;

  async function expectNoLeak(round) {
    await round();
    const before = footprint();
    for (let i = 0; i < ROUNDS; i++) await round();
    await onceIdle(() => assertAtMost(footprint() - before, (ROUNDS * LARGE) / 2));
  }

  cell('gives pinned memory that copies take', async ({ open }) => {
    const device = open();
    const expected = noise(2 * MiB);
    const memory = await device.allocPinnedAsync(expected.length, { uninitialized: true });
    assert.deepEqual([memory.kind, memory.byteLength], ['pinned', expected.length]);
    assert.equal(memory.device, device);
    assert.equal(device.stats().liveBytes, expected.length);
    const volume = bytesOn(device, expected.length);
    await volume.write(expected);
    await volume.read({ out: memory.bytes });
    expectBytes(memory.bytes, expected);
  });

  cell('gives zeros, also after reuse', async ({ device }) => {
    for (const size of [1, 1000, 3 * MiB - 5].flatMap((base) => [base, base])) {
      const memory = await device.allocPinnedAsync(size);
      const whole = view({ data: memory, shape: [size], dtype: 'uint8' });
      expectFilled((await whole.read()).data, 0);
      await whole.fill(0xa5);
      memory.dispose();
    }
  });

  cell('calls at once each get their own memory', async ({ device }) => {
    const memories = await Promise.all(
      Array.from({ length: 16 }, () => device.allocPinnedAsync(MiB)),
    );
    for (const [i, { bytes }] of memories.entries()) bytes.fill(i);
    for (const [i, { bytes }] of memories.entries()) expectFilled(bytes, i);
  });

  cell('bad arguments reject, and do not throw', async ({ device }) => {
    const code = 'ERR_INVALID_ARGUMENT';
    for (const size of [-1, 1.5, Number.NaN, Infinity, '16', undefined]) {
      await assert.rejects(device.allocPinnedAsync(size), { code, field: 'byteLength' });
    }
    await assert.rejects(device.allocPinnedAsync(16, { uninitialised: true }), { code });
  });

  cell('rejects when out of memory, and the device goes on', async ({ open }) => {
    const limited = deviceName === 'simulated';
    const device = open(limited ? { memoryLimit: 16 * MiB } : {});
    await assert.rejects(device.allocPinnedAsync(limited ? 32 * MiB : 2 ** 47), {
      name: 'CudaError',
      code: 'CUDA_ERROR_OUT_OF_MEMORY',
    });
    assert.equal(device.stats().liveBytes, 0);
    expectFilled((await device.allocPinnedAsync(MiB)).bytes, 0);
  });

  cell('rejects on a disposed device', async ({ open }) => {
    const device = open();
    device.dispose();
    await assert.rejects(device.allocPinnedAsync(MiB), { code: 'ERR_DISPOSED' });
  });

  cell('rejects, and leaks nothing, if the device is disposed of meanwhile', ({ open }) =>
    expectNoLeak(async () => {
      const device = open();
      const allocating = device.allocPinnedAsync(LARGE);
      device.dispose();
      await assert.rejects(allocating, { code: 'ERR_DISPOSED' });
    }),
  );

  cell('leaks nothing if its worker is terminated meanwhile', () =>
    expectNoLeak(async () => {
      const workerData = { deviceName, byteLength: LARGE };
      const worker = new Worker(require.resolve('../safety/programs/allocating'), { workerData });
      await once(worker, 'message');
      assert.equal(await worker.terminate(), 1);
    }),
  );
});
