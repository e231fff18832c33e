import { CudaError, invalid } from './errors';

export function count(value: unknown, field: string, least = 0): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  throw invalid(field, `an integer from ${least} to 2^53 - 1`, value);
}

export function optionalCount(value: unknown, field: string): number {
  return value === undefined ? 0 : count(value, field);
}

export function integer(value: unknown, field: string): number {
  if (Number.isSafeInteger(value)) return value as number;
  throw invalid(field, 'an integer', value);
}

export function address(value: unknown, field: string): bigint {
  if (typeof value === 'bigint' && BigInt.asUintN(64, value) === value) return value;
  throw invalid(field, 'an unsigned 64-bit bigint', value);
}

export function object<T>(value: T, field: string): T & object {
  if (typeof value === 'object' && value !== null) return value;
  throw invalid(field, 'an object', value);
}

/** Whether listing its fields would list every element. */
export function isIndexed(value: object): boolean {
  return ArrayBuffer.isView(value) || Array.isArray(value) || value instanceof String;
}

/** Makes a check that an object has no other fields, so that a typo cannot become a default. */
export function fields(
  what: string,
  names: readonly string[],
  mend = `it takes ${names.join(', ')}`,
): <T>(value: T) => T {
  const known = new Set(names);
  // Calls mostly repeat the fields of the call before, and comparing beats a lookup.
  const recent = [...names];
  const refuseData = (value: unknown) =>
    invalid(what.replace(/^the /, ''), `an object of named fields (${mend})`, value);
  return (value) => {
    if (isIndexed(object(value, what))) throw refuseData(value);
    let at = -1;
    for (const name in value) {
      if (name === recent[++at]) continue;
      if (known.has(name)) {
        recent[at] = name;
        continue;
      }
      const meant = names.find((other) => other.toLowerCase() === name.toLowerCase());
      const advice = meant ? `did you mean ${meant}?` : mend;
      throw new CudaError('ERR_INVALID_ARGUMENT', `${what} has no field ${name}; ${advice}`, name);
    }
    if (at < 0 && 'byteLength' in (value as object)) throw refuseData(value);
    return value;
  };
}
