const assert = require('node:assert/strict');
const { channel, subscribe, unsubscribe } = require('node:diagnostics_channel');
const { mock } = require('node:test');
const { copy, explain } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { eventually } = require('./support/async');
const { KiB, MiB } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { calls, descriptorOf, places } = require('./support/places');

const CHANNEL = 'cuda-memcpy3d:copy';

async function messagesDuring(action) {
  const messages = [];
  const listener = (message) => messages.push(message);
  subscribe(CHANNEL, listener);
  try {
    await action();
  } finally {
    unsubscribe(CHANNEL, listener);
  }
  return messages;
}

isolated(__filename, 'observability', (cell, deviceName) => {
  cell('a new device holds only its staging', ({ open }) => {
    assert.deepEqual(open({ stagingBytes: MiB }).stats(), {
      liveBytes: 0,
      pooledBytes: MiB,
      queueDepth: 0,
      bytesByRoute: { direct: 0, kernel: 0, staged: 0, host: 0 },
    });
  });

  for (const kind of ['device', 'pinned', 'managed', 'array']) {
    cell(`liveBytes follows ${kind} memory through dispose() and collection`, async ({ open }) => {
      const device = open();
      const { resource } = places[kind](device, 2 * MiB);
      assert.equal(device.stats().liveBytes, 2 * MiB);
      resource.dispose();
      await eventually(() => assert.equal(device.stats().liveBytes, 0));
      places[kind](device, 2 * MiB);
      await eventually(() => assert.equal(device.stats().liveBytes, 0));
    });
  }

  cell('disposed memory stays live until its copies end', async ({ open }) => {
    const device = open();
    const { view: volume, resource } = places.device(device, 2 * MiB);
    const release = holdStream(device.stream);
    const filling = volume.fill(1);
    resource.dispose();
    const whilePending = device.stats();
    release();
    await filling;
    assert.equal(whilePending.liveBytes, 2 * MiB);
    await eventually(() => assert.equal(device.stats().liveBytes, 0));
  });

  cell('queueDepth counts the pending copies of all streams', async ({ open }) => {
    const device = open();
    const { view: volume } = places.device(device, 64 * KiB);
    const streams = [device.stream, device.createStream()];
    const releases = streams.map(holdStream);
    const reads = streams.flatMap((stream) => [1, 2, 3].map(() => volume.read({ stream })));
    const { queueDepth } = device.stats();
    for (const release of releases) release();
    await Promise.all(reads);
    assert.deepEqual([queueDepth, device.stats().queueDepth], [6, 0]);
  });

  cell('bytesByRoute adds up what explain() foretold', async ({ open }) => {
    const device = open();
    const [a, b] = [0, 1].map(() => places.device(device, 4 * MiB).view);
    const [pinned, pageable] = [places.pinned, places.pageable].map(
      (at) => at(device, 4 * MiB).view,
    );
    const expected = device.stats().bytesByRoute;
    const pairs = [
      [a, pageable],
      [pinned, a],
      [b.slice(null, null, 7), a.slice(null, null, 9)],
    ];
    for (const [dst, src] of pairs) {
      expected[explain(dst, src).route] += dst.byteLength;
      await copy(dst, src);
    }
    assert.deepEqual(device.stats().bytesByRoute, expected);
    const used = Object.keys(expected).filter((route) => expected[route] > 0);
    assert.deepEqual(used.sort(), deviceName === 'cpu' ? ['host'] : ['direct', 'kernel', 'staged']);
  });

  const everyCall = {
    ...calls,
    memcpy3D: (device, dst, src) => device.memcpy3D(descriptorOf(dst, src)),
  };
  for (const [name, call] of Object.entries(everyCall)) {
    cell(`the channel gets one message for ${name}`, async ({ device }) => {
      const [dst, src] = [0, 1].map(() => places.pageable(device, 64 * KiB));
      const [message, ...more] = await messagesDuring(() =>
        call(device, dst, src, { stream: device.stream }),
      );
      assert.deepEqual(more, []);
      assert.equal(message.bytes, 64 * KiB);
      assert.equal(message.error, undefined);
      assert.match(message.operation, /^\w+$/);
      assert.ok(message.durationMs >= 0);
    });
  }

  cell('the channel gets the error of a failed copy', async ({ device }) => {
    const out = new Uint8Array(MiB);
    let rejection;
    const messages = await messagesDuring(async () => {
      const reading = places.device(device, out.length).view.read({ out });
      structuredClone(out.buffer, { transfer: [out.buffer] });
      rejection = await reading.catch((error) => error);
    });
    assert.equal(rejection.code, 'ERR_DETACHED');
    assert.deepEqual(
      messages.map(({ error }) => error),
      [rejection],
    );
  });

  cell('without a subscriber no clock is read and no message is made', async ({ device }) => {
    const spies = [mock.method(performance, 'now'), mock.method(channel(CHANNEL), 'publish')];
    await places.device(device, 64 * KiB).view.read();
    const counts = spies.map((spy) => spy.mock.callCount());
    mock.restoreAll();
    assert.deepEqual(counts, [0, 0]);
  });
});
