const { readFileSync, truncateSync } = require('node:fs');
const { pathToFileURL } = require('node:url');
const { openNpy } = require('cuda-memcpy3d');
const { folderPerTest } = require('../files/support/folder');
const { DISPOSED, INVALID, expectRejection } = require('../support/refusals');
const { dict, npy, refusal, using, valuesOf } = require('./support');

const folder = folderPerTest();
const BODY = Buffer.of(0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6);
const SOUND = dict("'>i2'", '(2, 3)');
const open = (bytes, options) => openNpy(folder.put('a.npy', bytes), options);

test.each([
  ['version 1', npy(SOUND, BODY)],
  ['version 2, with a long header', npy(SOUND.padEnd(70_001), BODY, 2)],
  ['version 3', npy(SOUND, BODY, 3)],
  ['Python 2', npy("{u'descr': u'>i2', 'fortran_order': False, 'shape': (2L, 3L)}", BODY)],
  ['other spelling', npy('{"shape":( 2,3 , ),"fortran_order":False,\n"descr":">i2"}', BODY)],
  ['a second array behind the first', npy(SOUND, Buffer.concat([BODY, npy(SOUND, BODY)]))],
])('%s', (_, bytes) =>
  using(open(bytes), async (array) => {
    expect(array).toMatchObject({ shape: [2, 3], dtype: 'int16', byteOrder: 'big' });
    expect(await valuesOf(array)).toEqual([1, 2, 3, 4, 5, 6]);
  }),
);

test.each([0, 1])('disposing closes the file, with %i bytes of misalignment', async (shift) => {
  const array = await open(npy(SOUND.padEnd(118 + shift), BODY));
  const row = array.slice(1);
  const pending = valuesOf(row);
  expect(folder.openFiles()).toHaveLength(1);
  array.dispose();
  expect(await pending).toEqual([4, 5, 6]);
  await expectRejection(row.read(), { code: DISPOSED });
  expect(folder.openFiles()).toEqual([]);
});

test("only mode 'r+' lets the file be written", async () => {
  const path = folder.put('a.npy', npy(SOUND, BODY));
  await using(openNpy(path), (array) => expectRejection(array.fill(0), { says: [/r\+/] }));
  await using(openNpy(pathToFileURL(path), { mode: 'r+' }), (array) => array.slice(1).fill(258));
  expect(readFileSync(path)).toEqual(npy(SOUND, Buffer.from(BODY).fill('\x01\x02', 6)));
});

test.each([
  ['path', 3, undefined],
  ['mode', 'a.npy', { mode: 'wx' }],
  ['byteLength', 'a.npy', { byteLength: 1 }],
  ['options', 'a.npy', 'r+'],
])('a wrong %s is refused', (field, path, options) =>
  expectRejection(openNpy(path, options), { code: INVALID, field }),
);

test.each([
  ['an empty file', Buffer.alloc(0), /only 0/],
  ['a zip file', Buffer.from('PK\x03\x04'.padEnd(99)), /does not start with/],
  ['a later version', npy(SOUND, BODY, 4), /version is 4\.0/],
  ['a cut header', npy(SOUND).subarray(0, 40), /header needs 70 bytes.* only 40/],
  ['a cut body', npy(SOUND, BODY.subarray(1)), /needs 82 bytes.* only 81/],
  ['a vast shape', npy(dict("'<f8'", `(${2 ** 50}, ${2 ** 50})`)), /needs .* only/],
  ['a negative size', npy(dict("'<f8'", '(-1,)')), /shape is \[ -1 \]/],
  ['a fractional size', npy(dict("'|u1'", '(1.5,)'), BODY), /shape is/],
  ['a lone comma', npy(dict("'|u1'", '(,)'), BODY), /not a dict/],
  ['an expression', npy(dict("'|u1'", '(2*3,)'), BODY), /not a dict/],
  ['a call', npy(dict('process.exit(1)', '()'), BODY), /not a dict/],
  ['a number as dtype', npy(dict('4', '()'), BODY), /descr is 4/],
  ['a number as order', npy(dict("'|u1'", '()', '1'), BODY), /fortran_order is 1/],
  ['a missing key', npy("{'descr': '|u1', 'shape': ()}", BODY), /not a dict/],
  ['a further key', npy(SOUND.replace('}', "'__proto__': {}}"), BODY), /not a dict/],
  ['deep nesting', npy(dict("'|u1'", '('.repeat(4e5) + ')'.repeat(4e5)), BODY, 2), /shape is/],
  ['endless blanks', npy(`${' '.repeat(5e5)},${' '.repeat(5e5)}`, BODY, 2), /not a dict/],
])('%s is malformed', async (_, bytes, cause) => {
  await expect(open(bytes)).rejects.toMatchObject(
    refusal('ERR_INVALID_FILE', folder.at('a.npy'), cause),
  );
  expect(folder.openFiles()).toEqual([]);
});

test('a header over the limit is not read, though the file holds it', async () => {
  const path = folder.put('a.npy', npy(SOUND, BODY, 2).fill(0xff, 8, 12));
  truncateSync(path, 2 ** 33);
  await expect(openNpy(path)).rejects.toMatchObject(
    refusal('ERR_INVALID_FILE', path, /4294967295 bytes, over 1048576/),
  );
});

test.each([
  [dict("'|O'", '()'), /'\|O'/],
  [dict("'<f16'", '()'), /'<f16'/],
  [dict("'buffer'", '()'), /'buffer'/],
  [dict("[('(x, True)', '<f4')]", '()'), /'\(x, True\)', '<f4'/],
  [dict("'|u1'", `(${'1,'.repeat(9)})`), /at most 8 axes/],
  [dict("'|u1'", `(0, ${2 ** 40}, ${2 ** 40})`), /2\^53/],
])('no view can show %j', (text, cause) =>
  expect(open(npy(text, BODY))).rejects.toMatchObject(
    refusal('ERR_UNSUPPORTED', folder.at('a.npy'), cause),
  ),
);
