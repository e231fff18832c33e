// Operation × stage × resource that is disposed of or collected under the copy.
const assert = require('node:assert/strict');
const { constants } = require('node:buffer');
const { openers } = require('../support/devices');
const { assertCode, collectGarbage, watch } = require('./support/async');
const { expectBytes, expectFilled, MiB, noise } = require('./support/bytes');
const { moveByByobRead } = require('./support/detachers');
const { isolated } = require('./support/isolated');
const { calls, contentsOf, disposeAll, filledPlace, places } = require('./support/places');
const { stagesOn, untilCaught } = require('./support/stages');

const operations = [
  ['memcpy3DAsync', 'pageable', 'device'],
  ['read', 'array', 'pageable'],
  ['copy', 'pinned', 'array'],
  ['memcpy3DAsync', 'device', 'pinned'],
  ['copyBatch', 'registered', 'managed'],
  ['copy', 'managed', 'shared'],
  ['prepared run', 'device', 'device'],
];

/** Each takes the only references to the copy's resources. */
const hazards = {
  'its source is disposed of': ({ src }) => disposeAll(src),
  'its destination is disposed of': ({ dst }) => disposeAll(dst),
  'its stream is disposed of': ({ stream }) => stream.dispose(),
  'the event it waits for is disposed of': ({ event }) => event.dispose(),
  'its device is disposed of': ({ device }) => device.dispose(),
  'all of it is collected': (held) => {
    for (const name of Object.keys(held)) delete held[name];
    return collectGarbage();
  },
};

function prepareCopy(device, [, srcKind, dstKind], bytes) {
  const src = filledPlace(srcKind, device, bytes);
  const dst = places[dstKind](device, bytes.length);
  const stream = device.createStream();
  const event = device.createStream().record();
  stream.wait(event);
  return { device, src, dst, stream, event };
}

async function strikeDuring(device, operation, stage, hazard, byteLength) {
  const expected = noise(byteLength, 2);
  const held = prepareCopy(device, operation, expected);
  const unblock = stage.block?.(held.stream);
  const copied = watch(calls[operation[0]](device, held.dst, held.src, { stream: held.stream }));
  const readBack = watch(held.dst.view.read({ stream: held.stream }));
  const reaching = stage.reach?.(held.stream);
  if (reaching) await reaching;
  const caught = !readBack.settled;
  const striking = hazard(held);
  if (striking) await striking;

  // Memory that went back to a pool too early would now have a second owner.
  const successors = isDisposed(device) ? [] : takeOverPools(device, operation, byteLength);
  unblock?.();
  await Promise.all([copied.done, readBack.done]);

  if (copied.error) assertCode(copied.error, 'ERR_DISPOSED');
  if (copied.error || readBack.error) assertCode(readBack.error, 'ERR_DISPOSED');
  else expectBytes(readBack.value.data, expected, 'the destination');
  for (const successor of successors)
    expectFilled(contentsOf(device, successor), 0xee, 'a new owner');
  disposeAll(...successors, held.src ?? {}, held.dst ?? {});
  held.stream?.dispose();
  return caught;
}

function isDisposed(device) {
  try {
    device.createStream().dispose();
    return false;
  } catch (error) {
    assertCode(error, 'ERR_DISPOSED');
    return true;
  }
}

function takeOverPools(device, [, ...kinds], byteLength) {
  const pooledKinds = kinds.filter((kind) => ['device', 'pinned', 'managed'].includes(kind));
  return pooledKinds.map((kind) => filledPlace(kind, device, Buffer.alloc(byteLength, 0xee)));
}

isolated(__filename, 'a resource that ends under a copy', (cell, deviceName) => {
  for (const operation of operations) {
    const [call, srcKind, dstKind] = operation;
    for (const [stageName, stage] of stagesOn(deviceName)) {
      for (const [hazardName, hazard] of Object.entries(hazards)) {
        const needsOwnDevice = hazardName === 'its device is disposed of';
        cell(`${call} ${srcKind} to ${dstKind}, ${stageName}: ${hazardName}`, ({ device, open }) =>
          untilCaught(stage.byteLength ?? 1.25 * MiB, (byteLength) =>
            strikeDuring(needsOwnDevice ? open() : device, operation, stage, hazard, byteLength),
          ),
        );
      }
    }
  }

  cell('a device that nothing refers to finishes its copies', async () => {
    const expected = noise(8 * MiB);
    const reading = filledPlace('device', openers[deviceName](), expected).view.read();
    await collectGarbage();
    expectBytes((await reading).data, expected);
  });

  for (const kind of ['pinned', 'managed']) {
    cell(`an alias of ${kind} memory is never left dangling by dispose()`, async ({ device }) => {
      const { resource } = filledPlace(kind, device, Buffer.alloc(MiB, 7));
      const alias = new Uint8Array(moveByByobRead(resource.bytes.buffer));
      resource.dispose();
      await collectGarbage();
      const successor = filledPlace(kind, device, Buffer.alloc(MiB, 9));
      expectFilled(alias, 7, 'the alias');
      alias.fill(1);
      expectFilled(successor.resource.bytes, 9, 'the new owner');
    });

    cell(`disposing of the device detaches the bytes of ${kind} memory`, ({ open }) => {
      const own = open();
      const { bytes } = places[kind](own, MiB).resource;
      own.dispose();
      assert.equal(bytes.length, 0);
    });

    cell(`the bytes of ${kind} memory keep it from being collected`, async ({ device }) => {
      const { bytes } = filledPlace(kind, device, Buffer.alloc(MiB, 7)).resource;
      await collectGarbage();
      filledPlace(kind, device, Buffer.alloc(MiB, 9));
      expectBytes(bytes, Buffer.alloc(MiB, 7));
    });
  }

  // On Node 20 the limit is 4 GiB, and Node-API aborts the process past it. A GPU would take
  // seconds to pin that much, and the check is the same.
  if (deviceName === 'cpu') {
    cell('bytes too long for an ArrayBuffer are refused', ({ open }) => {
      const byteLength = Math.min(constants.MAX_LENGTH + 1, Number.MAX_SAFE_INTEGER);
      assert.throws(() => open().allocPinned(byteLength).bytes, { name: 'CudaError' });
    });
  }
});
