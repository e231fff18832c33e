// The conversion of one element, from its definition. It shares no method with the library's:
// floats are rounded by searching for their neighbours, and integers through BigInt.
const { DTYPES, sizeOf } = require('./dtypes');

// Globals are slow to look up inside jest's sandbox.
const { abs, floor, fround } = Math;
const { isNaN: isNotANumber, isFinite: isFiniteNumber } = Number;

const REAL_DTYPES = DTYPES.filter((dtype) => !dtype.startsWith('complex'));

const scratch = new DataView(new ArrayBuffer(8));

/** The size of a float with these bits and no sign. Infinity counts as the next power of two. */
function magnitudeOf(bits, fractionBits, bias) {
  const exponent = floor(bits / 2 ** fractionBits);
  const fraction = bits % 2 ** fractionBits;
  const significand = exponent === 0 ? 2 * fraction : fraction + 2 ** fractionBits;
  return significand * 2 ** (exponent - bias - fractionBits);
}

function floatFormat(width, fractionBits) {
  const signBit = 2 ** (width - 1);
  const infinity = signBit - 2 ** fractionBits;
  const bias = 2 ** (width - fractionBits - 2) - 1;
  const computed = (bits) => magnitudeOf(bits, fractionBits, bias);
  const table = width === 16 && Float64Array.from({ length: signBit }, (_, bits) => computed(bits));
  const sizeAt = table ? (bits) => table[bits] : computed;
  return {
    decode(bits) {
      const rest = bits % signBit;
      const size = rest > infinity ? NaN : rest === infinity ? Infinity : sizeAt(rest);
      return bits >= signBit ? -size : size;
    },
    /** A BigInt compares exactly with a number, so neither is rounded before this. */
    encode(value) {
      if (isNotANumber(value)) return infinity + 1;
      const negative = value < 0 || (value === 0 && 1 / value < 0);
      const size = negative ? -value : value;
      let [low, high] = [0, infinity];
      while (high - low > 1) {
        const middle = floor((low + high) / 2);
        if (sizeAt(middle) <= size) low = middle;
        else high = middle;
      }
      const tie = (sizeAt(low) + sizeAt(high)) / 2;
      const nearest = size < tie || (size <= tie && low % 2 === 0) ? low : high;
      return nearest + (negative ? signBit : 0);
    },
  };
}

function integer(name, width, signed) {
  const low = signed ? -(2n ** BigInt(width - 1)) : 0n;
  const high = low + 2n ** BigInt(width) - 1n;
  const nearest = (value) => {
    if (typeof value === 'bigint') return value;
    if (!isFiniteNumber(value)) return value > 0 ? high : value < 0 ? low : 0n;
    if (abs(value) <= 0.5) return 0n;
    const below = floor(value);
    const rest = value - below;
    return BigInt(below) + (rest > 0.5 || (rest === 0.5 && below % 2 !== 0) ? 1n : 0n);
  };
  return {
    get: (bytes, at) => bytes[`get${name}`](at, true),
    set(bytes, at, value) {
      const whole = nearest(value);
      const held = whole < low ? low : whole > high ? high : whole;
      bytes[`set${name}`](at, width === 64 ? held : Number(held), true);
    },
  };
}

function half(format) {
  return {
    get: (bytes, at) => format.decode(bytes.getUint16(at, true)),
    set: (bytes, at, value) => bytes.setUint16(at, format.encode(value), true),
  };
}

const single = floatFormat(32, 23);

/** Reads and writes a little-endian element of a DataView. Writing rounds once. */
const ELEMENTS = {
  bool: {
    get: (bytes, at) => (bytes.getUint8(at) === 0 ? 0 : 1),
    set: (bytes, at, value) => bytes.setUint8(at, value === 0 || value === 0n ? 0 : 1),
  },
  int8: integer('Int8', 8, true),
  uint8: integer('Uint8', 8, false),
  int16: integer('Int16', 16, true),
  uint16: integer('Uint16', 16, false),
  int32: integer('Int32', 32, true),
  uint32: integer('Uint32', 32, false),
  int64: integer('BigInt64', 64, true),
  uint64: integer('BigUint64', 64, false),
  float16: half(floatFormat(16, 10)),
  bfloat16: half(floatFormat(16, 7)),
  float32: {
    get: (bytes, at) => bytes.getFloat32(at, true),
    set(bytes, at, value) {
      if (typeof value === 'bigint') bytes.setUint32(at, single.encode(value), true);
      else bytes.setFloat32(at, value, true);
    },
  },
  float64: {
    get: (bytes, at) => bytes.getFloat64(at, true),
    set: (bytes, at, value) => bytes.setFloat64(at, Number(value), true),
  },
};

const dataViewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

function encodeAll(dtype, values) {
  const bytes = new Uint8Array(values.length * sizeOf(dtype));
  const target = dataViewOf(bytes);
  for (const [i, value] of values.entries()) ELEMENTS[dtype].set(target, i * sizeOf(dtype), value);
  return bytes;
}

/** `channelOf(i)` is the index into a list of scales or offsets for element `i`. */
function convertAll(bytes, from, to, options = {}, channelOf = () => 0) {
  const { scale = 1, offset = 0, clamp = [-Infinity, Infinity] } = options;
  const computes = (options.scale ?? options.offset ?? options.clamp) !== undefined;
  const round = /int32|64/.test(from + to) ? (x) => x : fround;
  const [low, high] = clamp.map((bound) => round(bound));
  const at = (list, i) => round(typeof list === 'number' ? list : list[channelOf(i)]);
  const [fromSize, toSize] = [sizeOf(from), sizeOf(to)];
  const result = new Uint8Array((bytes.length / fromSize) * toSize);
  const [source, target] = [dataViewOf(bytes), dataViewOf(result)];
  for (let i = 0; i < bytes.length / fromSize; i++) {
    let value = ELEMENTS[from].get(source, i * fromSize);
    if (computes) {
      value = round(round(Number(value) * at(scale, i)) + at(offset, i));
      if (value < low) value = low;
      else if (value > high) value = high;
    }
    ELEMENTS[to].set(target, i * toSize, value);
  }
  return result;
}

/** The payload of a NaN is free, so where both hold one, `expected` takes that of `actual`. */
function adoptNaNs(expected, actual, dtype) {
  if (!dtype.includes('float') || expected.length !== actual.length) return expected;
  const [wanted, got, size] = [dataViewOf(expected), dataViewOf(actual), sizeOf(dtype)];
  const { get } = ELEMENTS[dtype];
  for (let at = 0; at < expected.length; at += size) {
    if (isNotANumber(get(wanted, at)) && isNotANumber(get(got, at)))
      expected.set(actual.subarray(at, at + size), at);
  }
  return expected;
}

/** The doubles on either side of one. */
function neighboursOf(value) {
  scratch.setFloat64(0, value);
  const bits = scratch.getBigUint64(0);
  return [-1n, 1n].map((step) => {
    scratch.setBigUint64(0, BigInt.asUintN(64, bits + step));
    return scratch.getFloat64(0);
  });
}

/** Every value of a dtype of up to 16 bits; else the ties and limits of every dtype. */
function hardValuesOf(dtype) {
  if (sizeOf(dtype) === 1) return Uint8Array.from({ length: 256 }, (_, i) => i);
  if (sizeOf(dtype) === 2)
    return new Uint8Array(Uint16Array.from({ length: 65536 }, (_, i) => i).buffer);
  // Powers of two, and the ties just above and below them for each length of significand.
  const fractions = [8, 11, 24, 53].flatMap((bits) => [1, 3, -0.5, -1.5].map((k) => [k, bits]));
  const values = [0n, NaN, Infinity, -Infinity, -0, Number.MIN_VALUE, Number.MAX_VALUE];
  for (let power = 0n; power <= 64n; power++) {
    const ties = fractions.map(([k, bits]) => (BigInt(2 * k) << power) >> BigInt(bits + 1));
    for (const tie of [0n, ...ties])
      for (const step of [-1n, 0n, 1n])
        values.push((1n << power) + tie + step, -(1n << power) - tie + step);
  }
  for (let power = -152; power <= 129 && dtype.includes('float'); power++) {
    const whole = 2 ** power;
    const ties = fractions.map(([k, bits]) => whole * (1 + k * 2 ** -bits));
    for (const tie of [whole, 1.5 * whole, whole - 0.5, whole - 1.5, whole + 0.5, ...ties])
      values.push(tie, -tie, tie * (1 + 2 ** -23), tie * (1 - 2 ** -23), ...neighboursOf(tie));
  }
  return encodeAll(dtype, values);
}

module.exports = { REAL_DTYPES, adoptNaNs, convertAll, encodeAll, hardValuesOf };
