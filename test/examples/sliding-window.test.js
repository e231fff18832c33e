const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { explain, view } = require('cuda-memcpy3d');
const { slide } = require('../../out/examples/sliding-window');
const { describeDevices } = require('../support/devices');
const { niftiFile } = require('./files');
const { runExample, runNode, scratchFolder } = require('./support');

const scratch = scratchFolder();
const SHAPE = [5, 9, 7];
const voxel = (i) => ((i * 7919) % 1009) - 300;
const cells = ([depth, height, width]) =>
  Array.from({ length: depth * height * width }, (_, i) => [
    Math.floor(i / width / height),
    Math.floor(i / width) % height,
    i % width,
  ]);

/** The voxel at any index near the volume, which is mirrored at its edges. */
function reflected(index) {
  const [z, y, x] = index.map((i, axis) => Math.min(Math.abs(i), 2 * (SHAPE[axis] - 1) - i));
  return voxel((z * SHAPE[1] + y) * SHAPE[2] + x);
}

describeDevices('the sliding window', ({ name, open }) => {
  const tiling = { patch: 6, margin: 1, batch: 5 };
  let device;
  let volume;
  beforeAll(async () => {
    device = open();
    volume = device.allocVolume({ shape: SHAPE, dtype: 'int16' });
    await volume.write(Int16Array.from({ length: volume.size }, (_, i) => voxel(i)));
  });
  afterAll(() => device.dispose());

  test('shows a model each voxel with its neighbours, and joins the answers', async () => {
    // Two classes: the neighbour before on every axis, and the one after.
    async function model(input, dims) {
      // By now the next batch has been gathered, and must not have touched this one.
      await device.synchronize();
      const data = new Float32Array(2 * input.length);
      for (let i = 0; i < data.length; i++) {
        const [slot, kind] = [Math.floor(i / 432), Math.floor(i / 216) % 2];
        data[i] = input[slot * 216 + (i % 216) + (kind ? 43 : -43)];
      }
      return view({ data, dims: dims.with(1, 2) });
    }
    const progress = [];
    const normalise = { scale: 0.25, offset: 3 };
    const onProgress = (done, total) => progress.push(`${done}/${total}`);
    const result = await slide(device, volume, normalise, model, tiling, onProgress);

    const shifted = (by) => cells(SHAPE).map((at) => reflected(at.map((i) => i + by)) / 4 + 3);
    expect(result.shape).toEqual([2, ...SHAPE]);
    expect([...(await result.read()).data]).toEqual([...shifted(-1), ...shifted(1)]);
    expect(progress).toEqual(['1/3', '2/3', '3/3']);
  });

  // The CPU device has one route for every kind of host memory.
  (name === 'cpu' ? test.skip : test)('hands the model pinned memory', async () => {
    const target = device.allocVolume({ shape: [5 * 216], dtype: 'float32' });
    const routeOf = (data) => explain(target, { data, shape: target.shape }).route;
    const routes = [];
    const model = async (data, dims) => {
      routes.push([routeOf(data), routeOf(data.slice())]);
      return view({ data, dims });
    };
    await slide(device, volume, {}, model, tiling, () => {});
    expect(routes).toEqual(Array(3).fill(['direct', 'staged']));
  });

  test('refuses a model that changes the size of a patch', async () => {
    const model = async () => view({ data: new Float32Array(10), dims: [5, 2] });
    await expect(slide(device, volume, {}, model, tiling, () => {})).rejects.toThrow(
      'turns [5,1,6,6,6] into [5,2]',
    );
  });
});

test('a patch that is all margin is refused', async () => {
  await expect(runExample('sliding-window', '--patch=16', '--margin=8')).rejects.toMatchObject({
    code: 1,
    stderr: '--patch must be a whole number, at least 17\n',
  });
});

function hasRuntime() {
  try {
    return !!require.resolve('onnxruntime-node', { paths: [join(__dirname, '../../out')] });
  } catch {
    return false;
  }
}

(hasRuntime() ? test.skip : test)('without onnxruntime-node, says how to install it', async () => {
  await expect(runExample('sliding-window')).rejects.toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/npm install .* onnxruntime-node\n$/),
  });
});

// The runtime is not built for a preloaded sanitizer.
const describeWithRuntime = hasRuntime() && !process.env.LD_PRELOAD ? describe : describe.skip;

describeWithRuntime('with onnxruntime-node installed', () => {
  const infer = (...options) =>
    runExample('sliding-window', scratch('scan.nii'), `--out=${scratch('result.npy')}`, ...options);

  beforeAll(async () => {
    const dims = [...SHAPE].reverse();
    writeFileSync(scratch('scan.nii'), niftiFile({ dims, voxel, scaling: [-2, 100] }));
    const save = `require('./out/examples/support/mean-filter').meanFilter()
      .then((model) => require('node:fs').writeFileSync(process.argv[1], model))`;
    await runNode('--eval', save, scratch('mean.onnx'));
  });

  test.each([
    ['the default model', () => []],
    ['a model from a file', () => [`--model=${scratch('mean.onnx')}`]],
  ])('%s gives the mean of the normalised neighbours', async (_, model) => {
    const options = ['--patch=6', '--margin=1', '--batch=5', '--level=0', '--width=800'];
    const { stdout, stderr } = await infer(...options, ...model());
    expect(stdout).toContain('float32 [1, 5, 9, 7]');
    expect(stderr).toContain('3/3 batches');

    const normalised = (at) => Math.min(Math.max((100 - 2 * reflected(at) + 400) / 800, 0), 1);
    const mean = (at) =>
      cells([3, 3, 3])
        .map((by) => normalised(at.map((i, axis) => i + by[axis] - 1)))
        .reduce((a, b) => a + b) / 27;
    const bytes = new Uint8Array(readFileSync(scratch('result.npy')).subarray(-4 * 315));
    const expected = cells(SHAPE).map((at) => expect.closeTo(mean(at), 5));
    expect([...new Float32Array(bytes.buffer)]).toEqual(expected);
  });

  test('a file that is no model gets a message and status 1', async () => {
    await expect(infer(`--model=${__filename}`)).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining(__filename),
    });
  });
});
