// Small scans for the examples to read, written without the library.
const CODES = { RGB24: 128, Int16: 4, Float32: 16, Float64: 64, Complex64: 32 };
const BYTES = { RGB24: 1, Int16: 2, Float32: 4, Float64: 8, Complex64: 8 };

/** The byte offset and the type of each field, in NIfTI-1 and NIfTI-2. */
const FIELDS = {
  size: ['0 Int32', '0 Int32'],
  dims: ['40 Int16', '16 BigInt64'],
  datatype: ['70 Int16', '12 Int16'],
  spacing: ['80 Float32', '112 Float64'],
  start: ['108 Float32', '168 BigInt64'],
  scaling: ['112 Float32', '176 Float64'],
  maxAndMin: ['124 Float32', '192 Float64'],
  sformCode: ['254 Int16', '348 Int32'],
  affine: ['280 Float32', '400 Float64'],
};

/** `dims` and `spacing` are x first, and `voxel(i)` gives the i-th value. Without it, all are 0. */
function niftiFile({ type = 'Int16', littleEndian = true, version = 1, voxel, ...header }) {
  const { dims, affine } = header;
  const size = [348, 540][version - 1];
  const start = header.start ?? size + 4;
  const count = dims.reduce((a, b) => a * b, type === 'RGB24' ? 3 : 1);
  const file = Buffer.alloc(start + count * BYTES[type]);
  const data = new DataView(file.buffer);
  const values = { ...header, size, start, datatype: CODES[type], dims: [dims.length, ...dims] };
  if (affine) values.sformCode = 1;
  for (const [name, value] of Object.entries(values)) {
    const [offset, kind] = FIELDS[name][version - 1].split(' ');
    for (const [i, n] of [value].flat(2).entries()) {
      const at = Number(offset) + (i * kind.replace(/\D+/, '')) / 8;
      data[`set${kind}`](at, kind === 'BigInt64' ? BigInt(n) : n, littleEndian);
    }
  }
  file.write(version === 1 ? 'n+1' : 'n+2\0\r\n\x1a\n', version === 1 ? 344 : 4);
  // An extension, of the kind that holds a comment, fills any gap.
  if (start > size + 4) {
    file[size] = 1;
    data.setInt32(size + 4, start - size - 4, littleEndian);
    data.setInt32(size + 8, 6, littleEndian);
  }
  const set = type === 'RGB24' ? 'setUint8' : `set${type}`;
  for (let i = 0; voxel && i < count; i++)
    data[set](start + i * BYTES[type], voxel(i), littleEndian);
  return file;
}

function npyFile(descr, shape, data, fortran = false) {
  const order = fortran ? 'True' : 'False';
  const header = `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': (${shape},), }`;
  const start = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header.padEnd(117)}\n`, 'latin1');
  return Buffer.concat([start, new Uint8Array(data.buffer)]);
}

module.exports = { niftiFile, npyFile };
