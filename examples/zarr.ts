// Assembles a Zarr array in a device volume, with two batches of chunks open at most.
// Uncompressed chunks go straight from their files to the device.
//   node out/examples/zarr.js path/to/array.zarr [--batch-mib 32] [--device auto]
import { parseArgs } from 'node:util';
import { copyBatch, type DeviceName, openDevice, type View } from 'cuda-memcpy3d';
import { deviceOption, run } from './support/main';
import { type OnProgress, withProgress } from './support/progress';
import { type ChunkedArray, openZarr } from './support/zarr-chunks';

/** A Zarr chunk is a file, and a process may only open so many at once. */
const MAX_CHUNKS_PER_BATCH = 64;

const product = (numbers: number[]) => numbers.reduce((a, b) => a * b, 1);

/** Copies every chunk of `array` into `volume`, calling `onProgress` after each batch. */
export async function assemble(
  array: ChunkedArray,
  volume: View,
  batchBytes: number,
  onProgress: OnProgress,
): Promise<void> {
  const { shape, chunks } = array;
  const grid = shape.map((length, axis) => Math.ceil(length / chunks[axis]));
  const total = product(grid);
  const chunkBytes = (product(chunks) * volume.byteLength) / volume.size;
  const perBatch = Math.min(Math.floor(batchBytes / chunkBytes) || 1, MAX_CHUNKS_PER_BATCH);

  async function openChunk(index: number) {
    const at = grid.map((count, axis) => Math.floor(index / product(grid.slice(axis + 1))) % count);
    const origin = at.map((i, axis) => i * chunks[axis]);
    // A chunk at the array's edge is stored whole.
    const size = origin.map((start, axis) => Math.min(chunks[axis], shape[axis] - start));
    const chunk = await array.openChunk(at);
    const src = chunk.voxels.slice(...size.map((length) => [0, length] as const));
    return { chunk, item: { dst: volume.box(origin, size), src } };
  }

  function openBatch(first: number) {
    const length = Math.max(0, Math.min(perBatch, total - first));
    return Promise.all(Array.from({ length }, (_, i) => openChunk(first + i)));
  }

  // The next batch is opened, or read and decoded, while this one is copied.
  let batch = await openBatch(0);
  for (let done = 0; done < total; ) {
    const copied = copyBatch(batch.map(({ item }) => item));
    // The files stay open until the copy has ended.
    for (const { chunk } of batch) chunk[Symbol.dispose]?.();
    done += batch.length;
    [batch] = await Promise.all([openBatch(done), copied]);
    onProgress(done, total);
  }
}

async function centralValue(volume: View) {
  const centre = volume.slice(...volume.shape.map((n) => Math.floor(n / 2)));
  // JavaScript would see a half's bits.
  const { data } = await (volume.dtype === 'float16' ? centre.convert('float32') : centre).read();
  return volume.dtype === 'bool' ? data[0] !== 0 : data[0];
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { ...deviceOption, 'batch-mib': { type: 'string', default: '32' } },
    allowPositionals: true,
  });
  if (positionals.length !== 1) throw new Error('give the folder of one Zarr array');
  const batchBytes = Number(values['batch-mib']) * 2 ** 20;
  if (!(batchBytes > 0)) throw new Error('--batch-mib must be a positive number');
  const array = await openZarr(positionals[0]);

  using device = openDevice(values.device as DeviceName);
  using volume = device.allocVolume({ shape: array.shape, dtype: array.dtype });
  await withProgress('chunks', (show) => assemble(array, volume, batchBytes, show));
  console.log(`${volume.dtype} [${volume.shape.join(', ')}] is on ${device.name}`);
  if (volume.size > 0) console.log(`central voxel: ${await centralValue(volume)}`);
}

if (require.main === module) run(main);
