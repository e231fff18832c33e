import type { ByteOrder, DType, View } from 'cuda-memcpy3d';
import { between, byteLengthOf, type Scan } from './scan';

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

/** What a header says of the file's first volume. */
export interface Nifti {
  /** Of the upright volume. */
  shape: number[];
  dtype: DType;
  byteOrder: ByteOrder;
  byteOffset: number;
  byteLength: number;
  calibration: Omit<Scan, 'volume'>;
  /** The upright volume's voxels, in the order of the file. */
  asStored(upright: View): View;
}

/** For each stored axis, slowest first: the upright axis that it is nearest to, and which way. */
function directions(affine: number[][]): { axis: number; reversed: boolean }[] {
  const free = [0, 1, 2];
  // The affine's rows and columns both run x, y, z.
  return [2, 1, 0].map((column) => {
    const along = (axis: number) => affine[2 - axis][column] || 0;
    free.sort((a, b) => Math.abs(along(b)) - Math.abs(along(a)) || a - b);
    const [axis] = free.splice(0, 1);
    return { axis, reversed: along(axis) < 0 };
  });
}

/** Reads the header at the start of a NIfTI-1 or NIfTI-2 file. */
export async function parseNifti(start: Uint8Array): Promise<Nifti> {
  const nifti = await import('nifti-reader-js');
  // Given more than the header, the reader would go on to extensions that may not be here.
  const first = (bytes: number) => new Uint8Array(start.subarray(0, bytes)).buffer;
  const headerBytes = nifti.isNIFTI1(first(348)) ? 348 : 540;
  if (start.length < headerBytes || !nifti.isNIFTI(first(headerBytes)))
    throw new Error('this is not a NIfTI file, and its name does not end in .npy');
  const header = nifti.readHeader(first(headerBytes));
  const { dims, pixDims, datatypeCode, scl_slope, scl_inter, cal_min, cal_max } = header;

  const dtype = DTYPES[datatypeCode];
  if (!dtype) throw new Error(`NIfTI datatype ${datatypeCode} is not supported`);
  const sizes = [3, 2, 1].map((i) => (i <= dims[0] ? dims[i] : 1));
  if (dims[0] < 1 || sizes.some((size) => size < 1)) throw new Error('the header has no voxels');
  const byteOffset = Math.max(header.vox_offset, headerBytes + 4);
  if (!Number.isSafeInteger(byteOffset)) throw new Error(`the voxels begin at byte ${byteOffset}`);

  const colour = datatypeCode === RGB24;
  const oriented = header.qform_code > 0 || header.sform_code > 0;
  const axes = directions(oriented ? header.affine : [[], [], []]);
  const upright = (stored: number[]) =>
    [0, 1, 2].map((axis) => stored[axes.findIndex((found) => found.axis === axis)]);
  const shape = [...upright(sizes), ...(colour ? [3] : [])];
  const steps = [3, 2, 1].map((i) => (Number.isFinite(pixDims[i]) && Math.abs(pixDims[i])) || 1);
  // By the standard, a slope of 0 means that the values are stored as they are.
  const scaled = !colour && Number.isFinite(scl_slope + scl_inter) && scl_slope !== 0;
  const windowed = !colour && Number.isFinite(cal_max - cal_min) && cal_max > cal_min;
  return {
    shape,
    dtype,
    byteOrder: header.littleEndian ? 'little' : 'big',
    byteOffset,
    byteLength: byteLengthOf(shape, dtype),
    calibration: {
      spacing: upright(steps),
      slope: scaled ? scl_slope : 1,
      intercept: scaled ? scl_inter : 0,
      window: windowed ? between(cal_min, cal_max) : undefined,
    },
    asStored: (volume) =>
      axes
        .reduce((v, { axis, reversed }) => (reversed ? v.flip(axis) : v), volume)
        .transpose(...axes.map(({ axis }) => axis), ...(colour ? [3] : [])),
  };
}
