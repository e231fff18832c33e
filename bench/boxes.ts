import { type Box, ITEM_BYTES, type ItemType, type Triple, triple } from './cell';

/** A box that fills its volume. */
export function denseBox(name: string, dtype: ItemType, shape: Triple): Box {
  return { name, dtype, shape, dims: shape, origin: [0, 0, 0] };
}

/** The fixed boxes of a 512³ float32 volume, shrunk with it where `edge` is smaller. */
export function standardBoxes(edge: number) {
  const scaled = (...values: Triple) => triple((axis) => Math.round((values[axis] * edge) / 512));
  const box = (name: string, shape: Triple, origin: Triple): Box => {
    return { name, dtype: 'float32', shape, dims: [edge, edge, edge], origin };
  };
  const cube = (size: number) =>
    box(`${size}³`, [size, size, size], [edge / 4, edge / 4, edge / 4]);
  const slab = (width: number) => box(`slab ${width}`, [edge, edge, width], [0, 0, edge / 4]);
  const odd = scaled(197, 203, 301);
  const bytes = scaled(400, 400, 1001);
  return {
    whole: box('whole', [edge, edge, edge], [0, 0, 0]),
    large: cube(edge / 2),
    medium: cube(edge / 4),
    small: cube(edge / 8),
    odd: box(odd.toReversed().join('×'), odd, [13, 11, 7]),
    slab16: slab(16),
    slab4: slab(4),
    xPlane: box('x plane', [edge, edge, 1], scaled(0, 0, 100)),
    yPlane: box('y plane', [edge, 1, edge], scaled(0, 100, 0)),
    zPlane: box('z plane', [1, edge, edge], scaled(100, 0, 0)),
    byteRows: {
      name: `${bytes[2]} B rows`,
      dtype: 'uint8',
      shape: bytes,
      dims: [edge, edge, edge * 4],
      origin: [1, 1, 3],
    } satisfies Box,
  };
}

/** Like `Math.random`. */
export function seededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** Ways to draw, all from one seeded sequence. */
export function drawing(seed: number) {
  const random = seededRandom(seed);
  const upTo = (limit: number) => Math.floor(random() * (limit + 1));
  return {
    upTo,
    logUniform: (low: number, high: number) => low * (high / low) ** random(),
    /** Removes what it picks. */
    take: <T>(values: T[]) => values.splice(upTo(values.length - 1), 1)[0],
  };
}

/** One box of each element size, with sizes and alignments that follow from `seed` alone. */
export function drawnBoxes(edge: number, seed: number): Box[] {
  const { upTo, logUniform, take } = drawing(seed);
  const dtypes: ItemType[] = ['uint8', 'int16', 'float32', 'float64'];
  const volumeBytes = 4 * edge ** 3;
  const shares = [1 / 512, 1 / 64, 1 / 16, 1 / 8, 1 / 4];
  return shares.slice(1).map((share, index) => {
    const dtype = take(dtypes);
    const bytes = volumeBytes * logUniform(shares[index], share);
    const [z, y] = [0, 1].map(() => Math.round(logUniform(edge / 8, edge)));
    const shape: Triple = [z, y, Math.ceil(bytes / (z * y * ITEM_BYTES[dtype]))];
    const margin: Triple = [upTo(z / 4), upTo(y / 4), 1 + upTo(shape[2])];
    return {
      name: `${shape.toReversed().join('×')} ${dtype}`,
      dtype,
      shape,
      dims: triple((axis) => shape[axis] + margin[axis]),
      origin: triple((axis) => upTo(margin[axis])),
    };
  });
}
