/// <reference lib="esnext.disposable" preserve="true" />
import './addon/bundlers';

export type { DeviceStats, Explanation, Route } from '../binding';
export type { BatchItem, PreparedBatch } from './api/copy';
export { copy, copyBatch, copyBatchSync, copySync, explain, prepare } from './api/copy';
export { type Descriptor, MemoryType } from './api/descriptor';
export type { AllocOptions, Device } from './api/device';
export type { DeviceName, DeviceOptions, GpuInfo } from './api/open';
export { driverVersion, listDevices, openDevice } from './api/open';
export type { ByteOrder, DType, DTypeName, TypedArray, TypedArrays } from './base/dtype';
export { CudaError, type ErrorCode } from './base/errors';
export { type FileMemory, type FileOptions, type FileView, openFile } from './files/file';
export { type NpyOptions, openNpy, saveNpy } from './formats/npy';
export { openSafetensors, type Safetensors } from './formats/safetensors';
export type { HostMemory, Memory } from './resources/memory';
export type { CudaEvent, Stream } from './resources/stream';
export type { ViewToken } from './resources/token';
export type { CopyOptions, CopyReport, SyncOptions } from './submission/submit';
export type { ArrayObject, ViewLike } from './submission/view-like';
export type { ArrayDescriptor, ArrayFormat, CudaArray, MipmappedArray } from './views/array';
export { ArrayFlags } from './views/array';
export type { Pad } from './views/box';
export type { ConvertOptions } from './views/conversion';
export type { DerivedView } from './views/derived';
export type { ChunkOptions } from './views/node-streams';
export type { PitchedMemory } from './views/pitched';
export type { AxisSlice } from './views/slicing';
export type {
  CudaArrayInterface,
  HostArray,
  ReadOptions,
  Source,
  SourceView,
  ViewOf,
} from './views/types';
export type { View, Volume } from './views/view';
export { view } from './views/view';
