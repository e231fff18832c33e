const assert = require('node:assert/strict');
const { getEventListeners } = require('node:events');
const { copy } = require('cuda-memcpy3d');
const { holdStream } = require('../../dist/testing');
const { assertCode, collectGarbage, sleep, turn, watch } = require('./support/async');
const { expectBytes, expectFilled, KiB, MiB, noise } = require('./support/bytes');
const { isolated } = require('./support/isolated');
const { calls, contentsOf, disposeAll, filledPlace, places } = require('./support/places');
const { stagesOn, turns, untilCaught } = require('./support/stages');

const operations = [
  ['write', 'pageable', 'device'],
  ['read', 'device', 'pageable'],
  ['memcpy3DAsync', 'pinned', 'array'],
  ['copy', 'device', 'pinned'],
  ['copyBatch', 'device', 'shared'],
  ['prepared run', 'device', 'device'],
];

const reason = new Error('the client went away');

function setUp(device, [call, srcKind, dstKind], byteLength) {
  const expected = noise(byteLength, 5);
  const src = filledPlace(srcKind, device, expected);
  const dst = places[dstKind](device, byteLength);
  const stream = device.createStream();
  const controller = new AbortController();
  const start = () => watch(calls[call](device, dst, src, { stream, signal: controller.signal }));
  return { expected, src, dst, stream, start, abort: () => controller.abort(reason) };
}

/** Once the promise has settled the destination is its owner's, who may reuse it at once. */
async function abortDuring(device, operation, stage, byteLength) {
  const { expected, src, dst, stream, start, abort } = setUp(device, operation, byteLength);
  const unblock = stage.block?.(stream);
  const copied = start();
  const reaching = stage.reach?.(stream);
  if (reaching) await reaching;
  const caught = !copied.settled;
  abort();
  unblock?.();
  await copied.done;
  if (copied.error) assert.equal(copied.error, reason);
  else expectBytes(contentsOf(device, dst), expected);

  await dst.view.fill(0xee, { stream: device.stream });
  await stream.synchronize();
  await sleep(2);
  expectFilled(contentsOf(device, dst), 0xee, 'the destination after the promise settled');
  disposeAll(src, dst);
  return caught;
}

isolated(__filename, 'cancellation', (cell, deviceName) => {
  for (const threads of [2, 8]) {
    cell(
      `results dropped while ${threads} threads fault them in spoil no others`,
      async ({ open }) => {
        const device = open({ threads });
        const expected = noise(40 * MiB);
        const { view: volume } = filledPlace('device', device, expected);
        const streams = [device.createStream(), device.createStream()];
        for (let round = 0; round < 6; round++) {
          const controller = new AbortController();
          const dropped = watch(volume.read({ stream: streams[0], signal: controller.signal }));
          const kept = volume.read({ stream: streams[1] });
          for (let i = 0; i <= round; i++) await turn();
          controller.abort(reason);
          const { error, value } = await dropped.done;
          if (error) assert.equal(error, reason);
          else expectBytes(value.data, expected);
          await collectGarbage();
          expectBytes((await kept).data, expected);
        }
      },
    );
  }

  for (const operation of operations) {
    const title = `${operation[0]} ${operation[1]} to ${operation[2]}`;

    cell(`${title}: a signal aborted beforehand rejects and writes nothing`, async ({ device }) => {
      const { dst, stream, start, abort } = setUp(device, operation, 64 * KiB);
      abort();
      assert.equal((await start().done).error, reason);
      await stream.synchronize();
      expectFilled(contentsOf(device, dst), 0);
    });

    cell(`${title}: a queued copy rejects without waiting for its turn`, async ({ device }) => {
      const { dst, stream, start, abort } = setUp(device, operation, 64 * KiB);
      const release = holdStream(stream);
      const copied = start();
      await turns(2);
      abort();
      assert.equal((await copied.done).error, reason);
      release();
      await stream.synchronize();
      expectFilled(contentsOf(device, dst), 0);
    });

    for (const [stageName, stage] of stagesOn(deviceName)) {
      cell(`${title}, ${stageName}: nothing is written after the promise settles`, ({ device }) =>
        untilCaught(stage.byteLength ?? 1.25 * MiB, (byteLength) =>
          abortDuring(device, operation, stage, byteLength),
        ),
      );
    }
  }

  /** The copy goes on in the background, so it may end before the abort. Then it is tried again. */
  async function expectEarlyStop(start, firstAndLast) {
    for (let value = 1; value <= 20; value++) {
      const controller = new AbortController();
      const copied = watch(start(value, controller.signal));
      while ((await firstAndLast())[0] !== value && !copied.settled) await turn();
      controller.abort(reason);
      const { error } = await copied.done;
      if ((await firstAndLast())[1] !== value) return assert.equal(error, reason);
    }
    assert.fail('every copy ran to its end');
  }

  cell('a running download stops early', async ({ device }) => {
    const src = places.device(device, 256 * MiB);
    const out = new Uint8Array(256 * MiB);
    await expectEarlyStop(
      (value, signal) => src.view.fill(value).then(() => src.view.read({ out, signal })),
      () => [out[0], out.at(-1)],
    );
    disposeAll(src);
  });

  cell('a running upload stops early', async ({ device }) => {
    const dst = places.device(device, 256 * MiB);
    const stream = device.createStream();
    const source = new Uint8Array(256 * MiB);
    await expectEarlyStop(
      (value, signal) => dst.view.write(source.fill(value), { stream, signal }),
      async () => (await dst.view.slice([0, 4096, 4095], 0, 0).read()).data,
    );
    disposeAll(dst);
  });

  cell('an abort fails the copies that depend on it, and no others', async ({ device }) => {
    const { expected, src, dst, stream, start, abort } = setUp(device, operations[0], 64 * KiB);
    const [relay, unrelated] = [0, 1].map(() => places.device(device, 64 * KiB));
    const release = holdStream(stream);
    const aborted = start();
    const relayed = watch(copy(relay.view, dst.view, { stream }));
    const indirect = watch(relay.view.read({ stream }));
    const independent = watch(copy(unrelated.view, src.view, { stream }));
    abort();
    release();
    assert.equal((await aborted.done).error, reason);
    assertCode((await relayed.done).error, 'ABORT_ERR');
    assertCode((await indirect.done).error, 'ABORT_ERR');
    assert.ifError((await independent.done).error);
    expectBytes(contentsOf(device, unrelated), expected);

    await copy(dst.view, src.view, { stream });
    expectBytes((await dst.view.read({ stream })).data, expected, 'a retry');
  });

  cell('a long-lived signal keeps no listener of a settled copy', async ({ device }) => {
    const { view: volume } = places.device(device, 64 * KiB);
    const { signal } = new AbortController();
    for (let i = 0; i < 20; i++) await volume.read({ signal });
    await assert.rejects(volume.write(new Uint8Array(1), { signal }));
    assert.deepEqual(getEventListeners(signal, 'abort'), []);
  });

  cell('one signal cancels many copies', async ({ device }) => {
    const { stream, start, abort } = setUp(device, operations[1], 64 * KiB);
    const release = holdStream(stream);
    const copies = Array.from({ length: 100 }, start);
    abort();
    for (const { done } of copies) assert.equal((await done).error, reason);
    release();
  });
});
