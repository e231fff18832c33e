// Writes views into messages.
import { areEqual } from '../base/axes';
import { elementType, swapBytes } from '../base/dtype';
import { CudaError } from '../base/errors';
import { elementWords } from '../base/values';
import { FILL, type Message, MOVED, SWAPPED, VIEWS, type WrittenView } from './message';
import { Strided, toStrided } from './strided';

function writeShape(message: Message, view: Strided): void {
  message.push(view.type.bytes);
  message.push(view.sizes.length);
  message.pushAll(view.sizes);
}

function writeView(message: Message, view: Strided): void {
  message.pushOperand(view.operand);
  message.push(view.offset);
  message.pushAll(view.steps);
}

export function checkWritable({ whyReadOnly }: Strided, field: string): void {
  if (whyReadOnly !== undefined)
    throw new CudaError('ERR_INVALID_ARGUMENT', `${field} ${whyReadOnly}`, field);
}

function checkMatch(dst: Strided, src: Strided): void {
  if (dst.type.name !== src.type.name) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `dst is ${dst.type.name} but src is ${src.type.name}; nothing is converted, so give both one dtype`,
      'dtype',
    );
  }
  if (areEqual(dst.sizes, src.sizes)) return;
  const rank = dst.sizes.length;
  const axis = dst.sizes.findIndex((size, index) => size !== src.sizes[index]);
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
  const dst = toStrided(destination, 'dst', source instanceof Strided ? source : undefined);
  checkWritable(dst, 'dst');
  const src = toStrided(source, 'src', dst);
  if (isMoved(dst, message.lastDst) && isMoved(src, message.lastSrc)) {
    message.startRecord(MOVED);
    message.push(dst.offset);
    message.push(src.offset);
    return;
  }
  checkMatch(dst, src);
  const swap = swapBytes(dst.type, src.type);
  message.startRecord(swap === 0 ? VIEWS : SWAPPED);
  writeShape(message, dst);
  if (swap !== 0) message.push(swap);
  writeView(message, dst);
  writeView(message, src);
  message.lastDst = dst;
  message.lastSrc = src;
}

/** The record that `native.checkView` takes. */
export function writeOneView(message: Message, view: Strided, tag = VIEWS): void {
  message.startRecord(tag);
  writeShape(message, view);
  writeView(message, view);
}

export function writeFill(message: Message, dst: Strided, value: unknown): undefined {
  checkWritable(dst, 'dst');
  const words = elementWords(dst.type, value);
  const fill = (view: Strided, pattern: number[]) => {
    writeOneView(message, view, FILL);
    message.pushAll(pattern);
  };
  if (words.length === 2) return void fill(dst, words);
  // A pattern has 8 bytes, so the halves of a complex128 are filled one by one unless they are equal.
  if (words[0] === words[2] && words[1] === words[3]) return void fill(dst, words.slice(2));
  const steps = dst.steps.map((step, axis) => (dst.sizes[axis] > 1 ? 2 * step : 0));
  for (const half of [0, 1]) {
    const halves = new Strided(
      dst.operand,
      elementType('float64'),
      dst.sizes,
      steps,
      2 * dst.offset + half,
    );
    fill(halves, words.slice(2 * half, 2 * half + 2));
  }
}
