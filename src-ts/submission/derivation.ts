// A source that is converted or padded on the way, and its part of a message.
import { type DType, type ElementType, swapBytes } from '../base/dtype';
import { elementWords } from '../base/values';
import { DERIVED, type Message } from './message';
import type { Strided } from './strided';

/** In the order of `Format` in cpp/kernels/element.h. */
export const REAL_DTYPES = [
  ...(['bool', 'int8', 'uint8', 'int16', 'uint16', 'float16', 'bfloat16', 'float32'] as const),
  ...(['int32', 'uint32', 'int64', 'uint64', 'float64'] as const),
];
/** In the order of `Padding::Mode` in cpp/copy/padding.h, after the constant. */
export const PAD_MODES = ['edge', 'reflect', 'symmetric', 'wrap'] as const;

export interface Conversion {
  readonly type: ElementType;
  /** The clamp's two bounds, the count of channels, and the scale and offset of each. */
  readonly numbers: readonly number[];
}

/** Index `i` of the base's `axis` takes channel `first + i * step`. With no axis, it is -1. */
export interface Channels {
  readonly axis: number;
  readonly first: number;
  readonly step: number;
}

export interface Padding {
  /** 0 for a constant; else 1 + an index into `PAD_MODES`. */
  readonly mode: number;
  readonly value: unknown;
  /** The value as an element of `type`. */
  readonly words: readonly number[];
  readonly type: ElementType;
}

/** Index `i` is the base's `origin + i * step`, which padding lets lie outside. */
export interface Extent {
  readonly origin: number;
  readonly step: number;
  readonly size: number;
}

export interface Derivation {
  readonly base: Strided;
  /** One for each axis of the base. */
  readonly extents: readonly Extent[];
  /** The base's axis behind each visible one. An index has dropped the others. */
  readonly order: readonly number[];
  readonly conversion: Conversion | undefined;
  readonly channels: Channels;
  readonly padding: Padding | undefined;
  /** If so the padding is not converted, and channels are counted along the base, not the box. */
  readonly convertsFirst: boolean;
}

export class Derived {
  // Makes the type nominal, so that no plain object passes for one.
  declare private readonly brand: never;
  /** @internal */
  readonly type: ElementType;
  /** @internal */
  readonly sizes: readonly number[];

  /** @internal */
  constructor(/** @internal */ readonly derivation: Derivation) {
    const { base, extents, order, conversion } = derivation;
    this.type = conversion?.type ?? base.type.inOrder.little;
    this.sizes = order.map((axis) => extents[axis].size);
  }
}

/** The offset and strides that the extents have in the base, where they lie inside it. */
export function placeInBase({ base, extents }: Derivation): { offset: number; steps: number[] } {
  let { offset } = base;
  const steps = extents.map(({ origin, step, size }, axis) => {
    if (size > 0) offset += origin * base.steps[axis];
    return step * base.steps[axis];
  });
  return { offset, steps };
}

const NO_CONVERSION = 0;
const NEW_CONVERSION = 1;
const LAST_CONVERSION = 2;
const NO_PADDING = -1;
/** A record's numbers, apart from those of its conversion's channels. */
const LONGEST_RECORD = 96;

function writeType(message: Message, { name, bytes, byteOrder }: ElementType): void {
  message.push((REAL_DTYPES as readonly DType[]).indexOf(name));
  message.push(bytes > 1 && byteOrder === 'big' ? 1 : 0);
}

function writeConversion(message: Message, { numbers }: Conversion, src: Strided, dst: Strided) {
  const last = message.lastConversion;
  if (last?.[0] === numbers && last[1] === src.type && last[2] === dst.type)
    return message.push(LAST_CONVERSION);
  message.lastConversion = [numbers, src.type, dst.type];
  message.push(NEW_CONVERSION);
  writeType(message, src.type);
  writeType(message, dst.type);
  message.makeRoom(numbers.length + LONGEST_RECORD);
  message.pushAll(numbers);
}

/** Its axes are those of the base, so `dst` is transposed to match. */
export function writeDerived(message: Message, dst: Strided, derivation: Derivation): undefined {
  const { base, extents, order, channels, padding, convertsFirst } = derivation;
  // Without arithmetic, only a bool can change on the way to its own dtype.
  const keepsBits =
    base.type.name === dst.type.name &&
    base.type.kind !== 'bool' &&
    derivation.conversion?.numbers[2] === 0;
  const conversion = keepsBits ? undefined : derivation.conversion;

  message.startRecord(DERIVED);
  message.makeRoom(LONGEST_RECORD);
  message.push(dst.type.bytes);
  message.push(extents.length);
  for (const { size } of extents) message.push(size);
  message.push(swapBytes(dst.type, base.type));
  const steps = extents.map((_, axis) => dst.steps[order.indexOf(axis)] ?? 0);
  message.pushView(dst.operand, dst.offset, steps);
  const src = padding === undefined ? placeInBase(derivation) : base;
  message.pushView(base.operand, src.offset, src.steps);

  if (conversion === undefined) message.push(NO_CONVERSION);
  else {
    writeConversion(message, conversion, base, dst);
    message.pushAll([channels.axis, channels.first, channels.step]);
  }
  message.push(padding?.mode ?? NO_PADDING);
  if (padding === undefined) return;
  extents.forEach(({ origin, step }, axis) => {
    message.pushAll([base.sizes[axis], origin, step]);
  });
  const precedesConversion = conversion !== undefined && !convertsFirst;
  const type = precedesConversion ? base.type : dst.type;
  message.push(precedesConversion ? 1 : 0);
  message.pushAll(type === padding.type ? padding.words : elementWords(type, padding.value));
}
