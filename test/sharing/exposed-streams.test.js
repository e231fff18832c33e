const { copy, view } = require('cuda-memcpy3d');
const { describeDevices } = require('../support/devices');
const { codeOf, firstWrong, ramp } = require('./support/checks');

// Larger than the staging memory, so that its slots are reused within one copy.
const COUNT = 2 ** 20;
const STAGING_BYTES = 2 ** 20;

describeDevices('exposed streams', ({ name, open }) => {
  let device;
  let volume;

  beforeAll(() => {
    device = open({ stagingBytes: STAGING_BYTES });
    volume = device.allocVolume({ shape: [COUNT], dtype: 'int32' });
  });
  afterAll(() => device.dispose());

  test('a handle is a bigint that names one stream', () => {
    const [first, second] = [device.createStream(), device.createStream()];
    expect(typeof first.handle).toBe('bigint');
    expect(first.handle).not.toBe(second.handle);
    expect(device.wrapStream(first.handle).handle).toBe(first.handle);
  });

  test('copies through a stream and its wrapper keep the order of the calls', async () => {
    const own = device.createStream();
    const streams = [own, device.wrapStream(own.handle)];
    const rounds = [0, 1, 2, 3].map((round) => [
      volume.write(ramp(COUNT, round), { stream: streams[round % 2] }),
      volume.read({ stream: streams[(round + 1) % 2] }),
    ]);
    const results = await Promise.all(rounds.map((round) => Promise.all(round)));
    expect(results.map(([, { data }], round) => firstWrong(data, round))).toEqual([-1, -1, -1, -1]);
  });

  test('an ordinary array has been read by the time the call returns', async () => {
    const stream = device.wrapStream(device.createStream().handle);
    const source = ramp(COUNT, 7);
    const upload = volume.write(source, { stream });
    source.fill(0);
    await upload;
    expect(firstWrong((await volume.read()).data, 7)).toBe(-1);
  });

  test('copies queued before the handle was read still come first', async () => {
    const stream = device.createStream();
    const upload = volume.write(ramp(COUNT, 11), { stream });
    const out = new Int32Array(COUNT);
    const download = copy(view({ data: out, shape: [COUNT] }), volume, {
      stream: device.wrapStream(stream.handle),
    });
    await Promise.all([upload, download]);
    expect(firstWrong(out, 11)).toBe(-1);
  });

  test('disposing of a wrapper leaves the stream to its owner', async () => {
    const stream = device.createStream();
    const wrapper = device.wrapStream(stream.handle);
    wrapper.dispose();
    await expect(volume.fill(1, { stream: wrapper })).rejects.toMatchObject({
      code: 'ERR_DISPOSED',
    });
    await volume.write(ramp(COUNT, 13), { stream });
    expect(firstWrong((await volume.read()).data, 13)).toBe(-1);
  });

  test.each([7, '7', null, undefined, -1n, 2n ** 64n])('refuses the handle %p', (handle) => {
    expect(codeOf(() => device.wrapStream(handle))).toBe('ERR_INVALID_ARGUMENT');
  });

  test('a disposed stream has no handle', () => {
    const stream = device.createStream();
    stream.dispose();
    expect(codeOf(() => stream.handle)).toBe('ERR_DISPOSED');
  });

  test.each([4096n, 12345n, 2n ** 64n - 8n])('refuses %s, which is no stream', (handle) => {
    const code = name === 'cuda' ? 'ERR_INVALID_ARGUMENT' : 'ERR_UNSUPPORTED';
    expect(codeOf(() => device.wrapStream(handle))).toBe(code);
  });
});
