const { openDevice, view } = require('cuda-memcpy3d');
const { hasGpu } = require('../support/devices');
const { codeOf } = require('./support/checks');

(hasGpu ? describe : describe.skip)('cudaArrayInterface [cuda]', () => {
  let gpu;
  let memory;
  const over = (dtype) => view({ data: memory, shape: [4, 5, 6], dtype });

  beforeAll(() => {
    gpu = openDevice();
    memory = gpu.alloc(4 * 5 * 6 * 8);
  });
  afterAll(() => gpu.dispose());

  test('gives the first element and the strides in bytes', () => {
    const box = over('int16').slice([1, 3], 2, [1, 6, 2]).flip(0);
    expect(box.cudaArrayInterface).toMatchObject({
      version: 3,
      shape: [2, 3],
      strides: [-60, 4],
      typestr: '<i2',
      data: [memory.pointer + BigInt(2 * (2 * 30 + 2 * 6 + 1)), false],
    });
  });

  test.each([
    ['uint8', /^[|<]u1$/],
    ['int64', /^<i8$/],
    ['float16', /^<f2$/],
    ['float32', /^<f4$/],
  ])('names %s as NumPy does', (dtype, typestr) => {
    expect(over(dtype).cudaArrayInterface.typestr).toMatch(typestr);
  });

  test('is unsupported for memory that a kernel cannot address', () => {
    const pageable = view({ data: new Uint8Array(4), shape: [4] });
    const array = gpu.createArray({
      Width: 4,
      Height: 4,
      Depth: 4,
      Format: 'FLOAT',
      NumChannels: 1,
    });
    expect(codeOf(() => pageable.cudaArrayInterface)).toBe('ERR_UNSUPPORTED');
    expect(codeOf(() => array.view().cudaArrayInterface)).toBe('ERR_UNSUPPORTED');
  });

  test('gives out no pointer to disposed memory', () => {
    const volume = gpu.allocVolume({ shape: [4], dtype: 'uint8' });
    volume.dispose();
    expect(codeOf(() => volume.cudaArrayInterface)).toBe('ERR_DISPOSED');
  });
});
