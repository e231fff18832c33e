// JavaScript that runs in the middle of a call, from a getter on one of its arguments.
const assert = require('node:assert/strict');
const { copy, copyBatch, copySync } = require('cuda-memcpy3d');
const { assertCode, watch } = require('./support/async');
const { expectBytes, expectFilled, KiB, noise } = require('./support/bytes');
const { detachers } = require('./support/detachers');
const { isolated } = require('./support/isolated');
const { contentsOf, descriptorOf, disposeAll, hostPlace, places } = require('./support/places');

const SIZE = 256 * KiB;
const expected = noise(SIZE, 3);

const plainView = ({ view: { data, shape, stride } }) => ({ data, shape, stride, offset: 0 });

/** Uploads, each with `spy` applied to every plain object among its arguments. */
const entryPoints = {
  memcpy3D: async ({ device, dst, src, stream }, spy) =>
    device.memcpy3D(spy(descriptorOf(dst, src)), spy({ stream })),
  memcpy3DAsync: ({ device, dst, src, stream }, spy) =>
    device.memcpy3DAsync(spy(descriptorOf(dst, src)), spy({ stream, signal: undefined })),
  copySync: async ({ dst, src, stream }, spy) =>
    copySync(dst.view, spy(plainView(src)), spy({ stream })),
  copy: ({ dst, src, stream }, spy) => copy(dst.view, spy(plainView(src)), spy({ stream })),
  copyBatch: ({ dst, src, stream }, spy) =>
    copyBatch([descriptorOf(dst, src), spy({ dst: dst.view, src: src.view })], spy({ stream })),
};

/** Turns every field into a getter; the one that is read `nth` first calls `act`. */
function spyOnRead(nth, act) {
  const state = { reads: 0 };
  state.spy = (object) => {
    const spied = {};
    for (const [name, value] of Object.entries(object)) {
      const get = () => {
        if (state.reads++ === nth) act();
        return value;
      };
      Object.defineProperty(spied, name, { get, enumerable: true });
    }
    return spied;
  };
  return state;
}

/** Makes the upload once per getter that it reads, and yields how each attempt ended. */
async function* attempts(getDevice, entryPoint, act, makeBuffer = detachers['shrunk to half']) {
  for (let nth = 0; ; nth++) {
    const device = getDevice();
    const { bytes, detach } = makeBuffer(SIZE);
    bytes.set(expected);
    const dst = places.device(device, SIZE);
    const parts = { device, dst, src: hostPlace(bytes), stream: device.createStream(), detach };
    const state = spyOnRead(nth, () => act(parts));
    const { error } = await watch(entryPoint(parts, state.spy)).done;
    if (state.reads <= nth) return assert.ok(nth > 0, 'no getter was read');
    yield { ...parts, error };
    parts.stream.dispose();
    disposeAll(dst);
  }
}

const disposals = {
  memory: ({ dst }) => disposeAll(dst),
  stream: ({ stream }) => stream.dispose(),
  device: ({ device }) => device.dispose(),
};

isolated(__filename, 'a getter on an argument', (cell) => {
  for (const [name, entryPoint] of Object.entries(entryPoints)) {
    for (const [hazard, makeBuffer] of Object.entries(detachers)) {
      cell(`${name}: the source is ${hazard}`, async ({ device }) => {
        const detach = (parts) => parts.detach();
        for await (const { dst, error } of attempts(() => device, entryPoint, detach, makeBuffer)) {
          // A buffer that has shrunk by the time it is checked cannot be told from a short one.
          assertCode(
            error,
            'ERR_DETACHED',
            ...(/shrunk/.test(hazard) ? ['ERR_OUT_OF_BOUNDS'] : []),
          );
          expectFilled(contentsOf(device, dst), 0);
        }
      });
    }

    for (const [resource, dispose] of Object.entries(disposals)) {
      cell(`${name}: the ${resource} is disposed of`, async ({ device, open }) => {
        const getDevice = resource === 'device' ? open : () => device;
        for await (const { error } of attempts(getDevice, entryPoint, dispose)) {
          assertCode(error, 'ERR_DISPOSED');
        }
      });
    }

    cell(`${name}: it throws`, async ({ device }) => {
      const thrown = new Error('from the getter');
      const fail = () => {
        throw thrown;
      };
      for await (const { dst, error } of attempts(() => device, entryPoint, fail)) {
        assert.equal(error, thrown);
        expectFilled(contentsOf(device, dst), 0);
      }
    });

    cell(`${name}: it makes copies of its own`, async ({ device }) => {
      const small = noise(64 * KiB, 4);
      const inner = places.device(device, small.length);
      const reenter = () => {
        device.memcpy3D(descriptorOf(inner, hostPlace(small)));
        copyBatch([{ dst: inner.view, src: hostPlace(small).view }]);
      };
      for await (const { dst, error } of attempts(() => device, entryPoint, reenter)) {
        assert.ifError(error);
        expectBytes(contentsOf(device, dst), expected);
        expectBytes(contentsOf(device, inner), small);
      }
    });
  }

  cell('an extent that grows after it was checked is not used', async ({ device }) => {
    const dst = places.device(device, SIZE);
    const descriptor = descriptorOf(dst, hostPlace(expected));
    const depths = [descriptor.Depth];
    Object.defineProperty(descriptor, 'Depth', { get: () => depths.pop() ?? 1 << 20 });
    await device.memcpy3DAsync(descriptor);
    expectBytes(contentsOf(device, dst), expected);
  });

  cell('a typed array that overstates its length is measured natively', async ({ device }) => {
    const src = places.device(device, SIZE);
    const whole = new Uint8Array(SIZE).fill(5);
    const short = whole.subarray(0, 16);
    Object.defineProperties(short, { length: { value: SIZE }, byteLength: { value: SIZE } });
    const descriptor = descriptorOf({ operand: short, operandKind: 'Host' }, src);
    await assert.rejects(device.memcpy3DAsync(descriptor), { code: 'ERR_OUT_OF_BOUNDS' });
    await assert.rejects(src.view.read({ out: short }), { name: 'CudaError' });
    expectFilled(whole, 5);
  });
});
