// Checks the arguments of convert().
import { fields } from '../base/check';
import { type DType, type ElementType, elementType, elementTypeOf } from '../base/dtype';
import { CudaError, invalid } from '../base/errors';
import { type Conversion, REAL_DTYPES } from '../submission/derivation';
import type { Shaped } from '../submission/strided';
import { axisIndex } from './slicing';

export type RealDType = (typeof REAL_DTYPES)[number];

/** The value is `x * scale + offset`, then limited to `clamp`. */
export interface ConvertOptions {
  /** A number, or one for each index of `axis`. */
  scale?: number | ArrayLike<number>;
  offset?: number | ArrayLike<number>;
  clamp?: readonly [low: number, high: number];
  axis?: number;
}

const MAX_CHANNELS = 2 ** 20;
const NO_ARITHMETIC = [0, 0, 0];
const FIRST_WIDE = REAL_DTYPES.indexOf('int32');

const checkOptions = fields('options', ['scale', 'offset', 'clamp', 'axis']);

/** Whether the dtype needs float64 arithmetic. */
function isWide({ name }: ElementType): boolean {
  const index = (REAL_DTYPES as readonly DType[]).indexOf(name);
  if (index >= 0) return index >= FIRST_WIDE;
  throw new CudaError(
    'ERR_INVALID_ARGUMENT',
    `convert() takes no ${name}; reinterpret() a complex view as floats, and convert those`,
    'dtype',
  );
}

const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || elementTypeOf(value) !== undefined;

function checkCount(
  { length }: ArrayLike<unknown>,
  field: string,
  count: number | undefined,
): void {
  const refuse = (why: string, blamed = field) =>
    new CudaError('ERR_INVALID_ARGUMENT', `${field} has ${length} entries, ${why}`, blamed);
  if (count === undefined) throw refuse('so axis must say which axis they belong to', 'axis');
  if (length !== count) throw refuse(`but its axis has size ${count}; give one for each index`);
  if (length > MAX_CHANNELS) throw refuse(`past the limit of ${MAX_CHANNELS}; convert in parts`);
}

function finite(given: unknown, index: number, field: string, wide: boolean): number {
  const value = isList(given) ? given[index] : given;
  if (typeof value === 'number' && Number.isFinite(wide ? value : Math.fround(value))) return value;
  const range = wide ? '' : ' in float32, in which these dtypes are computed';
  throw invalid(
    field,
    `a finite number${range}${isList(given) ? `, at index ${index}` : ''}`,
    value,
  );
}

function boundsOf(clamp: unknown): [number, number] {
  if (clamp === undefined) return [-Infinity, Infinity];
  const [low, high] = isList(clamp) && clamp.length === 2 ? [clamp[0], clamp[1]] : [];
  if (typeof low === 'number' && typeof high === 'number' && low <= high) return [low, high];
  throw invalid('clamp', '[low, high], two numbers of which low is not the greater', clamp);
}

/** Also gives the axis along which the channels change, or -1. */
export function checkConversion(
  source: Shaped,
  dtype: unknown,
  options: ConvertOptions = {},
): [Conversion, number] {
  const type = elementType(dtype).inOrder.little;
  const wide = [source.type, type].map(isWide).includes(true);
  const { scale: givenScale, offset: givenOffset, clamp, axis: givenAxis } = checkOptions(options);
  const axis = givenAxis === undefined ? -1 : axisIndex(givenAxis, source.sizes.length);
  if (givenScale === undefined && givenOffset === undefined && clamp === undefined)
    return [{ type, numbers: NO_ARITHMETIC }, -1];

  const [scale = 1, offset = 0] = [givenScale, givenOffset];
  if (isList(scale)) checkCount(scale, 'scale', source.sizes[axis]);
  if (isList(offset)) checkCount(offset, 'offset', source.sizes[axis]);
  const varies = isList(scale) || isList(offset);
  const count = varies ? source.sizes[axis] : 1;
  const numbers = [...boundsOf(clamp), count];
  for (let index = 0; index < count; index++)
    numbers.push(finite(scale, index, 'scale', wide), finite(offset, index, 'offset', wide));
  return [{ type, numbers }, varies ? axis : -1];
}
