// Globals are slow to look up inside jest's sandbox, and these loops run over megabytes.
const { imul } = Math;

/** The bytes under a typed array, DataView or buffer, without a copy. */
function bytesOf(data) {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

/** Seeded bytes without a short period, so that a misplaced row never looks right. */
function noise(byteLength, seed = 1) {
  const words = new Uint32Array(Math.ceil(byteLength / 4));
  for (let i = 0; i < words.length; i++) {
    const mixed = imul(i + imul(seed, 0x632be5ab), 0x9e3779b1);
    const word = imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
    words[i] = word ^ (word >>> 13);
  }
  return new Uint8Array(words.buffer, 0, byteLength);
}

/** A typed array that holds 0, 1, 2, … */
function counting(Type, length) {
  return Type.from({ length }, (_, i) => i);
}

/** Fails with one line that says where two buffers differ, however long they are. */
function expectBytes(actual, expected, label = 'result') {
  const [got, want] = [bytesOf(actual), bytesOf(expected)];
  if (Buffer.compare(got, want) === 0) return;
  if (got.length !== want.length) {
    throw new Error(`${label}: ${got.length} bytes, expected ${want.length}`);
  }
  const differs = (byte, i) => byte !== want[i];
  const first = got.findIndex(differs);
  const count = got.reduce((sum, byte, i) => sum + differs(byte, i), 0);
  const hex = (bytes) => Buffer.from(bytes.subarray(first, first + 8)).toString('hex');
  throw new Error(
    `${label}: ${count} of ${got.length} bytes differ, from ${first} to ` +
      `${got.findLastIndex(differs)}: ${hex(got)}, expected ${hex(want)}`,
  );
}

function expectZeros(actual, label) {
  expectBytes(actual, new Uint8Array(actual.byteLength), label);
}

module.exports = { bytesOf, counting, expectBytes, expectZeros, noise };
