import { readFile } from 'node:fs/promises';
import { type DType, type View, view } from 'cuda-memcpy3d';

/** NIfTI's codes for the voxel types that are one real number. */
const DTYPES: Record<number, DType | undefined> = {
  2: 'uint8',
  4: 'int16',
  8: 'int32',
  16: 'float32',
  64: 'float64',
  256: 'int8',
  512: 'uint16',
  768: 'uint32',
  1024: 'int64',
  1280: 'uint64',
};

/** The first volume of a .nii or .nii.gz file, as [z, y, x]. */
export async function readNifti(path: string): Promise<View> {
  const nifti = await import('nifti-reader-js');
  const file = new Uint8Array(await readFile(path)).buffer;
  const contents = nifti.isCompressed(file) ? await nifti.decompressAsync(file) : file;
  const header = nifti.readHeader(contents);
  const dtype = DTYPES[header.datatypeCode];
  if (!dtype) throw new Error(`${path}: NIfTI datatype ${header.datatypeCode} is not supported`);

  const data = Buffer.from(nifti.readImage(header, contents));
  if (!header.littleEndian) {
    if (header.numBitsPerVoxel === 16) data.swap16();
    if (header.numBitsPerVoxel === 32) data.swap32();
    if (header.numBitsPerVoxel === 64) data.swap64();
  }
  const shape = [3, 2, 1].map((axis) => (axis <= header.dims[0] ? header.dims[axis] : 1));
  return view({ data, shape, dtype });
}
