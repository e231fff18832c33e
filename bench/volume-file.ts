// A float32 volume in a safetensors file, which every file peer can read. Its planes are those of
// the random sources, and each round of them starts one further on, so that no two rounds are alike.
import { copy, openSafetensors, type View } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { type Box, type Cell, dtypeOf, makeCell, product, type Triple, UPLOAD } from './cell';
import { PAGE, writeParts } from './disk';
import { type Work, writesTo } from './work';

/** With its length. As in real files, the data does not start on a page. */
const HEADER_BYTES = 128;
const ENDING = 8;

export class VolumeFile {
  readonly dims: Triple;

  constructor(
    private readonly bench: Bench,
    readonly path: string,
    depth: number,
  ) {
    this.dims = [depth, bench.edge, bench.edge];
  }

  write({ flushed }: { flushed: boolean }) {
    const volume = { dtype: 'F32', shape: this.dims, data_offsets: [0, 4 * product(this.dims)] };
    const header = Buffer.alloc(HEADER_BYTES, ' ');
    header.writeBigUInt64LE(BigInt(HEADER_BYTES - 8));
    header.write(JSON.stringify({ volume }), 8);
    return writeParts(this.path, [header, ...this.parts()], flushed);
  }

  /** The volume's bytes in order, in few pieces. */
  *parts(): Generator<Buffer> {
    const { edge, buffers } = this.bench;
    for (let z = 0; z < this.dims[0]; ) {
      const first = this.planeAt(z);
      const count = Math.min(edge - first, edge - (z % edge), this.dims[0] - z);
      yield buffers.random.subarray(4 * edge ** 2 * first, 4 * edge ** 2 * (first + count));
      z += count;
    }
  }

  /** A load of one box to the device. */
  cell(name: string, shape: Triple, origin: Triple = [0, 0, 0], changes: Partial<Cell> = {}): Cell {
    const { edge, buffers } = this.bench;
    const box: Box = { name, dtype: 'float32', shape, dims: this.dims, origin };
    const lastRow = this.planeAt(origin[0] + shape[0] - 1) * edge + origin[1] + shape[1] - 1;
    const end = lastRow * edge + origin[2] + shape[2];
    const ending = [...new Float32Array(buffers.random.buffer, 4 * (end - ENDING), ENDING)];
    const file = { path: this.path, byteOffset: HEADER_BYTES, ending, ...changes.file };
    return makeCell(box, UPLOAD, {
      name,
      peers: ['safetensors', 'numpy'],
      budgetMs: 100,
      ...changes,
      file,
    });
  }

  /** Opens the file in each call, as the peers do. */
  work(cell: Cell): Work {
    const { buffers, edge } = this.bench;
    const { shape, src, convert } = cell;
    const dst: View & { dispose(): void } = buffers.device.allocVolume({
      shape,
      dtype: dtypeOf(cell, 'dst'),
    });
    const awaited = async () => {
      const file = await openSafetensors(this.path);
      const box = file.get('volume').box(src.origin, shape);
      await copy(dst, convert ? box.convert(convert.dtype) : box).finally(() => file.dispose());
    };
    const check = (maxRuns: number) => {
      for (let z = 0; z < shape[0]; z++) {
        const origin: Triple = [this.planeAt(src.origin[0] + z), src.origin[1], src.origin[2]];
        const plane: Cell = {
          ...cell,
          shape: [1, shape[1], shape[2]],
          src: { ...src, dims: [edge, edge, edge], origin },
        };
        // The reference for converted elements is slower than a comparison of rows.
        const runs = Math.ceil(maxRuns / shape[0] / (convert ? 8 : 1));
        writesTo(buffers, plane, dst.slice([z, z + 1])).check(runs);
      }
    };
    return { calls: { awaited }, clear: () => dst.fill(0), check, dispose: () => dst.dispose() };
  }

  /** The size of the pages that hold some of the cell's box. */
  bytesTouchedBy({ shape, src: { origin } }: Cell): number {
    const [, height, width] = this.dims;
    const pages = new Set<number>();
    for (let z = origin[0]; z < origin[0] + shape[0]; z++) {
      for (let y = origin[1]; y < origin[1] + shape[1]; y++) {
        const start = HEADER_BYTES + 4 * ((z * height + y) * width + origin[2]);
        for (let page = Math.floor(start / PAGE); page * PAGE < start + 4 * shape[2]; page++)
          pages.add(page);
      }
    }
    return pages.size * PAGE;
  }

  private planeAt(z: number): number {
    const { edge } = this.bench;
    return (z + Math.floor(z / edge)) % edge;
  }
}
