// Loads a volume, times some copies of it, and draws its three central planes as one PNG.
//   npm start -- [volume.nii[.gz]|volume.npy] [--out planes.png] [--device auto|cpu|cuda:N]
//     [--level 40 --width 400]   the values between black and white; by default, the scan's range
import { writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { type DeviceName, openDevice } from 'cuda-memcpy3d';
import { loadScan } from './support/load';
import { deviceOption, printable, run } from './support/main';
import { drawPlane, encodePng, montage, type Picture } from './support/picture';
import { chooseWindow, defaultWindow, windowOptions } from './support/window';

/** The volume may be larger than the host's memory. */
const MAX_TIMED_BYTES = 256 * 2 ** 20;

/** Prints the median time and rate of a copy over five runs. */
async function report(label: string, bytes: number, transfer: () => Promise<unknown>) {
  const times: number[] = [];
  for (let i = 0; i < 5; i++) {
    const start = performance.now();
    await transfer();
    times.push(performance.now() - start);
  }
  const ms = times.sort((a, b) => a - b)[2];
  const column = (value: number) => value.toFixed(3).padStart(9);
  const rate = bytes / ms / 1e6;
  console.log(`${label.padEnd(9)}${column(bytes / 1e6)} MB${column(ms)} ms${column(rate)} GB/s`);
}

run(async () => {
  const { values, positionals } = parseArgs({
    options: { ...deviceOption, ...windowOptions, out: { type: 'string', default: 'planes.png' } },
    allowPositionals: true,
  });
  const [file] = positionals;
  using device = openDevice(values.device as DeviceName);
  console.log(`device   ${device.name} (${device.kind})`);
  const scan = await loadScan(device, file);
  const { volume } = scan;
  const { shape, dtype } = volume;
  console.log(`volume   ${printable(file ?? 'phantom')}, ${dtype} [${shape.join(', ')}]`);
  const window = chooseWindow(await defaultWindow(scan), values);
  console.log(`window   level ${window.level}, width ${window.width}`);

  const depth = Math.ceil(shape[0] * Math.min(1, MAX_TIMED_BYTES / volume.byteLength));
  const slab = volume.slice([0, depth]);
  const { data } = await slab.read();
  await report('upload', slab.byteLength, () => slab.write(data));
  await report('download', slab.byteLength, () => slab.read({ out: data }));

  const pictures: Picture[] = [];
  for (const [axis, name] of ['axial', 'coronal', 'sagittal'].entries()) {
    const index = Math.floor(shape[axis] / 2);
    const plane = volume.slice(...Array(axis).fill(null), index);
    await report(name, plane.byteLength, () => plane.read());
    pictures.push(await drawPlane(scan, [axis, index], window));
  }
  await writeFile(values.out, encodePng(montage(pictures)));
  console.log(`wrote    ${printable(values.out)}`);
});
