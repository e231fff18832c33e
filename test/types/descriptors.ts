import { ArrayFlags, CudaError, type Descriptor, MemoryType, openDevice } from 'cuda-memcpy3d';
import { typeOf } from './exact';

const device = openDevice('auto');
const extent = { WidthInBytes: 4, Height: 4, Depth: 4 };

type SideField =
  'XInBytes' | 'Y' | 'Z' | 'LOD' | 'MemoryType' | 'Host' | 'Device' | 'Array' | 'Pitch' | 'Height';
declare const field: keyof Descriptor;
typeOf<keyof Descriptor>(field).is<
  keyof typeof extent | 'reserved0' | 'reserved1' | `${'src' | 'dst'}${SideField}`
>(true);

export function resourcesAreDisposable() {
  using pinned = device.allocPinned(64);
  using pitched = device.allocPitched(extent);
  using stream = device.createStream({ priority: -1 });
  using event = stream.record();
  using array = device.createArray({
    Width: 4,
    Height: 4,
    Depth: 4,
    Format: 'FLOAT',
    NumChannels: 1,
    Flags: ArrayFlags.LAYERED,
  });
  typeOf(device.kind).is<'cuda' | 'cpu'>(true);
  typeOf(pitched.pointer).is<bigint>(true);
  typeOf(pitched.pitch).is<number>(true);
  typeOf(stream.handle).is<bigint>(true);
  typeOf(event.done).is<boolean>(true);
  typeOf(device.memcpy3D({ ...extent, srcHost: pinned, dstArray: array })).is<void>(true);
  const descriptor = {
    ...extent,
    srcDevice: pitched,
    srcMemoryType: MemoryType.DEVICE,
    dstHost: pinned.bytes,
  };
  typeOf(device.memcpy3DAsync(descriptor, { stream })).is<Promise<void>>(true);
}

export function errorsNarrow(error: unknown) {
  if (error instanceof CudaError) typeOf(error.field).is<string | undefined>(true);
}

export function mistakesDoNotCompile() {
  const operands = { srcHost: new Uint8Array(64), dstDevice: device.alloc(64) };
  // @ts-expect-error the three extents are required
  device.memcpy3D({ ...operands, WidthInBytes: 4, Height: 4 });
  // @ts-expect-error a misspelt field
  device.memcpy3D({ ...extent, ...operands, srcpitch: 4 });
  // @ts-expect-error a typed array is not device memory
  device.memcpy3D({ ...extent, ...operands, dstDevice: operands.srcHost });
  // @ts-expect-error device memory is not host memory
  device.memcpy3D({ ...extent, ...operands, srcHost: operands.dstDevice });
  // @ts-expect-error an unknown format
  device.createArray({ Width: 4, Height: 4, Depth: 4, Format: 'DOUBLE', NumChannels: 1 });
  // @ts-expect-error an unknown device
  openDevice('gpu');
}
