const assert = require('node:assert/strict');
const { collectGarbage, eventually, turn } = require('./support/async');
const { expectBytes, MiB, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { filledPlace } = require('./support/places');

const OUT_OF_MEMORY = { name: 'CudaError', code: 'CUDA_ERROR_OUT_OF_MEMORY' };
const MORE_THAN_ANY_MACHINE = 2 ** 47;

async function expectWorking(device) {
  const expected = noise(2 * MiB);
  const { view: volume, resource } = filledPlace('device', device, expected);
  expectBytes((await volume.read()).data, expected);
  resource.dispose();
}

function allocateUntilRefused(allocate) {
  const memories = [];
  assert.throws(() => {
    while (memories.length < 1000) memories.push(allocate());
  }, OUT_OF_MEMORY);
  return memories;
}

isolated(__filename, 'running out of memory', (cell, deviceName) => {
  cell('is an ordinary error, after which the device goes on working', async ({ device }) => {
    assert.throws(() => device.alloc(MORE_THAN_ANY_MACHINE), OUT_OF_MEMORY);
    const shape = [2 ** 15, 2 ** 15, 2 ** 15];
    assert.throws(() => device.allocVolume({ shape, dtype: 'float32' }), OUT_OF_MEMORY);
    await expectWorking(device);
  });

  cell('comes only after the pool has given back its scratch space', async ({ open }) => {
    const device = open();
    const { view: volume } = filledPlace('device', device, noise(4 * MiB));
    const staging = device.stats().pooledBytes;
    await volume.flip(0).write(volume);
    assert.ok(device.stats().pooledBytes >= staging + 4 * MiB);
    assert.throws(() => device.alloc(MORE_THAN_ANY_MACHINE), OUT_OF_MEMORY);
    assert.equal(device.stats().pooledBytes, staging);
  });

  cell('a loop that forgets dispose() is collected without being asked', async ({ open }) => {
    const device = open();
    let peak = 0;
    for (let i = 0; i < 128; i++) {
      device.alloc(64 * MiB, { uninitialized: true });
      await turn();
      peak = Math.max(peak, device.stats().liveBytes);
    }
    assert.ok(peak <= 2048 * MiB, `${peak / MiB} of 8192 MiB were live at once`);
  });

  if (deviceName !== 'simulated') return;

  for (const method of ['alloc', 'allocPinned', 'allocManaged']) {
    cell(
      `${method}: a full device refuses, and has room again after dispose()`,
      async ({ open }) => {
        const device = open({ memoryLimit: 64 * MiB });
        const memories = allocateUntilRefused(() => device[method](4 * MiB));
        assert.ok(memories.length >= 12);
        for (const memory of memories) memory.dispose();
        await collectGarbage();
        (await eventually(() => device.alloc(48 * MiB))).dispose();
        await expectWorking(device);
      },
    );
  }

  cell('a transpose across the link needs no device memory', async ({ open }) => {
    const expected = noise(MiB / 2);
    const stagingBytes = 8 * MiB;
    for (const memoryLimit of [12 * MiB, 32 * MiB]) {
      const device = open({ memoryLimit, stagingBytes });
      const turned = device.allocVolume({ shape: [1024, 512], dtype: 'uint8' }).transpose(1, 0);
      await turned.write(expected);
      expectBytes((await turned.read()).data, expected);
      assert.equal(device.stats().pooledBytes, stagingBytes);
      const dense = turned.transpose(1, 0).read();
      await turn();
      assert.throws(() => device.alloc(memoryLimit), OUT_OF_MEMORY);
      assert.equal(device.stats().pooledBytes, stagingBytes);
      await dense;
    }
  });

  cell('a copy that finds no room for its scratch space rejects', async ({ open }) => {
    const device = open({ memoryLimit: 16 * MiB });
    const expected = noise(12 * MiB);
    const { view: volume } = filledPlace('device', device, expected);
    await assert.rejects(volume.flip(0).write(volume), OUT_OF_MEMORY);
    expectBytes((await volume.read()).data, expected);
  });
});
