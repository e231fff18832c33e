import { constants, gunzipSync } from 'node:zlib';
import { type Device, openFile, openNpy, type View, view } from 'cuda-memcpy3d';
import { parseNifti } from './nifti';
import { phantom } from './phantom';
import { type Scan, UNCALIBRATED } from './scan';
import { copyInSlabs, tooShort, unzip } from './transfer';

/** Enough for a header, compressed or not. */
const START_BYTES = 16 * 2 ** 10;
const MAX_GZIP_RATIO = 1032;

/** Puts a .nii, .nii.gz or .npy file on the device, or else the phantom. Of a series, the first. */
export async function loadScan(device: Device, path?: string): Promise<Scan> {
  if (path === undefined) return loadArray(device, phantom());
  try {
    if (!path.endsWith('.npy')) return await loadNifti(device, path);
    using array = await openNpy(path);
    return await loadArray(device, array);
  } catch (cause) {
    const { message } = cause as Error;
    throw message.includes(path) ? cause : new Error(`${path}: ${message}`, { cause });
  }
}

async function loadArray(device: Device, array: View): Promise<Scan> {
  const { shape, dtype, size } = array;
  if (shape.length < 2 || size === 0 || dtype.startsWith('complex'))
    throw new Error(`${dtype} [${shape.join(', ')}] is not an image or a volume of real numbers`);
  const rank = dtype === 'uint8' && shape.length > 3 && shape.at(-1) === 3 ? 4 : 3;
  const source =
    shape.length === 2
      ? array.broadcastTo([1, ...shape])
      : array.slice(...Array(shape.length - rank).fill(0));
  const volume = device.allocVolume({ shape: source.shape, dtype });
  await copyInSlabs(volume, source);
  return { volume, ...UNCALIBRATED };
}

async function loadNifti(device: Device, path: string): Promise<Scan> {
  using file = await openFile(path);
  const bytes = view({ data: file, shape: [file.byteLength], dtype: 'uint8' });
  const { data: start } = await bytes.slice([0, Math.min(bytes.size, START_BYTES)]).read();
  const zipped = start[0] === 0x1f && start[1] === 0x8b;
  const { shape, dtype, byteOrder, byteOffset, byteLength, calibration, asStored } =
    await parseNifti(zipped ? gunzipSync(start, { finishFlush: constants.Z_SYNC_FLUSH }) : start);

  const end = byteOffset + byteLength;
  if (end > bytes.size * (zipped ? MAX_GZIP_RATIO : 1)) throw tooShort(end, bytes.size);

  // Writing through asStored() turns the scan upright on its way in.
  const volume = device.allocVolume({ shape, dtype });
  if (zipped) {
    // A write stream takes its bytes as little-endian, so a big-endian view swaps them.
    const swapping = view({ data: volume.data, shape, dtype, byteOrder });
    await unzip(asStored(swapping), bytes, byteOffset);
  } else {
    const stored = asStored(volume);
    const voxels = view({ data: file, shape: stored.shape, dtype, byteOrder, byteOffset });
    await copyInSlabs(stored, voxels);
  }
  return { volume, ...calibration };
}
