// Target S1: copies of ordinary typed arrays while the event loop is busy.
import { copy } from 'cuda-memcpy3d';
import { type Bench, FULL_CHECK } from './bench';
import { type Cell, DOWNLOAD, makeCell, UPLOAD } from './cell';
import { bricksCell, readCell } from './copies';
import { TURNS, timeAmidTurns } from './turns';
import { type Work, workFor } from './work';

/** Up, across the device and down, each on its own stream and after an event of the one before. */
function chainWork({ buffers }: Bench, up: Cell, down: Cell): Work {
  const { device } = buffers;
  const [first, second] = [0, 1].map(() =>
    device.allocVolume({ shape: up.shape, dtype: up.dtype }),
  );
  const stages = [buffers.volume(up, 'src'), first, second, buffers.volume(down, 'dst')];
  const streams = [0, 1, 2].map(() => device.createStream());
  const awaited = async () => {
    const events: { dispose(): void }[] = [];
    const copies = streams.map((stream, index) => {
      if (index > 0) {
        const event = streams[index - 1].record();
        stream.wait(event);
        events.push(event);
      }
      return copy(stages[index + 1], stages[index], { stream });
    });
    await Promise.all(copies);
    for (const event of events) event.dispose();
  };
  return {
    calls: { awaited },
    async clear() {
      for (const stage of stages.slice(1)) await stage.fill(0);
    },
    check: () => buffers.verifyWhole(buffers.linear('pageable', 'dst') as Uint8Array),
    dispose() {
      for (const resource of [...streams, first, second]) resource.dispose();
    },
  };
}

export async function stable(bench: Bench) {
  const { buffers, boxes } = bench;
  const [up, down] = [makeCell(boxes.whole, UPLOAD), makeCell(boxes.whole, DOWNLOAD)];
  const [upFloor, downFloor] = [await bench.floorMs(up), await bench.floorMs(down)];

  const measure = (name: string, floor: number, makeWork: () => Work, way = 'awaited') =>
    bench.attempt(name, async () => {
      const work = makeWork();
      const call = work.calls[way];
      try {
        await call();
        let { ms: idle } = await timeAmidTurns(call);
        bench.note('stable, idle', name, idle, 'ms');
        for (const turn of TURNS) {
          await work.clear?.();
          const { ms } = await timeAmidTurns(call, turn);
          work.check(FULL_CHECK);
          // Empty turns are idle too. One slow baseline must not excuse every row after it.
          if (turn === 0) idle = Math.min(idle, ms);
          bench.note('stable', `${name}, ${turn} ms turns`, ms, 'ms', { turn, idle, floor });
        }
      } finally {
        work.dispose?.();
      }
    });

  const bricks = bricksCell(bench.edge / 16, [16, 16, 16], 'pageable');
  await measure('up', upFloor, () => workFor(buffers, up));
  await measure('down', downFloor, () => workFor(buffers, down));
  // Bricks in the order of their grid would be joined into one copy.
  await measure('shuffled bricks up', upFloor, () => workFor(buffers, bricks), 'shuffled');
  await measure('chain of streams', upFloor + downFloor, () => chainWork(bench, up, down));
  // Last, as V8 goes on collecting its results for a while.
  await measure('read()', downFloor, () => workFor(buffers, readCell(boxes.whole)));
}
