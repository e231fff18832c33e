const { listDevices, openDevice } = require('cuda-memcpy3d');
const { noise } = require('../support/bytes');
const { hasGpu } = require('../support/devices');
const { describeOnDevices, expectHeldBy } = require('../support/harness');
const { DISPOSED, INVALID, expectRejection, expectThrow } = require('../support/refusals');

const GPU_NAMES = [undefined, 'cuda:0', 0];

function kindOf(which) {
  const device = openDevice(which);
  const { kind } = device;
  device.dispose();
  return kind;
}

describe('openDevice', () => {
  test("'auto' gives a GPU where there is one, and 'cpu' never does", () => {
    expect([kindOf('auto'), kindOf('cpu')]).toEqual([hasGpu ? 'cuda' : 'cpu', 'cpu']);
  });

  (hasGpu ? test : test.skip)('the first GPU is listed, and opens by each of its names', () => {
    expect(GPU_NAMES.map(kindOf)).toEqual(['cuda', 'cuda', 'cuda']);
    expect(listDevices()[0]).toEqual({
      ordinal: 0,
      name: expect.stringMatching(/\w/),
      totalBytes: expect.any(Number),
    });
  });

  (hasGpu ? test.skip : test)('without a GPU, asking for one names the remedy', () => {
    for (const which of GPU_NAMES) {
      expectThrow(() => openDevice(which), { code: 'ERR_NO_DEVICE', says: [/'cpu'|'auto'/] });
    }
  });

  test('a GPU that is not there never yields the CPU', () => {
    expectThrow(() => openDevice(listDevices().length), { code: 'ERR_NO_DEVICE' });
    expectThrow(() => openDevice('cuda:99'), { code: 'ERR_NO_DEVICE' });
  });

  test.each(['gpu', 'cuda:x', 'cuda:-1', '', -1, 0.5, {}])('%p is no device name', (which) => {
    expectThrow(() => openDevice(which), { code: INVALID });
  });

  test.each([
    ['stagingBytes', 1000],
    ['threads', 1.5],
    ['maxQueueDepth', -1],
  ])('%s: %p is refused', (field, value) => {
    expectThrow(() => openDevice('cpu', { [field]: value }), { code: INVALID, field });
  });
});

describeOnDevices('a device', (on) => {
  test('describes itself', () => {
    const { free, total } = on.device.memoryInfo();
    expect(on.device.kind).toBe(on.name === 'cuda' ? 'cuda' : 'cpu');
    expect(on.device.name).toMatch(/\w/);
    expect(free).toBeGreaterThan(0);
    expect(free).toBeLessThanOrEqual(total);
  });

  test('counts its live bytes and queued copies', async () => {
    const before = on.device.stats().liveBytes;
    const volume = on.volume([2 ** 20], 'uint8');
    expect(on.device.stats().liveBytes).toBe(before + 2 ** 20);
    await expectHeldBy(on.device.stream, () => {
      const pending = [volume.write(noise(2 ** 20)), volume.read()];
      expect(on.device.stats().queueDepth).toBe(2);
      return pending;
    });
    expect(on.device.stats().queueDepth).toBe(0);
  });

  test('takes its resources with it when disposed of', async () => {
    const device = on.open();
    const volume = device.allocVolume({ shape: [4], dtype: 'uint8' });
    const stream = device.createStream();
    device[Symbol.dispose]();
    device.dispose();
    await expectRejection(volume.read(), { code: DISPOSED });
    expectThrow(() => stream.record(), { code: DISPOSED });
    expectThrow(() => device.alloc(4), { code: DISPOSED });
  });
});
