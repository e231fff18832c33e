import { invalid } from './errors';

/** The typed array that holds each dtype. A float16 is held as its bits. */
export interface TypedArrays {
  int8: Int8Array;
  uint8: Uint8Array;
  int16: Int16Array;
  uint16: Uint16Array;
  int32: Int32Array;
  uint32: Uint32Array;
  int64: BigInt64Array;
  uint64: BigUint64Array;
  float16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
}

export type DType = keyof TypedArrays;
export type TypedArray = TypedArrays[DType] | Uint8ClampedArray;
export type DTypeOf<A> = A extends Uint8ClampedArray
  ? 'uint8'
  : { [D in Exclude<DType, 'float16'>]: A extends TypedArrays[D] ? D : never }[Exclude<
      DType,
      'float16'
    >];

export interface ElementType {
  name: DType;
  bytes: number;
  /** NumPy's name without the byte order, such as `f4`. */
  code: string;
  holder: { new (length: number): TypedArray; new (buffer: ArrayBuffer): TypedArray };
}

const holders = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};

const byName = new Map<unknown, ElementType>();
const byArrayName = new Map<unknown, ElementType>();
for (const [name, holder] of Object.entries(holders)) {
  const bytes = holder.BYTES_PER_ELEMENT;
  const type = { name: name as DType, bytes, code: name[0] + bytes, holder };
  byName.set(name, type).set(type.code, type);
  byArrayName.set(name === 'float16' ? 'Float16Array' : holder.name, type);
}
// What ndarray and @stdlib/ndarray call them.
for (const [alias, name] of Object.entries({
  uint8_clamped: 'uint8',
  uint8c: 'uint8',
  buffer: 'uint8',
  binary: 'uint8',
  bigint64: 'int64',
  biguint64: 'uint64',
})) {
  byName.set(alias, elementType(name));
}
byArrayName.set('Uint8ClampedArray', elementType('uint8'));

export function elementType(dtype: unknown): ElementType {
  // @stdlib/ndarray may give an object that prints as its name.
  const type = byName.get(typeof dtype === 'object' ? String(dtype) : dtype);
  if (type === undefined)
    throw invalid('dtype', `one of ${Object.keys(holders).join(', ')}`, dtype);
  return type;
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

function toHalf(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size >= 65520) return sign | 0x7c00;
  const exponent = Math.max(Math.floor(Math.log2(size)), -14);
  const steps = size * 2 ** (10 - exponent);
  const nearestEven = Math.round(steps) - (steps % 2 === 0.5 ? 1 : 0);
  return sign | (((exponent + 14) << 10) + nearestEven);
}

/** The low and the high 32 bits of one element. A value that does not fit is refused. */
export function elementBits(type: ElementType, value: unknown): [number, number] {
  const bits = new DataView(new ArrayBuffer(8));
  if (type.name.startsWith('float')) {
    const overflowsFrom = { 2: 65520, 4: 2 ** 128 - 2 ** 103 }[type.bytes] ?? Infinity;
    if (typeof value !== 'number' || (Number.isFinite(value) && Math.abs(value) >= overflowsFrom)) {
      throw invalid('value', `a number that fits ${type.name}`, value);
    }
    if (type.bytes === 2) bits.setUint16(0, toHalf(value), true);
    else if (type.bytes === 4) bits.setFloat32(0, value, true);
    else bits.setFloat64(0, value, true);
  } else {
    const whole = Number.isSafeInteger(value) ? BigInt(value as number) : value;
    const wrap = type.name.startsWith('u') ? BigInt.asUintN : BigInt.asIntN;
    if (typeof whole !== 'bigint' || wrap(type.bytes * 8, whole) !== whole) {
      throw invalid('value', `an integer that fits ${type.name}`, value);
    }
    bits.setBigUint64(0, BigInt.asUintN(type.bytes * 8, whole), true);
  }
  return [bits.getUint32(0, true), bits.getUint32(4, true)];
}
