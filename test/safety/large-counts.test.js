// Counts at which quadratic work shows. The benchmark times such cases; these check the results.
const assert = require('node:assert/strict');
const { copyBatch, view } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { assertCode, watch } = require('./support/async');
const { expectBytes, noise } = require('./support/bytes');
const { sanitized } = require('./support/footprint');
const { isolated } = require('./support/isolated');
const { bytesOn } = require('./support/places');

const COPIES = 16_384;
// A simulated stream has a thread, and a sanitizer's threads are heavy.
const STREAMS = sanitized ? 500 : 4000;

const times = (length, make) => Array.from({ length }, (_, i) => make(i));
const ramp = (length) => Uint8Array.from({ length }, (_, i) => i % 251);

isolated(__filename, 'large counts', (cell) => {
  cell(`an aborted batch of ${COPIES} bricks, with a retry behind it`, async ({ device }) => {
    const shape = [64, 128, 128];
    const expected = noise(64 * COPIES);
    const [volume, host] = [
      device.allocVolume({ shape, dtype: 'uint8' }),
      view({ data: expected, shape }),
    ];
    const items = times(COPIES, (i) => {
      const brick = [i >> 10, (i >> 5) & 31, i & 31].map((at) => [4 * at, 4 * at + 4]);
      return { dst: volume.slice(...brick), src: host.slice(...brick) };
    });
    const controller = new AbortController();
    const release = holdStream(device.stream);
    const aborted = watch(copyBatch(items, { signal: controller.signal }));
    const retried = Promise.all([
      volume
        .slice(0)
        .read()
        .catch((error) => error),
      copyBatch(items),
      volume.read(),
    ]);
    controller.abort();
    release();
    const [early, , late] = await retried;
    assert.equal((await aborted.done).error?.name, 'AbortError');
    assertCode(early, 'ABORT_ERR');
    expectBytes(late.data, expected);
  });

  cell(
    `${COPIES} aborted writes, each with a read of it and a read beside it`,
    async ({ device }) => {
      const volume = bytesOn(device, 2 * COPIES);
      const controller = new AbortController();
      const release = holdStream(device.stream);
      const writes = times(COPIES, (i) =>
        watch(volume.slice(2 * i).fill(1, { signal: controller.signal })),
      );
      const reads = times(2 * COPIES, (i) => watch(volume.slice(i).read()));
      controller.abort();
      release();
      for (const { done } of writes) assert.equal((await done).error?.name, 'AbortError');
      for (const [i, { done }] of reads.entries()) {
        const { error, value } = await done;
        assert.equal(error?.code ?? value.data[0], i % 2 ? 0 : 'ABORT_ERR');
      }
    },
  );

  cell(`${COPIES} pending downloads, each with a host copy behind it`, async ({ device }) => {
    const volume = bytesOn(device, COPIES);
    await volume.write(ramp(COPIES));
    const [first, second] = times(2, () => view({ data: new Uint8Array(COPIES), shape: [COPIES] }));
    const release = holdStream(device.stream);
    const downloads = times(COPIES, (i) => first.slice(i).write(volume.slice(i)));
    const copies = times(COPIES, (i) => second.slice(i).write(first.slice(i)));
    release();
    await Promise.all([...downloads, ...copies]);
    expectBytes(second.data, ramp(COPIES));
  });

  cell(`${STREAMS} streams that each await device.synchronize()`, async ({ open }) => {
    const device = open();
    const volume = bytesOn(device, STREAMS);
    const out = new Uint8Array(STREAMS);
    await volume.write(ramp(STREAMS));
    await Promise.all(
      times(STREAMS, async (i) => {
        const stream = device.createStream();
        const read = volume.slice([i, i + 1]).read({ out: out.subarray(i, i + 1), stream });
        await device.synchronize();
        assert.equal(out[i], i % 251);
        await read;
      }),
    );
  });

  cell(`a chain of ${STREAMS} streams that each wait for the one before`, async ({ open }) => {
    const device = open();
    const volume = bytesOn(device, STREAMS + 1);
    await volume.slice(0).fill(7);
    const release = holdStream(device.stream);
    let event = device.stream.record();
    const copies = times(STREAMS, (i) => {
      const stream = device.createStream();
      stream.wait(event);
      const copied = volume.slice(i + 1).write(volume.slice(i), { stream });
      event = stream.record();
      return copied;
    });
    release();
    await Promise.all(copies);
    expectBytes((await volume.read()).data, Buffer.alloc(STREAMS + 1, 7));
  });
});
