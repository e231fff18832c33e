// What the calls of a view take and give.
import type { ByteOrder, DType, DTypeName, HalfArray, TypedArrays } from '../base/dtype';
import type { Derived } from '../submission/derivation';
import type { WrappedBytes } from '../submission/operand';
import type { Strided } from '../submission/strided';
import type { CopyOptions } from '../submission/submit';
import type { ArrayObject, ViewData } from '../submission/view-like';

/** What `read()` gives. It is a `ViewLike` too. */
export interface HostArray<D extends DType = DType, Data = TypedArrays[D]> {
  data: Data;
  shape: number[];
  stride: number[];
  dtype: D;
  /** Present if `out` had one. */
  offset?: number;
  /** Present if `out` is big-endian. */
  byteOrder?: ByteOrder;
}

/** A typed array over an `ArrayBuffer`, as web APIs want it, in a spelling that any TypeScript has. */
export type NewArray<D extends DType> = ReturnType<TypedArrays[D]['slice']>;

/** A view of this dtype, or a plain array object, whose dtype is checked when it is copied. */
export type ViewOf<D extends DType, N extends string = DTypeName> =
  | (Strided & { readonly dtype: D })
  | (ArrayObject<ViewData, N> & { readonly cudaArrayInterface?: undefined });

/** Data of exactly the view's length, with no description. */
export type BareData<D extends DType> =
  | TypedArrays[D]
  | (D extends 'float16' ? HalfArray : D extends 'uint8' ? Uint8ClampedArray : never)
  | WrappedBytes
  | Buffer
  | DataView
  | ArrayBufferLike;

/** A view, or what `convert` and `box` derive from one. */
export type SourceView<D extends DType, N extends string = DTypeName> =
  ViewOf<D, N> | (Derived & { readonly dtype: D });

export type Source<D extends DType, N extends string = DTypeName> = SourceView<D, N> | BareData<D>;

export interface ReadOptions<D extends DType, Out = ViewOf<D> | TypedArrays[D]>
  extends CopyOptions {
  /** Host memory to fill, in place of a new array. */
  out?: Out;
}

export type FillValue<D extends DType> = D extends 'int64' | 'uint64'
  ? bigint | number
  : D extends 'bool'
    ? boolean | number
    : D extends 'complex64' | 'complex128'
      ? number | readonly [real: number, imaginary: number]
      : number;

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
