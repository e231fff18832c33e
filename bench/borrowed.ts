// Target S2: copies of a resizable ArrayBuffer while the event loop is busy. Such memory can go away
// whenever JavaScript runs, so the library may touch it only while it holds the loop.
import type { Bench } from './bench';
import { DOWNLOAD, makeCell, UPLOAD } from './cell';
import { ordinalOf } from './driver';
import { type Direction, DriverWorker } from './driver-worker';
import { TURNS, timeAmidTurns } from './turns';

const DIRECTIONS: Direction[] = ['up', 'down'];
const nameOf = (direction: Direction, turn: number) => `${direction}, ${turn} ms turns`;

async function timeWorker(bench: Bench, ordinal: number, times: Map<string, number>) {
  const { buffers } = bench;
  const worker = await DriverWorker.start(ordinal, buffers.byteLength);
  try {
    worker.bytes.set(buffers.random);
    const measured = new Map<string, number>();
    for (const direction of DIRECTIONS) {
      // What comes down is what went up, so one check covers both.
      if (direction === 'down') worker.bytes.fill(0);
      const call = () => worker.copy(direction);
      await call();
      for (const turn of TURNS)
        measured.set(nameOf(direction, turn), (await timeAmidTurns(call, turn)).ms);
    }
    buffers.verifyWhole(worker.bytes);
    for (const [name, ms] of measured) times.set(name, ms);
  } finally {
    await worker.stop();
  }
}

/** By the name of the row. Empty without a GPU or without peers. */
async function workerTimes(bench: Bench): Promise<Map<string, number>> {
  const times = new Map<string, number>();
  for (const { kind, name, beside } of bench.earlier?.figures ?? [])
    if (kind === 'borrowed' && beside?.worker) times.set(name, beside.worker);
  const ordinal = ordinalOf(bench.buffers.device);
  if (ordinal !== undefined && bench.hasDriver)
    await bench.attempt('the driver on a worker', () => timeWorker(bench, ordinal, times));
  return times;
}

export async function borrowed(bench: Bench) {
  const { buffers, boxes } = bench;
  const { byteLength } = buffers;
  const workerMs = await workerTimes(bench);
  const buffer = new ArrayBuffer(byteLength, { maxByteLength: byteLength });
  const bytes = new Uint8Array(buffer, 0, byteLength);
  const data = new Float32Array(buffer, 0, byteLength / 4);

  for (const direction of DIRECTIONS) {
    const isUp = direction === 'up';
    const cell = makeCell(boxes.whole, isUp ? UPLOAD : DOWNLOAD);
    const floor = await bench.floorMs(cell);
    await bench.attempt(direction, async () => {
      const volume = buffers.volume(cell, isUp ? 'dst' : 'src');
      const call = () => (isUp ? volume.write(data) : volume.read({ out: data }));
      if (isUp) bytes.set(buffers.random);
      await call();
      for (const turn of TURNS) {
        await (isUp ? volume.fill(0) : bytes.fill(0));
        const { ms, heldMs } = await timeAmidTurns(call, turn);
        buffers.verifyWhole(isUp ? buffers.readBack(volume) : bytes);
        const name = nameOf(direction, turn);
        const worker = workerMs.get(name) ?? Number.NaN;
        bench.note('borrowed', name, ms, 'ms', { turn, worker, floor });
        bench.note('loop held', name, heldMs, 'ms', { turn });
      }
    });
  }
  // Gives the pages back now, and not in a collection during another section.
  buffer.resize(0);
}
