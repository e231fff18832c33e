import type { Id } from '../../binding';
import { type DTypeName, elementType, type NamedDType } from '../base/dtype';
import { invalid } from '../base/errors';
import { Memory } from '../resources/memory';
import type { OwningDevice } from '../resources/resource';
import type { Extent, Shared } from '../resources/token';
import { checkedView, View } from './view';

/** Device memory with padded rows. A descriptor needs no pitch or height for it. */
export class PitchedMemory extends Memory {
  /** Bytes from one row to the next. */
  readonly pitch: number;
  /** Rows in a slice. */
  readonly height: number;
  readonly #extent: Extent;

  /** @internal */
  constructor(id: Id, device: OwningDevice, byteLength: number, pitch: number, extent: Extent) {
    super(id, device, byteLength, { paddedPitch: pitch > extent.WidthInBytes ? pitch : 0 });
    this.pitch = pitch;
    this.height = extent.Height;
    this.#extent = extent;
  }

  /** Shaped [Depth, Height, Width], without a Depth if none was given. It skips the padding. */
  view<N extends DTypeName>(dtype: N): View<NamedDType<N>> {
    const { WidthInBytes, Height, Depth } = this.#extent;
    const { bytes } = elementType(dtype);
    if (WidthInBytes % bytes !== 0)
      throw invalid('dtype', `one whose size divides WidthInBytes, ${WidthInBytes}`, dtype);
    const row = this.pitch / bytes;
    const first = Depth === undefined ? 1 : 0;
    const shape = [Depth, Height, WidthInBytes / bytes].slice(first);
    const stride = [Height * row, row, 1].slice(first);
    return checkedView(View<NamedDType<N>>, { data: this, shape, stride, dtype });
  }

  /** @internal */
  override get shared(): Shared {
    return { ...super.shared, extent: this.#extent };
  }
}
