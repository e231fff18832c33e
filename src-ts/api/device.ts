import type { DeviceStats, Id, MemoryKindCode } from '../../binding';
import { native } from '../addon/native';
import { completion } from '../addon/pump';
import { readShape, sizeOf } from '../base/axes';
import { address, count, fields, integer } from '../base/check';
import { type DTypeName, elementType, type NamedDType } from '../base/dtype';
import { type CudaError, invalid } from '../base/errors';
import { decodeIpc } from '../resources/ipc';
import { HostMemory, Memory } from '../resources/memory';
import { Resource } from '../resources/resource';
import { CudaEvent, Stream } from '../resources/stream';
import { decodeToken, type Extent, type Shared, type ViewToken } from '../resources/token';
import { toBytes } from '../submission/operand';
import {
  type CopyOptions,
  type Operation,
  type SyncOptions,
  submit,
  submitSync,
} from '../submission/submit';
import {
  type ArrayDescriptor,
  type ArrayFormat,
  type CudaArray,
  createArrays,
  MipmappedArray,
} from '../views/array';
import { PitchedMemory } from '../views/pitched';
import { checkedView, Volume } from '../views/view';
import { type Descriptor, writeDescriptor } from './descriptor';

declare module '../resources/resource' {
  interface Owners {
    device: Device;
  }
}

export interface AllocOptions {
  /** Skips the zeroing, so the memory may show bytes of an earlier allocation. */
  uninitialized?: boolean;
}

/** A token of unknown origin, as from `workerData`, counts as one of memory. */
type Opened<T> = string extends T ? Memory : T extends ViewToken<infer D> ? Volume<D> : Memory;

/** Disposes of the memory if the layout does not fit it. */
function volumeOver(data: Memory, layout: object): Volume {
  try {
    return checkedView(Volume, { ...layout, data });
  } catch (error) {
    data.dispose();
    throw error;
  }
}

const PINNED = 1;
const MANAGED = 2;
const DEVICE = 3;
/** The texture alignment, which is also what `cuMemAllocPitch` pads rows to. */
const PITCH_ALIGNMENT = 512;

const MEMCPY: Operation<Descriptor, undefined> = { name: 'memcpy3D', write: writeDescriptor };
const MEMCPY_ASYNC: typeof MEMCPY = { name: 'memcpy3DAsync', write: writeDescriptor };

const checkAllocOptions = fields('options', ['uninitialized']);
const checkExtent = fields('the extent', ['WidthInBytes', 'Height', 'Depth']);
const checkVolume = fields('the volume', ['shape', 'dtype', 'uninitialized']);
const checkStreamOptions = fields('options', ['priority']);
const checkWrapOptions = fields('options', ['owner']);

function zeroed(options: AllocOptions = {}): boolean {
  return checkAllocOptions(options).uninitialized !== true;
}

/** A GPU, or the CPU in its place. Disposing of it disposes of everything made from it. */
export class Device extends Resource {
  readonly kind: 'cuda' | 'cpu';
  readonly name: string;
  /** What `openDevice` takes to open it: `'cuda:N'` or `'cpu'`. */
  readonly label: string;
  /** The default stream. */
  readonly stream: Stream;

  /** @internal */
  constructor(id: Id, name: string, ordinal: number) {
    super(id);
    this.kind = ordinal < 0 ? 'cpu' : 'cuda';
    this.name = name;
    this.label = ordinal < 0 ? 'cpu' : `cuda:${ordinal}`;
    this.stream = new Stream(id, this);
  }

  /** In bytes. */
  memoryInfo(): { free: number; total: number } {
    return native.memoryInfo(this.id);
  }

  stats(): DeviceStats {
    return native.stats(this.id);
  }

  /** The bytes have arrived when it returns. */
  memcpy3D(descriptor: Descriptor, options?: SyncOptions): void {
    submitSync(MEMCPY, descriptor, undefined, options, this.id);
  }

  memcpy3DAsync(descriptor: Descriptor, options?: CopyOptions): Promise<void> {
    return submit(MEMCPY_ASYNC, descriptor, undefined, options, this.id);
  }

  /** Resolves once everything that its streams hold now has ended. */
  synchronize(): Promise<void> {
    return completion(() => native.synchronizeDevice(this.id));
  }

  alloc(byteLength: number, options?: AllocOptions): Memory {
    return new Memory(this.#allocate(DEVICE, byteLength, options), this, byteLength);
  }

  allocPitched(extent: Extent, options?: AllocOptions): PitchedMemory {
    const { WidthInBytes, Height, Depth } = checkExtent(extent);
    const pitch =
      Math.ceil(count(WidthInBytes, 'WidthInBytes') / PITCH_ALIGNMENT) * PITCH_ALIGNMENT;
    const byteLength =
      pitch * count(Height, 'Height') * (Depth === undefined ? 1 : count(Depth, 'Depth'));
    return new PitchedMemory(
      this.#allocate(DEVICE, byteLength, options, pitch, Height),
      this,
      byteLength,
      pitch,
      { WidthInBytes, Height, Depth },
    );
  }

  /** Page-locked host memory, which the GPU reads and writes without staging. */
  allocPinned(byteLength: number, options?: AllocOptions): HostMemory {
    return new HostMemory(this.#allocate(PINNED, byteLength, options), this, byteLength, 'pinned');
  }

  /** Like `allocPinned`, without blocking the thread while the pages are locked and zeroed. */
  async allocPinnedAsync(byteLength: number, options?: AllocOptions): Promise<HostMemory> {
    const request = [this.id, count(byteLength, 'byteLength'), zeroed(options)] as const;
    const id = await native.allocatePinnedAsync(...request).catch((error: CudaError) => {
      if (error.code !== 'CUDA_ERROR_OUT_OF_MEMORY') throw error;
      native.makeRoom(this.id);
      return native.allocatePinnedAsync(...request);
    });
    return new HostMemory(id, this, byteLength, 'pinned');
  }

  allocManaged(byteLength: number, options?: AllocOptions): HostMemory {
    return new HostMemory(
      this.#allocate(MANAGED, byteLength, options),
      this,
      byteLength,
      'managed',
    );
  }

  /** Dense, in C order. */
  allocVolume<N extends DTypeName>(
    volume: { shape: readonly number[]; dtype: N } & AllocOptions,
    options?: AllocOptions,
  ): Volume<NamedDType<N>> {
    const { shape: given, dtype, uninitialized } = checkVolume(volume);
    const shape = readShape(given);
    const data = this.alloc(sizeOf(shape) * elementType(dtype).bytes, options ?? { uninitialized });
    return checkedView(Volume<NamedDType<N>>, { data, shape, dtype });
  }

  /** Page-locks a view of a SharedArrayBuffer until the result is disposed of. */
  pin(view: ArrayBufferView): HostMemory {
    if (!ArrayBuffer.isView(view)) throw invalid('view', 'a view of a SharedArrayBuffer', view);
    const bytes = toBytes(view, 'view');
    return new HostMemory(native.pin(this.id, bytes), this, bytes.length, 'pinned', bytes);
  }

  createArray<F extends ArrayFormat>(
    descriptor: ArrayDescriptor<F>,
    options?: AllocOptions,
  ): CudaArray<F> {
    return createArrays(this, descriptor, 0, zeroed(options))[0];
  }

  createMipmappedArray<F extends ArrayFormat>(
    descriptor: ArrayDescriptor<F>,
    levels: number,
    options?: AllocOptions,
  ): MipmappedArray<F> {
    return new MipmappedArray(
      createArrays(this, descriptor, count(levels, 'levels', 1), zeroed(options)),
    );
  }

  /** Lower numbers are more urgent. The driver clamps the priority to the GPU's range. */
  createStream(options: { priority?: number } = {}): Stream {
    const { priority = 0 } = checkStreamOptions(options);
    return new Stream(
      native.createStream(this.id, Math.max(-100, Math.min(integer(priority, 'priority'), 100))),
      this,
    );
  }

  /** Another library's memory. `owner` is kept alive for as long as the memory is in use. */
  wrap(pointer: bigint, byteLength: number, options: { owner?: unknown } = {}): Memory {
    const { owner } = checkWrapOptions(options);
    return new Memory(
      native.wrap(this.id, address(pointer, 'pointer'), count(byteLength, 'byteLength'), { owner }),
      this,
      byteLength,
    );
  }

  /** Another library's `CUstream`, which must outlive the result. See `Stream.handle`. */
  wrapStream(handle: bigint): Stream {
    return new Stream(native.wrapStream(this.id, address(handle, 'handle')), this);
  }

  /** Opens what `exportIpc()` gave in another process. */
  openIpc(json: string): Memory | Volume | CudaEvent {
    const ipc = decodeIpc(json);
    if (ipc.type === 'event') return new CudaEvent(native.openEvent(this.id, ipc.handle), this);
    const data = new Memory(
      native.openMemory(this.id, ipc.handle, ipc.offset, ipc.byteLength),
      this,
      ipc.byteLength,
    );
    if (ipc.type === 'memory') return data;
    const { shape, stride, elementOffset: offset, dtype, byteOrder } = ipc;
    return volumeOver(data, { shape, stride, offset, dtype, byteOrder });
  }

  /** Opens the memory or view that another thread's `share()` gave. It lives while either holds it. */
  openShared<T extends string>(token: T): Opened<T> {
    const [key, shared] = decodeToken(token);
    const data = this.#openMemory(key, shared);
    return (shared.view === undefined ? data : volumeOver(data, shared.view)) as Opened<T>;
  }

  /** @internal */
  protected override summary(): string {
    return `${this.label}, ${this.name}`;
  }

  #openMemory(key: string, { start, byteLength, paddedPitch, extent }: Shared): Memory {
    const { id, kind, byteLength: whole, pitch } = native.openShared(this.id, key);
    if (extent !== undefined) return new PitchedMemory(id, this, whole, pitch, extent);
    const placement = { start: byteLength === whole ? undefined : start, paddedPitch };
    if (kind === DEVICE) return new Memory(id, this, byteLength, placement);
    const name = kind === PINNED ? 'pinned' : 'managed';
    return new HostMemory(id, this, byteLength, name, undefined, placement);
  }

  #allocate(
    kind: MemoryKindCode,
    byteLength: number,
    options: AllocOptions | undefined,
    pitch = 0,
    height = 0,
  ): Id {
    return native.allocate(
      this.id,
      kind,
      count(byteLength, 'byteLength'),
      zeroed(options),
      pitch,
      height,
    );
  }
}
