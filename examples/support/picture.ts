import { type CopyOptions, copySync, view } from 'cuda-memcpy3d';
import { PNG } from 'pngjs';
import type { Scan, Window } from './scan';
import { windowing } from './window';

const MAX_PIXELS_PER_SIDE = 4096;
const GAP = 4;

/** Dense [rows, columns] of grey levels, or [rows, columns, RGB]. */
export interface Picture {
  data: Uint8Array;
  shape: number[];
}

/** The plane at `index` of `axis`, as a viewer shows it. It leaves the device as 8-bit pixels. */
export async function drawPlane(
  scan: Scan,
  [axis, index]: [number, number],
  window: Window,
  options?: CopyOptions,
): Promise<Picture> {
  const pixels = await scan.volume
    .slice(...Array(axis).fill(null), index)
    .flip(0) // A picture's rows run downwards, a scan's upwards.
    .convert('uint8', windowing(scan, window, 255))
    .read(options);
  const [rows, columns] = sizeInPixels(scan).filter((_, other) => other !== axis);
  return stretch(pixels, rows, columns);
}

/** Pixels are square, so a thick slice takes several. */
function sizeInPixels({ volume, spacing }: Scan): number[] {
  const lengths = spacing.map((step, axis) => step * volume.shape[axis]);
  const pixel = Math.max(Math.min(...spacing), Math.max(...lengths) / MAX_PIXELS_PER_SIDE);
  return lengths.map((length) => Math.max(1, Math.round(length / pixel)));
}

/** Each new pixel takes the value of the nearest old one. */
function stretch(picture: Picture, rows: number, columns: number): Picture {
  const [height, width, channels = 1] = picture.shape;
  if (rows === height && columns === width) return picture;
  const nearest = (i: number, from: number, to: number) => Math.floor(((i + 0.5) * from) / to);
  const data = new Uint8Array(rows * columns * channels);
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const old = nearest(row, height, rows) * width + nearest(column, width, columns);
      for (let i = 0; i < channels; i++) data[at++] = picture.data[old * channels + i];
    }
  }
  return { data, shape: [rows, columns, ...picture.shape.slice(2)] };
}

/** Lays pictures side by side. Views copy between host arrays too. */
export function montage(pictures: Picture[]): Picture {
  const height = Math.max(...pictures.map(({ shape }) => shape[0]));
  const width = pictures.reduce((sum, { shape }) => sum + shape[1] + GAP, -GAP);
  const shape = [height, width, ...pictures[0].shape.slice(2)];
  const whole = { data: new Uint8Array(shape.reduce((a, b) => a * b)), shape };
  let left = 0;
  for (const picture of pictures) {
    const [rows, columns] = picture.shape;
    copySync(view(whole).slice([0, rows], [left, left + columns]), picture);
    left += columns + GAP;
  }
  return whole;
}

export function encodePng({ data, shape }: Picture): Buffer {
  const [height, width, channels] = shape;
  const colorType = channels === 3 ? 2 : 0;
  const image = { width, height, data: Buffer.from(data) } as PNG;
  return PNG.sync.write(image, {
    colorType,
    inputColorType: colorType,
    inputHasAlpha: false,
    filterType: 2,
    deflateLevel: 1,
  });
}
