import { inspect } from 'node:util';
import type { Id } from '../../binding';
import { native } from '../addon/native';
import { count, fields, optionalCount } from '../base/check';
import { elementType } from '../base/dtype';
import { CudaError, invalid, unsupported } from '../base/errors';
import { DeviceStorage } from '../resources/memory';
import type { OwningDevice } from '../resources/resource';
import { checkedView, View } from './view';

/** The driver's `CUDA_ARRAY3D_…` bits. */
export const ArrayFlags = Object.freeze({
  LAYERED: 1,
  SURFACE_LDST: 2,
  CUBEMAP: 4,
  TEXTURE_GATHER: 8,
} as const);

const FORMATS = {
  UNSIGNED_INT8: { code: 0x01, dtype: 'uint8' },
  UNSIGNED_INT16: { code: 0x02, dtype: 'uint16' },
  UNSIGNED_INT32: { code: 0x03, dtype: 'uint32' },
  SIGNED_INT8: { code: 0x08, dtype: 'int8' },
  SIGNED_INT16: { code: 0x09, dtype: 'int16' },
  SIGNED_INT32: { code: 0x0a, dtype: 'int32' },
  HALF: { code: 0x10, dtype: 'float16' },
  FLOAT: { code: 0x20, dtype: 'float32' },
} as const;

export type ArrayFormat = keyof typeof FORMATS;

/** `CUDA_ARRAY3D_DESCRIPTOR`. */
export interface ArrayDescriptor<F extends ArrayFormat = ArrayFormat> {
  /** In elements. */
  Width: number;
  /** 0 for a 1D array. */
  Height?: number;
  /** 0 for a 1D or 2D array. It counts the layers of a layered array and the faces of a cubemap. */
  Depth?: number;
  Format: F;
  /** 1 (the default), 2 or 4. */
  NumChannels?: number;
  /** Bits of `ArrayFlags`. */
  Flags?: number;
}

const checkFields = fields('the array descriptor', [
  'Width',
  'Height',
  'Depth',
  'Format',
  'NumChannels',
  'Flags',
]);

/** A CUDA array. */
export class CudaArray<F extends ArrayFormat = ArrayFormat> extends DeviceStorage {
  readonly descriptor: Readonly<Required<ArrayDescriptor<F>>>;

  /** @internal */
  constructor(id: Id, device: OwningDevice, descriptor: Required<ArrayDescriptor<F>>) {
    const { Width, Height, Depth, Format, NumChannels } = descriptor;
    super(
      id,
      device,
      Width * (Height || 1) * (Depth || 1) * NumChannels * elementType(FORMATS[Format].dtype).bytes,
    );
    this.descriptor = Object.freeze(descriptor);
  }

  /** The `CUarray`. */
  get handle(): bigint {
    if (this.device.kind === 'cuda') return native.arrayHandle(this.id);
    throw unsupported('only an array on a GPU has a handle');
  }

  /** Shaped [Depth, Height, Width, NumChannels], without axes of 0 and without a single channel. */
  view(): View<(typeof FORMATS)[F]['dtype']> {
    const { Width, Height, Depth, Format, NumChannels } = this.descriptor;
    const shape = [Depth, Height, Width, NumChannels > 1 ? NumChannels : 0].filter(Boolean);
    return checkedView(View<(typeof FORMATS)[F]['dtype']>, {
      data: this,
      shape,
      dtype: FORMATS[Format].dtype,
    });
  }

  /** @internal */
  protected override summary(): string {
    const { Width, Height, Depth, Format, NumChannels } = this.descriptor;
    return `${[Width, Height, Depth].filter(Boolean).join(' × ')} of ${NumChannels} ${Format}, ${super.summary()}`;
  }
}

export class MipmappedArray<F extends ArrayFormat = ArrayFormat> {
  readonly #levels: CudaArray<F>[];

  /** @internal */
  constructor(levels: CudaArray<F>[]) {
    this.#levels = levels;
  }

  get levels(): number {
    return this.#levels.length;
  }

  /** Each level is half the size of the one before, apart from its layers. */
  level(index: number): CudaArray<F> {
    if (this.#levels.every((level) => level.disposed))
      throw new CudaError('ERR_DISPOSED', 'the mipmapped array has been disposed of');
    if (count(index, 'level') < this.levels) return this.#levels[index];
    throw new CudaError(
      'ERR_OUT_OF_BOUNDS',
      `level is ${index}, but the array has ${this.levels} levels`,
      'level',
    );
  }

  dispose(): void {
    for (const level of this.#levels) level.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** @internal */
  [inspect.custom](): string {
    return `MipmappedArray(${this.levels} levels from ${inspect(this.#levels[0])})`;
  }
}

/** `levels` is 0 for one array without mipmaps. */
export function createArrays<F extends ArrayFormat>(
  device: OwningDevice,
  descriptor: ArrayDescriptor<F>,
  levels: number,
  zeroed: boolean,
): CudaArray<F>[] {
  const { Width, Height, Depth, Format, NumChannels = 1, Flags } = checkFields(descriptor);
  if (typeof Format !== 'string' || !Object.hasOwn(FORMATS, Format))
    throw invalid('Format', `one of ${Object.keys(FORMATS).join(', ')}`, Format);
  const { code, dtype } = FORMATS[Format];
  const width = count(Width, 'Width');
  const height = optionalCount(Height, 'Height');
  const depth = optionalCount(Depth, 'Depth');
  const flags = optionalCount(Flags, 'Flags');
  const ids = native.createArray(
    device.id,
    width,
    height,
    depth,
    code,
    elementType(dtype).bytes,
    count(NumChannels, 'NumChannels'),
    flags,
    levels,
    zeroed,
  );
  const hasLayers = (flags & (ArrayFlags.LAYERED | ArrayFlags.CUBEMAP)) !== 0;
  return ids.map((id, level) => {
    const shrunk = (size: number): number => size && Math.max(size >> level, 1);
    return new CudaArray(id, device, {
      Width: shrunk(width),
      Height: shrunk(height),
      Depth: hasLayers ? depth : shrunk(depth),
      Format,
      NumChannels,
      Flags: flags,
    });
  });
}
