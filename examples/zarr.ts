// Assembles a Zarr array in a device volume, holding two batches of chunks on the host at most.
//   node out/examples/zarr.js path/to/array.zarr [--batch-mib 32] [--device auto]
import { parseArgs } from 'node:util';
import { SingleBar } from 'cli-progress';
import {
  copyBatch,
  copySync,
  type DeviceName,
  type DType,
  type HostArray,
  openDevice,
  type View,
  type ViewLike,
  view,
} from 'cuda-memcpy3d';
import { deviceOption, run } from './support/main';

/** A Zarr chunk is a file, and a process may only open so many at once. */
const MAX_CHUNKS_PER_BATCH = 256;

/** What this example uses of a zarrita array. */
interface ChunkedArray {
  chunks: number[];
  getChunk(coordinates: number[]): Promise<unknown>;
}

/** Copies every chunk of `array` into `volume`, calling `onProgress` after each batch. */
export async function assemble(
  array: ChunkedArray,
  volume: View,
  batchBytes: number,
  onProgress: (done: number, total: number) => void,
): Promise<void> {
  const grid = volume.shape.map((length, axis) => Math.ceil(length / array.chunks[axis]));
  const product = (numbers: number[]) => numbers.reduce((a, b) => a * b, 1);
  const total = product(grid);
  const chunkBytes = (product(array.chunks) * volume.byteLength) / volume.size;
  const perBatch = Math.min(Math.floor(batchBytes / chunkBytes) || 1, MAX_CHUNKS_PER_BATCH);

  async function readChunk(index: number) {
    const at = grid.map((count, axis) => Math.floor(index / product(grid.slice(axis + 1))) % count);
    const dst = volume.slice(
      ...array.chunks.map((edge, axis): [number, number] => [
        at[axis] * edge,
        Math.min((at[axis] + 1) * edge, volume.shape[axis]),
      ]),
    );
    // A chunk at the array's edge is stored whole; its strides step over the padding.
    const chunk = (await array.getChunk(at)) as ViewLike;
    return { dst, src: view({ ...chunk, shape: dst.shape, dtype: volume.dtype }) };
  }

  function readBatch(first: number) {
    const length = Math.max(0, Math.min(perBatch, total - first));
    return Promise.all(Array.from({ length }, (_, i) => readChunk(first + i)));
  }

  // The next batch is read and decoded while this one is copied.
  let batch = await readBatch(0);
  for (let done = 0; done < total; ) {
    done += batch.length;
    [batch] = await Promise.all([readBatch(done), copyBatch(batch)]);
    onProgress(done, total);
  }
}

/** Holds halves as their bits. zarrita only ever stores a number in one to fill a missing chunk. */
class HalfBits extends Uint16Array {
  override fill(value: number): this {
    const halves = view({ data: this, shape: [this.length], dtype: 'float16' });
    copySync(halves, { data: [value ?? 0], shape: halves.shape, stride: [0] });
    return this;
  }
}

/** A bool is read as a byte, and a float16 as its bits. */
function firstValue({ data: [first], dtype }: HostArray) {
  if (dtype === 'bool') return first !== 0;
  if (dtype !== 'float16') return first;
  const bits = Number(first);
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  const size = exponent < 31 ? finite : fraction === 0 ? Infinity : Number.NaN;
  return bits >> 15 ? -size : size;
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { ...deviceOption, 'batch-mib': { type: 'string', default: '32' } },
    allowPositionals: true,
  });
  if (positionals.length !== 1) throw new Error('give the folder of one Zarr array');
  // zarrita needs a Float16Array, which Node has from 24 on.
  (globalThis as { Float16Array?: unknown }).Float16Array ??= HalfBits;
  const zarr = await import('zarrita');
  const { FileSystemStore } = await import('@zarrita/storage');
  const array = await zarr.open(new FileSystemStore(positionals[0]), { kind: 'array' });

  using device = openDevice(values.device as DeviceName);
  using volume = device.allocVolume({ shape: array.shape, dtype: array.dtype as DType });
  const bar = new SingleBar({ format: '{bar} {value}/{total} chunks', noTTYOutput: true });
  await assemble(array, volume, Number(values['batch-mib']) * 2 ** 20, (done, total) => {
    if (bar.isActive) bar.update(done);
    else bar.start(total, done);
  }).finally(() => bar.stop());

  console.log(`${volume.dtype} [${volume.shape.join(', ')}] is on ${device.name}`);
  if (volume.size === 0) return;
  const centre = await volume.slice(...volume.shape.map((n) => Math.floor(n / 2))).read();
  console.log(`central voxel: ${firstValue(centre)}`);
}

if (require.main === module) run(main);
