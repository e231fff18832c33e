import type { DType, Volume } from 'cuda-memcpy3d';

/** A volume on the device, with what it takes to draw it. */
export interface Scan {
  /** [z, y, x] or [z, y, x, RGB]. The axes point up, forwards and to the patient's right. */
  volume: Volume;
  /** The size of a voxel along z, y and x. */
  spacing: number[];
  /** A voxel stands for the value `voxel * slope + intercept`. */
  slope: number;
  intercept: number;
  /** The window that the file suggests. */
  window?: Window;
}

/** The values from `level - width / 2` to `level + width / 2`. */
export interface Window {
  level: number;
  width: number;
}

export const UNCALIBRATED = { spacing: [1, 1, 1], slope: 1, intercept: 0 };

/** For a dtype that has its bits in its name. */
export const byteLengthOf = (shape: number[], dtype: DType): number =>
  shape.reduce((a, b) => a * b, Number(dtype.replace(/\D+/, '')) / 8);

export const between = (low: number, high: number): Window => ({
  level: (low + high) / 2,
  width: high - low,
});
