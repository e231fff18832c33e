import type { Explanation } from '../../binding';
import { native } from '../addon/native';
import { fields, object } from '../base/check';
import type { DType, DTypeName } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { Resource } from '../resources/resource';
import { BATCH, type Message, withMessage } from '../submission/message';
import { writeViews } from '../submission/records';
import {
  type CopyOptions,
  type Operation,
  type SyncOptions,
  submit,
  submitSync,
} from '../submission/submit';
import type { ArrayObject, Spelled, ViewData } from '../submission/view-like';
import type { DerivedView } from '../views/derived';
import type { SourceView, ViewOf } from '../views/types';
import { type Descriptor, writeDescriptor } from './descriptor';

export type BatchItem<N extends string = DTypeName> =
  { dst: ArrayObject<ViewData, N>; src: ArrayObject<ViewData, N> | DerivedView } | Descriptor;

const MAX_BATCH = 2 ** 20;

const checkItem = fields(
  'the item',
  ['dst', 'src'],
  'it takes dst and src, and a stream or signal goes in the options of the whole batch',
);

/** @internal */
export function writeBatch(message: Message, items: readonly BatchItem<string>[]): undefined {
  if (!Array.isArray(items))
    throw invalid('items', 'an array of { dst, src } or descriptors', items);
  const { length } = items;
  if (length > MAX_BATCH) throw invalid('items', `at most ${MAX_BATCH} long`, length);
  message.flags |= BATCH;
  let index = 0;
  try {
    for (; index < length; index++) {
      const item = object(items[index], 'item');
      const { dst, src } = item;
      if (dst === undefined && src === undefined) writeDescriptor(message, item);
      else {
        // Several times quicker than the check itself, which sees objects of every kind.
        for (const name in item) if (name !== 'dst' && name !== 'src') checkItem(item);
        writeViews(message, dst, src);
      }
    }
  } catch (error) {
    throw error instanceof CudaError
      ? new CudaError(error.code, error.message, error.field, index, error.path)
      : error;
  }
}

const COPY: Operation<unknown, unknown> = { name: 'copy', write: writeViews };
const COPY_SYNC: typeof COPY = { name: 'copySync', write: writeViews };
const COPY_BATCH: Operation<readonly BatchItem<string>[], undefined> = {
  name: 'copyBatch',
  write: writeBatch,
};
const COPY_BATCH_SYNC: typeof COPY_BATCH = { name: 'copyBatchSync', write: writeBatch };
const RUN: Operation<PreparedBatch, undefined> = { name: 'run', write: (_, batch) => batch.id };
const RUN_SYNC: typeof RUN = { name: 'runSync', write: RUN.write };

/** Shapes and dtypes must match. Overlapping views behave as if the whole source was read first. */
export function copy<D extends DType, N extends string = DTypeName, M extends string = DTypeName>(
  destination: ViewOf<D, Spelled<N>>,
  source: SourceView<NoInfer<D>, Spelled<M>>,
  options?: CopyOptions,
): Promise<void> {
  return submit(COPY, destination, source, options);
}

export function copySync<
  D extends DType,
  N extends string = DTypeName,
  M extends string = DTypeName,
>(
  destination: ViewOf<D, Spelled<N>>,
  source: SourceView<NoInfer<D>, Spelled<M>>,
  options?: SyncOptions,
): void {
  submitSync(COPY_SYNC, destination, source, options);
}

/** Gives the result of the copies made in order. All are checked before any byte moves. */
export function copyBatch<N extends string>(
  items: readonly BatchItem<Spelled<N>>[],
  options?: CopyOptions,
): Promise<void> {
  return submit(COPY_BATCH, items, undefined, options);
}

export function copyBatchSync<N extends string>(
  items: readonly BatchItem<Spelled<N>>[],
  options?: SyncOptions,
): void {
  submitSync(COPY_BATCH_SYNC, items, undefined, options);
}

/** A batch that is checked and planned once. It keeps its memory from being collected. */
export class PreparedBatch extends Resource {
  run(options?: CopyOptions): Promise<void> {
    return submit(RUN, this, undefined, options);
  }

  runSync(options?: SyncOptions): void {
    submitSync(RUN_SYNC, this, undefined, options);
  }
}

export function prepare<N extends string>(items: readonly BatchItem<Spelled<N>>[]): PreparedBatch {
  return new PreparedBatch(withMessage((message) => writeBatch(message, items), native.prepare));
}

/** The route that `copy` would take, and why. */
export function explain<N extends string, M extends string>(
  destination: ArrayObject<ViewData, Spelled<N>>,
  source: ArrayObject<ViewData, Spelled<M>> | DerivedView,
): Explanation {
  return withMessage((message) => writeViews(message, destination, source), native.explain);
}
