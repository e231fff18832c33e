const assert = require('node:assert/strict');
const { stat } = require('node:fs/promises');
const { copy } = require('cuda-memcpy3d');
const { holdStream, stallStream } = require('../../dist/testing');
const { assertCode, turn, watch } = require('./support/async');
const { expectBytes, expectFilled, KiB, MiB, noise } = require('./support/bytes');
const {
  assertAtMost,
  peakGrowth,
  RESIDENT_NOISE,
  residentBytes,
  sanitized,
  usedBytes,
} = require('./support/footprint');
const { isolated } = require('./support/isolated');
const { contentsOf, disposeAll, filledPlace, places } = require('./support/places');

const DEFAULT_QUEUE_DEPTH = 131072;
const STAGING_BYTES = 2 * MiB;
const VOLUMES = 24;
const VOLUME_BYTES = 4 * MiB;

async function expectQueueLimit(device, limit) {
  const [src, dst] = [0, 1].map(() => device.allocVolume({ shape: [16], dtype: 'uint8' }));
  const spared = places.device(device, 64 * KiB);
  const stream = device.createStream();
  const release = holdStream(stream);
  const accepted = Promise.all(Array.from({ length: limit }, () => copy(dst, src, { stream })));
  const refused = watch(spared.view.fill(1, { stream }));
  await turn();
  const refusal = refused.error;
  release();
  await accepted;
  assertCode(refusal, 'ERR_QUEUE_FULL');
  assert.match(refusal.message, new RegExp(`\\b${limit}\\b`));
  expectFilled(contentsOf(device, spared), 0);

  await spared.view.fill(1, { stream });
  expectFilled(contentsOf(device, spared), 1);
}

/** How far `measure()` rises while many streams upload and download at once. */
async function growthInRoundTrips(device, measure) {
  const expected = noise(VOLUME_BYTES);
  // Every page is touched beforehand, so that only the library's own memory can grow.
  const lanes = Array.from({ length: VOLUMES }, () => ({
    volume: places.device(device, VOLUME_BYTES).view,
    out: new Uint8Array(VOLUME_BYTES).fill(1),
    stream: device.createStream(),
  }));
  for (const { volume, stream } of lanes) await volume.fill(1, { stream });
  const growth = await peakGrowth(measure, () =>
    Promise.all(
      lanes.flatMap(({ volume, out, stream }) => [
        volume.write(expected, { stream }),
        volume.read({ out, stream }),
      ]),
    ),
  );
  for (const { out } of lanes) expectBytes(out, expected);
  return growth;
}

isolated(__filename, 'load', (cell, deviceName) => {
  cell('past maxQueueDepth a call rejects at once, until the queue drains', ({ open }) =>
    expectQueueLimit(open({ maxQueueDepth: 100 }), 100),
  );

  cell(`the default limit is ${DEFAULT_QUEUE_DEPTH} copies`, ({ open }) =>
    expectQueueLimit(open(), DEFAULT_QUEUE_DEPTH),
  );

  cell('a pending copy settles however many later ones have overtaken it', async ({ device }) => {
    const volume = device.allocVolume({ shape: [2, 16], dtype: 'uint8' });
    const stream = device.createStream();
    const release = holdStream(stream);
    const held = watch(volume.slice(0).fill(1, { stream }));
    await Promise.all(Array.from({ length: 40_000 }, () => volume.slice(1).fill(2)));
    assert.equal(held.settled, false);
    release();
    assert.ifError((await held.done).error);
  });

  cell('aborted copies give up their places in the queue', async ({ open }) => {
    const device = open({ maxQueueDepth: 4 });
    const { view: volume } = places.device(device, 64 * KiB);
    const release = holdStream(device.stream);
    for (let i = 0; i < 12; i++) {
      const controller = new AbortController();
      const reading = volume.read({ signal: controller.signal });
      controller.abort();
      await assert.rejects(reading, { name: 'AbortError' });
    }
    release();
  });

  const stagingTitle = 'staging stays within stagingBytes, whatever is in flight';
  cell.skipIf(sanitized)(`${stagingTitle}: resident memory`, async ({ open }) => {
    const growth = await growthInRoundTrips(open({ stagingBytes: STAGING_BYTES }), residentBytes);
    assertAtMost(growth, STAGING_BYTES + RESIDENT_NOISE);
  });

  if (deviceName === 'simulated') {
    cell(`${stagingTitle}: the device's memory`, async ({ open }) => {
      // No room for more, so what happens between two samples fails too.
      const memoryLimit = VOLUMES * VOLUME_BYTES + STAGING_BYTES;
      const device = open({ stagingBytes: STAGING_BYTES, memoryLimit });
      assertAtMost(usedBytes(device), STAGING_BYTES);
      assertAtMost(await growthInRoundTrips(device, () => usedBytes(device)), STAGING_BYTES);
    });
  }

  for (const direction of ['upload', 'download']) {
    cell(`small copies on another stream overtake a huge ${direction}`, async ({ device }) => {
      const huge = [places.device(device, 256 * MiB), places.pageable(device, 256 * MiB)];
      if (direction === 'download') huge.reverse();
      const expected = noise(64 * KiB);
      const small = places.device(device, expected.length);
      await device.synchronize();
      const hugeCopy = watch(copy(huge[0].view, huge[1].view, { stream: device.createStream() }));
      for (let i = 0; i < 2; i++) {
        await small.view.write(expected);
        expectBytes((await small.view.read()).data, expected);
      }
      assert.equal(hugeCopy.settled, false);
      assert.ifError((await hugeCopy.done).error);
      disposeAll(...huge);
    });
  }

  const blockers = { held: holdStream };
  if (deviceName === 'simulated') blockers.stalled = stallStream;

  cell("waiting copies leave libuv's thread pool free", async ({ device }) => {
    const { view: volume } = places.device(device, 64 * KiB);
    const streams = Array.from({ length: 16 }, () => device.createStream());
    const releases = streams.map(blockers.stalled ?? holdStream);
    const reads = watch(Promise.all(streams.map((stream) => volume.read({ stream }))));
    await turn();
    await stat(__filename);
    assert.equal(reads.settled, false);
    for (const release of releases) release();
    assert.ifError((await reads.done).error);
  });

  for (const [state, block] of Object.entries(blockers)) {
    cell(`a ${state} stream does not delay another's copies`, async ({ device }) => {
      const expected = noise(4 * MiB);
      const [blocked, free] = [0, 1].map(() => filledPlace('device', device, expected));
      const stream = device.createStream();
      const unblock = block(stream);
      const waiting = watch(blocked.view.read({ stream }));
      for (let i = 0; i < 3; i++) expectBytes((await free.view.read()).data, expected);
      assert.equal(waiting.settled, false);
      unblock();
      expectBytes((await waiting.done).value.data, expected);
    });
  }

  if (deviceName === 'simulated') {
    cell('stalled downloads all over staging leave room for a large one', async ({ open }) => {
      const device = open();
      const expected = noise(2 * MiB);
      const volume = filledPlace('device', device, expected).view;
      const stalled = [];
      for (let i = 0; i < 30; i++) {
        const stream = device.createStream();
        stalled.push({ resume: stallStream(stream), read: volume.slice(0, 0).read({ stream }) });
        await volume.slice(0, [0, 128]).read();
      }
      expectBytes((await volume.read()).data, expected);
      for (const { resume } of stalled) resume();
      await Promise.all(stalled.map(({ read }) => read));
    });
  }
});
