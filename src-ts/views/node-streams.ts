// A view's bytes as a Readable or a Writable of Node.
import { Readable, Writable } from 'node:stream';
import { checkSignal } from '../addon/abort';
import { count, fields } from '../base/check';
import { CudaError, invalid } from '../base/errors';
import { Stream } from '../resources/stream';
import type { Derived } from '../submission/derivation';
import { checkWritable } from '../submission/records';
import type { Strided } from '../submission/strided';
import type { CopyOptions } from '../submission/submit';
import { pieceBytesFor, piecesOf, type Sliceable } from './pieces';

export interface ChunkOptions extends CopyOptions {
  /** The most bytes in a chunk that is read, and as a rule in one copy. 1 MiB by default. */
  chunkBytes?: number;
}

interface Origin extends Sliceable<Origin> {
  read(options: CopyOptions): Promise<{ data: ArrayBufferView }>;
}

interface Target extends Sliceable<Target> {
  write(source: Buffer, options: CopyOptions): Promise<void>;
}

const CHUNK_BYTES = 2 ** 20;
/** Copies in flight: small ones share a turn of the event loop, and large ones cost memory. */
const WINDOW = { bytes: 2 ** 22, least: 2, most: 16 };

const checkFields = fields('options', ['chunkBytes', 'stream', 'signal']);

function checkOptions(options: ChunkOptions = {}) {
  const { chunkBytes = CHUNK_BYTES, stream, signal } = checkFields(options);
  if (stream !== undefined && !(stream instanceof Stream))
    throw invalid('stream', 'a stream from createStream()', stream);
  // Node reports a signal that is already aborted, as an error of the stream.
  if (signal !== undefined && signal?.aborted !== true) checkSignal(signal);
  return { chunkBytes: count(chunkBytes, 'chunkBytes', 1), stream, signal };
}

/** The copies that a Node stream has in flight, oldest first. */
class Window<T> {
  readonly #copies: Promise<T>[] = [];
  readonly #stopper = new AbortController();
  readonly #options: CopyOptions;
  readonly #capacity: number;
  readonly #onError: (error: Error) => void;

  constructor(pieceBytes: number, stream: Stream | undefined, onError: (error: Error) => void) {
    const { bytes, least, most } = WINDOW;
    this.#options = { stream, signal: this.#stopper.signal };
    this.#capacity = Math.min(Math.max(Math.floor(bytes / pieceBytes), least), most);
    this.#onError = onError;
  }

  get isFull(): boolean {
    return this.#copies.length >= this.#capacity;
  }

  get isEmpty(): boolean {
    return this.#copies.length === 0;
  }

  add(start: (options: CopyOptions) => Promise<T>): void {
    const copy = start(this.#options);
    copy.catch(this.#onError);
    this.#copies.push(copy);
  }

  /** Waits for the oldest. */
  async take(): Promise<T> {
    const result = await this.#copies[0];
    this.#copies.shift();
    return result;
  }

  async drain(): Promise<void> {
    while (!this.isEmpty) await this.take();
  }

  /** Withdraws the copies, and calls back once the engine has let go of their memory. */
  stop(error: Error | null, done: (error: Error | null) => void): void {
    this.#stopper.abort(error ?? undefined);
    Promise.allSettled(this.#copies).then(() => done(error));
  }
}

/** Chunks of whole elements, each with an `ArrayBuffer` of its own. */
function* chunksOf(bytes: ArrayBufferLike, limit: number, elementBytes: number): Generator<Buffer> {
  const step = Math.max(limit - (limit % elementBytes), elementBytes);
  for (let at = 0; at < bytes.byteLength; at += step) {
    yield Buffer.from(bytes.byteLength <= step ? bytes : bytes.slice(at, at + step));
  }
}

export function readableOf(source: Origin & (Strided | Derived), options?: ChunkOptions): Readable {
  const { chunkBytes, stream, signal } = checkOptions(options);
  const pieceBytes = pieceBytesFor(source, chunkBytes);
  const fail = (error: Error) => void readable.destroy(error);
  const window = new Window<{ data: ArrayBufferView }>(pieceBytes, stream, fail);
  const chunks = readAll();

  async function* readAll(): AsyncGenerator<Buffer, null> {
    const oldest = async () =>
      chunksOf((await window.take()).data.buffer, chunkBytes, source.type.bytes);
    for (const piece of piecesOf<Origin>(source, pieceBytes)) {
      window.add((options) => piece.read(options));
      if (window.isFull) yield* await oldest();
    }
    while (!window.isEmpty) yield* await oldest();
    return null;
  }

  const readable: Readable = new Readable({
    signal,
    // The window reads ahead. Chunks that waited here instead would be joined into longer ones.
    highWaterMark: 1,
    read: () => void chunks.next().then(({ value }) => readable.push(value), fail),
    destroy: (error, done) => window.stop(error, done),
  });
  return readable;
}

function wrongCount(got: string, { byteLength, shape }: Target): CudaError {
  return new CudaError(
    'ERR_INVALID_ARGUMENT',
    `the stream was given ${got} bytes, but its view of shape [${shape.join(', ')}] has ${byteLength}; write exactly as many, or slice() the view`,
    'chunk',
  );
}

/** A piece that lies whole in a chunk is copied from there. The others are gathered first. */
export function writableOf(target: Target & Strided, options?: ChunkOptions): Writable {
  const { chunkBytes, stream, signal } = checkOptions(options);
  checkWritable(target, 'dst');
  const pieceBytes = pieceBytesFor(target, chunkBytes);
  const window = new Window<unknown>(pieceBytes, stream, (error) => writable.destroy(error));
  const pieces = piecesOf<Target>(target, pieceBytes);
  let piece = pieces.next().value as Target;
  const longest = piece.byteLength;
  const spare: Buffer[] = [];
  let buffer: Buffer;
  let gathered = 0;
  let received = 0;

  function send(bytes: Buffer, onSent?: () => void): number {
    const { byteLength } = piece;
    window.add((options) => piece.write(bytes.subarray(0, byteLength), options).then(onSent));
    piece = pieces.next().value as Target;
    return byteLength;
  }

  function gather(bytes: Buffer): number {
    if (gathered === 0) buffer = spare.pop() ?? Buffer.allocUnsafeSlow(longest);
    const taken = bytes.copy(buffer.subarray(gathered, piece.byteLength));
    gathered += taken;
    if (gathered === piece.byteLength) {
      const full = buffer;
      send(full, () => spare.push(full));
      gathered = 0;
    }
    return taken;
  }

  async function write(chunk: Buffer): Promise<void> {
    received += chunk.length;
    if (received > target.byteLength) throw wrongCount(`at least ${received}`, target);
    let isLent = false;
    for (let rest = chunk; rest.length > 0; ) {
      const holdsPiece = gathered === 0 && rest.length >= piece.byteLength;
      isLent ||= holdsPiece;
      rest = rest.subarray(holdsPiece ? send(rest) : gather(rest));
      if (window.isFull) await window.take();
    }
    // The writer may reuse its chunk once it is called back.
    if (isLent) await window.drain();
  }

  async function finish(): Promise<void> {
    if (received < target.byteLength) throw wrongCount(`${received}`, target);
    await window.drain();
  }

  function report(step: Promise<void>, done: (error?: Error | null) => void): void {
    step.then(
      () => done(),
      (error) => window.stop(error, done),
    );
  }

  const writable: Writable = new Writable({
    signal,
    highWaterMark: chunkBytes,
    write: (chunk, _, done) => report(write(chunk), done),
    final: (done) => report(finish(), done),
    destroy: (error, done) => window.stop(error, done),
  });
  return writable;
}
