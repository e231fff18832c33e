const { view } = require('cuda-memcpy3d');

/** `first`, `first + 1`, … */
function ramp(length, first = 0) {
  const values = new Int32Array(length);
  for (let i = 0; i < length; i++) values[i] = first + i;
  return values;
}

/** The index where `values` departs from `ramp(length, first)`, or -1. */
const firstWrong = (values, first = 0) => values.findIndex((value, i) => value !== first + i);

/** All of some library memory as int32. */
const int32View = (data) => view({ data, shape: [data.byteLength / 4], dtype: 'int32' });

const readInt32 = async (memory) => [...(await int32View(memory).read()).data];

/** The code of the error that `call` throws; undefined when it throws none. */
function codeOf(call) {
  try {
    call();
  } catch (error) {
    return error.code ?? String(error);
  }
}

module.exports = { codeOf, firstWrong, int32View, ramp, readInt32 };
