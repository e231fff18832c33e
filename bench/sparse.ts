// Target S4: the CPU time of copies that come one at a time, with the threads asleep in between.
import { setTimeout } from 'node:timers/promises';
import { type Bench, FULL_CHECK } from './bench';
import { denseBox } from './boxes';
import { DOWNLOAD, makeCell, UPLOAD } from './cell';
import { cpuMs, median, time } from './timing';
import { workFor } from './work';

const PAUSE_MS = 3;
const CALLS = 40;
const ROUNDS = 3;

/** Over all threads, for one call and the pause after it. */
async function cpuMicroseconds(call: () => unknown): Promise<number> {
  const before = cpuMs();
  for (let i = 0; i < CALLS; i++) {
    await call();
    await setTimeout(PAUSE_MS);
  }
  return ((cpuMs() - before) * 1000) / CALLS;
}

export async function sparse(bench: Bench) {
  for (const path of [UPLOAD, DOWNLOAD]) {
    const cell = makeCell(denseBox('1 MiB', 'float32', [1, 512, 512]), path);
    await bench.attempt(cell.name, async () => {
      const { calls, clear, check } = workFor(bench.buffers, cell);
      // Lets the JIT compiler do its work, and then the threads fall asleep.
      await time(calls.awaited, 40);
      await clear?.();
      await setTimeout(50);
      const timers: number[] = [];
      const copies: number[] = [];
      for (let round = 0; round < ROUNDS; round++) {
        timers.push(await cpuMicroseconds(() => {}));
        copies.push(await cpuMicroseconds(calls.awaited));
      }
      check(FULL_CHECK);
      const timer = median(timers);
      bench.note('CPU per copy', cell.name, median(copies) - timer, 'µs', { timer });
    });
  }
}
