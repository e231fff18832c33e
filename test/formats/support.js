/** The bytes of a .npy file with this header text. */
function npy(text, body = Buffer.alloc(0), version = 1) {
  const header = Buffer.from(text, version === 3 ? 'utf8' : 'latin1');
  const length = Buffer.alloc(version === 1 ? 2 : 4);
  length.writeUIntLE(header.length, 0, length.length);
  const magic = Buffer.from('\x93NUMPY', 'latin1');
  return Buffer.concat([magic, Buffer.of(version, 0), length, header, body]);
}

const dict = (descr, shape, order = 'False') =>
  `{'descr': ${descr}, 'fortran_order': ${order}, 'shape': ${shape}, }\n`;

/** The bytes of a .safetensors file, whose header is text, bytes or a value. */
function safetensors(header, body = Buffer.alloc(0)) {
  const isRaw = typeof header === 'string' || Buffer.isBuffer(header);
  const json = Buffer.from(isRaw ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(json.length));
  return Buffer.concat([length, json, body]);
}

const tensor = (dtype, shape, ...offsets) => ({ dtype, shape, data_offsets: offsets });

const valuesOf = async (source) => [...(await source.read()).data];

/** Opens a file for the length of `use`. */
async function using(opening, use) {
  const resource = await opening;
  try {
    return await use(resource);
  } finally {
    resource[Symbol.dispose]();
  }
}

const refusal = (code, path, cause) => ({
  name: 'CudaError',
  code,
  path,
  message: expect.stringMatching(cause),
});

module.exports = { dict, npy, refusal, safetensors, tensor, using, valuesOf };
