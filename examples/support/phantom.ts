import { type View, view } from 'cuda-memcpy3d';

const SIZE = 256;

/** Ellipsoids painted in order: value, centre [z, y, x] and radii, in a cube from -1 to 1. */
const PARTS: [number, number[], number[]][] = [
  [1000, [0, 0, 0], [0.8, 0.92, 0.7]], // skull
  [300, [0, 0, 0], [0.75, 0.86, 0.65]], // brain
  [60, [0.08, 0.05, -0.2], [0.22, 0.4, 0.12]], // ventricles
  [60, [0.08, 0.05, 0.2], [0.2, 0.32, 0.1]],
  [480, [-0.4, -0.42, 0], [0.2, 0.24, 0.36]], // cerebellum
  [560, [-0.4, 0, 0], [0.3, 0.1, 0.1]], // brain stem
  [800, [0.06, 0.58, 0.05], [0.12, 0.12, 0.12]], // lesion
];

/** A synthetic head of 256³ int16 voxels. */
export function phantom(): View<'int16'> {
  const data = new Int16Array(SIZE ** 3);
  const coordinate = (index: number) => (2 * index) / SIZE - 1;
  const index = (position: number) => Math.round(((position + 1) * SIZE) / 2);
  for (const [value, [cz, cy, cx], [rz, ry, rx]] of PARTS) {
    for (let z = 0; z < SIZE; z++) {
      for (let y = 0; y < SIZE; y++) {
        const rest = 1 - ((coordinate(z) - cz) / rz) ** 2 - ((coordinate(y) - cy) / ry) ** 2;
        if (rest <= 0) continue;
        const reach = rx * Math.sqrt(rest);
        const row = (z * SIZE + y) * SIZE;
        data.fill(value, row + index(cx - reach), row + index(cx + reach));
      }
    }
  }
  return view({ data, shape: [SIZE, SIZE, SIZE], dtype: 'int16' });
}
