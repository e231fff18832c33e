/** The typed array that each dtype reads as. */
const ARRAY_TYPES = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  float16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float64: Float64Array,
  bool: Uint8Array,
  bfloat16: Uint16Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** The dtype of each CUDA array format. */
const FORMAT_DTYPES = {
  UNSIGNED_INT8: 'uint8',
  UNSIGNED_INT16: 'uint16',
  UNSIGNED_INT32: 'uint32',
  SIGNED_INT8: 'int8',
  SIGNED_INT16: 'int16',
  SIGNED_INT32: 'int32',
  HALF: 'float16',
  FLOAT: 'float32',
};

const DTYPES = Object.keys(ARRAY_TYPES);
const ONE_DTYPE_PER_SIZE = ['uint8', 'int16', 'float32', 'float64'];

const scalarSizeOf = (dtype) => ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
const sizeOf = (dtype) => scalarSizeOf(dtype) * (dtype.startsWith('complex') ? 2 : 1);
const texelSize = ({ Format, NumChannels }) => sizeOf(FORMAT_DTYPES[Format]) * NumChannels;

module.exports = {
  ARRAY_TYPES,
  DTYPES,
  FORMAT_DTYPES,
  ONE_DTYPE_PER_SIZE,
  scalarSizeOf,
  sizeOf,
  texelSize,
};
