// Reads strided arrays as other libraries make them, and writes them into messages.
import { denseStride, readAxes, readShape, sizeOf } from '../base/axes';
import { integer, object } from '../base/check';
import {
  type DType,
  type ElementType,
  elementType,
  elementTypeOf,
  type TypedArray,
} from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import type { Storage } from '../resources/memory';
import { type Message, MOVED, VIEWS, type WrittenView } from './message';
import { type HostBytes, type Operand, toOperand } from './operand';

/** An array as `zarrita`, `ndarray`, `@stdlib/ndarray` and `npyjs` give it. Slowest axis first. */
export interface ViewLike<Data = HostBytes | Storage> {
  data: Data;
  shape: readonly number[];
  /** In elements. The default is dense C order, or Fortran order with `fortranOrder`. */
  stride?: readonly number[];
  strides?: readonly number[];
  /** The element at index 0 of every axis. */
  offset?: number;
  /** Needed for library memory. Raw bytes are read as this type; other typed arrays must match. */
  dtype?: DType | (string & {});
  fortranOrder?: boolean;
}

/** A checked description, whose arrays are never changed. */
export class Strided {
  /** @internal */
  constructor(
    /** @internal */ readonly operand: Operand,
    /** @internal */ readonly type: ElementType,
    /** @internal */ readonly sizes: readonly number[],
    /** @internal */ readonly steps: readonly number[],
    /** In elements. */
    readonly offset: number,
  ) {}
}

/** Whether a typed array of `held` can stand for elements of `type`. */
function holds(held: ElementType, type: ElementType): boolean {
  return held === type || (held.name === 'uint16' && type.name === 'float16');
}

function typeOf(data: unknown, dtype: unknown): ElementType {
  const held = elementTypeOf(data);
  // npyjs widens halves to float32, and keeps the file's name for the type.
  const widened = dtype === 'f2' && held?.name === 'float32';
  if (held !== undefined && (dtype === undefined || widened)) return held;
  const type = elementType(dtype);
  if (held === undefined || held.name === 'uint8' || holds(held, type)) return type;
  throw invalid('dtype', `${held.name}, like its data`, dtype);
}

export function toStrided(value: unknown, field: string): Strided {
  if (value instanceof Strided) return value;
  const { data, shape, stride, strides, offset, dtype, fortranOrder } = object(
    value,
    field,
  ) as Partial<ViewLike>;
  if (data === undefined) throw invalid(field, 'a view, or an object with data and shape', value);
  const operand = toOperand(data, 'data');
  const axes = readShape(shape);
  const given = stride ?? strides;
  let steps =
    given === undefined
      ? denseStride(axes, fortranOrder === true)
      : readAxes(given, 'stride', -Infinity);
  // @stdlib/ndarray gives a scalar the strides [0].
  if (axes.length === 0 && steps.length === 1) steps = [];
  if (steps.length !== axes.length)
    throw invalid('stride', `as long as the shape, ${axes.length}`, given);
  return new Strided(
    operand,
    typeOf(data, dtype),
    axes,
    steps,
    offset === undefined ? 0 : integer(offset, 'offset'),
  );
}

/** Like `toStrided`, but a bare typed array is taken as dense, in the shape of `other`. */
export function toStridedLike(value: unknown, other: Strided, field: string): Strided {
  const held = elementTypeOf(value);
  if (held === undefined) return toStrided(value, field);
  const operand = toOperand(value, field);
  const { length } = value as TypedArray;
  // The addon can tell an empty array from a detached one.
  if (length !== sizeOf(other.sizes) && length !== 0) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `${field} has ${length} elements, but shape [${other.sizes.join(', ')}] has ${sizeOf(other.sizes)}`,
      field,
    );
  }
  return new Strided(
    operand,
    holds(held, other.type) ? other.type : held,
    other.sizes,
    denseStride(other.sizes),
    0,
  );
}

export function writeShape(message: Message, view: Strided): void {
  message.push(view.type.bytes);
  message.push(view.sizes.length);
  message.pushAll(view.sizes);
}

export function writeView(message: Message, view: Strided): void {
  message.push(message.codeOf(view.operand));
  message.push(view.offset);
  message.pushAll(view.steps);
}

function checkMatch(dst: Strided, src: Strided): void {
  if (dst.type !== src.type) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `dst is ${dst.type.name} but src is ${src.type.name}; nothing is converted`,
      'dtype',
    );
  }
  const rank = dst.sizes.length;
  let axis = 0;
  while (axis < rank && dst.sizes[axis] === src.sizes[axis]) axis++;
  if (axis === rank && src.sizes.length === rank) return;
  const difference =
    src.sizes.length === rank
      ? `axis ${axis} is ${dst.sizes[axis]} in dst but ${src.sizes[axis]} in src`
      : `dst has ${rank} axes but src has ${src.sizes.length}`;
  throw new CudaError(
    'ERR_INVALID_ARGUMENT',
    `${difference}: the shapes [${dst.sizes.join(', ')}] and [${src.sizes.join(', ')}] must be equal`,
    'shape',
  );
}

/** Whether only the offset differs, as from one brick to the next. Views share their axes. */
function isMoved(view: Strided, from: WrittenView | undefined): boolean {
  return (
    view.sizes === from?.sizes &&
    view.steps === from.steps &&
    view.operand === from.operand &&
    view.type === from.type
  );
}

export function writeViews(message: Message, destination: unknown, source: unknown): undefined {
  const dst = toStrided(destination, 'dst');
  const src = toStrided(source, 'src');
  if (isMoved(dst, message.lastDst) && isMoved(src, message.lastSrc)) {
    message.startRecord(MOVED);
    message.push(dst.offset);
    message.push(src.offset);
    return;
  }
  checkMatch(dst, src);
  message.startRecord(VIEWS);
  writeShape(message, dst);
  writeView(message, dst);
  writeView(message, src);
  message.lastDst = dst;
  message.lastSrc = src;
}
