import { types } from 'node:util';
import { type ElementType, elementType, elementTypeOf } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { Storage } from '../resources/storage';

/** Host bytes in any of JavaScript's forms. */
export type HostBytes = ArrayBufferView | ArrayBufferLike;

/** Bytes in a form that the addon takes. */
export type Operand = Storage | ArrayBufferView;

/** An array class over a buffer of its own, such as zarrita's `BoolArray`. */
export interface WrappedBytes {
  readonly buffer: ArrayBufferLike;
  readonly byteOffset: number;
  readonly byteLength: number;
  get(index: number): unknown;
}

/** Those of zarrita and @stdlib. */
const WRAPPED_TYPES = new Map<unknown, ElementType>([
  ['BoolArray', elementType('bool')],
  ['BooleanArray', elementType('bool')],
  ['Complex64Array', elementType('complex64')],
  ['Complex128Array', elementType('complex128')],
]);

export function wrappedTypeOf(value: unknown): ElementType | undefined {
  const { buffer } = (value ?? {}) as Partial<WrappedBytes>;
  if (buffer === undefined || !types.isAnyArrayBuffer(buffer)) return undefined;
  return WRAPPED_TYPES.get((value as object).constructor?.name);
}

export function isHostBytes(value: unknown): value is HostBytes {
  // The second test is a native call, which objects that describe an array need not pay for.
  return (
    ArrayBuffer.isView(value) ||
    ((value as Partial<HostBytes> | null)?.byteLength !== undefined &&
      types.isAnyArrayBuffer(value))
  );
}

/** The arrays that the addon only takes as bytes, by those bytes. */
const originals = new WeakMap<Operand, unknown>();

/** The data to show to the caller, who gets back the array that went in. */
export function dataOf(operand: Operand): unknown {
  return originals.get(operand) ?? operand;
}

export function toOperand(value: unknown, field: string): Operand {
  if (value instanceof Storage) return value;
  const type = elementTypeOf(value);
  if (type !== undefined && type.name !== 'float16') return value as ArrayBufferView;
  if (type !== undefined || wrappedTypeOf(value) !== undefined) {
    const bytes = toBytes(value as ArrayBufferView, field);
    originals.set(bytes, value);
    return bytes;
  }
  if (isHostBytes(value)) return toBytes(value, field);
  const hint =
    typeof value === 'bigint'
      ? ' (device.wrap() takes a pointer)'
      : typeof value === 'object' && value !== null && 'data' in value
        ? ' (for a view or a volume, pass its .data)'
        : '';
  throw invalid(field, `a typed array, a buffer or memory of this library${hint}`, value);
}

export function toBytes(value: HostBytes, field: string): Uint8Array {
  try {
    return 'buffer' in value
      ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
      : new Uint8Array(value);
  } catch (cause) {
    const { name, message } = cause as Error;
    throw name === 'TypeError'
      ? new CudaError(
          'ERR_DETACHED',
          `the buffer of ${field} has been detached or has shrunk`,
          field,
        )
      : new CudaError(
          'ERR_UNSUPPORTED',
          `${field} is too large for a Uint8Array of this Node; pass an array of wider elements (${message})`,
          field,
        );
  }
}
