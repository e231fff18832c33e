// Element types, and the names that other libraries have for them.
import { invalid } from './errors';

/** The typed array that holds each dtype: bits for the 16-bit floats, and pairs for complex numbers. */
export interface TypedArrays {
  bool: Uint8Array;
  int8: Int8Array;
  uint8: Uint8Array;
  int16: Int16Array;
  uint16: Uint16Array;
  int32: Int32Array;
  uint32: Uint32Array;
  int64: BigInt64Array;
  uint64: BigUint64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
  complex64: Float32Array;
  complex128: Float64Array;
}

export type DType = keyof TypedArrays;
export type ByteOrder = 'little' | 'big';

/** `Float16Array`, for programs whose `lib` does not declare it. */
export interface HalfArray extends ArrayBufferView, ArrayLike<number> {
  readonly [Symbol.toStringTag]: 'Float16Array';
}

export type TypedArray = TypedArrays[DType] | Uint8ClampedArray;

type OwnDType = Exclude<DType, 'bool' | 'float16' | 'bfloat16' | 'complex64' | 'complex128'>;
export type DTypeOf<A> = A extends Uint8ClampedArray
  ? 'uint8'
  : A extends HalfArray
    ? 'float16'
    : { [D in OwnDType]: A extends TypedArrays[D] ? D : never }[OwnDType];

/** The holder, and NumPy's code. A dtype that a typed array implies comes before its other uses. */
const DTYPES = {
  int8: [Int8Array, 'i1'],
  uint8: [Uint8Array, 'u1'],
  int16: [Int16Array, 'i2'],
  uint16: [Uint16Array, 'u2'],
  int32: [Int32Array, 'i4'],
  uint32: [Uint32Array, 'u4'],
  int64: [BigInt64Array, 'i8'],
  uint64: [BigUint64Array, 'u8'],
  float32: [Float32Array, 'f4'],
  float64: [Float64Array, 'f8'],
  bool: [Uint8Array, 'b1'],
  float16: [Uint16Array, 'f2'],
  bfloat16: [Uint16Array, undefined],
  complex64: [Float32Array, 'c8'],
  complex128: [Float64Array, 'c16'],
} as const satisfies Record<DType, unknown>;

/** What ndarray and @stdlib/ndarray call them. */
const ALIASES = {
  uint8_clamped: 'uint8',
  uint8c: 'uint8',
  buffer: 'uint8',
  binary: 'uint8',
  bigint64: 'int64',
  biguint64: 'uint64',
} as const;

const ORDER_MARKS = {
  '': undefined,
  '|': undefined,
  '=': 'little',
  '<': 'little',
  '>': 'big',
} as const;

type Names = { [D in DType as D | TypeString<D>]: D } & typeof ALIASES;
type TypeString<D extends DType> =
  `${keyof typeof ORDER_MARKS}${NonNullable<(typeof DTYPES)[D][1]>}`;

/** A dtype, or another name for one, such as NumPy's `'>i2'`. */
export type DTypeName = keyof Names;
export type NamedDType<N> = N extends DTypeName ? Names[N] : DType;

export interface ElementType {
  readonly name: DType;
  readonly kind: 'bool' | 'int' | 'uint' | 'float' | 'complex';
  readonly bytes: number;
  /** Entries of the holder for each element: 2 for a complex number. */
  readonly scalars: number;
  readonly byteOrder: ByteOrder;
  /** NumPy's name without the byte order, such as `f4`. */
  readonly code: string | undefined;
  readonly holder: { new (length: number): TypedArray; new (buffer: ArrayBuffer): TypedArray };
  /** Each type exists once in each order, so that types compare by identity. */
  readonly inOrder: Readonly<Record<ByteOrder, ElementType>>;
}

const byName = new Map<unknown, ElementType>();
const orderByName = new Map<unknown, ByteOrder | undefined>();
const byArrayName = new Map<unknown, ElementType>();
for (const name of Object.keys(DTYPES) as DType[]) {
  const [holder, code] = DTYPES[name];
  const kind = name.replace(/^b(?=f)|\d+/g, '') as ElementType['kind'];
  const scalars = kind === 'complex' ? 2 : 1;
  const bytes = scalars * holder.BYTES_PER_ELEMENT;
  const inOrder = {} as Record<ByteOrder, ElementType>;
  for (const byteOrder of ['little', 'big'] as const)
    inOrder[byteOrder] = { name, kind, bytes, scalars, byteOrder, code, holder, inOrder };
  byName.set(name, inOrder.little);
  if (!byArrayName.has(holder.name)) byArrayName.set(holder.name, inOrder.little);
  if (code === undefined) continue;
  for (const [mark, order] of Object.entries(ORDER_MARKS)) {
    byName.set(mark + code, inOrder[order ?? 'little']);
    if (bytes > 1) orderByName.set(mark + code, order);
  }
}
for (const [alias, name] of Object.entries(ALIASES)) byName.set(alias, elementType(name));
byArrayName.set('Uint8ClampedArray', elementType('uint8'));
byArrayName.set('Float16Array', elementType('float16'));

/** @stdlib/ndarray may give an object that prints as its name. */
export function nameOf(dtype: unknown): unknown {
  const prints =
    typeof dtype === 'object' && dtype !== null && 'toString' in dtype && !('length' in dtype);
  return prints ? String(dtype) : dtype;
}

export function elementType(dtype: unknown, field = 'dtype'): ElementType {
  const type = byName.get(dtype) ?? byName.get(nameOf(dtype));
  if (type !== undefined) return type;
  const names = Object.keys(DTYPES).join(', ');
  throw invalid(field, `one of ${names}, or a NumPy type string for one, such as '<f4'`, dtype);
}

/** The byte order that a NumPy type string spells out, if any. */
export function byteOrderIn(dtype: unknown): ByteOrder | undefined {
  return orderByName.get(dtype);
}

// Unlike instanceof, this works across realms and cannot be overridden.
const arrayName = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Uint8Array.prototype),
  Symbol.toStringTag,
)?.get as (this: unknown) => string | undefined;

/** The element type of a typed array, or nothing for any other value. */
export function elementTypeOf(value: unknown): ElementType | undefined {
  return byArrayName.get(arrayName.call(value));
}

/** Whether a typed array of `held` can stand for elements of `type`. */
export function holds(held: ElementType, type: ElementType): boolean {
  return held.name === type.name || held === byArrayName.get(type.holder.name);
}

/** The size of the scalars whose bytes a copy between the two must reverse, or 0. */
export function swapBytes(a: ElementType, b: ElementType): number {
  return a.byteOrder === b.byteOrder ? 0 : a.bytes / a.scalars;
}
