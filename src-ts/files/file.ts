import { closeSync, constants, ftruncate, open, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Id } from '../../binding';
import { native } from '../addon/native';
import { count, fields } from '../base/check';
import type { DType } from '../base/dtype';
import { type CudaError, fileError, invalid } from '../base/errors';
import { Storage } from '../resources/storage';
import { View, view } from '../views/view';

export interface FileOptions {
  /** `'r'` by default. `'wx'` creates a file of `byteLength` zeros, and refuses to replace one. */
  mode?: 'r' | 'r+' | 'wx';
  byteLength?: number;
}

/** The bytes of an open file, for a view's `data` or a descriptor's `…Host`. Disposing closes it. */
export class FileMemory extends Storage {
  readonly path: string;
  /** @internal The whole file, of which this may be a subarray. */
  readonly owner: FileMemory;

  /** @internal */
  constructor(id: Id, path: string, byteLength: number, owner?: FileMemory, start?: number) {
    super(id, owner, byteLength, start);
    this.path = path;
    this.owner = owner ?? this;
  }

  /** Some of the bytes. It owns nothing: it keeps the file open, and ends with it. */
  subarray(byteOffset: number, byteLength?: number): FileMemory {
    const [start, length] = this.partAt(byteOffset, byteLength);
    return new FileMemory(this.id, this.path, length, this.owner, start);
  }

  /** Resolves once earlier copies are on the disk. Await those on a stream of yours first. */
  async sync(): Promise<void> {
    const data = this.owner;
    // Like a copy, it goes on if the file is disposed of meanwhile.
    const retained = native.retainFile(this.id);
    try {
      // A read of both ends is ordered behind every pending write between them.
      if (data.byteLength > 0)
        await view({ data, dtype: 'uint8', shape: [2], stride: [data.byteLength - 1] }).read();
      await native.syncFile(retained);
    } finally {
      native.release(retained);
    }
  }

  /** @internal */
  protected override summary(): string {
    return `${this.byteLength} bytes of ${this.path}`;
  }
}

/** A view that owns its file. Disposing of it also ends the views made from it. */
export class FileView<D extends DType = DType> extends View<D> {
  override get data(): FileMemory {
    return this.operand as FileMemory;
  }

  dispose(): void {
    this.data.owner.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

const { O_RDONLY, O_RDWR, O_CREAT, O_EXCL, O_NONBLOCK } = constants;
const FLAGS = new Map<unknown, number>([
  ['r', O_RDONLY],
  ['r+', O_RDWR],
  ['wx', O_RDWR | O_CREAT | O_EXCL],
]);

const checkOptions = fields('options', ['mode', 'byteLength']);
const openDescriptor = promisify(open);
const resize = promisify(ftruncate);

export function pathOf(path: unknown): string {
  const text = path instanceof URL && path.protocol === 'file:' ? fileURLToPath(path) : path;
  if (typeof text === 'string' && !text.includes('\0')) return text;
  throw invalid('path', 'a string or a file: URL', path);
}

/** The file gets a descriptor of its own, so the caller still closes this one. */
export function adopt(descriptor: number, path: string, isWritable: boolean): FileMemory {
  const { id, byteLength } = native.adoptFile(descriptor, path, isWritable);
  return new FileMemory(id, path, byteLength);
}

async function attempt<T>(
  path: string | URL,
  options: FileOptions,
  use: (file: FileMemory, descriptor: number) => T | Promise<T>,
): Promise<T> {
  const name = pathOf(path);
  const { mode = 'r', byteLength } = checkOptions(options);
  const flags = FLAGS.get(mode);
  if (flags === undefined) throw invalid('mode', `'r', 'r+' or 'wx'`, mode);
  if (mode === 'wx') count(byteLength, 'byteLength');
  else if (byteLength !== undefined)
    throw invalid('byteLength', `left out, as only mode 'wx' sets a file's length`, byteLength);

  let descriptor: number | undefined;
  let file: FileMemory | undefined;
  try {
    // Opening a pipe would otherwise wait for its writer.
    descriptor = await openDescriptor(name, flags | O_NONBLOCK);
    if (mode === 'wx') await resize(descriptor, byteLength);
    file = adopt(descriptor, name, mode !== 'r');
    return await use(file, descriptor);
  } catch (error) {
    file?.dispose();
    if (mode === 'wx' && descriptor !== undefined) rmSync(name, { force: true });
    throw fileError(error, name);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Opens a file for `use`, which borrows a descriptor. If that fails, the file is closed. */
export const openFor: typeof attempt = (...request) =>
  attempt(...request).catch((error: CudaError) => {
    if (error.code !== 'EMFILE') throw error;
    native.collectGarbage();
    return attempt(...request);
  });

export function openFile(path: string | URL, options: FileOptions = {}): Promise<FileMemory> {
  return openFor(path, options, (file) => file);
}
