// The library takes no more memory than a call needs, counts it, and gives it back.
const assert = require('node:assert/strict');
const { readdirSync } = require('node:fs');
const { copy, prepare } = require('cuda-memcpy3d');
const { holdStream, stallStream } = require('../../dist/testing');
const { eventually, onceIdle, turn } = require('./support/async');
const { expectBytes, expectFilled, MiB, noise } = require('./support/bytes');
const {
  assertAtMost,
  peakGrowth,
  RESIDENT_NOISE,
  residentBytes,
  sanitized,
  usedBytes,
} = require('./support/footprint');
const { isolated, SMALL_ENGINE } = require('./support/isolated');
const { bytesOn, places } = require('./support/places');

const GiB = 1024 * MiB;
const UNTOUCHED = { uninitialized: true };

function heldBytes(device) {
  const { liveBytes, pooledBytes } = device.stats();
  return liveBytes + pooledBytes;
}

function sparseWrites(cell) {
  const writes = {
    'filling a z line': (volume) => [volume.slice(null, 5, 5), (part) => part.fill(9)],
    'writing a z line': (volume) => [
      volume.slice(null, 5, 5),
      (part) => part.write(Buffer.alloc(part.size, 9)),
    ],
    'filling a y plane': (volume) => [volume.slice(null, 5), (part) => part.fill(9)],
  };
  for (const [name, choose] of Object.entries(writes)) {
    cell.skipIf(sanitized)(`${name} of a new volume commits little of it`, async ({ open }) => {
      const [part, write] = choose(
        open().allocVolume({ shape: [1024, 1024, 1024], dtype: 'uint8' }),
      );
      assertAtMost(await peakGrowth(residentBytes, () => write(part)), GiB / 8);
      expectFilled((await part.read()).data, 9);
    });
  }
}

function betweenTwoGpus(cell) {
  const sources = { dense: (volume) => volume, flipped: (volume) => volume.flip(0) };
  for (const [name, arrange] of Object.entries(sources)) {
    const growthOf = async (open, measure) => {
      const devices = [open(), open()];
      const [src, dst] = devices.map((device) => places.device(device, 96 * MiB).view);
      await Promise.all([src.fill(2), dst.fill(1)]);
      const expected = noise(src.size / src.shape[0]);
      await arrange(src).slice(-1).write(expected);
      const growth = await peakGrowth(
        () => measure(devices),
        () => copy(dst, arrange(src)),
      );
      expectBytes((await dst.slice(-1).read()).data, expected);
      expectFilled((await dst.slice([0, -1]).read()).data, 2);
      return growth;
    };

    cell(`a ${name} copy between two GPUs takes nothing beyond staging`, async ({ open }) => {
      const measure = ([a, b]) => heldBytes(a) + heldBytes(b);
      assertAtMost(await growthOf(open, measure), 2 * SMALL_ENGINE.stagingBytes);
    });

    cell.skipIf(sanitized)(
      `a ${name} copy between two GPUs keeps resident memory flat`,
      async ({ open }) => assertAtMost(await growthOf(open, residentBytes), RESIDENT_NOISE),
    );
  }
}

function scratch(cell, deviceName) {
  const SCRATCH = 64 * MiB;
  const blockers = { held: holdStream };
  if (deviceName === 'simulated') blockers.stalled = stallStream;

  for (const [state, block] of Object.entries(blockers)) {
    cell(
      `a small prepared shift does not keep the scratch of a ${state} flip`,
      async ({ open }) => {
        const device = open();
        const volume = places.device(device, SCRATCH).view;
        const small = bytesOn(device, 17);
        await small.write(Uint8Array.from({ length: 17 }, (_, i) => i));
        const shift = prepare([{ dst: small.slice([1, 17]), src: small.slice([0, 16]) }]);
        const [pooled, used] = [device.stats().pooledBytes, usedBytes(device)];

        const unblock = block(device.stream);
        const pending = Promise.all([volume.flip(0).write(volume), shift.run()]);
        try {
          // Only a copy that the device has taken is sure to have its scratch.
          if (state === 'stalled')
            await eventually(() =>
              assert.ok(device.stats().pooledBytes >= pooled + SCRATCH, 'scratch is in no counter'),
            );
        } finally {
          unblock();
        }
        await pending;
        await onceIdle(() => assertAtMost(device.stats().pooledBytes - pooled, SCRATCH / 2));
        // A real card's free memory also follows other processes.
        if (deviceName !== 'cuda')
          await onceIdle(() => assertAtMost(usedBytes(device) - used, SCRATCH / 2));
        await shift.run();
        assert.equal((await small.read()).data[16], 14);
      },
    );
  }
}

function forgottenResources(cell, deviceName) {
  cell.skipIf(sanitized)('forgotten streams do not pile up', async ({ open }) => {
    const STREAMS = 8000;
    const device = open();
    const volume = bytesOn(device, 16);
    // A stream costs about half a MiB of a GPU, and may cost a thread elsewhere.
    const alive =
      deviceName === 'cuda'
        ? () => usedBytes(device) / (MiB / 2)
        : () => readdirSync('/proc/self/task').length;
    const before = alive();
    for (let i = 1; i <= STREAMS; i++) {
      await volume.fill(1, { stream: device.createStream() });
      if (i % 500 > 0) continue;
      const piled = alive() - before;
      assert.ok(piled <= STREAMS / 2, `about ${piled} of ${i} are alive`);
    }
  });

  for (const method of ['allocPinned', 'allocManaged']) {
    cell(`a synchronous loop frees ${method} memory whose bytes were read`, ({ open }) => {
      const device = open();
      // A collection comes every half GiB, and V8 may free its buffers as late as the next one.
      for (let i = 0; i < 96; i++) {
        device[method](32 * MiB, UNTOUCHED).bytes[0] = 1;
        assertAtMost(heldBytes(device), 1.5 * GiB);
      }
    });
  }

  if (deviceName !== 'simulated') return;

  for (const [name, pause] of Object.entries({
    'a synchronous': undefined,
    'an asynchronous': turn,
  })) {
    cell(`${name} loop that forgets volumes beside a large heap finds room`, async ({ open }) => {
      // Marking so many objects takes V8 several steps, so allocations arrive in mid-collection.
      const heap = Array.from({ length: 1e6 }, (_, i) => ({ i }));
      const device = open({ memoryLimit: 600 * MiB });
      let refused = 0;
      for (let i = 0; i < 40; i++) {
        try {
          device.allocVolume({ shape: [256 * MiB], dtype: 'uint8', ...UNTOUCHED });
        } catch {
          refused++;
        }
        if (pause) await pause();
      }
      assert.equal(refused, 0, `${refused} refused beside ${heap.length} objects`);
    });
  }
}

isolated(__filename, 'memory footprint', (cell, deviceName) => {
  // Resident memory comes first, while nothing else is being freed.
  if (deviceName === 'cpu') sparseWrites(cell);
  if (deviceName === 'simulated') betweenTwoGpus(cell);
  scratch(cell, deviceName);
  forgottenResources(cell, deviceName);
});
