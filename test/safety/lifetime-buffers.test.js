// Operation × stage × way of detaching: the copy is right or rejects with ERR_DETACHED.
const assert = require('node:assert/strict');
const { copy } = require('cuda-memcpy3d');
const { assertCode, turn, watch } = require('./support/async');
const { expectBytes, MiB, noise } = require('./support/bytes');
const { detachers } = require('./support/detachers');
const { isolated } = require('./support/isolated');
const { calls, disposeAll, filledPlace, hostPlace, places } = require('./support/places');
const { stagesOn, untilCaught } = require('./support/stages');

const operations = [
  ['memcpy3DAsync', 'to', 'device'],
  ['memcpy3DAsync', 'from', 'array'],
  ['write', 'to', 'array'],
  ['read', 'from', 'device'],
  ['copy', 'from', 'pageable'],
  ['copyBatch', 'to', 'device'],
  ['prepared run', 'from', 'device'],
];

async function detachDuring(device, [call, direction, kind], stage, makeBuffer, byteLength) {
  const uploading = direction === 'to';
  const expected = noise(byteLength, 1);
  const { bytes, detach } = makeBuffer(byteLength);
  const { resizable } = bytes.buffer;
  if (uploading) bytes.set(expected);
  const other = uploading ? places[kind](device, byteLength) : filledPlace(kind, device, expected);
  const [dst, src] = uploading ? [other, hostPlace(bytes)] : [hostPlace(bytes), other];
  const stream = device.createStream();

  const unblock = stage.block?.(stream);
  const copied = watch(calls[call](device, dst, src, { stream }));
  const readBack = watch(other.view.read({ stream }));
  const reaching = stage.reach?.(stream);
  if (reaching) await reaching;
  const caught = !copied.settled;
  const left = new Uint8Array(detach()).subarray(0, byteLength);
  const leftAtDetach = left.slice();
  // The new owner may do as it likes; a copy that fulfils has seen none of this.
  left.fill(0xee);
  unblock?.();
  await copied.done;
  // Threads may go on with a fixed-length buffer until the promise settles.
  if (!resizable) left.fill(0xee);
  await readBack.done;

  expectBytes(left, Buffer.alloc(left.length, 0xee), "the new owner's bytes");
  if (copied.error) assertCode(copied.error, 'ERR_DETACHED');
  else if (!uploading) expectBytes(leftAtDetach, expected.subarray(0, left.length), 'download');
  if (uploading && copied.error) assertCode(readBack.error, 'ERR_DETACHED');
  else {
    assert.ifError(readBack.error);
    expectBytes(readBack.value.data, expected, 'the other side');
  }
  stream.dispose();
  disposeAll(other);
  return caught;
}

isolated(__filename, 'a buffer that is detached under a copy', (cell, deviceName) => {
  for (const operation of operations) {
    for (const [stageName, stage] of stagesOn(deviceName)) {
      for (const [hazard, makeBuffer] of Object.entries(detachers)) {
        cell(`${operation.join(' ')}, ${stageName}: ${hazard}`, ({ device }) =>
          untilCaught(stage.byteLength ?? 1.25 * MiB, (byteLength) =>
            detachDuring(device, operation, stage, makeBuffer, byteLength),
          ),
        );
      }
    }
  }

  for (const count of [1, 24]) {
    cell(
      `no thread writes a resizable buffer while JavaScript runs, with ${count} streams at work`,
      async ({ open }) => {
        const device = open({ stagingBytes: 16 * MiB, threads: 4 });
        const expected = noise(24 * MiB);
        const src = filledPlace('device', device, expected).view;
        const { length } = expected;
        const bytes = Buffer.from(new ArrayBuffer(length, { maxByteLength: length }), 0, length);
        const dst = hostPlace(bytes).view;
        const share = src.shape[0] / count;
        const copies = Array.from({ length: count }, (_, n) => {
          const part = [n * share, (n + 1) * share];
          return copy(dst.slice(part), src.slice(part), { stream: device.createStream() });
        });
        const all = watch(Promise.all(copies));
        for (const before = Buffer.alloc(bytes.length); !all.settled; await turn()) {
          bytes.copy(before);
          assert.ok(bytes.equals(before));
        }
        assert.ifError(all.error);
        expectBytes(bytes, expected);
      },
    );
  }
});
