// Writes views into messages.
import { areEqual } from '../base/axes';
import { swapBytes } from '../base/dtype';
import { CudaError } from '../base/errors';
import { elementWords } from '../base/values';
import { Derived, writeDerived } from './derivation';
import { FILL, type Message, MOVED, SWAPPED, VIEWS, type WrittenView } from './message';
import { type Shaped, Strided, toStrided } from './strided';

function writeShape(message: Message, view: Strided): void {
  message.push(view.type.bytes);
  message.push(view.sizes.length);
  message.pushAll(view.sizes);
}

function writeView(message: Message, view: Strided): void {
  message.pushView(view.operand, view.offset, view.steps);
}

export function checkWritable({ whyReadOnly }: Strided, field: string): void {
  if (whyReadOnly !== undefined)
    throw new CudaError('ERR_INVALID_ARGUMENT', `${field} ${whyReadOnly}`, field);
}

export function refuseDerived(destination: unknown, field: string): void {
  if (!(destination instanceof Derived)) return;
  throw new CudaError(
    'ERR_INVALID_ARGUMENT',
    `${field} is converted or padded, and so can only be a source; call convert() or box() on the other side`,
    field,
  );
}

function checkMatch(dst: Shaped, src: Shaped): void {
  if (dst.type.name !== src.type.name) {
    throw new CudaError(
      'ERR_INVALID_ARGUMENT',
      `dst is ${dst.type.name} but src is ${src.type.name}; give both one dtype, or call convert('${dst.type.name}') on a view of src`,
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

function writeStrided(message: Message, dst: Strided, src: Strided): undefined {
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

export function writeViews(message: Message, destination: unknown, source: unknown): undefined {
  // The usual item of a batch, where each further test of a type would show.
  if (destination instanceof Strided && source instanceof Strided) {
    checkWritable(destination, 'dst');
    return writeStrided(message, destination, source);
  }
  refuseDerived(destination, 'dst');
  const peer = source instanceof Strided || source instanceof Derived ? source : undefined;
  const dst = toStrided(destination, 'dst', peer);
  checkWritable(dst, 'dst');
  if (!(source instanceof Derived))
    return writeStrided(message, dst, toStrided(source, 'src', dst));
  checkMatch(dst, source);
  return writeDerived(message, dst, source.derivation);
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
  writeOneView(message, dst, FILL);
  message.pushAll(words);
}
