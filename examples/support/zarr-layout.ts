import { readFile } from 'node:fs/promises';
import { join } from 'node:path';

/** How uncompressed chunks lie on the disk. */
export interface RawLayout {
  name(coordinates: number[]): string;
  byteOrder: 'little' | 'big';
  /** The array's axes, from the slowest to the fastest. */
  order: number[];
}

interface Named<Configuration> {
  name: string;
  configuration?: Configuration;
}

interface Version2 {
  dtype: string;
  order: 'C' | 'F';
  compressor: object | null;
  filters: object[] | null;
  dimension_separator?: string;
}

interface Version3 {
  codecs: Named<{ order?: number[] | string; endian?: 'little' | 'big' }>[];
  chunk_key_encoding: Named<{ separator?: string }>;
}

function layoutOf2(meta: Version2, axes: number[]): RawLayout | undefined {
  if (meta.compressor || meta.filters?.length) return undefined;
  return {
    name: (at) => at.join(meta.dimension_separator ?? '.') || '0',
    byteOrder: meta.dtype.startsWith('>') ? 'big' : 'little',
    order: meta.order === 'F' ? [...axes].reverse() : axes,
  };
}

function layoutOf3({ codecs, chunk_key_encoding: key }: Version3, axes: number[]) {
  if (!/^(transpose,)?bytes$/.test(codecs.map(({ name }) => name).join())) return undefined;
  const order = codecs[0].configuration?.order ?? axes;
  if (typeof order === 'string') return undefined;
  const [prefix, separator] = key.name === 'v2' ? [[], '.'] : [['c'], '/'];
  return {
    name: (at) => [...prefix, ...at].join(key.configuration?.separator ?? separator) || '0',
    byteOrder: codecs.at(-1)?.configuration?.endian ?? 'little',
    order,
  } satisfies RawLayout;
}

export function ifMissing(error: { code?: string }): undefined {
  if (error.code !== 'ENOENT') throw error;
}

/** zarrita keeps an array's codecs to itself, so its metadata is read again. */
export async function rawLayout(folder: string, axes: number[]): Promise<RawLayout | undefined> {
  const read = (name: string) => readFile(join(folder, name), 'utf8').then(JSON.parse);
  const version2 = await read('.zarray').catch(ifMissing);
  return version2 ? layoutOf2(version2, axes) : layoutOf3(await read('zarr.json'), axes);
}
