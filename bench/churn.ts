// Target S7: a volume for each request, of a size that has not come before.
import { copySync, type Volume, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { denseBox, seededRandom } from './boxes';
import { bytesOf, makeCell } from './cell';
import type { Work } from './work';

/** Of float32, which makes 4 KiB. */
const WIDTH = 1024;
const [FEWEST_ROWS, MOST_ROWS] = [1e6, 64e6].map((bytes) => Math.round(bytes / (4 * WIDTH)));

function churnWork({ buffers, results }: Bench, uninitialized: boolean): Work {
  const random = seededRandom(results.seed);
  const row = new Float32Array(WIDTH).map((_, index) => index + 1);
  const allocate = (): Volume<'float32'> => {
    const rows = FEWEST_ROWS + Math.floor(random() * (MOST_ROWS - FEWEST_ROWS + 1));
    return buffers.device.allocVolume({ shape: [rows, WIDTH], dtype: 'float32', uninitialized });
  };
  const awaited = async () => {
    const volume = allocate();
    await volume.slice(0).write(row);
    volume.dispose();
  };
  // The timed calls wrote the first row, so this one writes the second: reused memory must not
  // show the first.
  const check = () => {
    const volume = allocate();
    copySync(volume.slice(1), view({ data: row, shape: [WIDTH] }));
    const [actual, expected] = [0, 1].map(() => new Float32Array(volume.size));
    copySync(view({ data: actual, shape: volume.shape }), volume);
    volume.dispose();
    expected.set(row, WIDTH);
    const [start, length] = uninitialized ? [row.byteLength, row.byteLength] : [0, undefined];
    const [a, b] = [actual, expected].map(({ buffer }) => Buffer.from(buffer, start, length));
    if (!a.equals(b)) throw new Error('wrong bytes');
  };
  return { calls: { awaited }, check };
}

export async function churn(bench: Bench) {
  // The row shows the median size, which is also that of its floor.
  const box = denseBox('', 'float32', [1, Math.round((FEWEST_ROWS + MOST_ROWS) / 2), WIDTH]);
  for (const uninitialized of [false, true]) {
    const cell = makeCell(box, ['device', 'device'], {
      name: `1 to 64 MB, ${uninitialized ? 'uninitialized' : 'zeroed'}`,
      op: 'alloc',
      peers: ['torch'],
      budgetMs: 200,
      churn: { rows: [FEWEST_ROWS, MOST_ROWS], uninitialized },
    });
    const withFloor = !uninitialized && bytesOf(cell) <= bench.buffers.byteLength;
    await bench.measure(cell, { work: () => churnWork(bench, uninitialized), withFloor });
  }
}
