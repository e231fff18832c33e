// Encodes JavaScript's values as elements. A value that its dtype cannot hold is refused.
import { constants } from 'node:buffer';
import type { ElementType, TypedArray } from './dtype';
import { CudaError, invalid } from './errors';

/** Rounds once, to the nearest even, into a 16-bit float with so many bits of fraction. */
function toFloatBits(value: number, fractionBits: number): number {
  const infinity = 0x8000 - (1 << fractionBits);
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size === Infinity) return sign | infinity;
  const least = 2 - (1 << (14 - fractionBits));
  const exponent = Math.max(Math.floor(Math.log2(size)), least);
  const steps = size * 2 ** (fractionBits - exponent);
  const nearestEven = Math.round(steps) - (steps % 2 === 0.5 ? 1 : 0);
  return sign | (((exponent - least) << fractionBits) + nearestEven);
}

interface Encoder {
  expected: string;
  /** What to store in the holder, or nothing if the value does not fit. */
  encode(value: unknown): number | bigint | undefined;
}

function floatEncoder({ name, bytes, scalars }: ElementType): Encoder {
  const fractionBits = name === 'bfloat16' ? 7 : 10;
  const overflowsFrom =
    name === 'bfloat16'
      ? 2 ** 128 - 2 ** 119
      : ({ 2: 65520, 4: 2 ** 128 - 2 ** 103 }[bytes / scalars] ?? Infinity);
  return {
    expected: `a number that fits ${name}`,
    encode(value) {
      if (typeof value !== 'number') return undefined;
      if (Number.isFinite(value) && Math.abs(value) >= overflowsFrom) return undefined;
      return bytes === 2 ? toFloatBits(value, fractionBits) : value;
    },
  };
}

function integerEncoder({ name, kind, bytes }: ElementType): Encoder {
  const low = kind === 'int' ? -(2 ** (8 * bytes - 1)) : 0;
  const end = low + 2 ** (8 * bytes);
  return {
    expected: `an integer that fits ${name}`,
    encode(value) {
      if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) return undefined;
      const whole = value as number | bigint;
      if (whole < low || whole >= end) return undefined;
      return bytes === 8 ? BigInt(whole) : Number(whole);
    },
  };
}

const BOOL_ENCODER: Encoder = {
  expected: 'true, false, 1 or 0',
  encode: (value) =>
    typeof value === 'boolean' || value === 0 || value === 1 ? Number(value) : undefined,
};

function encoderOf(type: ElementType): Encoder {
  if (type.kind === 'bool') return BOOL_ENCODER;
  return type.kind === 'int' || type.kind === 'uint' ? integerEncoder(type) : floatEncoder(type);
}

const UNZEROED_BYTES = 2 ** 26;

/** An array of `length` scalars, all of which the caller must write. */
export function newArray(type: ElementType, length: number): TypedArray {
  const byteLength = (length * type.bytes) / type.scalars;
  try {
    // Larger blocks come zeroed from the system for free.
    return byteLength < UNZEROED_BYTES
      ? new type.holder(Buffer.allocUnsafeSlow(byteLength).buffer)
      : new type.holder(length);
  } catch (cause) {
    const { message } = cause as Error;
    const isTooLong = length > constants.MAX_LENGTH || !Number.isSafeInteger(byteLength);
    throw new CudaError(
      isTooLong ? 'ERR_UNSUPPORTED' : 'CUDA_ERROR_OUT_OF_MEMORY',
      `${isTooLong ? 'this Node has no typed array' : 'there is no room for an array'} of ${length} elements (${message}); take the view in parts, with slice()`,
      'shape',
    );
  }
}

/** A new typed array of the values. Those of complex numbers come in pairs. */
export function encodeAll(
  type: ElementType,
  values: ArrayLike<unknown>,
  field: string,
): TypedArray {
  const { expected, encode } = encoderOf(type);
  const array = newArray(type, values.length);
  for (let index = 0; index < array.length; index++) {
    const value = values[index];
    const encoded = encode(value);
    if (encoded === undefined) throw invalid(field, `${expected} at index ${index}`, value);
    array[index] = encoded;
  }
  return array;
}

// Reused, since a new buffer would cost a batch's item more than all the rest of it.
const element = new ArrayBuffer(16);
const words = new Uint32Array(element);

/** One element as it lies in memory, in four 32-bit words. */
export function elementWords(type: ElementType, value: unknown, field = 'value'): number[] {
  const { expected, encode } = encoderOf(type);
  const isPair = type.scalars === 2 && Array.isArray(value) && value.length === 2;
  const parts = (isPair ? [value[0], value[1]] : [value, 0].slice(0, type.scalars)).map(encode);
  if (parts.includes(undefined))
    throw invalid(
      field,
      type.scalars === 2 ? `${expected}, or [real, imaginary]` : expected,
      value,
    );
  words.fill(0);
  const scalars = new type.holder(element);
  const scalarBytes = type.bytes / type.scalars;
  for (const [index, part] of parts.entries()) {
    scalars[index] = part as number | bigint;
    if (type.byteOrder === 'big')
      new Uint8Array(element, index * scalarBytes, scalarBytes).reverse();
  }
  return [words[0], words[1], words[2], words[3]];
}
