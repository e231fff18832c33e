// What batches compile to. Other files check the bytes; a worse plan would pass those.
const { view } = require('cuda-memcpy3d');
const { listCommands, resetTuning, tune } = require('../../dist/testing');
const { combinations } = require('../support/cases');
const { SMALL_STAGING, describeOnDevices } = require('../support/harness');
const { range } = require('../support/reference');

const SHAPE = [32, 32, 32];

const brickOf = (volume, corner) => volume.slice(...corner.map((start) => [start, start + 8]));
const bricks = (dst, src, corners) =>
  corners.map((corner) => ({ dst: brickOf(dst, corner), src: brickOf(src, corner) }));
const grid = (starts) => combinations({ z: starts, y: starts, x: starts }).map(Object.values);
const pageable = () => view({ data: new Uint8Array(32 ** 3), shape: SHAPE });

afterEach(resetTuning);

describeOnDevices('commands', (on) => {
  const onGpu = on.name === 'cpu' ? test.skip : test;
  const volumes = (count) => range(0, count).map(() => on.volume(SHAPE, 'uint8'));

  test('an empty batch has none', () => {
    expect(listCommands([])).toEqual([]);
  });

  test('the bricks of a whole volume join into one run of bytes', () => {
    const [dst, src] = volumes(2);
    expect(listCommands(bricks(dst, src, grid([0, 8, 16, 24])))).toEqual([
      expect.stringMatching(/: device\+0 -> device\+0, 32768 B$/),
    ]);
  });

  test('an overlapping copy goes through scratch memory, and a disjoint one does not', () => {
    const [volume] = volumes(1);
    const shifted = (by) => [{ dst: volume.slice([by, by + 8]), src: volume.slice([0, 8]) }];
    const scratch = on.name === 'cpu' ? 'pageable' : 'device';
    expect(listCommands(shifted(1))).toEqual([
      expect.stringContaining(`: device+0 -> ${scratch}+0, 8192 B`),
      expect.stringContaining(`: ${scratch}+0 -> device+1024, 8192 B`),
    ]);
    expect(listCommands(shifted(8))).toEqual([
      expect.stringContaining(': device+0 -> device+8192, 8192 B'),
    ]);
  });

  onGpu('bricks that are not joined share one launch', () => {
    const [dst, src] = volumes(2);
    tune({ joinedCopies: 65 });
    expect(listCommands(bricks(dst, src, grid([0, 8, 16, 24])))).toEqual([
      'kernel: table of 64 blocks, 32768 B',
    ]);
  });

  onGpu('a copy starts a new wave only if it depends on the current one', () => {
    const [a, b, c] = volumes(3);
    const corners = grid([0, 20]);
    const table = (count) => `kernel: table of ${count} blocks, ${count * 512} B`;
    const after = (later) => listCommands([...bricks(b, a, corners), ...later]);
    const two = corners.slice(0, 2);
    expect(after(bricks(c, a, two))).toEqual([table(10)]);
    expect(after(bricks(c, b, grid([10])))).toEqual([table(9)]);
    // Read after write, write after read, and write after write.
    expect(after(bricks(c, b, two))).toEqual([table(8), table(2)]);
    expect(after(bricks(a, c, two))).toEqual([table(8), table(2)]);
    expect(after(bricks(b, c, two))).toEqual([table(8), table(2)]);
  });

  onGpu('the uploads of a wave share one transfer, and so do its downloads', () => {
    const [a, b, c, d] = volumes(4);
    const items = [
      { dst: a, src: pageable() },
      { dst: pageable(), src: b },
      { dst: c, src: pageable() },
      { dst: pageable(), src: d },
    ];
    expect(listCommands(items)).toEqual([
      'staged: pageable+0 -> device+0, 32768 B, and 1 more',
      'staged: device+0 -> pageable+0, 32768 B, and 1 more',
    ]);
  });

  // Two devices on one real GPU share its backend, which then reaches both sides.
  onGpu('a copy between two devices is staged, unless they are the same GPU', () => {
    const other = on.own(on.open(SMALL_STAGING));
    const dst = on.own(other.allocVolume({ shape: SHAPE, dtype: 'uint8' }));
    expect(listCommands([{ dst, src: volumes(1)[0] }])).toEqual([
      `${on.name === 'cuda' ? 'kernel (simple words)' : 'staged'}: device+0 -> device+0, 32768 B`,
    ]);
  });
});
