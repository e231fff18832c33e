// Runs a 3D model over a scan, patch by patch, with ONNX Runtime. Install that first:
//   npm install --prefix out --no-save --ignore-scripts onnxruntime-node
//   node out/examples/sliding-window.js [volume.nii[.gz]|volume.npy] [--out result.npy]
//     [--model model.onnx]       float32, from [batch, 1, z, y, x] to [batch, classes, z, y, x];
//                                by default, the mean of each voxel's 3³ neighbourhood
//     [--patch 64] [--batch 4]   the model's input size
//     [--margin 8]               the rim of each patch, which is there for context only
//     [--level 40 --width 400]   the values that become 0 to 1; by default, the scan's range
//     [--device auto]
import { parseArgs } from 'node:util';
import {
  type ConvertOptions,
  copyBatch,
  type Device,
  type DeviceName,
  openDevice,
  saveNpy,
  type View,
  type Volume,
  view,
} from 'cuda-memcpy3d';
import { loadScan } from './support/load';
import { deviceOption, printable, run, wholeNumber } from './support/main';
import { meanFilter } from './support/mean-filter';
import { loadModel, type Model } from './support/model';
import { type OnProgress, withProgress } from './support/progress';
import { chooseWindow, defaultWindow, windowing, windowOptions } from './support/window';

interface Tiling {
  patch: number;
  margin: number;
  batch: number;
}

const cube = (edge: number) => [edge, edge, edge];

/** The corners of cubes that cover a shape, in batches. */
function batchesOf(shape: readonly number[], edge: number, batch: number): number[][][] {
  const steps = (count: number, step: number) =>
    Array.from({ length: Math.ceil(count / step) }, (_, i) => i * step);
  const [zs, ys, xs] = shape.map((length) => steps(length, edge));
  const corners = zs.flatMap((z) => ys.flatMap((y) => xs.map((x) => [z, y, x])));
  return steps(corners.length, batch).map((first) => corners.slice(first, first + batch));
}

/** The model's output for every voxel, as [classes, z, y, x] on the device. */
export async function slide(
  device: Device,
  volume: View,
  normalise: ConvertOptions,
  model: Model,
  { patch, margin, batch }: Tiling,
  onProgress: OnProgress,
): Promise<Volume<'float32'>> {
  const core = patch - 2 * margin;
  const batches = batchesOf(volume.shape, core, batch);

  // The model reads one half of the pinned memory while the other is filled.
  const dims = [batch, 1, ...cube(patch)];
  const length = batch * patch ** 3;
  using pinned = await device.allocPinnedAsync(2 * length * Float32Array.BYTES_PER_ELEMENT);
  const floats = new Float32Array(pinned.bytes.buffer, pinned.bytes.byteOffset, 2 * length);
  const inputs = [floats.subarray(0, length), floats.subarray(length)];

  /** Cuts, pads and normalises a batch of patches, in one pass. */
  function gather(index: number) {
    const input = view({ data: inputs[index % 2], dims });
    const items = (batches[index] ?? []).map((corner, slot) => {
      const origin = corner.map((start) => start - margin);
      const padded = volume.box(origin, cube(patch), { pad: 'reflect' });
      return { dst: input.slice(slot, 0), src: padded.convert('float32', normalise) };
    });
    return copyBatch(items);
  }

  /** Puts the core of each patch in its place. */
  function scatter(index: number, output: View, result: View) {
    const classes = result.shape[0];
    const items = batches[index].map((corner, slot) => {
      const size = corner.map((start, axis) => Math.min(core, volume.shape[axis] - start));
      return {
        dst: result.box([0, ...corner], [classes, ...size]),
        src: output.slice(slot).box([0, ...cube(margin)], [classes, ...size]),
      };
    });
    return copyBatch(items);
  }

  let result: Volume<'float32'> | undefined;
  await gather(0);
  for (const index of batches.keys()) {
    // A last batch that is not full keeps its size, which some models fix.
    const [, output] = await Promise.all([gather(index + 1), model(inputs[index % 2], dims)]);
    const [count, classes, ...size] = output.shape;
    if (`${[count, ...size]}` !== `${[batch, ...cube(patch)]}`)
      throw new Error(`the model turns [${dims}] into [${output.shape}]; it must keep the size`);
    result ??= device.allocVolume({ shape: [classes, ...volume.shape], dtype: 'float32' });
    await scatter(index, output, result);
    onProgress(index + 1, batches.length);
  }
  return result as Volume<'float32'>;
}

async function main() {
  const { values, positionals } = parseArgs({
    options: {
      ...deviceOption,
      ...windowOptions,
      model: { type: 'string' },
      patch: { type: 'string', default: '64' },
      margin: { type: 'string', default: '8' },
      batch: { type: 'string', default: '4' },
      out: { type: 'string', default: 'result.npy' },
    },
    allowPositionals: true,
  });
  const margin = wholeNumber('margin', values.margin, 0);
  const patch = wholeNumber('patch', values.patch, 2 * margin + 1);
  const batch = wholeNumber('batch', values.batch, 1);
  const model = await loadModel(values.model ?? (await meanFilter()));

  using device = openDevice(values.device as DeviceName);
  const scan = await loadScan(device, positionals[0]);
  if (scan.volume.shape.length > 3) throw new Error('the scan must have one channel, not RGB');
  const normalise = windowing(scan, chooseWindow(await defaultWindow(scan), values), 1);

  const tiling = { patch, margin, batch };
  const result = await withProgress('batches', (show) =>
    slide(device, scan.volume, normalise, model, tiling, show),
  );
  await saveNpy(values.out, result);
  console.log(`wrote ${printable(values.out)}, float32 [${result.shape.join(', ')}]`);
}

if (require.main === module) run(main);
