// Run as a program with a scenario's name, so that each meets a driver of its own.
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const {
  copy,
  copyBatch,
  copySync,
  explain,
  listDevices,
  openDevice,
  view,
} = require('cuda-memcpy3d');
const { tune } = require('../../dist/testing');
const { bind, bindMaker } = require('../sharing/support/driver');
const { counting } = require('../support/bytes');

const MiB = 2 ** 20;
const COUNT = 3 * MiB;

function openBesideAnotherLibrary() {
  const gpu = openDevice();
  bind('cuCtxPushCurrent_v2', 'uint64_t')(bindMaker('cuDevicePrimaryCtxRetain', 'int')(0));
  return gpu;
}

/** Ending the capture fails if anything has invalidated it. */
async function duringCapture(stream, body) {
  bind('cuStreamBeginCapture_v2', 'uint64_t, int')(stream, 0);
  await body();
  bind('cuStreamEndCapture', 'uint64_t, void *')(stream, new BigUint64Array(1));
}

const ints = (data, length = COUNT) => view({ data, dtype: 'int32', shape: [length] });

/** Sends numbers through each view in turn, turning and converting them on the way. */
async function passThrough(...views) {
  const [length] = views[0].shape;
  let source = ints(counting(Int32Array, length), length);
  for (const target of views) {
    await copy(target, source.flip(0));
    await copy(target, target.flip(0).convert('int32', { offset: 1 }));
    source = target;
  }
  const { data } = await source.read();
  assert.equal(
    data.findIndex((value, i) => value !== i + views.length),
    -1,
  );
}

const besideLibraries = {
  async "another library's capture outlives our copies, allocations and frees"() {
    const gpu = openBesideAnotherLibrary();
    tune({ cacheMicros: 20_000 });
    const volume = ints(gpu.alloc(4 * COUNT));
    await passThrough(volume);
    gpu.alloc(256 * MiB).dispose();
    await duringCapture(bindMaker('cuStreamCreate', 'unsigned int')(1), async () => {
      await passThrough(volume, ints(gpu.alloc(4 * COUNT)));
      copySync(volume.slice([0, 1]), volume.slice([1, 2]));
      await sleep(250);
    });
  },

  async "another library's capture outlives the frees that wait for an idle GPU"() {
    const gpu = openBesideAnotherLibrary();
    tune({ cacheMicros: 20_000 });
    const others = [
      gpu.allocPinned(4 * MiB),
      gpu.allocManaged(4 * MiB),
      gpu.createArray({ Width: 4, Format: 'FLOAT' }),
      gpu.pin(new Uint8Array(new SharedArrayBuffer(MiB))),
    ];
    await passThrough(ints(others[0], MiB));
    await duringCapture(bindMaker('cuStreamCreate', 'unsigned int')(1), async () => {
      for (const resource of others) resource.dispose();
      await sleep(250);
    });
  },

  async 'a call on a capturing stream is refused at once, and the capture stays intact'() {
    const gpu = openBesideAnotherLibrary();
    const [volume, other] = [0, 1].map(() => ints(gpu.alloc(4), 1));
    const handle = bindMaker('cuStreamCreate', 'unsigned int')(1);
    const stream = gpu.wrapStream(handle);
    const event = gpu.stream.record();
    await gpu.synchronize();
    const refused = { code: 'CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED', field: 'stream' };
    await duringCapture(handle, async () => {
      await assert.rejects(volume.fill(7, { stream }), refused);
      await assert.rejects(stream.synchronize(), refused);
      assert.throws(() => copySync(volume, other, { stream }), refused);
      assert.throws(() => copySync(volume, ints(Int32Array.of(7), 1), { stream }), refused);
      assert.throws(() => stream.record(), refused);
      assert.throws(() => stream.wait(event), refused);
    });
    assert.equal((await volume.read({ stream })).data[0], 0);
  },

  async 'wrap follows the adjacent mappings of a reserved range, and no further'() {
    const gpu = openBesideAnotherLibrary();
    const piece = 4 * MiB;
    const base = bindMaker('cuMemAddressReserve', 'size_t, size_t, uint64_t, uint64_t')(
      4 * piece,
      0,
      0n,
      0n,
    );
    for (const at of [0, piece, 2 * piece]) {
      const onFirstGpu = Int32Array.of(1, 0, 1, 0, 0, 0, 0, 0);
      const memory = bindMaker('cuMemCreate', 'size_t, void *, uint64_t')(piece, onFirstGpu, 0n);
      bind('cuMemMap', 'uint64_t, size_t, size_t, uint64_t, uint64_t')(
        base + BigInt(at),
        piece,
        0,
        memory,
        0n,
      );
    }
    bind('cuMemSetAccess', 'uint64_t, size_t, void *, size_t')(
      base,
      3 * piece,
      Int32Array.of(1, 0, 3),
      1,
    );
    await passThrough(ints(gpu.wrap(base, 3 * piece)));
    await passThrough(ints(gpu.wrap(base + BigInt(piece - 8), 16), 4));
    assert.throws(() => gpu.wrap(base, 3 * piece + 1), { code: 'ERR_OUT_OF_BOUNDS' });
  },
};

/** Each with what the stand-in should report. */
const otherGpus = {
  'every kernel gets its arguments': [
    {},
    async () => {
      const gpu = openDevice();
      const array = gpu.createArray({ Width: 1000, Format: 'SIGNED_INT32' }).view();
      await passThrough(ints(gpu.alloc(4 * COUNT)), ints(gpu.allocPinned(4 * COUNT)));
      await passThrough(array);
      const [halves, rows] = [
        gpu.allocVolume({ shape: [2, 3], dtype: 'int16' }),
        array.slice([0, 2]),
      ];
      const padded = rows
        .box([-1], [3], { pad: 9 })
        .convert('int16', { scale: [1, 2, 3], axis: 0 });
      await copyBatch([0, 1].map((i) => ({ dst: halves.slice(i), src: padded })));
      assert.deepEqual([...(await halves.read()).data], [9, 2, 6, 9, 2, 6]);
    },
  ],
  'without concurrent managed access, managed memory still works': [
    { STAND_IN_CONCURRENT_MANAGED: 0 },
    async () => {
      const gpu = openDevice();
      for (const length of [100, COUNT]) {
        const managed = gpu.allocManaged(4 * length);
        await passThrough(ints(gpu.alloc(4 * length), length), ints(managed, length));
        const first = { WidthInBytes: 4, Height: 1, Depth: 1 };
        gpu.memcpy3D({
          ...first,
          srcDevice: managed,
          srcXInBytes: 4,
          dstDevice: managed,
          srcPitch: 8,
        });
        assert.deepEqual([managed.kind, managed.bytes[0]], ['managed', 3]);
      }
    },
  ],
  'registered memory at another device address is staged, and described by that address': [
    { STAND_IN_SAME_ADDRESS: 0 },
    async () => {
      const gpu = openDevice();
      const registered = ints(gpu.pin(new Uint8Array(new SharedArrayBuffer(4 * COUNT))));
      const volume = ints(gpu.alloc(4 * COUNT));
      assert.equal(explain(volume, registered).route, 'staged');
      await passThrough(registered, volume, ints(gpu.allocPinned(4 * COUNT)), registered);
      const part = registered.slice([5, 9]);
      const onDevice = bindMaker('cuPointerGetAttribute', 'int, uint64_t')(3, part.pointer);
      assert.notEqual(onDevice, part.pointer);
      assert.equal(part.cudaArrayInterface.data[0], onDevice);
    },
  ],
  "two GPUs copy each other's memory through the host": [
    { STAND_IN_GPUS: 2 },
    async () => {
      assert.deepEqual(
        listDevices().map(({ ordinal }) => ordinal),
        [0, 1],
      );
      const gpus = [0, 1].map((ordinal) => openDevice(ordinal, { stagingBytes: 4 * MiB }));
      const [first, second] = gpus.map((gpu) => ints(gpu.alloc(4 * COUNT)));
      assert.equal(explain(first, second).route, 'staged');
      await passThrough(first, second, ints(gpus[0].allocPinned(4 * COUNT)), second, first);
      assert.throws(() => gpus[0].wrap(second.pointer, 4), { code: 'ERR_INVALID_ARGUMENT' });
    },
  ],
  'an old driver is named, with the remedy': [
    { STAND_IN_VERSION: 11080 },
    () =>
      assert.throws(() => openDevice(), {
        code: 'ERR_NO_DEVICE',
        message: /CUDA 11\.8.*driver 525/,
      }),
  ],
  'an old GPU is named, with the remedy': [
    { STAND_IN_COMPUTE_MAJOR: 6 },
    () =>
      assert.throws(() => openDevice(), { code: 'ERR_NO_DEVICE', message: /capability 6.*7\.0/ }),
  ],
};

if (require.main === module) {
  const name = process.argv[2];
  Promise.resolve((besideLibraries[name] ?? otherGpus[name][1])()).then(() =>
    console.log('passed'),
  );
}

module.exports = { besideLibraries, otherGpus };
