import type { Id } from '../../binding';
import { count } from '../base/check';
import { CudaError } from '../base/errors';
import { Resource } from './resource';

/** Anything of this library that holds bytes. */
export abstract class Storage extends Resource {
  readonly byteLength: number;
  /** @internal Where it lies in that which the addon knows by its id. Absent for the whole. */
  readonly start: number | undefined;

  /** @internal */
  constructor(id: Id, parent: Resource | undefined, byteLength: number, start?: number) {
    super(id, parent);
    this.start = start;
    this.byteLength = byteLength;
  }

  /** @internal Checks the range of a subarray, and gives its start and its length. */
  protected partAt(byteOffset: number, byteLength: number | undefined): [number, number] {
    if (this.disposed) throw new CudaError('ERR_DISPOSED', 'the memory has been disposed of');
    const rest = this.byteLength - count(byteOffset, 'byteOffset');
    const length = byteLength === undefined ? rest : count(byteLength, 'byteLength');
    if (rest >= 0 && length <= rest) return [(this.start ?? 0) + byteOffset, length];
    const [field, value, most] =
      rest < 0 ? ['byteOffset', byteOffset, this.byteLength] : ['byteLength', length, rest];
    throw new CudaError(
      'ERR_OUT_OF_BOUNDS',
      `${field} is ${value}, which leaves the memory's ${this.byteLength} bytes; give at most ${most}`,
      field,
    );
  }
}
