import type { DeviceStats, Id, MemoryKindCode } from '../../binding';
import { native } from '../addon/native';
import { completion } from '../addon/pump';
import { readShape, sizeOf } from '../base/axes';
import { address, count, fields, integer } from '../base/check';
import { type DType, elementType } from '../base/dtype';
import { type CudaError, invalid } from '../base/errors';
import { decodeIpc } from '../resources/ipc';
import { HostMemory, Memory, PitchedMemory, TOKEN_PREFIX } from '../resources/memory';
import { Resource } from '../resources/resource';
import { CudaEvent, Stream } from '../resources/stream';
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

  allocPitched(
    extent: { WidthInBytes: number; Height: number; Depth?: number },
    options?: AllocOptions,
  ): PitchedMemory {
    const { WidthInBytes, Height, Depth = 1 } = checkExtent(extent);
    const pitch =
      Math.ceil(count(WidthInBytes, 'WidthInBytes') / PITCH_ALIGNMENT) * PITCH_ALIGNMENT;
    const byteLength = pitch * count(Height, 'Height') * count(Depth, 'Depth');
    return new PitchedMemory(
      this.#allocate(DEVICE, byteLength, options, pitch, Height),
      this,
      byteLength,
      pitch,
      Height,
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
  allocVolume<D extends DType>(
    volume: { shape: readonly number[]; dtype: D } & AllocOptions,
    options?: AllocOptions,
  ): Volume<D> {
    const { shape: given, dtype, uninitialized } = checkVolume(volume);
    const shape = readShape(given);
    const data = this.alloc(sizeOf(shape) * elementType(dtype).bytes, options ?? { uninitialized });
    return checkedView(Volume<D>, { data, shape, dtype });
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
    try {
      return checkedView(Volume, { ...ipc, data, offset: ipc.elementOffset });
    } catch (error) {
      data.dispose();
      throw error;
    }
  }

  /** Opens what `memory.share()` gave in another thread. The memory lives while either holds it. */
  openShared(token: string): Memory {
    if (typeof token !== 'string' || !token.startsWith(TOKEN_PREFIX))
      throw invalid('token', 'the result of memory.share()', token);
    const { id, kind, byteLength, pitch, height } = native.openShared(this.id, token);
    if (kind !== DEVICE)
      return new HostMemory(id, this, byteLength, kind === PINNED ? 'pinned' : 'managed');
    return pitch > 0
      ? new PitchedMemory(id, this, byteLength, pitch, height)
      : new Memory(id, this, byteLength);
  }

  /** @internal */
  protected override summary(): string {
    return `${this.label}, ${this.name}`;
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
