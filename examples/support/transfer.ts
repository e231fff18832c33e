// Two ways from a file to the device, which show their progress if they are long.
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import type { View } from 'cuda-memcpy3d';
import { withProgress } from './progress';

const MiB = 2 ** 20;
const LONG_BYTES = 64 * MiB;

export const tooShort = (promised: number, found: number): Error =>
  new Error(`its header promises ${promised} bytes, but it has ${found}`);

/** One `write` would do, but it could show no progress. Each slab is one run of the source. */
export function copyInSlabs(destination: View, source: View): Promise<void> {
  const { shape, stride, byteLength } = source;
  if (byteLength <= LONG_BYTES) return destination.write(source);
  const steps = stride.map((step, axis) => (shape[axis] > 1 ? step : 0));
  const slowest = steps.indexOf(Math.max(...steps));
  const planes = shape[slowest];
  const perSlab = Math.ceil((planes * LONG_BYTES) / byteLength);
  return withProgress('planes', async (show) => {
    for (let first = 0; first < planes; first += perSlab) {
      const end = Math.min(first + perSlab, planes);
      const slab = [...Array(slowest).fill(null), [first, end]];
      await destination.slice(...slab).write(source.slice(...slab));
      show(end, planes);
    }
  });
}

/** Keeps the destination's bytes, from `byteOffset` on, but reads to the checksum at the end. */
export function unzip(destination: View, zipped: View, byteOffset: number): Promise<void> {
  const end = byteOffset + destination.byteLength;
  const gunzip = createGunzip({ chunkSize: MiB });
  return withProgress('compressed bytes', (show) => {
    async function* voxels(chunks: AsyncIterable<Buffer>) {
      let at = 0;
      for await (const chunk of chunks) {
        yield chunk.subarray(Math.max(0, byteOffset - at), Math.max(0, end - at));
        at += chunk.length;
        if (Math.max(at, end) > LONG_BYTES) show(gunzip.bytesWritten, zipped.size);
      }
      if (at < end) throw tooShort(end, at);
    }
    return pipeline(zipped.createReadStream(), gunzip, voxels, destination.createWriteStream());
  });
}
