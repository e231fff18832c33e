// Byte swaps and a permutation of eight axes, each beside the plain copy of the same bytes.
import { copy, type View, view } from 'cuda-memcpy3d';
import type { Bench } from './bench';
import { time } from './timing';

const BUDGET_MS = 80;
const SPOT_CHECKS = 1000;
const PERMUTATION = [3, 7, 1, 5, 0, 4, 2, 6];

/** Compares some elements, which are found by index alone. */
async function check(dst: View, expected: (index: number) => number) {
  const { data } = await dst.read();
  for (let n = 0; n < SPOT_CHECKS; n++) {
    const index = (n * 2654435761) % data.length;
    if (data[index] !== expected(index)) throw new Error(`element ${index} is wrong`);
  }
}

export async function arrays(bench: Bench) {
  const { device } = bench.buffers;
  // 64 MiB on a GPU.
  const shape = bench.edge >= 512 ? Array<number>(8).fill(8) : [4, 4, 4, 8, 8, 8, 8, 8];
  const [src, dst] = [0, 1].map(() => device.allocVolume({ shape, dtype: 'int32' }));
  const [values, out] = [0, 1].map(() => new Int32Array(src.size));
  for (let i = 0; i < values.length; i++) values[i] = i;
  const scalar = new DataView(values.buffer);
  const swapped = (index: number) => scalar.getInt32(4 * index);
  const host = view({ data: values, shape });
  const result = view({ data: out, shape });
  await src.write(host);

  const measure = (
    name: string,
    plain: [View, View],
    [to, from]: [View, View],
    verify: () => Promise<void>,
  ) =>
    bench.attempt(name, async () => {
      const rate = async (call: () => Promise<void>) =>
        src.byteLength / (await time(call, BUDGET_MS)).ms / 1e6;
      const beside = { plain: await rate(() => copy(...plain)) };
      const ours = await rate(() => copy(to, from));
      await verify();
      bench.note('rate', name, ours, 'GB/s', beside);
    });

  const big = (of: View) => of.reinterpret('>i4');
  await measure('big-endian upload', [dst, host], [dst, big(host)], () => check(dst, swapped));
  await measure('big-endian download', [result, src], [big(result), src], () =>
    check(result, swapped),
  );
  await measure('byte swap on the device', [dst, src], [dst, big(src)], () => check(dst, swapped));

  const permuted = src.transpose(...PERMUTATION);
  const { shape: sizes, stride } = permuted;
  const sourceOf = (index: number) =>
    sizes.reduceRight(
      ([rest, at], size, axis) => [Math.floor(rest / size), at + (rest % size) * stride[axis]],
      [index, 0],
    )[1];
  await measure(
    'rank-8 permutation on the device',
    [dst, src],
    [dst.reshape(sizes), permuted],
    () => check(dst, sourceOf),
  );
  src.dispose();
  dst.dispose();
}
