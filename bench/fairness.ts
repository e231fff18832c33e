// Target S6: how many streams of equal downloads share the link.
import type { Bench } from './bench';
import { DOWNLOAD, makeCell } from './cell';
import { median } from './timing';

const STREAMS = 300;
const IN_FLIGHT = 3;
const RUN_MS = 500;

/** The reads that each stream ends within the run. Each is of a z plane: 1 MiB at the usual edge. */
async function countReads(bench: Bench, outs: Float32Array[][], lastPriority: number) {
  const { buffers, boxes, edge } = bench;
  const volume = buffers.volume(makeCell(boxes.whole, DOWNLOAD), 'src');
  await buffers.device.synchronize();
  for (const out of outs.flat()) out.fill(0);
  const streams = outs.map((_, index) =>
    buffers.device.createStream({ priority: index === STREAMS - 1 ? lastPriority : 0 }),
  );
  const counts = streams.map(() => 0);
  const end = performance.now() + RUN_MS;
  const keepReading = async (index: number, out: Float32Array) => {
    const plane = volume.slice(index % edge);
    do {
      await plane.read({ out, stream: streams[index] });
      if (performance.now() < end) counts[index]++;
    } while (performance.now() < end);
  };
  const outcomes = await Promise.allSettled(
    outs.flatMap((own, index) => own.map((out) => keepReading(index, out))),
  );
  for (const stream of streams) stream.dispose();
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  for (const [index, own] of outs.entries()) {
    const expected = { shape: [edge * edge], stride: [1], offset: (index % edge) * edge * edge };
    for (const out of own) buffers.verify(new Uint8Array(out.buffer), expected, 'float32', 1);
  }
  return counts;
}

export async function fairness(bench: Bench) {
  // Reads into the same array would be ordered by that, and not by the scheduler.
  const outs = Array.from({ length: STREAMS }, () =>
    Array.from({ length: IN_FLIGHT }, () => new Float32Array(bench.edge ** 2)),
  );
  const measure = (name: string, priority: number) =>
    bench.attempt(name, async () => {
      const counts = await countReads(bench, outs, priority);
      const middle = median(counts);
      // Where most streams starve, the median is 0.
      const share = (reads: number) => reads / Math.max(middle, 1);
      const note = (kind: 'slowest share' | 'urgent share', reads: number) =>
        bench.note(kind, name, share(reads), '× the median', { reads, median: middle });
      if (priority === 0) note('slowest share', Math.min(...counts));
      else note('urgent share', counts[STREAMS - 1]);
      const bytes = counts.reduce((a, b) => a + b) * outs[0][0].byteLength;
      bench.note('total rate', name, bytes / RUN_MS / 1e6, 'GB/s');
    });
  await measure(`${STREAMS} streams`, 0);
  await measure(`${STREAMS} streams, one of priority -1`, -1);
}
