const { once } = require('node:events');
const { join } = require('node:path');
const { Worker } = require('node:worker_threads');
const { openDevice } = require('cuda-memcpy3d');
const { describeDevices } = require('../support/devices');
const { codeOf, int32View, ramp, readInt32 } = require('./support/checks');

describeDevices('share and openShared', ({ name, open }) => {
  const workers = [];
  let device;
  let memory;

  async function startWorker(token) {
    const worker = new Worker(join(__dirname, 'support/worker.js'), {
      workerData: { name, token },
    });
    workers.push(worker);
    const [opened] = await once(worker, 'message');
    const fill = async (range, value) => {
      worker.postMessage({ range, value });
      return (await once(worker, 'message'))[0].values;
    };
    return { worker, opened, fill };
  }

  beforeEach(async () => {
    device = open();
    memory = device.alloc(16);
    await int32View(memory).write(ramp(4));
  });
  afterEach(async () => {
    await Promise.all(workers.splice(0).map((worker) => worker.terminate()));
    device.dispose();
  });

  test('two workers see the same memory and change it', async () => {
    const token = memory.share();
    const [left, right] = await Promise.all([startWorker(token), startWorker(token)]);
    expect(left.opened).toEqual({ pointer: memory.pointer, values: [0, 1, 2, 3] });
    await Promise.all([left.fill([0, 1], 8), right.fill([2, 4], 9)]);
    expect(await readInt32(memory)).toEqual([8, 1, 9, 9]);
  });

  test('a worker keeps the memory after its owner disposes of it and of its device', async () => {
    const { fill } = await startWorker(memory.share());
    memory.dispose();
    await int32View(device.alloc(16)).fill(-1); // would land on the same block, were it released
    device.dispose();
    expect(await fill([0, 1], 8)).toEqual([8, 1, 2, 3]);
  });

  test('the owner keeps the memory after a worker is terminated', async () => {
    const { worker } = await startWorker(memory.share());
    await worker.terminate();
    await int32View(device.alloc(16)).fill(-1);
    expect(await readInt32(memory)).toEqual([0, 1, 2, 3]);
  });

  test('pinned and pitched memory arrive as what they are', () => {
    const pinned = device.allocPinned(4);
    device.openShared(pinned.share()).bytes.set([1, 2, 3, 4]);
    expect([...pinned.bytes]).toEqual([1, 2, 3, 4]);
    const pitched = device.allocPitched({ WidthInBytes: 10, Height: 3, Depth: 2 });
    expect(device.openShared(pitched.share())).toMatchObject({ pitch: pitched.pitch, height: 3 });
  });

  test('wrapped memory, which only this thread keeps alive, cannot be shared', () => {
    expect(codeOf(() => device.wrap(memory.pointer, 8).share())).toBe('ERR_UNSUPPORTED');
  });

  test('a stale token is refused, even once its block is in use again', async () => {
    const token = memory.share();
    memory.dispose();
    await device.synchronize();
    device.alloc(16).share();
    expect(codeOf(() => device.openShared(token))).toBe('ERR_DISPOSED');
    expect(codeOf(() => memory.share())).toBe('ERR_DISPOSED');
  });

  test.each(['', 'token', '{}', 1, 1n, null, undefined])('refuses the token %p', (token) => {
    expect(codeOf(() => device.openShared(token))).toBe('ERR_INVALID_ARGUMENT');
  });

  if (name === 'cuda') {
    test("the CPU device refuses a GPU's token", () => {
      const cpu = openDevice('cpu');
      expect(codeOf(() => cpu.openShared(memory.share()))).toBe('ERR_INVALID_ARGUMENT');
      cpu.dispose();
    });
  }
});
