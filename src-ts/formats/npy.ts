import { checkSignal } from '../addon/abort';
import { sizeOf } from '../base/axes';
import { count, fields } from '../base/check';
import { type DType, type DTypeName, type ElementType, elementType } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { type FileMemory, FileView, openFor, pathOf } from '../files/file';
import { replaceFile } from '../files/replace';
import { Derived } from '../submission/derivation';
import { toStrided } from '../submission/strided';
import type { CopyOptions } from '../submission/submit';
import type { Spelled } from '../submission/view-like';
import type { SourceView } from '../views/types';
import { checkedView, view } from '../views/view';
import { checkEnd, checkViewable, noViewOf, shown } from './header';
import { encodeNpyHeader, readNpyHeader } from './npy-header';

export interface NpyOptions {
  /** `'r'` by default. With `'r+'`, the view may be written. */
  mode?: 'r' | 'r+';
}

const TYPE_STRING = /^[<>|=]?(b1|[iu][1248]|f[248]|c8|c16)$/;

const checkOpenOptions = fields('options', ['mode']);
const checkSaveOptions = fields('options', ['stream', 'signal']);

function typeOf(file: FileMemory, descr: unknown): ElementType {
  if (typeof descr === 'string' && TYPE_STRING.test(descr)) return elementType(descr);
  const mend = 'save it as bool, integers, floats of up to 64 bits, or pairs of those';
  throw noViewOf(file, `the dtype is ${shown(descr)}, which no view has; ${mend}`, 'dtype');
}

/** A view of the array in a .npy file. Only the header is read. */
export async function openNpy(path: string | URL, options: NpyOptions = {}): Promise<FileView> {
  const { mode = 'r' } = checkOpenOptions(options);
  if (mode !== 'r' && mode !== 'r+') throw invalid('mode', `'r' or 'r+'`, mode);
  return openFor(path, { mode }, async (file, descriptor) => {
    const { descr, ...layout } = await readNpyHeader(file, descriptor);
    const { shape, byteOffset } = layout;
    const { bytes } = typeOf(file, descr);
    const end = byteOffset + (sizeOf(shape) * bytes || 0);
    checkEnd(file, `an array of ${descr} with the shape ${shown(shape)}`, end);
    checkViewable(file, 'the array', shape, bytes);
    return checkedView(FileView, { data: file, dtype: descr, ...layout });
  });
}

/** In C order and little-endian. The path holds the old file or the whole new one, never a part. */
export async function saveNpy<N extends string = DTypeName>(
  path: string | URL,
  source: SourceView<DType, Spelled<N>>,
  options: CopyOptions = {},
): Promise<void> {
  const name = pathOf(path);
  const { stream, signal } = checkSaveOptions(options);
  if (signal !== undefined) checkSignal(signal);
  const src = source instanceof Derived ? source : toStrided(source, 'source');
  const { type, sizes: shape } = src;
  if (type.code === undefined) {
    const message = `NumPy has no ${type.name}; save convert('float32') of the view, or its bits with reinterpret('uint16')`;
    throw new CudaError('ERR_UNSUPPORTED', message, 'dtype');
  }
  const header = encodeNpyHeader((type.bytes === 1 ? '|' : '<') + type.code, shape);
  const byteLength = count(header.length + sizeOf(shape) * type.bytes, 'byteLength');
  const writeBody = (data: FileMemory) =>
    view({ data, shape, dtype: type.name, byteOffset: header.length }).write(
      src as SourceView<DType>,
      { stream, signal },
    );
  await replaceFile(name, { header, byteLength, writeBody }, signal);
}
