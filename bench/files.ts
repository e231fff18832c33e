// Targets D1 to D4, on a file twice the size of the volume: 1 GiB as a rule.
import { createReadStream, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { copy, openDevice, openFile, saveNpy, view } from 'cuda-memcpy3d';
import { type Bench, FULL_CHECK } from './bench';
import { denseBox } from './boxes';
import { type Cell, DOWNLOAD, makeCell, type Triple } from './cell';
import { bytesFromDisk, DIRECT_BYTES, evict, readDirectly, writeParts } from './disk';
import { ourMs } from './results';
import { withScratch } from './scratch';
import { VolumeFile } from './volume-file';

const withFile = (bench: Bench, depth: number, use: (file: VolumeFile) => Promise<void>) =>
  withScratch((folder) => use(new VolumeFile(bench, join(folder, 'volume.safetensors'), depth)));

function cellsOf(bench: Bench, file: VolumeFile, changes?: Partial<Cell>) {
  const { large, small, yPlane, slab16 } = bench.boxes;
  const boxes = [large, small, yPlane, slab16].map(({ name, shape, origin }) =>
    file.cell(name, shape, origin, changes),
  );
  return { whole: file.cell('whole file', file.dims, undefined, changes), box: boxes[0], boxes };
}

/** From the page cache. */
export const load = (bench: Bench) =>
  withFile(bench, 2 * bench.edge, async (file) => {
    // Flushed, or the kernel would be writing it back while the clock runs.
    await file.write({ flushed: true });
    const { whole, box } = cellsOf(bench, file);
    const halves = file.cell('whole file float32→float16', file.dims, undefined, {
      convert: { dtype: 'float16' },
    });
    for (const cell of [whole, halves, box])
      await bench.measure(cell, { work: () => file.work(cell), withFloor: true });
  });

/** From the disk: the bytes that boxes read, and then the times. */
export const disk = (bench: Bench) =>
  withFile(bench, 2 * bench.edge, async (file) => {
    const { path } = file;
    await file.write({ flushed: true });
    const { whole, box, boxes } = cellsOf(bench, file, { file: { path, cold: true } });
    for (const cell of boxes) {
      const work = file.work(cell);
      evict(path);
      const before = bytesFromDisk();
      await work.calls.awaited();
      const [read, touched] = [bytesFromDisk() - before, file.bytesTouchedBy(cell)];
      work.check(FULL_CHECK);
      work.dispose?.();
      if (!(read >= touched / 2)) throw new Error(`${path} stayed in memory: set TMPDIR to a disk`);
      bench.note('disk bytes', cell.name, read / touched, '× the pages touched', {
        MB: read / 1e6,
      });
    }

    // A GPU's pinned memory cannot always be read into directly.
    const cpu = openDevice('cpu');
    const memory = cpu.allocPinned(DIRECT_BYTES);
    for (const cell of [whole, box]) {
      const bytes = file.bytesTouchedBy(cell);
      await bench.measure(cell, {
        work: () => file.work(cell),
        floor: () => readDirectly(path, bytes, memory),
        before: () => evict(path),
      });
    }
    cpu.dispose();
  });

/** Throws unless the file ends with `parts`. */
async function checkFile(path: string, parts: Buffer[]) {
  let start = statSync(path).size - parts.reduce((sum, { length }) => sum + length, 0);
  for (const part of parts) {
    let at = 0;
    for await (const chunk of createReadStream(path, {
      start,
      end: start + part.length - 1,
      highWaterMark: 2 ** 22,
    })) {
      if (!part.subarray(at, at + chunk.length).equals(chunk)) throw new Error('wrong bytes');
      at += chunk.length;
    }
    start += part.length;
  }
}

/** `saveNpy` flushes its file and the peers do not, so each row has a floor that does as it does. */
export const save = (bench: Bench) =>
  withScratch(async (folder) => {
    const path = join(folder, 'volume.npy');
    const contents = new VolumeFile(bench, path, 2 * bench.edge);
    const [shape, parts] = [contents.dims, [...contents.parts()]];
    const volume = bench.buffers.device.allocVolume({ shape, dtype: 'float32' });
    const bytes = volume.reinterpret('uint8').reshape([-1]);
    let at = 0;
    for (const part of parts) {
      await bytes.slice([at, at + part.length]).write(part);
      at += part.length;
    }

    const copyToFile = async () => {
      const data = await openFile(path, { mode: 'wx', byteLength: volume.byteLength });
      await copy(view({ data, shape, dtype: 'float32' }), volume).finally(() => data.dispose());
    };
    const measure = (
      name: string,
      peers: Cell['peers'],
      awaited: () => unknown,
      flushed: boolean,
    ) =>
      bench.measure(
        makeCell(denseBox(name, 'float32', shape), DOWNLOAD, {
          name,
          peers,
          budgetMs: 100,
          file: { path },
        }),
        {
          work: () => ({ calls: { awaited }, check: () => checkFile(path, parts) }),
          floor: () => writeParts(path, parts, flushed),
          before: () => rmSync(path, { force: true }),
        },
      );
    await measure('a copy to a new file', ['safetensors', 'numpy'], copyToFile, false);
    await measure('saveNpy, flushed', [], () => saveNpy(path, volume), true);
    volume.dispose();
  });

/** How far the process grows while `call` runs, in MiB. */
async function growthDuring(call: () => unknown): Promise<number> {
  const { rss } = process.memoryUsage;
  const sizes = [rss()];
  const timer = setInterval(() => sizes.push(rss()), 1);
  await Promise.resolve(call()).finally(() => clearInterval(timer));
  return (Math.max(...sizes, rss()) - sizes[0]) / 2 ** 20;
}

/** A tenth of a cached file, and then all of it, which as a rule is over 4 GiB. */
export async function tenfold(bench: Bench) {
  const { edge } = bench;
  const tenth = (7 * edge) / 8;
  await withFile(bench, 10 * tenth, async (file) => {
    await file.write({ flushed: false });
    const [once, tenTimes] = [1, 10].map((times) => {
      const shape: Triple = [times * tenth, edge, edge];
      return file.cell(`${times} × file`, shape, undefined, { peers: [] });
    });
    const onceMs = ourMs(await bench.measure(once, { work: () => file.work(once) }));

    // The first large load is the one that would grow a pool.
    const work = file.work(tenTimes);
    await work.clear?.();
    const growth = await growthDuring(work.calls.awaited);
    const tenTimesMs = ourMs(await bench.measure(tenTimes, { work: () => work }));
    bench.note('file growth', 'ten times the file', tenTimesMs / onceMs / 10, '× linear');
    bench.note('memory growth', 'ten times the file', growth, 'MiB');
  });
}
