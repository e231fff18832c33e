const assert = require('node:assert/strict');
const { copyBatch, prepare } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { assertCode, watch } = require('./support/async');
const { expectBytes, expectFilled, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { bytesOn } = require('./support/places');
const { turns } = require('./support/stages');

const DEPTH = 4;

/** Each calls `volume.fill(1)` on a held stream until nothing more is accepted. */
const floods = {
  'pending copies': (volume) => Array.from({ length: DEPTH }, () => watch(volume.fill(1))),
  'aborted copies': (volume) => {
    const first = watch(volume.fill(1));
    const aborted = Array.from({ length: 8 * DEPTH }, () => {
      const controller = new AbortController();
      const filling = watch(volume.fill(2, { signal: controller.signal }));
      controller.abort();
      return filling;
    });
    return [first, ...aborted];
  },
};

async function readBehindShifts(device, count, run) {
  const before = noise(4 * count);
  const volume = bytesOn(device, before.length);
  await volume.write(before);
  const expected = before.slice();
  const items = Array.from({ length: count }, (_, i) => {
    const at = 4 * i;
    expected.copyWithin(at + 1, at, at + 3);
    return { dst: volume.slice([at + 1, at + 4]), src: volume.slice([at, at + 3]) };
  });
  const release = holdStream(device.stream);
  const [shifted, read] = [watch(run(items)), watch(volume.read())];
  release();
  assert.ifError((await shifted.done).error);
  assert.ifError((await read.done).error);
  expectBytes(read.value.data, expected);
}

isolated(__filename, 'back-pressure', (cell) => {
  for (const target of ['device', 'stream', 'event']) {
    for (const [name, flood] of Object.entries(floods)) {
      cell(`${target}.synchronize() waits on a queue full of ${name}`, async ({ open }) => {
        const device = open({ maxQueueDepth: DEPTH });
        const volume = bytesOn(device, 16);
        const release = holdStream(device.stream);
        const targets = { device, stream: device.stream, event: device.stream.record() };
        const copies = flood(volume);
        const waits = Array.from({ length: 8 * DEPTH }, () => watch(targets[target].synchronize()));
        await turns(2);
        const early = waits.filter(({ settled }) => settled).length;
        release();
        await Promise.all(copies.map(({ done }) => done));
        for (const { done } of waits) assert.ifError((await done).error);
        assert.equal(early, 0);
        expectFilled((await volume.read()).data, 1);
      });
    }
  }

  for (const target of ['device', 'stream']) {
    cell(`a refused copy succeeds after ${target}.synchronize()`, async ({ open }) => {
      const device = open({ maxQueueDepth: DEPTH });
      const volume = bytesOn(device, 16);
      const release = holdStream(device.stream);
      floods['pending copies'](volume);
      assertCode((await watch(volume.fill(2)).done).error, 'ERR_QUEUE_FULL');
      const drained = (target === 'device' ? device : device.stream).synchronize();
      release();
      await drained;
      await volume.fill(2);
      expectFilled((await volume.read()).data, 2);
    });
  }

  const batches = { batch: copyBatch, 'prepared batch': (items) => prepare(items).run() };
  for (const [name, run] of Object.entries(batches)) {
    cell(`a ${name} of in-place shifts takes one place in a short queue`, ({ open }) =>
      readBehindShifts(open({ maxQueueDepth: 2 }), 1000, run),
    );
  }

  cell('262,160 in-place shifts leave room in the default queue', ({ open }) =>
    readBehindShifts(open(), 262_160, copyBatch),
  );
});
