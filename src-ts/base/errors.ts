import { inspect } from 'node:util';

/** Those that a file system gives. */
type SystemCode =
  | `E${'ACCES' | 'AGAIN' | 'BADF' | 'BUSY' | 'DQUOT' | 'EXIST' | 'FAULT' | 'FBIG' | 'INVAL' | 'IO'}`
  | `E${'ISDIR' | 'LOOP' | 'MFILE' | 'NAMETOOLONG' | 'NFILE' | 'NODEV' | 'NOENT' | 'NOMEM' | 'NOSPC'}`
  | `E${'NOTDIR' | 'NXIO' | 'PERM' | 'ROFS' | 'STALE' | 'TIMEDOUT' | 'TXTBSY' | 'XDEV'}`;

export type ErrorCode =
  | 'ERR_INVALID_ARGUMENT'
  | 'ERR_OUT_OF_BOUNDS'
  | 'ERR_DISPOSED'
  | 'ERR_DETACHED'
  | 'ERR_NO_DEVICE'
  | 'ERR_QUEUE_FULL'
  | 'ERR_UNSUPPORTED'
  | 'ERR_INVALID_FILE'
  | 'ABORT_ERR'
  | SystemCode
  | `CUDA_ERROR_${string}`;

/** Every error of this library. */
export class CudaError extends Error {
  /** Stable: an `ERR_…` code, or the driver's or the system's own, such as `ENOENT`. */
  readonly code: ErrorCode;
  /** The argument or descriptor field at fault. */
  declare readonly field?: string;
  /** The item at fault in a batch. */
  declare readonly index?: number;
  /** The file at fault. */
  declare readonly path?: string;

  constructor(code: ErrorCode, message: string, field?: string, index?: number, path?: string) {
    super(index === undefined ? message : `item ${index}: ${message}`);
    this.code = code;
    if (field !== undefined) this.field = field;
    if (index !== undefined) this.index = index;
    if (path !== undefined) this.path = path;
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

/** An error of `node:fs` as one of ours. Any other passes. */
export function fileError(error: unknown, path: string): unknown {
  const { code, message, syscall } = error as NodeJS.ErrnoException;
  if (syscall === undefined) return error;
  const named = message.includes(path) ? message : `${message} '${path}'`;
  return new CudaError(code as SystemCode, named, undefined, undefined, path);
}
