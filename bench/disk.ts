// What the file sections need of the operating system. Only their own files leave the page cache.
import { execFileSync } from 'node:child_process';
import { constants, readFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import type { HostMemory } from 'cuda-memcpy3d';

export const PAGE = 4096;
const PIECE = 8 * 2 ** 20;
/** As many as libuv has threads. */
const READERS = 4;
export const DIRECT_BYTES = READERS * PIECE + PAGE;

/** Only pages that have been `flushed` can be evicted. */
export async function writeParts(path: string, parts: Iterable<Uint8Array>, flushed: boolean) {
  const file = await open(path, 'wx');
  try {
    // Given the whole, writeFile would write half a megabyte at a time.
    for (const part of parts)
      for (let at = 0; at < part.length; ) at += (await file.write(part, at)).bytesWritten;
    if (flushed) await file.sync();
  } finally {
    await file.close();
  }
}

export function evict(path: string) {
  execFileSync('dd', [`if=${path}`, 'iflag=nocache', 'count=0', 'status=none']);
}

/** So far, by all threads of this process. */
export const bytesFromDisk = () =>
  Number(/^read_bytes: (\d+)/m.exec(readFileSync('/proc/self/io', 'utf8'))?.[1]);

/** The disk at its best: large reads in order, past the cache, into `DIRECT_BYTES` of `memory`. */
export async function readDirectly(path: string, byteLength: number, memory: HostMemory) {
  const aligned = memory.bytes.subarray(Number(-memory.pointer & BigInt(PAGE - 1)));
  const file = await open(path, constants.O_RDONLY | constants.O_DIRECT);
  const reader = async (_: unknown, index: number) => {
    for (let at = index * PIECE; at < byteLength; at += READERS * PIECE)
      await file.read(aligned, index * PIECE, Math.min(PIECE, byteLength - at), at);
  };
  await Promise.all(Array.from({ length: READERS }, reader)).finally(() => file.close());
}
