// Writes the numbers that carry copies to the addon. binding.d.ts gives the format.

import type { ElementType } from '../base/dtype';
import { Storage } from '../resources/storage';
import type { Operand } from './operand';

export const SYNC = 1;
export const CANCELLABLE = 2;
export const FRESH_RESULT = 4;
export const BATCH = 8;

export const DESCRIPTOR = 0;
export const VIEWS = 1;
export const FILL = 2;
export const MOVED = 3;
export const SWAPPED = 4;
export const DERIVED = 5;

const SUBARRAY = 0;
const HEADER = 3;
const LONGEST_RECORD = 40;
const LARGEST_KEPT = 1 << 18;

/** What a `MOVED` record takes over from the record before it. */
export interface WrittenView {
  readonly operand: Operand;
  readonly type: ElementType;
  readonly sizes: readonly number[];
  readonly steps: readonly number[];
}

let spare: Message | undefined;

export class Message {
  numbers = new Float64Array(64);
  /** The addon finds a buffer's bytes several times faster than a typed array's. */
  #buffer = this.numbers.buffer;
  arrays: ArrayBufferView[] = [];
  flags = 0;
  /** The views of the last full record, while the records since have only moved them. */
  lastDst: WrittenView | undefined;
  lastSrc: WrittenView | undefined;
  /** The last conversion that was written in full, and the types on its two sides. */
  lastConversion: readonly [readonly number[], ElementType, ElementType] | undefined;
  #length = HEADER;
  #records = 0;

  /** A getter may start a copy in the middle of another, so a message in use is never shared. */
  static take(): Message {
    const message = spare ?? new Message();
    spare = undefined;
    return message;
  }

  giveBack(): void {
    this.#length = HEADER;
    this.#records = this.flags = 0;
    this.lastDst = this.lastSrc = this.lastConversion = undefined;
    if (this.arrays.length > 0) this.arrays = [];
    if (this.numbers.length <= LARGEST_KEPT) spare = this;
  }

  startRecord(tag: number): void {
    if (tag !== MOVED) this.lastDst = this.lastSrc = undefined;
    this.#records++;
    this.push(tag);
    this.makeRoom(LONGEST_RECORD);
  }

  makeRoom(count: number): void {
    if (this.#length + count <= this.numbers.length) return;
    const larger = new Float64Array(2 * (this.#length + count));
    larger.set(this.numbers);
    this.numbers = larger;
    this.#buffer = larger.buffer;
  }

  push(value: number): void {
    this.numbers[this.#length++] = value;
  }

  /** Returns where to write so many numbers. */
  reserve(count: number): number {
    this.#length += count;
    return this.#length - count;
  }

  pushAll(values: readonly number[]): void {
    const { numbers } = this;
    const start = this.reserve(values.length);
    for (let i = 0; i < values.length; i++) numbers[start + i] = values[i];
  }

  pushOperand(operand: Operand): void {
    if (!(operand instanceof Storage)) this.push(this.#codeOf(operand));
    else if (operand.start === undefined) this.push(operand.id);
    else this.pushAll([SUBARRAY, operand.id, operand.start, operand.byteLength]);
  }

  pushView(operand: Operand, offset: number, steps: readonly number[]): void {
    this.pushOperand(operand);
    this.push(offset);
    this.pushAll(steps);
  }

  #codeOf(operand: ArrayBufferView): number {
    // The items of a batch mostly name the arrays of the item before.
    const { arrays } = this;
    const last = arrays.length;
    if (last > 0 && arrays[last - 1] === operand) return -last;
    if (last > 1 && arrays[last - 2] === operand) return 1 - last;
    return -arrays.push(operand);
  }

  finish(streamId: number): ArrayBuffer {
    const { numbers } = this;
    numbers[0] = this.#records;
    numbers[1] = streamId;
    numbers[2] = this.flags;
    return this.#buffer;
  }
}

/** For the calls that start no copy. */
export function withMessage<T>(
  write: (message: Message) => void,
  send: (numbers: ArrayBuffer, arrays: ArrayBufferView[]) => T,
): T {
  const message = Message.take();
  try {
    write(message);
    return send(message.finish(0), message.arrays);
  } finally {
    message.giveBack();
  }
}
