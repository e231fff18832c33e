import { types } from 'node:util';
import { elementTypeOf } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { Storage } from '../resources/memory';

/** Host bytes in any of JavaScript's forms. */
export type HostBytes = ArrayBufferView | ArrayBufferLike;

/** Bytes in a form that the addon takes. */
export type Operand = Storage | ArrayBufferView;

export function toOperand(value: unknown, field: string): Operand {
  if (value instanceof Storage) return value;
  const type = elementTypeOf(value);
  if (type !== undefined && type.name !== 'float16') return value as ArrayBufferView;
  if (ArrayBuffer.isView(value) || types.isAnyArrayBuffer(value)) return toBytes(value, field);
  const hint = typeof value === 'bigint' ? ' (device.wrap() takes a pointer)' : '';
  throw invalid(field, `a typed array, a buffer or memory of this library${hint}`, value);
}

export function toBytes(value: HostBytes, field: string): Uint8Array {
  try {
    return ArrayBuffer.isView(value)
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
