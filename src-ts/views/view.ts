import type { Readable, Writable } from 'node:stream';
import { inspect } from 'node:util';
import { native } from '../addon/native';
import { areEqual, denseStride, intern, sizeOf } from '../base/axes';
import {
  type ByteOrder,
  byteOrderIn,
  type DType,
  type DTypeName,
  type DTypeOf,
  type ElementType,
  elementType,
  type HalfArray,
  type NamedDType,
  type TypedArray,
  type TypedArrays,
} from '../base/dtype';
import { unsupported } from '../base/errors';
import { encodeIpc } from '../resources/ipc';
import { Memory } from '../resources/memory';
import { Storage } from '../resources/storage';
import type { ViewFields, ViewToken } from '../resources/token';
import { withMessage } from '../submission/message';
import { dataOf, type Operand } from '../submission/operand';
import { writeFill, writeOneView, writeViews } from '../submission/records';
import { locate, Strided, toStrided, toStridedLike } from '../submission/strided';
import { type CopyOptions, type Operation, submit } from '../submission/submit';
import type { ArrayObject, Spelled, ViewData } from '../submission/view-like';
import { checkBox, type Pad, rangesOf } from './box';
import type { ConvertOptions } from './conversion';
import { DerivedView, type RealDTypeName } from './derived';
import { type ChunkOptions, readableOf, writableOf } from './node-streams';
import { readFrom } from './read';
import { broadcast, type Layout, reinterpreted, reshaped } from './reshaping';
import { type AxisSlice, axisOrder, checkSliceCount, flipping, select } from './slicing';
import type {
  BareData,
  CudaArrayInterface,
  FillValue,
  HostArray,
  NewArray,
  ReadOptions,
  Source,
  ViewOf,
} from './types';

const WRITE: Operation<Strided, unknown> = {
  name: 'write',
  write: (message, dst, source) =>
    writeViews(
      message,
      dst,
      source instanceof DerivedView ? source : toStridedLike(source, dst, 'src'),
    ),
};
const FILL_VIEW: Operation<Strided, unknown> = { name: 'fill', write: writeFill };

/** Elements of some memory, in any order. Slicing, transposing and flipping move no bytes. */
export class View<D extends DType = DType> extends Strided {
  /** @internal */
  constructor(
    operand: Operand,
    type: ElementType,
    shape: readonly number[],
    stride: readonly number[],
    offset: number,
    whyReadOnly?: string,
  ) {
    super(operand, type, intern(shape), intern(stride), offset, whyReadOnly);
  }

  get data(): Storage | ArrayBufferView {
    return dataOf(this.operand) as Storage | ArrayBufferView;
  }

  /** Slowest axis first. */
  get shape(): readonly number[] {
    return [...this.sizes];
  }

  /** In elements. */
  get stride(): readonly number[] {
    return [...this.steps];
  }

  get dtype(): D {
    return this.type.name as D;
  }

  /** A copy keeps the values, so it swaps bytes where its two sides differ in this. */
  get byteOrder(): ByteOrder {
    return this.type.byteOrder;
  }

  /** The number of elements. */
  get size(): number {
    return sizeOf(this.sizes);
  }

  get byteLength(): number {
    return this.size * this.type.bytes;
  }

  /** Axes that are left out are taken whole. */
  slice(...axes: AxisSlice[]): View<D> {
    const rank = this.sizes.length;
    checkSliceCount(axes, rank);
    const shape: number[] = [];
    const stride: number[] = [];
    let { offset } = this;
    for (let axis = 0; axis < rank; axis++) {
      const { start, step, length } = select(axes[axis], axis, this.sizes[axis]);
      if (length !== 0) offset += start * this.steps[axis];
      if (length === undefined) continue;
      shape.push(length);
      stride.push(this.steps[axis] * (length > 1 ? step : Math.sign(step)) || 0);
    }
    return new View(this.operand, this.type, shape, stride, offset, this.whyReadOnly);
  }

  /** Axis `i` of the result is `axes[i]` of this view. With no axes, their order is reversed. */
  transpose(...axes: number[]): View<D> {
    const order = axisOrder(axes, this.sizes.length);
    const reorder = (values: readonly number[]): number[] => order.map((axis) => values[axis]);
    return this.#with({ sizes: reorder(this.sizes), steps: reorder(this.steps) });
  }

  flip(axis: number): View<D> {
    return this.slice(...flipping(axis, this.sizes.length));
  }

  /** The same elements in C order. One size may be -1. Refused where that would need a copy. */
  reshape(shape: readonly number[]): View<D> {
    return this.#with(reshaped(this, shape));
  }

  /** Repeats the elements along new leading axes, and along those of size 1. */
  broadcastTo(shape: readonly number[]): View<D> {
    return this.#with(broadcast(this, shape));
  }

  /** The same bytes as another dtype, in this view's byte order unless a type string has one. */
  reinterpret<N extends DTypeName>(dtype: N): View<NamedDType<N>> {
    const type = elementType(dtype).inOrder[byteOrderIn(dtype) ?? this.byteOrder];
    const { sizes, steps } = reinterpreted(this, this.type.bytes, type.bytes);
    const [operand, offset] = locate(this.operand, this.offset * this.type.bytes, type);
    return new View(operand, type, sizes, steps, offset, this.whyReadOnly);
  }

  /**
   * A source of these elements as another dtype: `x * scale + offset`, limited to `clamp`, and then
   * rounded to the nearest. Integers saturate.
   */
  convert<N extends RealDTypeName>(dtype: N, options?: ConvertOptions): DerivedView<NamedDType<N>> {
    return DerivedView.of(this).convert(dtype, options);
  }

  /** With a `pad`, the box may reach past any edge. A negative origin is before the start. */
  box(origin: readonly number[], shape: readonly number[], options?: { pad?: undefined }): View<D>;
  box(
    origin: readonly number[],
    shape: readonly number[],
    options: { pad: Pad<D> },
  ): DerivedView<D>;
  box(
    origin: readonly number[],
    shape: readonly number[],
    options?: { pad?: Pad<D> },
  ): View<D> | DerivedView<D>;
  box(
    origin: readonly number[],
    shape: readonly number[],
    options?: { pad?: Pad<D> },
  ): View<D> | DerivedView<D> {
    const box = checkBox(this, origin, shape, options);
    return box.padding === undefined
      ? this.slice(...rangesOf(box))
      : DerivedView.of<D>(this).padded(box);
  }

  write<N extends string = DTypeName>(
    source: Source<D, Spelled<N>> | readonly (number | bigint | boolean)[],
    options?: CopyOptions,
  ): Promise<void> {
    return submit(WRITE, this, source, options);
  }

  /** Without `out`, the result is a new dense array in C order, and the caller's for good. */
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

  /** A value that the dtype cannot hold is refused. Floats are rounded to the nearest. */
  fill(value: FillValue<D>, options?: CopyOptions): Promise<void> {
    return submit(FILL_VIEW, this, value, options);
  }

  /** The elements in C order, as little-endian bytes. Each chunk is the reader's to keep. */
  createReadStream(options?: ChunkOptions): Readable {
    return readableOf(this, options);
  }

  /** Takes exactly the bytes that `createReadStream` would give, in chunks of any size. */
  createWriteStream(options?: ChunkOptions): Writable {
    return writableOf(this, options);
  }

  /** The address of the element at index 0 of every axis. */
  get pointer(): bigint {
    return this.#memory('pointer').addressOf(this.offset * this.type.bytes, false);
  }

  /** A token for `device.openShared` in another thread. It does not keep the memory alive. */
  share(): ViewToken<D> {
    return this.#memory('share()').tokenFor(this.#fields) as ViewToken<D>;
  }

  /** JSON for `device.openIpc` in another process. Keep the memory until that one is done with it. */
  exportIpc(): string {
    const { offset: elementOffset, byteOrder, ...layout } = this.#fields;
    return encodeIpc({
      type: 'view',
      ...this.#gpuMemory('IPC').ipcFields(),
      ...layout,
      elementOffset,
      ...(byteOrder === 'big' && { byteOrder }),
    });
  }

  get cudaArrayInterface(): CudaArrayInterface {
    const memory = this.#gpuMemory('cudaArrayInterface');
    const { bytes, code, byteOrder } = this.type;
    if (code === undefined)
      throw unsupported(
        `cudaArrayInterface has no name for ${this.dtype}; reinterpret('uint16') first`,
      );
    const pointer = memory.addressOf(this.offset * bytes, true);
    return {
      version: 3,
      shape: [...this.sizes],
      typestr: (bytes === 1 ? '|' : byteOrder === 'big' ? '>' : '<') + code,
      data: [this.size === 0 ? 0n : pointer, false],
      strides: this.steps.map((step) => step * bytes),
      stream: null,
    };
  }

  /** @internal */
  [inspect.custom](): string {
    const dense = areEqual(denseStride(this.sizes), this.steps);
    const stride = dense ? '' : ` stride [${this.steps.join(', ')}]`;
    const offset = this.offset === 0 ? '' : ` offset ${this.offset}`;
    const order = this.byteOrder === 'big' ? 'big-endian ' : '';
    const data =
      this.operand instanceof Storage ? inspect(this.operand) : this.data.constructor.name;
    return `${this.constructor.name}(${order}${this.dtype} [${this.sizes.join(', ')}]${stride}${offset} of ${data})`;
  }

  get #fields(): ViewFields {
    const { shape, stride, offset, dtype, byteOrder } = this;
    return { shape, stride, offset, dtype, byteOrder };
  }

  #with({ sizes, steps }: Layout): View<D> {
    return new View(this.operand, this.type, sizes, steps, this.offset, this.whyReadOnly);
  }

  #memory(feature: string): Memory {
    if (this.operand instanceof Memory) return this.operand;
    throw unsupported(
      `${feature} needs a view of this library's linear memory, not of a JavaScript array, a CUDA array or a file`,
    );
  }

  #gpuMemory(feature: string): Memory {
    if (this.operand instanceof Memory && this.operand.device.kind === 'cuda') return this.operand;
    throw unsupported(`${feature} needs a view of linear memory on a GPU`);
  }
}

/** A view that owns its device memory. Disposing of it also ends the views made from it. */
export class Volume<D extends DType = DType> extends View<D> {
  override get data(): Memory {
    return this.operand as Memory;
  }

  dispose(): void {
    this.data.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** Checks that the elements lie inside their data. */
export function checkedView<V extends View>(
  kind: new (...parts: ConstructorParameters<typeof Strided>) => V,
  source: unknown,
): V {
  const { operand, type, sizes, steps, offset, whyReadOnly } = toStrided(source, 'view');
  const checked = new kind(operand, type, sizes, steps, offset, whyReadOnly);
  withMessage((message) => writeOneView(message, checked), native.checkView);
  return checked;
}

/** Describes elements of a typed array or of library memory. */
export function view<N extends DTypeName>(
  source: ArrayObject & ({ dtype: N } | { type: N }),
): View<NamedDType<N>>;
export function view<A extends TypedArray | HalfArray, N extends string>(
  source: ArrayObject<A, Spelled<N>>,
): View<DTypeOf<A>>;
export function view<N extends string>(source: ArrayObject<ViewData, Spelled<N>>): View;
export function view(source: unknown): View {
  return checkedView(View, source);
}
