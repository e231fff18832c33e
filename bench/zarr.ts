// Target D5: 4,096 raw chunks of a Zarr array, a cached file each, to one volume.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { copyBatch, openFile, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { denseBox } from './boxes';
import { makeCell, triple, UPLOAD } from './cell';
import { withScratch } from './scratch';
import { boxOf } from './work';

const GRID = 16;
const LAYER = GRID ** 2;

export const zarr = (bench: Bench) =>
  withScratch(async (folder) => {
    const { buffers } = bench;
    const size = bench.edge / 8;
    const [chunkShape, shape] = [triple(() => size), triple(() => GRID * size)];
    // The array is twice the size of the sources, so its chunks overlap in them.
    const spacing = size ** 3 / 4;
    const chunks = Array.from({ length: GRID ** 3 }, (_, index) => {
      const at = triple((axis) => Math.floor(index / GRID ** (2 - axis)) % GRID);
      const bytes = buffers.random.subarray(index * spacing, index * spacing + size ** 3);
      return { path: join(folder, at.join('.')), origin: triple((axis) => at[axis] * size), bytes };
    });
    for (const { path, bytes } of chunks) writeFileSync(path, bytes);
    const metadata = { zarr_format: 2, shape, chunks: chunkShape, dtype: '|u1', order: 'C' };
    writeFileSync(
      join(folder, '.zarray'),
      JSON.stringify({ ...metadata, compressor: null, filters: null, fill_value: 0 }),
    );

    const volume = buffers.device.allocVolume({ shape, dtype: 'uint8' });
    const loadLayer = async (layer: number) => {
      const some = chunks.slice(layer * LAYER, (layer + 1) * LAYER);
      const files = await Promise.all(some.map(({ path }) => openFile(path)));
      const items = files.map((data, index) => ({
        dst: boxOf(volume, some[index].origin, chunkShape),
        src: view({ data, shape: chunkShape, dtype: 'uint8' }),
      }));
      await copyBatch(items).finally(() => {
        for (const file of files) file.dispose();
      });
    };
    // One layer is opened while another is copied, and no more files than that are open.
    const lane = async (first: number) => {
      for (let layer = first; layer < GRID; layer += 2) await loadLayer(layer);
    };
    const check = (maxRuns: number) => {
      for (let layer = 0; layer < GRID; layer++) {
        const actual = buffers.readBack(volume.slice([layer * size, (layer + 1) * size]));
        const expected = {
          shape: [size, GRID, size, GRID, size],
          stride: [size ** 2, GRID * spacing, size, spacing, 1],
          offset: layer * LAYER * spacing,
        };
        buffers.verify(actual, expected, 'uint8', maxRuns / GRID);
      }
    };

    const name = `${chunks.length} chunks of ${size}³`;
    const file = { path: `${folder}/`, ending: [...chunks[chunks.length - 1].bytes.subarray(-8)] };
    const cell = makeCell(denseBox(name, 'uint8', shape), UPLOAD, {
      name,
      peers: ['tensorstore'],
      budgetMs: 200,
      file,
    });
    const calls = { awaited: () => Promise.all([lane(0), lane(1)]) };
    await bench.measure(cell, {
      work: () => ({ calls, clear: () => volume.fill(0), check }),
      withFloor: true,
    });
    volume.dispose();
  });
