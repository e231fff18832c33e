// Our copies beside another library's work. Run as a program, so that a deadlock or a crash is
// confined: it prints one JSON line per scenario.
const assert = require('node:assert/strict');
const { writeSync } = require('node:fs');
const { copy, copySync, explain, openDevice, view } = require('cuda-memcpy3d');
const { codeOf, firstWrong, int32View, ramp, readInt32 } = require('./checks');
const { openDriver } = require('./driver');

// Four times the staging memory, so that its slots are reused within one copy.
const COUNT = 2 ** 22;
const STAGING_BYTES = 2 ** 22;

const hostArrays = {
  pageable: () => new Int32Array(COUNT),
  shared: () => new Int32Array(new SharedArrayBuffer(4 * COUNT)),
  pinned(gpu) {
    const { buffer, byteOffset } = gpu.allocPinned(4 * COUNT).bytes;
    return new Int32Array(buffer, byteOffset, COUNT);
  },
};

const streams = {
  'a wrapped stream': (gpu, driver) => gpu.wrapStream(driver.createStream()),
  'our own stream': (gpu) => gpu.createStream(),
};

const orderings = {
  async 'a kernel runs between two copies'({ upload, add, download, out }) {
    for (const [first, delayMs] of [0, 5, 0].entries()) {
      const uploaded = upload(first);
      add(100, delayMs);
      await Promise.all([uploaded, download()]);
      assert.equal(firstWrong(out, first + 100), -1);
    }
  },
  async 'an upload waits for an earlier kernel'({ upload, add, download, out }) {
    add(100, 20);
    await Promise.all([upload(0), download()]);
    assert.equal(firstWrong(out), -1);
  },
  async 'cuStreamSynchronize on this thread returns with the bytes in place'(scene) {
    const { upload, add, download, out, synchronize } = scene;
    const uploaded = upload(0);
    add(100, 5);
    const downloaded = download();
    synchronize();
    assert.equal(firstWrong(out, 100), -1);
    await Promise.all([uploaded, downloaded]);
  },
};

function setScene(gpu, driver, stream, hostKind) {
  const { handle } = stream;
  const memory = gpu.alloc(4 * COUNT);
  const volume = int32View(memory);
  const [source, out] = [0, 1].map(() => view({ data: hostArrays[hostKind](gpu), shape: [COUNT] }));
  const route = hostKind === 'pinned' ? 'direct' : 'staged';
  assert.deepEqual([explain(volume, source).route, explain(out, volume).route], [route, route]);
  const { pointer } = memory;
  return {
    out: out.data,
    upload(first) {
      source.data.set(ramp(COUNT, first));
      return copy(volume, source, { stream });
    },
    download: () => copy(out, volume, { stream }),
    add: (amount, delayMs) =>
      driver.add({ stream: handle, pointer, count: COUNT, amount, delayMs }),
    synchronize: () => driver.synchronize(handle),
  };
}

const scenarios = {
  async "the caller's current context is left as it was"(gpu, driver) {
    for (const context of [0n, driver.context]) {
      driver.setContext(context);
      const volume = gpu.allocVolume({ shape: [64], dtype: 'int32' });
      await volume.write(ramp(64));
      volume.dispose();
      assert.equal(driver.getContext(), context);
    }
  },
  async 'foreign memory is used in place and never freed'(gpu, driver) {
    const pointer = driver.alloc(4096);
    const memory = gpu.wrap(pointer + 16n, 16);
    await int32View(memory).write(ramp(4, 5));
    assert.deepEqual(await readInt32(memory), [5, 6, 7, 8]);
    memory.dispose();
    await gpu.synchronize();
    const seen = new Int32Array(4);
    driver.download(seen, pointer + 16n, 16);
    assert.deepEqual([...seen], [5, 6, 7, 8]);
    driver.free(pointer);
  },
  async 'an oversized or freed foreign pointer is refused'(gpu, driver) {
    const size = 2 ** 22;
    const pointer = driver.alloc(size);
    const codes = [codeOf(() => gpu.wrap(pointer + 1n, size))];
    driver.free(pointer);
    codes.push(codeOf(() => gpu.wrap(pointer, size)));
    assert.deepEqual(codes, ['ERR_OUT_OF_BOUNDS', 'ERR_INVALID_ARGUMENT']);
  },
  async 'a wrapper keeps its owner alive'(gpu, driver) {
    const owner = new WeakRef({ pointer: driver.alloc(16) });
    const memory = gpu.wrap(owner.deref().pointer, 16, { owner: owner.deref() });
    await new Promise(setImmediate);
    global.gc();
    assert.equal(owner.deref()?.pointer, memory.pointer);
  },
  async 'disposed memory is not handed out again under a kernel that has its pointer'(gpu, driver) {
    const [old, stream] = [gpu.alloc(4096), driver.createStream()];
    driver.add({ stream, pointer: old.pointer, count: 1024, amount: 100, delayMs: 20 });
    old.dispose();
    const fresh = gpu.alloc(4096);
    driver.synchronize(stream);
    assert.deepEqual(new Set(await readInt32(fresh)), new Set([0]));
    driver.destroyStream(stream);
  },
  async 'a foreign stream outlives its wrapper'(gpu, driver) {
    const handle = driver.createStream();
    gpu.wrapStream(handle).dispose();
    await gpu.synchronize();
    driver.synchronize(handle);
    driver.destroyStream(handle);
  },
  async 'a kernel finds a view through cudaArrayInterface'(gpu, driver) {
    const volume = gpu.allocVolume({ shape: [3, 2], dtype: 'int32' });
    await volume.write(ramp(6));
    const [pointer] = volume.slice(1, null).cudaArrayInterface.data;
    driver.add({ stream: gpu.stream.handle, pointer, count: 2, amount: 100, delayMs: 5 });
    assert.deepEqual([...(await volume.read()).data], [0, 1, 102, 103, 4, 5]);
  },
  async 'a host copy waits for a kernel that writes its source'(gpu, driver) {
    const pinned = gpu.allocPinned(4 * COUNT);
    await int32View(pinned).write(ramp(COUNT));
    const { pointer } = pinned;
    driver.add({ stream: gpu.stream.handle, pointer, count: COUNT, amount: 100, delayMs: 20 });
    assert.equal(firstWrong((await int32View(pinned).read()).data, 100), -1);
  },
  async 'a synchronous copy returns only after a kernel ahead of it'(gpu, driver) {
    const [memory, pinned] = [gpu.alloc(4 * COUNT), gpu.allocPinned(4 * COUNT)];
    await int32View(memory).write(ramp(COUNT));
    const { pointer } = memory;
    for (const [round, delayMs] of [0, 20, 0].entries()) {
      driver.add({ stream: gpu.stream.handle, pointer, count: COUNT, amount: 1, delayMs });
      copySync(int32View(pinned), int32View(memory));
      const last = new Int32Array(pinned.bytes.buffer).at(-1);
      assert.equal(last, ramp(COUNT, round + 1).at(-1));
    }
  },
  async 'an upload queued before the handle was read comes before a kernel'(gpu, driver) {
    const memory = gpu.alloc(4 * COUNT);
    const upload = int32View(memory).write(ramp(COUNT));
    driver.add({ stream: gpu.stream.handle, pointer: memory.pointer, count: COUNT, amount: 100 });
    const [{ data }] = await Promise.all([int32View(memory).read(), upload]);
    assert.equal(firstWrong(data, 100), -1);
  },
};

for (const [streamKind, makeStream] of Object.entries(streams)) {
  for (const hostKind of Object.keys(hostArrays)) {
    for (const [title, check] of Object.entries(orderings)) {
      scenarios[`${title} (${hostKind} memory, ${streamKind})`] = (gpu, driver) =>
        check(setScene(gpu, driver, makeStream(gpu, driver), hostKind));
    }
  }
}

async function main() {
  const driver = openDriver();
  for (const [title, scenario] of Object.entries(scenarios)) {
    const gpu = openDevice('cuda:0', { stagingBytes: STAGING_BYTES });
    const outcome = await scenario(gpu, driver).catch((error) => error.stack);
    writeSync(1, `${JSON.stringify([title, outcome ?? 'passed'])}\n`);
    driver.setContext(driver.context);
    gpu.dispose();
  }
}

if (require.main === module) main();

module.exports = { titles: Object.keys(scenarios) };
