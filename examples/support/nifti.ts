import { readFile } from 'node:fs/promises';
import { type DType, type View, view } from 'cuda-memcpy3d';

/** NIfTI's codes for the voxel types that are one real number, or a pixel of such. */
const DTYPES: Record<number, DType | undefined> = {
  2: 'uint8',
  4: 'int16',
  8: 'int32',
  16: 'float32',
  64: 'float64',
  128: 'uint8',
  256: 'int8',
  512: 'uint16',
  768: 'uint32',
  1024: 'int64',
  1280: 'uint64',
};
const RGB24 = 128;

/** Turns the axes to point up, forwards and to the right, whichever way the file stores them. */
function upright(scan: View, affine: number[][]): View {
  // Column 0 of the affine is the direction in the patient of the file's x, our last axis.
  const along = (world: number, axis: number) => affine[world][2 - axis] || 0;
  const order: number[] = [];
  for (const world of [2, 1, 0]) {
    const free = [0, 1, 2].filter((axis) => !order.includes(axis));
    const lean = (axis: number) =>
      Math.abs(along(world, axis)) / Math.hypot(...[0, 1, 2].map((w) => along(w, axis))) || 0;
    order.push(free.reduce((best, axis) => (lean(axis) > lean(best) ? axis : best)));
  }
  const turned = scan.transpose(...order, ...(scan.shape.length > 3 ? [3] : []));
  return order.reduce((v, axis, at) => (along(2 - at, axis) < 0 ? v.flip(at) : v), turned);
}

/** The first volume of a .nii or .nii.gz file, as [z, y, x] or [z, y, x, colour]. */
export async function readNifti(path: string): Promise<View> {
  const nifti = await import('nifti-reader-js');
  const file = new Uint8Array(await readFile(path)).buffer;
  const contents = nifti.isCompressed(file) ? await nifti.decompressAsync(file) : file;
  const header = nifti.readHeader(contents);
  const dtype = DTYPES[header.datatypeCode];
  if (!dtype) throw new Error(`${path}: NIfTI datatype ${header.datatypeCode} is not supported`);

  const shape = [3, 2, 1].map((axis) => (axis <= header.dims[0] ? header.dims[axis] : 1));
  if (header.datatypeCode === RGB24) shape.push(3);
  const byteOrder = header.littleEndian ? 'little' : 'big';
  const scan = view({ data: contents, shape, dtype, byteOrder, byteOffset: header.vox_offset });
  return header.qform_code > 0 || header.sform_code > 0 ? upright(scan, header.affine) : scan;
}
