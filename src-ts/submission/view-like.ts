// The one place that reads another library's description of an array. A field that changes the
// layout is honoured or refused, never dropped.
import { areEqual, readAxes, readShape } from '../base/axes';
import { count, integer, isIndexed, object } from '../base/check';
import {
  type ByteOrder,
  byteOrderIn,
  type DTypeName,
  type ElementType,
  elementType,
  nameOf,
} from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import type { Storage } from '../resources/storage';
import type { HostBytes, WrappedBytes } from './operand';

/** Names in other libraries' types that are no dtype of ours. The first two leave it to the data. */
type ForeignName = 'array' | 'generic' | 'string' | 'int4' | 'uint4' | 'complex32' | `U${number}`;

/** Any `string`, which is checked at run time, but no misspelt literal. */
export type Spelled<N extends string> = string extends N
  ? N
  : N extends DTypeName | ForeignName
    ? N
    : DTypeName;

export type ViewData = HostBytes | Storage | WrappedBytes | readonly unknown[];

interface LayoutFields<Data, N extends string> {
  data: Data;
  /** In elements. The default is dense, in the `order`. A method of this name is ignored. */
  stride?: readonly number[] | (() => unknown);
  strides?: readonly number[];
  /** The element at index 0 of every axis. */
  offset?: number;
  /** The same place in bytes, which need not be aligned. */
  byteOffset?: number;
  /** Needed for library memory. Raw bytes are read as this type; other typed arrays must hold it. */
  dtype?: N;
  type?: N;
  /** The order of the elements where no stride is given. */
  order?: 'C' | 'F' | 'row-major' | 'column-major' | (string & {}) | readonly number[];
  fortranOrder?: boolean;
  fortran_order?: boolean;
  byteOrder?: ByteOrder | (string & {});
}

/** An array as `zarrita`, `ndarray`, `@stdlib/ndarray` and `npyjs` give it. Slowest axis first. */
export interface ViewLike<Data = ViewData, N extends string = DTypeName>
  extends LayoutFields<Data, N> {
  shape: readonly number[];
}

interface ImageInfo {
  width: number;
  height: number;
  channels: number;
}

/** Also a tensor of ONNX Runtime or Transformers.js, or sharp's raw output. */
export type ArrayObject<Data = ViewData, N extends string = DTypeName> =
  | ViewLike<Data, N>
  | (LayoutFields<Data, N> & ({ dims: readonly number[] } | { info: ImageInfo } | ImageInfo));

/** What the fields say, before the data has been looked at. */
export interface Description {
  data: unknown;
  shape: number[];
  /** Absent where none is given. */
  stride: number[] | undefined;
  isFortran: boolean;
  offset: number | undefined;
  byteOffset: number | undefined;
  /** As it was spelt. */
  dtype: unknown;
  type: ElementType | undefined;
  byteOrder: ByteOrder | undefined;
  readOnly: boolean;
}

type Fields = Record<string, unknown>;

const IS_FORTRAN = new Map<unknown, boolean>([
  ['C', false],
  ['row-major', false],
  ['F', true],
  ['column-major', true],
]);

const SHARP_DEPTHS = new Map<unknown, DTypeName>([
  ['char', 'int8'],
  ['uchar', 'uint8'],
  ['short', 'int16'],
  ['ushort', 'uint16'],
  ['int', 'int32'],
  ['uint', 'uint32'],
  ['float', 'float32'],
  ['double', 'float64'],
  ['complex', 'complex64'],
  ['dpcomplex', 'complex128'],
]);

/** For each of our fields, what others call it: in lower case, without underscores. */
const SYNONYMS = {
  stride: ['stride', 'strides', 'bytestride', 'bytestrides', 'pitch', 'rowpitch', 'bytesperrow'],
  offset: ['offset', 'elementoffset', 'storageoffset'],
  byteOffset: ['byteoffset', 'dataoffsets'],
  byteOrder: ['byteorder', 'endian', 'endianness', 'littleendian', 'bigendian'],
  order: ['order', 'fortranorder', 'fortran', 'columnmajor'],
  dtype: ['dtype', 'datatype', 'descr', 'typestr'],
};
const fieldBySynonym = new Map(
  Object.entries(SYNONYMS).flatMap(([field, names]) => names.map((name) => [name, field])),
);
/** The fields that are read, and then those found harmless, to save folding their names again. */
const harmless = new Set([
  ...['data', 'shape', 'dims', 'stride', 'strides', 'offset', 'byteOffset'],
  ...['dtype', 'type', 'order', 'fortranOrder', 'fortran_order', 'byteOrder'],
]);
const MOST_HARMLESS = 256;

function refuseUnreadFields(fields: Fields): void {
  for (const name in fields) {
    if (name === 'data' || name === 'shape' || name === 'stride' || harmless.has(name)) continue;
    const folded = name.toLowerCase().replace(/(?<!^)_/g, '');
    const meant = fieldBySynonym.get(folded);
    if (meant === undefined && harmless.size < MOST_HARMLESS) harmless.add(name);
    if (meant === undefined || fields[name] === undefined) continue;
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `${name} would change the layout, but is not understood; say it with ${meant}${meant === 'stride' ? ', in elements' : ''}`,
      name,
    );
  }
}

export function contradiction(
  field: string,
  value: unknown,
  other: string,
  its: unknown,
): CudaError {
  const show = (shown: unknown) => (Array.isArray(shown) ? `[${shown.join(', ')}]` : shown);
  return new CudaError(
    'ERR_INVALID_ARGUMENT',
    `${field} is ${show(value)}, which contradicts ${other}, ${show(its)}; give only the one that is right`,
    field,
  );
}

function shapeOf(fields: Fields, image: Fields | undefined): number[] {
  const { shape, dims } = fields;
  if (image !== undefined)
    return readShape(['height', 'width', 'channels'].map((name) => count(image[name], name)));
  if (dims == null) return readShape(shape);
  const axes = readShape(dims, 'dims');
  if (shape != null && !areEqual(readShape(shape), axes))
    throw contradiction('dims', axes, 'shape', shape);
  return axes;
}

/** sharp keeps the size in `info`, and a `RawImage` of Transformers.js beside its data. */
function imageOf(fields: Fields): Fields | undefined {
  if ('shape' in fields || 'dims' in fields) return undefined;
  const image = object(fields.info ?? fields, 'info') as Fields;
  return 'channels' in image ? image : undefined;
}

function strideOf({ stride, strides }: Fields, rank: number): number[] | undefined {
  // A tensor of Transformers.js is dense, and has a method of this name.
  const given = typeof stride === 'function' ? undefined : stride;
  if ((given ?? strides) == null) return undefined;
  const steps = readAxes(given ?? strides, 'stride', -Infinity);
  if (given != null && strides != null && !areEqual(readAxes(strides, 'strides', -Infinity), steps))
    throw contradiction('strides', strides, 'stride', steps);
  // @stdlib/ndarray gives a scalar the strides [0].
  if (rank === 0 && steps.length === 1) return [];
  if (steps.length !== rank) throw invalid('stride', `as long as the shape, ${rank}`, steps);
  return steps;
}

function isFortranOf({ order, fortranOrder, fortran_order }: Fields, hasStride: boolean): boolean {
  if ((order ?? fortranOrder ?? fortran_order) == null) return false;
  let said: [field: string, value: unknown, isFortran: boolean] | undefined;
  const hear = (field: string, value: unknown, meaning: unknown, expected: string) => {
    if (value == null) return;
    if (typeof meaning !== 'boolean') throw invalid(field, expected, value);
    if (said && said[2] !== meaning) throw contradiction(field, value, said[0], said[1]);
    said = [field, value, meaning];
  };
  // ndarray's order lists the axes by their strides.
  if (order != null && !(hasStride && Array.isArray(order)))
    hear('order', order, IS_FORTRAN.get(order), `'C', 'F', 'row-major' or 'column-major'`);
  hear('fortranOrder', fortranOrder, fortranOrder, 'true or false');
  hear('fortran_order', fortran_order, fortran_order, 'true or false');
  return said?.[2] === true;
}

function declaredType(name: unknown, field: string): ElementType | undefined {
  if (name == null) return undefined;
  const spelt = nameOf(name);
  return spelt === 'array' || spelt === 'generic' ? undefined : elementType(spelt, field);
}

function depthOf({ depth }: Fields): DTypeName | undefined {
  if (depth === undefined || SHARP_DEPTHS.has(depth)) return SHARP_DEPTHS.get(depth);
  throw invalid('depth', `one of ${[...SHARP_DEPTHS.keys()].join(', ')}`, depth);
}

function byteOrderOf(byteOrder: unknown, dtype: unknown): ByteOrder | undefined {
  const spelt = dtype === undefined ? undefined : byteOrderIn(dtype);
  if (byteOrder == null) return spelt;
  if (byteOrder !== 'little' && byteOrder !== 'big')
    throw invalid('byteOrder', `'little' or 'big'`, byteOrder);
  if (spelt !== undefined && spelt !== byteOrder)
    throw contradiction('byteOrder', byteOrder, 'dtype', dtype);
  return byteOrder;
}

function isReadOnly({ flags, readOnly, readonly }: Fields): boolean {
  if (readOnly === true || readonly === true) return true;
  return (
    flags != null && ((flags as Fields).READONLY === true || (flags as Fields).WRITEABLE === false)
  );
}

export function describe(value: unknown, field: string): Description {
  const fields = object(value, field) as Fields;
  const data = isIndexed(fields) ? undefined : fields.data;
  if (data === undefined) throw invalid(field, 'a view, or an object with data and shape', value);
  refuseUnreadFields(fields);
  const image = imageOf(fields);
  const shape = shapeOf(fields, image);
  const stride = strideOf(fields, shape.length);

  const { offset, byteOffset, dtype = image && depthOf(image), type: other } = fields;
  const type = declaredType(dtype, 'dtype');
  const otherType = declaredType(other, 'type');
  if (type !== undefined && otherType !== undefined && type !== otherType)
    throw contradiction('type', other, 'dtype', dtype);
  return {
    data,
    shape,
    stride,
    isFortran: isFortranOf(fields, stride !== undefined),
    offset: offset === undefined ? undefined : integer(offset, 'offset'),
    byteOffset: byteOffset === undefined ? undefined : count(byteOffset, 'byteOffset'),
    dtype: dtype ?? other,
    type: type ?? otherType,
    byteOrder: byteOrderOf(fields.byteOrder, dtype ?? other),
    readOnly: isReadOnly(fields),
  };
}
