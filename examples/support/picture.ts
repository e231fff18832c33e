import { PNG } from 'pngjs';

/** A dense 2D array, perhaps of RGB pixels, such as the result of `read()` on a plane. */
export interface Plane {
  data: ArrayLike<number | bigint>;
  shape: readonly number[];
}

/** Spreads the plane's values over 0 to 255. Values that are not finite become black. */
export function toGrey({ data, shape }: Plane): { data: Uint8Array; shape: readonly number[] } {
  let low = Infinity;
  let high = -Infinity;
  for (let i = 0; i < data.length; i++) {
    const value = Number(data[i]);
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  const gain = 255 / (high - low);
  const grey = new Uint8Array(data.length);
  for (let i = 0; i < data.length; i++) grey[i] = (Number(data[i]) - low) * gain + 0.5;
  return { data: grey, shape };
}

/** Takes grey levels, or RGB pixels. */
export function encodePng({ data, shape }: ReturnType<typeof toGrey>): Buffer {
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
