import { join } from 'node:path';
import { copySync, type DType, openFile, type View, type ViewLike, view } from 'cuda-memcpy3d';
import { ifMissing, rawLayout } from './zarr-layout';

/** A whole chunk, also at the array's edge. Disposing of it closes its file, if it has one. */
export interface Chunk extends Partial<Disposable> {
  voxels: View;
}

export interface ChunkedArray {
  shape: number[];
  chunks: number[];
  dtype: DType;
  openChunk(coordinates: number[]): Promise<Chunk>;
}

/** Holds halves as their bits. zarrita only ever stores a number in one to fill a missing chunk. */
class HalfBits extends Uint16Array {
  override fill(value: number): this {
    const halves = view({ data: this, shape: [this.length], dtype: 'float16' });
    copySync(halves, { data: [value ?? 0], shape: halves.shape, stride: [0] });
    return this;
  }
}

/** An uncompressed chunk is a view of its file. zarrita decodes the others, and fills gaps. */
export async function openZarr(folder: string): Promise<ChunkedArray> {
  // zarrita needs a Float16Array, which Node has from 24 on.
  (globalThis as { Float16Array?: unknown }).Float16Array ??= HalfBits;
  const zarr = await import('zarrita');
  const { FileSystemStore } = await import('@zarrita/storage');
  const array = await zarr.open(new FileSystemStore(folder), { kind: 'array' });
  const { shape, chunks } = array;
  const dtype = array.dtype as DType;
  const axes = [...shape.keys()];
  const raw = await rawLayout(folder, axes);

  async function openChunk(at: number[]): Promise<Chunk> {
    const file = raw && (await openFile(join(folder, raw.name(at))).catch(ifMissing));
    if (!file) return { voxels: view({ ...((await array.getChunk(at)) as ViewLike), dtype }) };
    const { byteOrder, order } = raw;
    try {
      const stored = view({ data: file, shape: order.map((i) => chunks[i]), dtype, byteOrder });
      if (stored.byteLength < file.byteLength) throw new Error('the file is too long');
      const voxels = stored.transpose(...axes.map((axis) => order.indexOf(axis)));
      return { voxels, [Symbol.dispose]: () => file.dispose() };
    } catch (cause) {
      file.dispose();
      const wanted = `a chunk of ${dtype} [${chunks.join(', ')}]`;
      throw new Error(`${file.path} has ${file.byteLength} bytes, which is not ${wanted}`, {
        cause,
      });
    }
  }
  return { shape, chunks, dtype, openChunk };
}
