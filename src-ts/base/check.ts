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

/** Makes a check that an object has no other fields, so that a typo cannot become a default. */
export function fields(what: string, names: readonly string[]): <T>(value: T) => T {
  const known = new Set(names);
  // Calls mostly repeat the fields of the call before, and comparing beats a lookup.
  const recent = [...names];
  return (value) => {
    let at = -1;
    for (const name in object(value, what)) {
      if (name === recent[++at]) continue;
      if (known.has(name)) {
        recent[at] = name;
        continue;
      }
      const meant = names.find((other) => other.toLowerCase() === name.toLowerCase());
      const advice = meant ? `did you mean ${meant}?` : `it takes ${names.join(', ')}`;
      throw new CudaError('ERR_INVALID_ARGUMENT', `${what} has no field ${name}; ${advice}`, name);
    }
    return value;
  };
}
