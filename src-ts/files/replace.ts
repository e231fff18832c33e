// Replaces a file so that its path holds the old one or the whole new one, even after a crash.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CudaError, fileError } from '../base/errors';
import { adopt, type FileMemory } from './file';

export interface Contents {
  header: Uint8Array;
  /** With the header. */
  byteLength: number;
  /** Writes what follows the header. */
  writeBody(file: FileMemory): Promise<void>;
}

const writeStart = promisify(fs.writeFile);
const flush = promisify(fs.fsync);
const close = promisify(fs.close);
/** The pauses double, as the copy may still be waiting for its turn. */
const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [25, 1000];

/** For each path that is being replaced, the end of the calls so far. */
const turns = new Map<string, Promise<unknown>>();

/** Like `realpath`, but the file need not exist, even at the end of a link. */
function followLinks(path: string): string {
  if (fs.statSync(path, { throwIfNoEntry: false })) return fs.realpathSync.native(path);
  const folder = fs.realpathSync.native(path.endsWith('/') || !path ? path : dirname(path));
  if (!fs.lstatSync(path, { throwIfNoEntry: false })) return join(folder, basename(path));
  const link = fs.readlinkSync(path);
  return followLinks(isAbsolute(link) ? link : `${folder}/${link}`);
}

/** A rename would replace what could not be written: a device, a pipe or a protected file. */
function checkReplaceable(path: string): fs.Stats | undefined {
  const old = fs.statSync(path, { throwIfNoEntry: false });
  if (old === undefined) return undefined;
  if (!old.isFile()) {
    const code = old.isDirectory() ? 'EISDIR' : 'ERR_INVALID_FILE';
    const message = `${path} is not a regular file, so it cannot be replaced; give a file's path`;
    throw new CudaError(code, message, 'path', undefined, path);
  }
  fs.accessSync(path, fs.constants.W_OK);
  return old;
}

function ignoring(...codes: string[]): (error: NodeJS.ErrnoException) => void {
  return (error) => {
    if (!codes.includes(error.code ?? '')) throw error;
  };
}

/** Only root may give a file away, and some file systems have no owners or modes. */
async function inherit(descriptor: number, { uid, gid, mode }: fs.Stats): Promise<void> {
  const ifForbidden = ignoring('EPERM', 'EINVAL', 'ENOTSUP');
  await promisify(fs.fchown)(descriptor, -1, gid).catch(ifForbidden);
  await promisify(fs.fchmod)(descriptor, mode & 0o777).catch(ifForbidden);
  await promisify(fs.fchown)(descriptor, uid, -1).catch(ifForbidden);
}

async function flushFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

/** Has the disk take the first bytes while the rest are copied. It always waits for `writing`. */
async function flushDuring(descriptor: number, writing: Promise<void>): Promise<void> {
  const written = Promise.allSettled([writing]);
  try {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      if (await Promise.race([written, sleep(pause, false, { ref: false })])) return;
      await flush(descriptor);
    }
  } finally {
    await writing;
  }
}

/** It reaches `writeBody` without waiting, so that the copy has its place among the caller's. */
async function writeNew(temporary: string, path: string, contents: Contents): Promise<void> {
  const old = checkReplaceable(path);
  const descriptor = fs.openSync(temporary, 'wx+', old ? 0o600 : 0o666);
  let file: FileMemory | undefined;
  try {
    fs.ftruncateSync(descriptor, contents.byteLength);
    file = adopt(descriptor, path, true);
    await flushDuring(descriptor, contents.writeBody(file));
    await writeStart(descriptor, contents.header);
    if (old) await inherit(descriptor, old);
    await flush(descriptor);
  } finally {
    file?.dispose();
    await close(descriptor);
  }
}

/** Calls for one path replace it in their order. */
export async function replaceFile(
  path: string,
  contents: Contents,
  signal: AbortSignal | undefined,
): Promise<void> {
  async function replace(target: string, earlier: unknown): Promise<void> {
    const temporary = join(dirname(target), `.${randomUUID()}.tmp`);
    try {
      await writeNew(temporary, path, contents);
      await earlier;
      signal?.throwIfAborted();
      await rename(temporary, target);
    } catch (error) {
      // The first failure is the one to report.
      await rm(temporary).catch(() => {});
      throw error;
    }
    // A folder may be writable but not readable, and not every system flushes one.
    await flushFolder(dirname(target)).catch(ignoring('EACCES', 'EINVAL', 'EPERM'));
  }

  try {
    const target = followLinks(path);
    const earlier = turns.get(target);
    const replaced = replace(target, earlier);
    const turn = Promise.allSettled([earlier, replaced]).then(() => {
      if (turns.get(target) === turn) turns.delete(target);
    });
    turns.set(target, turn);
    await replaced;
  } catch (error) {
    throw signal?.aborted && error === signal.reason ? error : fileError(error, path);
  }
}
