// Joins an array's description to its data: the element type, the first element and the length.
import { areEqual, denseStride, sizeOf } from '../base/axes';
import { type ElementType, elementType, elementTypeOf, holds } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { encodeAll } from '../base/values';
import { Memory } from '../resources/memory';
import { Storage } from '../resources/storage';
import { isHostBytes, type Operand, toBytes, toOperand, wrappedTypeOf } from './operand';
import { contradiction, type Description, describe } from './view-like';

/** A checked description, whose arrays are never changed. */
export class Strided {
  /** @internal */
  constructor(
    /** @internal */ readonly operand: Operand,
    /** @internal */ readonly type: ElementType,
    /** @internal */ readonly sizes: readonly number[],
    /** @internal */ readonly steps: readonly number[],
    /** In elements. */
    readonly offset: number,
    /** @internal Why it cannot be a destination, and the mend. */
    readonly whyReadOnly?: string,
  ) {}
}

export interface Shaped {
  readonly type: ElementType;
  readonly sizes: readonly number[];
}

const READ_ONLY = 'is marked as read-only; pass an array that may be written';
const SNAPSHOT =
  'has data that can only be a source, such as a plain Array; pass a typed array of its dtype';

const DTYPE_OF_VALUE: Record<string, string> = { boolean: 'bool', bigint: 'int64' };

/** Where nothing names the dtype, data that can hold that of the copy's other side takes it. */
function typeOf(
  { data, dtype, type }: Description,
  held?: ElementType,
  peer?: ElementType,
): ElementType {
  if (Array.isArray(data))
    return type ?? peer ?? elementType(DTYPE_OF_VALUE[typeof data[0]] ?? 'float64');
  if (held === undefined) return type ?? elementType(dtype);
  if (type === undefined) return peer !== undefined && holds(held, peer) ? peer : held;
  // npyjs widens halves to float32, and keeps the file's name for the type.
  if (dtype === 'f2' && held.name === 'float32') return peer?.name === 'float16' ? type : held;
  if (held.name === 'uint8' || holds(held, type)) return type;
  throw invalid('dtype', `${held.name}, like its data (reinterpret() gives a view another)`, dtype);
}

function wrongLength(
  field: string,
  length: number,
  needed: number,
  unit: string,
  shape: readonly number[],
  mend: string,
): CudaError {
  return new CudaError(
    'ERR_INVALID_ARGUMENT',
    `${field} has ${length} ${unit}, but shape [${shape.join(', ')}] has ${needed}; ${mend}`,
    field,
  );
}

/** Left-over data mostly means a wrong shape or dtype, and so wrong values from the first row on. */
function refuseSurplus(bytes: number, type: ElementType, shape: readonly number[]): void {
  if (bytes <= sizeOf(shape) * type.bytes) return;
  const mend = 'correct the shape or the dtype, or pass offset: 0 to take the first elements';
  throw wrongLength(
    'data',
    bytes / type.bytes,
    sizeOf(shape),
    `${type.name} elements`,
    shape,
    mend,
  );
}

/** The data and the offset of an element at `byteOffset`. A misaligned one shifts the data. */
export function locate(operand: Operand, byteOffset: number, type: ElementType): [Operand, number] {
  const offset = Math.floor(byteOffset / type.bytes);
  const shift = Math.min(byteOffset - offset * type.bytes, operand.byteLength);
  if (shift === 0) return [operand, offset];
  const bytes = operand instanceof Storage ? operand : toBytes(operand, 'data');
  if ('subarray' in bytes) return [(bytes as Memory | Uint8Array).subarray(shift), offset];
  throw invalid('byteOffset', `a multiple of ${type.bytes} in a CUDA array`, byteOffset);
}

function fromDescription(description: Description, peer: Shaped | undefined): Strided {
  const { data, shape, stride, offset, byteOffset, byteOrder } = description;
  const source = Array.isArray(data) ? undefined : toOperand(data, 'data');
  const held = elementTypeOf(data) ?? (source === data ? undefined : wrappedTypeOf(data));
  const type = typeOf(description, held, peer?.type).inOrder[byteOrder ?? 'little'];
  // Values that are not yet in the dtype's own encoding.
  const values =
    source === undefined || (held?.name === 'float32' && type.name === 'float16')
      ? (data as ArrayLike<unknown>)
      : undefined;
  if (values !== undefined && byteOrder === 'big')
    throw invalid('byteOrder', 'left out where data holds values, not bytes', byteOrder);

  // A shape of all the bytes takes the padding in on purpose.
  if (
    stride === undefined &&
    data instanceof Memory &&
    data.hasPaddedRows &&
    sizeOf(shape) * type.bytes !== data.byteLength
  ) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      'data is pitched memory with padded rows, but there is no stride; use pitched.view(dtype), or give the stride',
      'stride',
    );
  }
  // A shape that differs from the other side's gets that refusal, which says more.
  const isWhole = (stride ?? offset ?? byteOffset) === undefined && !(data instanceof Storage);
  if (isWhole && (peer === undefined || areEqual(shape, peer.sizes))) {
    const bytes = values
      ? (values.length * type.bytes) / type.scalars
      : (source as Operand).byteLength;
    refuseSurplus(bytes, type, shape);
  }
  if (offset !== undefined && byteOffset !== undefined && offset * type.bytes !== byteOffset)
    throw contradiction('byteOffset', byteOffset, 'offset', offset);

  let operand = values ? encodeAll(type, values, 'data') : (source as Operand);
  let first = offset ?? 0;
  if (byteOffset !== undefined) [operand, first] = locate(operand, byteOffset, type);
  return new Strided(
    operand,
    type,
    shape,
    stride ?? denseStride(shape, description.isFortran),
    first,
    values ? SNAPSHOT : description.readOnly ? READ_ONLY : undefined,
  );
}

/** `peer` is the copy's other side, where that is known. */
export function toStrided(value: unknown, field: string, peer?: Shaped): Strided {
  return value instanceof Strided ? value : fromDescription(describe(value, field), peer);
}

/** Whether it is data with no description. */
export function isBare(value: unknown): boolean {
  return isHostBytes(value) || Array.isArray(value) || wrappedTypeOf(value) !== undefined;
}

/** Like `toStrided`, but bare data is taken as dense, in the shape of `other`. */
export function toStridedLike(value: unknown, other: Shaped, field: string): Strided {
  if (value instanceof Strided || !isBare(value)) return toStrided(value, field, other);
  const { sizes } = other;
  const wanted = other.type.inOrder.little;
  const size = sizeOf(sizes);
  const mend = 'pass exactly as many, or slice() the view';
  if (Array.isArray(value)) {
    if (value.length !== size * wanted.scalars)
      throw wrongLength(field, value.length / wanted.scalars, size, 'elements', sizes, mend);
    return new Strided(
      encodeAll(wanted, value, field),
      wanted,
      sizes,
      denseStride(sizes),
      0,
      SNAPSHOT,
    );
  }
  const operand = toOperand(value, field) as ArrayBufferView;
  const held = elementTypeOf(value) ?? wrappedTypeOf(value);
  const isBytes = held === undefined || held.name === 'uint8';
  const type = isBytes || holds(held, wanted) ? wanted : held;
  const { byteLength } = operand;
  if (byteLength !== size * type.bytes) {
    // Throws if the array is empty because it has been detached.
    if (byteLength === 0) toBytes(operand, field);
    throw isBytes
      ? wrongLength(field, byteLength, size * type.bytes, 'bytes', sizes, mend)
      : wrongLength(field, byteLength / type.bytes, size, 'elements', sizes, mend);
  }
  return new Strided(operand, type, sizes, denseStride(sizes), 0);
}
