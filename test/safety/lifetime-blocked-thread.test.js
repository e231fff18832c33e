// Copies of memory that JavaScript cannot free go on while its thread is blocked.
const assert = require('node:assert/strict');
const { copy, copyBatch, view } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { expectBytes, KiB, MiB, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { bytesOn } = require('./support/places');

/** On Node 22, `transfer(otherLength)` frees a buffer under whoever holds it. */
const holdsOrdinaryBuffers = [20, 24, 26].includes(Number.parseInt(process.versions.node, 10));

const hosts = {
  shared: (_device, length) => new Uint8Array(new SharedArrayBuffer(length)),
  pinned: (device, length) => device.allocPinned(length).bytes,
  ordinary: (_device, length) => new Uint8Array(length),
};

/** Each queues `hops`, [dst, src] for an upload, a device copy and a download, behind `stream`. */
const routes = {
  'on one stream': (hops, stream) => hops.map((hop) => copy(...hop, { stream })),
  'across streams and events': (hops, first) => {
    let event = first.record();
    return hops.map((hop) => {
      const stream = first.device.createStream();
      stream.wait(event);
      const copied = copy(...hop, { stream });
      event = stream.record();
      return copied;
    });
  },
  'in batches': (hops, stream) =>
    hops.map(([dst, src]) => {
      const eighth = dst.size / 8;
      const parts = [1, 0, 3, 2, 5, 4, 6, 7].map((i) => [i * eighth, (i + 1) * eighth]);
      return copyBatch(
        parts.map((part) => ({ dst: dst.slice(part), src: src.slice(part) })),
        { stream },
      );
    }),
  'between two devices': (hops) => hops.map((hop) => copy(...hop)),
};

/** Only turns a hang into a failure. Once one cell has hung, the others need not wait as long. */
let patienceMs = 30_000;

function spinUntilWritten(bytes) {
  const deadline = Date.now() + patienceMs;
  while (Atomics.load(bytes, bytes.length - 1) === 0) {
    if (Date.now() < deadline) continue;
    patienceMs = 200;
    return false;
  }
  return true;
}

isolated(__filename, 'while the JavaScript thread is blocked', (cell) => {
  for (const [kind, allocate] of Object.entries(hosts)) {
    const declare = cell.skipIf(kind === 'ordinary' && !holdsOrdinaryBuffers);
    for (const [route, enqueue] of Object.entries(routes)) {
      for (const [size, length] of Object.entries({ small: 4 * KiB, large: 8 * MiB })) {
        declare(`${size} copies of ${kind} memory complete ${route}`, async ({ open }) => {
          const device = open();
          const second = route === 'between two devices' ? open() : device;
          const expected = noise(length).fill(1, -1);
          for (const held of [true, false]) {
            const [input, output] = [allocate(device, length), allocate(second, length)];
            input.set(expected);
            const [src, dst] = [input, output].map((data) => view({ data, shape: [length] }));
            const [a, b] = [bytesOn(device, length), bytesOn(second, length)];

            const release = held ? holdStream(device.stream) : undefined;
            const copies = enqueue(
              [
                [a, src],
                [b, a],
                [dst, b],
              ],
              device.stream,
            );
            release?.();
            const written = spinUntilWritten(output);
            await Promise.all(copies);
            assert.ok(written, 'the copies waited for the event loop');
            expectBytes(output, expected);
          }
        });
      }
    }
  }

  cell('downloads that wait for the event loop leave staging for the others', async ({ open }) => {
    const device = open();
    const volume = bytesOn(device, 2 * MiB);
    await volume.fill(7);
    const resizable = () => new Uint8Array(new ArrayBuffer(2 * MiB, { maxByteLength: 2 * MiB }));
    const shared = hosts.shared(device, 2 * MiB);
    const reads = [...Array.from({ length: 80 }, resizable), shared].map((out) =>
      volume.read({ out, stream: device.createStream() }),
    );
    const arrived = spinUntilWritten(shared);
    await Promise.all(reads);
    assert.ok(arrived);
  });
});
