/// <reference lib="esnext.disposable" preserve="true" />
export type { DeviceStats, Explanation, Route } from '../binding';
export type { BatchItem, PreparedBatch } from './api/copy';
export { copy, copyBatch, copyBatchSync, copySync, explain, prepare } from './api/copy';
export { type Descriptor, MemoryType } from './api/descriptor';
export type { AllocOptions, Device } from './api/device';
export type { DeviceName, DeviceOptions, GpuInfo } from './api/open';
export { driverVersion, listDevices, openDevice } from './api/open';
export type { DType, TypedArray, TypedArrays } from './base/dtype';
export { CudaError } from './base/errors';
export type { HostMemory, Memory, PitchedMemory } from './resources/memory';
export type { CudaEvent, Stream } from './resources/stream';
export type { ViewLike } from './submission/strided';
export type { CopyOptions, CopyReport, SyncOptions } from './submission/submit';
export type { ArrayDescriptor, ArrayFormat, CudaArray, MipmappedArray } from './views/array';
export { ArrayFlags } from './views/array';
export type { AxisSlice } from './views/slicing';
export type {
  CudaArrayInterface,
  HostArray,
  ReadOptions,
  Source,
  View,
  ViewOf,
  Volume,
} from './views/view';
export { view } from './views/view';
