import type { Readable } from 'node:stream';
import { inspect } from 'node:util';
import { sizeOf } from '../base/axes';
import type { DType, DTypeName, HalfArray, NamedDType, TypedArrays } from '../base/dtype';
import { CudaError } from '../base/errors';
import { Derived, placeInBase } from '../submission/derivation';
import { Strided } from '../submission/strided';
import type { CopyOptions } from '../submission/submit';
import type { ArrayObject, Spelled } from '../submission/view-like';
import { type Box, checkBox, type Pad, rangesOf } from './box';
import { type ConvertOptions, checkConversion, type RealDType } from './conversion';
import { type ChunkOptions, readableOf } from './node-streams';
import { readFrom } from './read';
import { type AxisSlice, axisOrder, checkSliceCount, flipping, select } from './slicing';
import type { BareData, HostArray, NewArray, ReadOptions, ViewOf } from './types';

/** The names that `convert` takes. */
export type RealDTypeName = {
  [N in DTypeName]: NamedDType<N> extends RealDType ? N : never;
}[DTypeName];

const NO_CHANNELS = { axis: -1, first: 0, step: 0 };

function twice(call: string, field: string): CudaError {
  return new CudaError(
    'ERR_INVALID_ARGUMENT',
    `a source may have one ${call}, and this has one already; copy it to a volume first`,
    field,
  );
}

/** What `convert`, or `box` with a pad, gives: a source for any copy. It moves no bytes itself. */
export class DerivedView<D extends DType = DType> extends Derived {
  /** @internal All of a view, as it is. */
  static of<D extends DType>(base: Strided): DerivedView<D> {
    return new DerivedView({
      base,
      extents: base.sizes.map((size) => ({ origin: 0, step: 1, size })),
      order: base.sizes.map((_, axis) => axis),
      conversion: undefined,
      channels: NO_CHANNELS,
      padding: undefined,
      convertsFirst: false,
    });
  }

  /** Slowest axis first. */
  get shape(): readonly number[] {
    return [...this.sizes];
  }

  get dtype(): D {
    return this.type.name as D;
  }

  /** The number of elements. */
  get size(): number {
    return sizeOf(this.sizes);
  }

  get byteLength(): number {
    return this.size * this.type.bytes;
  }

  /** As `View.convert`. */
  convert<N extends RealDTypeName>(dtype: N, options?: ConvertOptions): DerivedView<NamedDType<N>> {
    const { derivation } = this;
    if (derivation.conversion !== undefined) throw twice('convert()', 'dtype');
    const [conversion, axis] = checkConversion(this, dtype, options);
    const channels = axis < 0 ? NO_CHANNELS : { axis: derivation.order[axis], first: 0, step: 1 };
    return new DerivedView({ ...derivation, conversion, channels });
  }

  /** As `View.box`. */
  box(
    origin: readonly number[],
    shape: readonly number[],
    options?: { pad?: Pad<D> },
  ): DerivedView<D> {
    const box = checkBox(this, origin, shape, options);
    return box.padding === undefined ? this.slice(...rangesOf(box)) : this.padded(box);
  }

  /** As `View.slice`. */
  slice(...axes: AxisSlice[]): DerivedView<D> {
    const { derivation } = this;
    checkSliceCount(axes, this.sizes.length);
    const extents = [...derivation.extents];
    let { channels } = derivation;
    const order = derivation.order.filter((axis, visible) => {
      const { origin, step: outer, size } = extents[axis];
      const { start, step: given, length } = select(axes[visible], visible, size);
      const step = (length ?? 1) > 1 ? given : 1;
      extents[axis] = { origin: origin + start * outer, step: outer * step, size: length ?? 1 };
      if (axis === channels.axis && !derivation.convertsFirst)
        channels = {
          axis,
          first: channels.first + start * channels.step,
          step: channels.step * step,
        };
      return length !== undefined;
    });
    return new DerivedView({ ...derivation, extents, order, channels });
  }

  /** As `View.transpose`. */
  transpose(...axes: number[]): DerivedView<D> {
    const { order } = this.derivation;
    const reordered = axisOrder(axes, order.length).map((axis) => order[axis]);
    return new DerivedView({ ...this.derivation, order: reordered });
  }

  flip(axis: number): DerivedView<D> {
    return this.slice(...flipping(axis, this.sizes.length));
  }

  /** As `View.read`. */
  read(options?: ReadOptions<D, undefined>): Promise<HostArray<D, NewArray<D>>>;
  read<A extends BareData<D>>(options: CopyOptions & { out: A }): Promise<HostArray<D, A>>;
  read<A extends HalfArray>(
    options: CopyOptions & { out: ArrayObject<A> },
  ): Promise<HostArray<D, A>>;
  read<N extends string = DTypeName>(
    options?: ReadOptions<D, ViewOf<D, Spelled<N>> | TypedArrays[D]>,
  ): Promise<HostArray<D>>;
  read(options?: ReadOptions<D, unknown>): Promise<HostArray<D, unknown>> {
    return readFrom(this, options);
  }

  /** As `View.createReadStream`. */
  createReadStream(options?: ChunkOptions): Readable {
    return readableOf(this, options);
  }

  /** @internal The edges of the padding are those of what is visible now. */
  padded({ origin, shape, padding }: Box): DerivedView<D> {
    const { derivation } = this;
    if (derivation.padding !== undefined) throw twice('box() with a pad', 'pad');
    const { offset, steps } = placeInBase(derivation);
    const { operand, type } = derivation.base;
    const sizes = derivation.extents.map(({ size }) => size);
    const extents = sizes.map((_, axis) => {
      const visible = derivation.order.indexOf(axis);
      return { origin: origin[visible] ?? 0, step: 1, size: shape[visible] ?? 1 };
    });
    const base = new Strided(operand, type, sizes, steps, offset);
    const convertsFirst = derivation.conversion !== undefined;
    return new DerivedView({ ...derivation, base, extents, padding, convertsFirst });
  }

  /** @internal */
  [inspect.custom](): string {
    const { base, conversion, padding } = this.derivation;
    const steps = [conversion && `converted from ${base.type.name}`, padding && 'padded'];
    return `DerivedView(${this.dtype} [${this.sizes.join(', ')}], ${steps.filter(Boolean).join(', ')})`;
  }
}
