import { inspect } from 'node:util';

export type ErrorCode =
  | 'ERR_INVALID_ARGUMENT'
  | 'ERR_OUT_OF_BOUNDS'
  | 'ERR_DISPOSED'
  | 'ERR_DETACHED'
  | 'ERR_NO_DEVICE'
  | 'ERR_QUEUE_FULL'
  | 'ERR_UNSUPPORTED'
  | 'ABORT_ERR'
  | `CUDA_ERROR_${string}`;

/** Every error of this library. */
export class CudaError extends Error {
  /** Stable: an `ERR_…` code, or the driver's own name such as `CUDA_ERROR_OUT_OF_MEMORY`. */
  readonly code: ErrorCode;
  /** The argument or descriptor field at fault. */
  declare readonly field?: string;
  /** The item at fault in a batch. */
  declare readonly index?: number;

  constructor(code: ErrorCode, message: string, field?: string, index?: number) {
    super(index === undefined ? message : `item ${index}: ${message}`);
    this.code = code;
    if (field !== undefined) this.field = field;
    if (index !== undefined) this.index = index;
  }

  override get name(): string {
    return 'CudaError';
  }
}

export function invalid(field: string, expected: string, received: unknown): CudaError {
  const shown = inspect(received, {
    depth: 0,
    maxArrayLength: 8,
    maxStringLength: 60,
    breakLength: Infinity,
  });
  return new CudaError(
    'ERR_INVALID_ARGUMENT',
    `${field} must be ${expected}, but is ${shown}`,
    field,
  );
}

export function unsupported(message: string): CudaError {
  return new CudaError('ERR_UNSUPPORTED', message);
}
