const { truncateSync } = require('node:fs');
const { openSafetensors } = require('cuda-memcpy3d');
const { folderPerTest } = require('../files/support/folder');
const { expectBytes, noise } = require('../support/bytes');
const { sizeOf } = require('../support/dtypes');
const { DISPOSED, INVALID, expectRejection, expectThrow } = require('../support/refusals');
const { refusal, safetensors, tensor, using, valuesOf } = require('./support');

const folder = folderPerTest();
const BODY = Buffer.of(1, 2, 3, 4);
const open = (header, body = BODY) => openSafetensors(folder.put('a', safetensors(header, body)));

test.each(
  Object.entries({
    ...{ BOOL: 'bool', I8: 'int8', I16: 'int16', I32: 'int32', I64: 'int64', C64: 'complex64' },
    ...{ U8: 'uint8', U16: 'uint16', U32: 'uint32', U64: 'uint64' },
    ...{ F16: 'float16', BF16: 'bfloat16', F32: 'float32', F64: 'float64' },
  }),
)('%s is %s, at any alignment', (name, dtype) => {
  const body = noise(1 + 6 * sizeOf(dtype));
  const header = { b: tensor(name, [2, 3], 1, body.length), a: tensor('U8', [], 0, 1) };
  return using(open(header, body), async (file) => {
    expect(file).toMatchObject({ names: ['b', 'a'], metadata: {} });
    expect(file.get('b')).toMatchObject({ dtype, shape: [2, 3] });
    expectBytes((await file.get('b').read()).data, body.subarray(1));
    expect(await valuesOf(file.get('a'))).toEqual([body[0]]);
  });
});

test('names stay names', () => {
  const header = `{"__metadata__": {"__proto__": "é"},
    "__proto__": ${JSON.stringify(tensor('U8', [4], 0, 4))},
    "constructor": ${JSON.stringify(tensor('F32', [0, 3], 0, 0))}}  `;
  return using(open(header), async (file) => {
    expect(file.names).toEqual(['__proto__', 'constructor']);
    expect(Object.entries(file.metadata)).toEqual([['__proto__', 'é']]);
    expect(await valuesOf(file.get('__proto__'))).toEqual([1, 2, 3, 4]);
    expect(await valuesOf(file.get('constructor'))).toEqual([]);
    for (const name of ['toString', '__metadata__'])
      expectThrow(() => file.get(name), { code: INVALID, field: 'name' });
  });
});

test('a tensor that no view can show fails in get() alone', () => {
  const header = {
    small: tensor('F8_E4M3', [2], 0, 2),
    deep: tensor('U8', Array(9).fill(1), 2, 3),
    fine: tensor('U8', [1], 3, 4),
  };
  return using(open(header), async (file) => {
    expectThrow(() => file.get('small'), { code: 'ERR_UNSUPPORTED', says: [/'small'.*F8_E4M3/] });
    expectThrow(() => file.get('deep'), { code: 'ERR_UNSUPPORTED', says: [/8 axes/] });
    expect(await valuesOf(file.get('fine'))).toEqual([4]);
  });
});

test('disposing ends the views', async () => {
  const file = await open({ a: tensor('I16', [2], 0, 4) });
  const a = file.get('a');
  file.dispose();
  expect(file.disposed).toBe(true);
  expectThrow(() => file.get('a'), { code: DISPOSED });
  await expectRejection(a.read(), { code: DISPOSED });
});

const whole = tensor('U8', [4], 0, 4);
test.each([
  ['{"a":', /not JSON/],
  [Buffer.from('{"\xff": 1}', 'latin1'), /not JSON/],
  [[], /not an object/],
  [{ a: null }, /'a' is null/],
  [{ a: tensor(1, [4], 0, 4) }, /dtype 1/],
  [{ a: tensor('U8', [-2, -2], 0, 4) }, /shape/],
  [{ a: tensor('U8', [4], 4, 0) }, /data_offsets/],
  [{ a: tensor('U8', [4], 0) }, /data_offsets/],
  [{ a: tensor('I16', [4], 0, 4) }, /has 4 bytes, but .* has 8/],
  [{ a: tensor('U8', [5], 0, 5) }, /last tensor needs/],
  [{ a: tensor('U8', [3], 0, 3) }, /tensors end at/],
  [{ a: tensor('U8', [3], 1, 4) }, /'a' begins at/],
  [{ a: whole, b: whole }, /'b' begins at/],
  [{ a: whole, __metadata__: { n: 1 } }, /__metadata__/],
])('%j is malformed', async (header, cause) => {
  await expect(open(header)).rejects.toMatchObject(
    refusal('ERR_INVALID_FILE', folder.at('a'), cause),
  );
  expect(folder.openFiles()).toEqual([]);
});

test.each([
  [2n ** 64n - 1n, 8, /needs 18446744073709551623 bytes/],
  [2n ** 32n, 2 ** 33, /over 100000000/],
  [2n, 7, /only 7/],
])('a header of %s bytes in a file of %i is not read', (length, size, cause) => {
  const path = folder.put('a', BigUint64Array.of(length));
  truncateSync(path, size);
  return expect(openSafetensors(path)).rejects.toMatchObject(
    refusal('ERR_INVALID_FILE', path, cause),
  );
});
