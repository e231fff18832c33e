// Target S5: how long the call of `copyBatch` itself holds the event loop.
import { type BatchItem, copyBatch, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { seededRandom } from './boxes';
import { product, stridesOf, type Triple, triple } from './cell';
import { median } from './timing';
import { boxOf } from './work';

const GRID: Triple = [16, 32, 32];
const BRICK: Triple = [8, 8, 8];
const DIMS = triple((axis) => GRID[axis] * BRICK[axis]);
const WARM_UPS = 2;
const SAMPLES = 5;

const origins = Array.from({ length: product(GRID) }, (_, index) =>
  triple((axis) => (Math.floor(index / stridesOf(GRID)[axis]) % GRID[axis]) * BRICK[axis]),
);

/** Each element of the source holds its own index plus 1, so that none is 0. */
function valuesOf([z0, y0, x0]: Triple, shape: Triple, into: (at: number, value: number) => void) {
  let at = 0;
  for (let z = z0; z < z0 + shape[0]; z++)
    for (let y = y0; y < y0 + shape[1]; y++)
      for (let x = x0; x < x0 + shape[2]; x++) into(at++, (z * DIMS[1] + y) * DIMS[2] + x + 1);
}

function arrayOf(origin: Triple, shape: Triple) {
  const data = new Int32Array(product(shape));
  valuesOf(origin, shape, (at, value) => {
    data[at] = value;
  });
  return view({ data, shape });
}

export async function enqueue(bench: Bench) {
  const { device } = bench.buffers;
  const [src, dst] = [0, 1].map(() => device.allocVolume({ shape: DIMS, dtype: 'int32' }));
  await src.write(arrayOf([0, 0, 0], DIMS));
  const onDevice = (origin: Triple, shape: Triple) => boxOf(src, origin, shape);

  const measure = (name: string, shapeOf: () => Triple, sourceOf: typeof onDevice) =>
    bench.attempt(name, async () => {
      const expected = new Int32Array(product(DIMS));
      const items = origins.map((origin): BatchItem => {
        const shape = shapeOf();
        valuesOf(origin, shape, (_, value) => {
          expected[value - 1] = value;
        });
        return { dst: boxOf(dst, origin, shape), src: sourceOf(origin, shape) };
      });
      await dst.fill(0);
      const samples: number[] = [];
      while (samples.length < WARM_UPS + SAMPLES) {
        const start = performance.now();
        const done = copyBatch(items);
        samples.push(performance.now() - start);
        await done;
      }
      const { data } = await dst.read();
      const actual = Buffer.from(data.buffer, data.byteOffset, data.byteLength);
      if (!actual.equals(Buffer.from(expected.buffer))) throw new Error('wrong bytes');
      const each = (median(samples.slice(WARM_UPS)) * 1000) / items.length;
      bench.note('batch call', name, each, 'µs an item', { items: items.length });
    });

  const random = seededRandom(bench.results.seed);
  const drawn = () => triple((axis) => 1 + Math.floor(random() * BRICK[axis]));
  await measure('equal bricks', () => BRICK, onDevice);
  await measure('boxes of differing shapes', drawn, onDevice);
  await measure('a typed array for each item', () => BRICK, arrayOf);
  src.dispose();
  dst.dispose();
}
