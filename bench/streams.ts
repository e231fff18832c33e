// The volume through Node streams.
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Bench } from './bench';
import { type Cell, makeCell } from './cell';
import { writeParts } from './disk';
import { withScratch } from './scratch';
import { writesTo } from './work';

/** What a socket gives, and what a program that cares would ask of a file. */
const [SOCKET_CHUNK, FILE_CHUNK] = [2 ** 16, 2 ** 20];

const discarding = () => new Writable({ write: (_chunk, _encoding, done) => done() });

function* chunksOf(bytes: Buffer, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export const streams = (bench: Bench) =>
  withScratch(async (folder) => {
    const { buffers, boxes } = bench;
    const path = join(folder, 'volume.raw');
    await writeParts(path, [buffers.random], false);
    const fromFile = () => createReadStream(path, { highWaterMark: FILE_CHUNK });
    const fromMemory = () => Readable.from(chunksOf(buffers.random, SOCKET_CHUNK));
    const named = (name: string): Partial<Cell> => ({ name, peers: [], budgetMs: 50 });

    for (const [name, source] of [
      ['a file', fromFile],
      ['64 KiB chunks', fromMemory],
    ] as const) {
      const cell = makeCell(
        boxes.whole,
        ['pageable', 'device'],
        named(`${name} to createWriteStream`),
      );
      const dst = buffers.volume(cell, 'dst');
      const calls = { awaited: () => pipeline(source(), dst.createWriteStream()) };
      await bench.measure(cell, {
        work: () => ({ ...writesTo(buffers, cell, dst), calls }),
        rivals: source === fromFile ? { 'to nowhere': () => pipeline(source(), discarding()) } : {},
        withFloor: true,
      });
    }

    const cell = makeCell(boxes.whole, ['device', 'pageable'], named('createReadStream'));
    const src = buffers.volume(cell, 'src');
    const calls = { awaited: () => pipeline(src.createReadStream(), discarding()) };
    // Keeping the chunks of the timed calls would change what they cost.
    const check = async () =>
      buffers.verifyWhole(Buffer.concat(await src.createReadStream().toArray()));
    await bench.measure(cell, {
      work: () => ({ calls, check }),
      withFloor: true,
    });
  });
