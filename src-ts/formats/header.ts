// What the formats share: reading a header that nobody vouches for, and refusing it.
import { read } from 'node:fs';
import { inspect, promisify } from 'node:util';
import { sizeOf } from '../base/axes';
import { CudaError } from '../base/errors';
import type { FileMemory } from '../files/file';

const MAX_RANK = 8;
const readSome = promisify(read);

/** A value from a header, short enough for a message. */
export function shown(value: unknown): string {
  const limits = { depth: 1, maxArrayLength: 9, maxStringLength: 100, breakLength: Infinity };
  return inspect(value, limits).slice(0, 200);
}

export function malformed({ path }: FileMemory, cause: string): CudaError {
  return new CudaError(
    'ERR_INVALID_FILE',
    `${path} is malformed: ${cause}`,
    'path',
    undefined,
    path,
  );
}

/** The file is sound, but no view can show it. */
export function noViewOf({ path }: FileMemory, cause: string, field: string): CudaError {
  return new CudaError('ERR_UNSUPPORTED', `in ${path}, ${cause}`, field, undefined, path);
}

export function checkEnd(file: FileMemory, what: string, end: number | bigint): void {
  if (end <= file.byteLength) return;
  throw malformed(file, `${what} needs ${end} bytes, but the file has only ${file.byteLength}`);
}

/** Through `fs`, since a copy would wait for whatever its stream holds. */
export async function readHeader(
  file: FileMemory,
  descriptor: number,
  start: number,
  length: number | bigint,
  limit = Infinity,
): Promise<Buffer> {
  checkEnd(file, 'the header', BigInt(start) + BigInt(length));
  if (length > limit) throw malformed(file, `the header has ${length} bytes, over ${limit}`);
  const bytes = Buffer.alloc(Number(length));
  for (let at = 0; at < length; ) {
    const { bytesRead } = await readSome(descriptor, bytes, at, bytes.length - at, start + at);
    if (bytesRead === 0) throw malformed(file, 'it shrank while its header was read');
    at += bytesRead;
  }
  return bytes;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function areCounts(values: unknown): values is number[] {
  return Array.isArray(values) && values.every((n) => Number.isSafeInteger(n) && n >= 0);
}

/** Even an empty array has strides, which must be exact. */
export function checkViewable(
  file: FileMemory,
  what: string,
  shape: number[],
  bytes: number,
): void {
  const span = bytes * sizeOf(shape.map((size) => size || 1));
  if (shape.length <= MAX_RANK && Number.isSafeInteger(span)) return;
  const limits = `a view has at most ${MAX_RANK} axes, which span under 2^53 bytes`;
  throw noViewOf(file, `${what} has the shape ${shown(shape)}, but ${limits}`, 'shape');
}
