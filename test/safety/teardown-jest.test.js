// What a user's own jest suite does to the library.
const { describeDevices } = require('../support/devices');
const { expectBytes, MiB, noise } = require('./support/bytes');

const bytes = noise(4 * MiB);

async function expectRoundTrip(device, options) {
  const volume = device.allocVolume({ shape: [bytes.length], dtype: 'uint8' });
  const [, { data }] = await Promise.all([volume.write(bytes, options), volume.read(options)]);
  await device.stream.record().synchronize();
  expectBytes(data, bytes);
}

describeDevices('under jest', ({ name }) => {
  const devices = [];

  function openFromFreshModule() {
    jest.resetModules();
    devices.push(require('../support/devices').openers[name]({ stagingBytes: MiB }));
    return devices.at(-1);
  }

  afterEach(() => {
    jest.useRealTimers();
    for (const device of devices.splice(0)) device.dispose();
  });

  test('loading the module again leaves running copies and earlier devices alone', async () => {
    const first = openFromFreshModule();
    const running = expectRoundTrip(first);
    await Promise.all([running, expectRoundTrip(openFromFreshModule())]);
    await expectRoundTrip(first);
  });

  test('fake timers installed after loading do not stall a copy', async () => {
    const device = openFromFreshModule();
    jest.useFakeTimers();
    await expectRoundTrip(device);
  });

  test('fake timers installed before loading do not stall a copy', async () => {
    jest.useFakeTimers();
    await expectRoundTrip(openFromFreshModule(), { signal: new AbortController().signal });
  });
});
