const { copy } = require('cuda-memcpy3d');
const { describeDevices } = require('../support/devices');
const { codeOf, int32View, ramp, readInt32 } = require('./support/checks');

describeDevices('wrap', ({ name, open }) => {
  // The CPU device has no driver to ask about a pointer that is not its own.
  const unknownPointer = name === 'cuda' ? 'ERR_INVALID_ARGUMENT' : 'ERR_UNSUPPORTED';
  let device;
  let memory;

  beforeAll(() => {
    device = open();
  });
  beforeEach(async () => {
    memory = device.alloc(32);
    await int32View(memory).write(ramp(8));
  });
  afterAll(() => device.dispose());

  test('reads and writes the bytes at a pointer inside an allocation', async () => {
    const middle = device.wrap(memory.pointer + 8n, 12);
    expect([middle.pointer, middle.byteLength]).toEqual([memory.pointer + 8n, 12]);
    expect(await readInt32(middle)).toEqual([2, 3, 4]);
    await int32View(middle).fill(-1);
    expect(await readInt32(memory)).toEqual([0, 1, -1, -1, -1, 5, 6, 7]);
  });

  test('keeps copies inside the wrapped range', () => {
    const copyOneTooMany = () =>
      device.memcpy3D({
        srcHost: new Uint8Array(13),
        dstDevice: device.wrap(memory.pointer, 12),
        WidthInBytes: 13,
        Height: 1,
        Depth: 1,
      });
    expect(codeOf(copyOneTooMany)).toBe('ERR_OUT_OF_BOUNDS');
  });

  test('notices that two wrappers overlap', async () => {
    const [low, high] = [0n, 4n].map((shift) => int32View(device.wrap(memory.pointer + shift, 28)));
    await copy(high, low);
    expect(await readInt32(memory)).toEqual([0, 0, 1, 2, 3, 4, 5, 6]);
  });

  test('disposing of a wrapper leaves the memory to its owner', async () => {
    const wrapper = device.wrap(memory.pointer, 32, { owner: memory });
    const wrapped = int32View(wrapper);
    wrapper.dispose();
    await expect(wrapped.read()).rejects.toMatchObject({ code: 'ERR_DISPOSED' });
    expect(await readInt32(memory)).toEqual([...ramp(8)]);
  });

  test.each([
    [0n, 33],
    [31n, 2],
    [0n, 2 ** 40],
    [0n, Number.MAX_SAFE_INTEGER],
  ])('refuses offset %s with %d bytes, past the end', (shift, byteLength) => {
    expect(codeOf(() => device.wrap(memory.pointer + shift, byteLength))).toBe('ERR_OUT_OF_BOUNDS');
  });

  test.each([4096, '4096', null, undefined, -1n, 2n ** 64n])(
    'refuses the pointer %p',
    (pointer) => {
      expect(codeOf(() => device.wrap(pointer, 4))).toBe('ERR_INVALID_ARGUMENT');
    },
  );

  test('does not cut a pointer down to 64 bits', () => {
    expect(codeOf(() => device.wrap(memory.pointer + 2n ** 64n, 4))).toBe('ERR_INVALID_ARGUMENT');
  });

  test.each([-1, 1.5, Number.NaN, '4', undefined])('refuses the length %p', (byteLength) => {
    expect(codeOf(() => device.wrap(memory.pointer, byteLength))).toBe('ERR_INVALID_ARGUMENT');
  });

  test.each([4096n, 2n ** 64n - 1n])('refuses %s, which is in no allocation', (pointer) => {
    expect(codeOf(() => device.wrap(pointer, 4))).toBe(unknownPointer);
  });

  test('refuses the pointer of disposed memory, although it may not have been freed yet', async () => {
    const { pointer } = memory;
    memory.dispose();
    await device.synchronize();
    expect([unknownPointer, 'ERR_DISPOSED']).toContain(codeOf(() => device.wrap(pointer, 32)));
  });
});
