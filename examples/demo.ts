// Uploads a volume, reads its three central planes back and writes them as one PNG.
//   npm start -- [volume.nii[.gz]] [--out planes.png] [--device auto|cpu|cuda:N]
import { writeFile } from 'node:fs/promises';
import { parseArgs } from 'node:util';
import { copySync, type DeviceName, openDevice, type ViewLike, view } from 'cuda-memcpy3d';
import { deviceOption, run } from './support/main';
import { readNifti } from './support/nifti';
import { phantom } from './support/phantom';
import { encodePng, type Plane, toGrey } from './support/picture';

const GAP = 4;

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

/** Lays the planes side by side. Views copy between host arrays too. */
function montage(planes: Plane[]) {
  const height = Math.max(...planes.map(({ shape }) => shape[0]));
  const width = planes.reduce((sum, { shape }) => sum + shape[1] + GAP, -GAP);
  const colour = planes[0].shape.slice(2);
  const picture = {
    data: new Uint8Array(height * width * (colour[0] ?? 1)),
    shape: [height, width, ...colour],
  };
  let left = 0;
  for (const plane of planes) {
    const [rows, columns] = plane.shape;
    const pixels = colour.length > 0 ? (plane as ViewLike) : toGrey(plane);
    copySync(view(picture).slice([0, rows], [left, left + columns]), pixels);
    left += columns + GAP;
  }
  return picture;
}

run(async () => {
  const { values, positionals } = parseArgs({
    options: { ...deviceOption, out: { type: 'string', default: 'planes.png' } },
    allowPositionals: true,
  });
  const [file] = positionals;
  const source = file ? await readNifti(file) : phantom();

  using device = openDevice(values.device as DeviceName);
  using volume = device.allocVolume({ shape: source.shape, dtype: source.dtype });
  console.log(`device   ${device.name} (${device.kind})`);
  console.log(`volume   ${file ?? 'phantom'}, ${volume.dtype} [${volume.shape.join(', ')}]`);

  await report('upload', volume.byteLength, () => volume.write(source));
  const { data: out } = await volume.read();
  await report('download', volume.byteLength, () => volume.read({ out }));

  const [z, y, x] = volume.shape.map((length) => Math.floor(length / 2));
  const planes = {
    axial: volume.slice(z, null, null),
    coronal: volume.slice(null, y, null),
    sagittal: volume.slice(null, null, x),
  };
  for (const [name, plane] of Object.entries(planes)) {
    await report(name, plane.byteLength, () => plane.read());
  }

  // A picture's rows run downwards, a scan's upwards.
  const upright = await Promise.all(Object.values(planes).map((plane) => plane.flip(0).read()));
  await writeFile(values.out, encodePng(montage(upright)));
  console.log(`wrote    ${values.out}`);
});
