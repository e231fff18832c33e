/// <reference lib="esnext.disposable" preserve="true" />
export type { DeviceStats, Explanation, Route } from '../binding';
export type { ArrayDescriptor, ArrayFormat, CudaArray, MipmappedArray } from './array';
export { ArrayFlags } from './array';
export type { BatchItem, PreparedBatch } from './copy';
export { copy, copyBatch, copyBatchSync, copySync, explain, prepare } from './copy';
export { type Descriptor, MemoryType } from './descriptor';
export type { AllocOptions, Device } from './device';
export type { DType, TypedArray, TypedArrays } from './dtype';
export { CudaError } from './errors';
export type { HostMemory, Memory, PitchedMemory } from './memory';
export type { DeviceName, DeviceOptions, GpuInfo } from './open';
export { driverVersion, listDevices, openDevice } from './open';
export type { AxisSlice } from './slicing';
export type { CudaEvent, Stream } from './stream';
export type { ViewLike } from './strided';
export type { CopyOptions, CopyReport, SyncOptions } from './submit';
export type {
  CudaArrayInterface,
  HostArray,
  ReadOptions,
  Source,
  View,
  ViewOf,
  Volume,
} from './view';
export { view } from './view';
