import { inspect } from 'node:util';
import { native } from '../addon/native';
import { denseStride, intern, sizeOf } from '../base/axes';
import { fields } from '../base/check';
import {
  type DType,
  type DTypeOf,
  type ElementType,
  elementBits,
  type TypedArray,
  type TypedArrays,
} from '../base/dtype';
import { CudaError, invalid, unsupported } from '../base/errors';
import { encodeIpc } from '../resources/ipc';
import { Memory, Storage } from '../resources/memory';
import { FILL, FRESH_RESULT, VIEWS, withMessage } from '../submission/message';
import type { HostBytes, Operand } from '../submission/operand';
import {
  Strided,
  toStrided,
  toStridedLike,
  type ViewLike,
  writeShape,
  writeView,
  writeViews,
} from '../submission/strided';
import { type CopyOptions, type Operation, submit } from '../submission/submit';
import { type AxisSlice, axisIndex, select } from './slicing';

/** What `read()` gives. It is a `ViewLike` too. */
export interface HostArray<D extends DType = DType> {
  data: TypedArrays[D];
  shape: number[];
  stride: number[];
  dtype: D;
  /** Present if `out` had one. */
  offset?: number;
}

/** A view of this dtype, or a plain array object, whose dtype is checked when it is copied. */
export type ViewOf<D extends DType> =
  View<D> | (ViewLike & { readonly cudaArrayInterface?: undefined });

/** Also a bare typed array of the right length. */
export type Source<D extends DType> = ViewOf<D> | TypedArrays[D];

export interface ReadOptions<D extends DType> extends CopyOptions {
  /** Host memory to fill, in place of a new array. */
  out?: Source<D>;
}

/** `__cuda_array_interface__`, version 3. */
export interface CudaArrayInterface {
  version: 3;
  shape: number[];
  typestr: string;
  /** The pointer, and whether it is read-only. */
  data: [bigint, false];
  /** In bytes. */
  strides: number[];
  /** Null: await pending copies before handing this over. */
  stream: null;
}

const UNZEROED_BYTES = 2 ** 26;

const checkReadOptions = fields('options', ['out', 'stream', 'signal']);

const WRITE: Operation<Strided, unknown> = {
  name: 'write',
  write: (message, dst, source) => writeViews(message, dst, toStridedLike(source, dst, 'src')),
};
const READ: Operation<Strided, Strided> = { name: 'read', write: writeViews };
const READ_NEW: Operation<Strided, Strided> = {
  name: 'read',
  write(message, dst, src) {
    message.flags |= FRESH_RESULT;
    return writeViews(message, dst, src);
  },
};
const FILL_VIEW: Operation<Strided, unknown> = {
  name: 'fill',
  write(message, dst, value) {
    const bits = elementBits(dst.type, value);
    message.startRecord(FILL);
    writeShape(message, dst);
    writeView(message, dst);
    message.pushAll(bits);
    return undefined;
  },
};

/** Elements of some memory, in any order. Slicing, transposing and flipping move no bytes. */
export class View<D extends DType = DType> extends Strided {
  /** @internal */
  constructor(
    operand: Operand,
    type: ElementType,
    shape: readonly number[],
    stride: readonly number[],
    offset: number,
  ) {
    super(operand, type, intern(shape), intern(stride), offset);
  }

  get data(): Storage | ArrayBufferView {
    return this.operand;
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
    if (axes.length > rank)
      throw new CudaError(
        'ERR_INVALID_ARGUMENT',
        `slice() got ${axes.length} axes, but the view has ${rank}`,
        'index',
      );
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
    return new View(this.operand, this.type, shape, stride, offset);
  }

  /** Axis `i` of the result is `axes[i]` of this view. With no axes, their order is reversed. */
  transpose(...axes: number[]): View<D> {
    const rank = this.sizes.length;
    const order =
      axes.length === 0
        ? this.sizes.map((_, i) => rank - 1 - i)
        : axes.map((axis) => axisIndex(axis, rank));
    if (order.length !== rank || new Set(order).size !== rank)
      throw invalid('axes', `each of the ${rank} axes once`, axes);
    const reorder = (values: readonly number[]): number[] => order.map((axis) => values[axis]);
    return new View(this.operand, this.type, reorder(this.sizes), reorder(this.steps), this.offset);
  }

  flip(axis: number): View<D> {
    const before: AxisSlice[] = Array(axisIndex(axis, this.sizes.length)).fill(null);
    return this.slice(...before, [null, null, -1]);
  }

  write(source: Source<D>, options?: CopyOptions): Promise<void> {
    return submit(WRITE, this, source, options);
  }

  /** Without `out`, the result is a new dense array in C order, and the caller's for good. */
  async read(options: ReadOptions<D> = {}): Promise<HostArray<D>> {
    const { out, stream, signal } = checkReadOptions(options);
    const dst = toStridedLike(out === undefined ? this.#newArray() : out, this, 'out');
    await submit(out === undefined ? READ_NEW : READ, dst, this, { stream, signal });
    const data = (ArrayBuffer.isView(out) ? out : dst.operand) as TypedArrays[D];
    const result = { data, shape: [...dst.sizes], stride: [...dst.steps], dtype: this.dtype };
    return dst.offset === 0 ? result : { ...result, offset: dst.offset };
  }

  /** A value that the dtype cannot hold is refused. Floats are rounded to the nearest. */
  fill(
    value: D extends 'int64' | 'uint64' ? bigint | number : number,
    options?: CopyOptions,
  ): Promise<void> {
    return submit(FILL_VIEW, this, value, options);
  }

  /** JSON for `device.openIpc` in another process. Keep the memory until that one is done with it. */
  exportIpc(): string {
    const { id, byteLength } = this.#gpuMemory('IPC');
    const { shape, stride, offset: elementOffset, dtype } = this;
    return encodeIpc({
      type: 'view',
      ...native.exportMemory(id),
      byteLength,
      shape,
      stride,
      elementOffset,
      dtype,
    });
  }

  get cudaArrayInterface(): CudaArrayInterface {
    const { bytes, code } = this.type;
    const first = this.#gpuMemory('cudaArrayInterface').pointer + BigInt(this.offset * bytes);
    return {
      version: 3,
      shape: [...this.sizes],
      typestr: (bytes === 1 ? '|' : '<') + code,
      data: [this.size === 0 ? 0n : first, false],
      strides: this.steps.map((step) => step * bytes),
      stream: null,
    };
  }

  /** @internal */
  [inspect.custom](): string {
    const dense = denseStride(this.sizes).every((step, axis) => step === this.steps[axis]);
    const stride = dense ? '' : ` stride [${this.steps.join(', ')}]`;
    const offset = this.offset === 0 ? '' : ` offset ${this.offset}`;
    const data =
      this.operand instanceof Storage ? inspect(this.operand) : this.operand.constructor.name;
    return `${this.constructor.name}(${this.dtype} [${this.sizes.join(', ')}]${stride}${offset} of ${data})`;
  }

  #newArray(): TypedArray {
    try {
      const { holder } = this.type;
      // Larger blocks come zeroed from the system for free. This one is exactly the result's size,
      // and is handed out only once the copy has written all of it.
      if (this.byteLength < UNZEROED_BYTES)
        return new holder(Buffer.allocUnsafeSlow(this.byteLength).buffer);
      return new holder(this.size);
    } catch (cause) {
      throw new CudaError(
        'CUDA_ERROR_OUT_OF_MEMORY',
        `cannot make an array of ${this.size} elements (${(cause as Error).message}); read the view in parts`,
      );
    }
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
  const { operand, type, sizes, steps, offset } = toStrided(source, 'view');
  const checked = new kind(operand, type, sizes, steps, offset);
  withMessage((message) => {
    message.startRecord(VIEWS);
    writeShape(message, checked);
    writeView(message, checked);
  }, native.checkView);
  return checked;
}

/** Describes elements of a typed array or of library memory. */
export function view<D extends DType>(source: ViewLike & { dtype: D }): View<D>;
export function view<A extends TypedArray>(source: ViewLike<A>): View<DTypeOf<A>>;
export function view(source: ViewLike<HostBytes | Storage>): View;
export function view(source: ViewLike): View {
  return checkedView(View, source);
}
