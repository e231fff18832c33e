// What the service's queries ask for. Only their syntax is checked here: the library refuses
// whatever leaves the volume.
import type { DType, View } from 'cuda-memcpy3d';
import { BadInput } from './main';

const AXES = ['z', 'y', 'x'];

export type Query = Record<string, string | undefined>;

function parameter(query: Query, name: string, pattern: RegExp): string {
  const value = query[name] ?? '';
  if (!pattern.test(value)) throw new BadInput(`${name} must match ${pattern}`);
  return value;
}

export function planeOf(query: Query): [axis: number, index: number] {
  const axis = AXES.indexOf(parameter(query, 'axis', /^[zyx]$/));
  return [axis, Number(parameter(query, 'index', /^\d+$/))];
}

export function boxOf(query: Query, volume: View): View {
  const ranges = AXES.map((name) => parameter(query, name, /^\d+:\d+$/).split(':'));
  const box = volume.slice(...ranges.map(([start, stop]) => [+start, +stop] as const));
  if (box.size === 0) throw new BadInput('the box is empty');
  return box;
}

export function layoutOf(query: Query): { shape: number[]; dtype: DType } {
  const shape = parameter(query, 'shape', /^[1-9]\d*,[1-9]\d*,[1-9]\d*$/)
    .split(',')
    .map(Number);
  const dtype = parameter(query, 'dtype', /^(u?int(8|16|32|64)|float(16|32|64))$/) as DType;
  return { shape, dtype };
}
