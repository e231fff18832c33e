// A damaged file is refused with its path, or gives views that can be read whole.
const fc = require('fast-check');
const { openNpy, openSafetensors } = require('cuda-memcpy3d');
const { folderPerTest } = require('../files/support/folder');
const { dict, npy, safetensors, tensor, using } = require('./support');

const folder = folderPerTest();
const BODY = Buffer.alloc(48, 1);
const TOKENS = [
  ...'()[]{},:\'"\\ \n\0-.eL0179é',
  ...['True', 'null', '1e3', '0, ', '4294967296', '9007199254740991', '"__proto__"', 'f8', 'U8'],
];

/** Edits of the header's text, and now and then of a byte or the length of the whole file. */
function damaged(text, encode) {
  const edit = fc.tuple(fc.nat(text.length), fc.nat(2), fc.constantFrom('', ...TOKENS));
  const rarely = (arbitrary) => fc.oneof(arbitrary, { weight: 5, arbitrary: fc.constant() });
  const parts = [fc.array(edit, { maxLength: 3 }), rarely(fc.tuple(fc.nat(12), fc.nat(255)))];
  return fc.tuple(...parts, rarely(fc.nat(200))).map(([edits, byte, length]) => {
    const apply = (old, [at, cut, token]) => old.slice(0, at) + token + old.slice(at + cut);
    const bytes = encode(edits.reduce(apply, text));
    if (byte) bytes[byte[0]] = byte[1];
    return bytes.subarray(0, length);
  });
}

const readAll = (file) => Promise.all(file.names.map(async (name) => file.get(name).read()));
const tensors = JSON.stringify({ a: tensor('F32', [2, 3], 0, 24), b: tensor('I8', [24], 24, 48) });

test.each([
  ['npy', dict("'<i2'", '(2, 3, 4)'), npy, (path) => using(openNpy(path), (it) => it.read())],
  ['safetensors', tensors, safetensors, (path) => using(openSafetensors(path), readAll)],
])('%s', async (_, text, encode, load) => {
  const outcomes = new Set();
  let made = 0;
  const property = fc.asyncProperty(
    damaged(text, (edited) => encode(edited, BODY)),
    async (bytes) => {
      const path = folder.put(`${made++}`, bytes);
      const error = await load(path).then(
        () => undefined,
        (reason) => reason,
      );
      if (error) expect(error).toMatchObject({ name: 'CudaError', path });
      outcomes.add(error?.code ?? 'read');
    },
  );
  await fc.assert(property, { seed: 15, numRuns: 1000, unbiased: true });
  expect([...outcomes].sort()).toEqual(['ERR_INVALID_FILE', 'ERR_UNSUPPORTED', 'read']);
});
