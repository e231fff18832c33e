// Writes a uint16 array with partial edge chunks whose i-th voxel is i, for zarr.test.js.
import { FileSystemStore } from '@zarrita/storage';
import * as zarr from 'zarrita';

const array = await zarr.create(new FileSystemStore(process.argv[2]), {
  shape: [9, 10, 11],
  chunkShape: [4, 4, 4],
  dtype: 'uint16',
  codecs: [
    { name: 'transpose', configuration: { order: [2, 0, 1] } },
    { name: 'bytes', configuration: { endian: 'little' } },
  ],
});
const data = Uint16Array.from({ length: 990 }, (_, i) => i);
await zarr.set(array, null, { data, shape: array.shape, stride: [110, 11, 1] });
