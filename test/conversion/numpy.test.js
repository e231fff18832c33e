// Holds the tests' own reference against NumPy.
const { spawnSync } = require('node:child_process');
const { join } = require('node:path');
const { expectBytes } = require('../support/bytes');
const { deriveNaively } = require('../support/derivations');
const { REAL_DTYPES, adoptNaNs, convertAll, hardValuesOf } = require('../support/elements');

const DTYPES = REAL_DTYPES.filter((dtype) => dtype !== 'bfloat16');
const OPTIONS = [{}, { scale: 1 / 3, offset: -0.7, clamp: [-100.5, 1e30] }];
const hasNumpy = spawnSync('python3', ['-c', 'import numpy']).status === 0;

function ask(question, input) {
  const program = [join(__dirname, 'reference.py'), JSON.stringify(question)];
  const { stdout, stderr } = spawnSync('python3', program, { input, maxBuffer: 2 ** 26 });
  expect(String(stderr)).toBe('');
  return stdout;
}

(hasNumpy ? describe : describe.skip)('the reference agrees with NumPy', () => {
  test.each(DTYPES)('on the hard values of %s', (from) => {
    const bytes = hardValuesOf(from);
    const conversions = DTYPES.flatMap((to) => OPTIONS.map((options) => [to, options]));
    let answers = ask({ from, conversions }, bytes);
    for (const [to, options] of conversions) {
      const expected = convertAll(bytes, from, to, options);
      const actual = answers.subarray(0, expected.length);
      answers = answers.subarray(expected.length);
      expectBytes(actual, adoptNaNs(expected, actual, to), `${to} ${JSON.stringify(options)}`);
    }
  });

  test.each(['edge', 'reflect', 'symmetric', 'wrap'])('on the pad %s', (pad) => {
    const array = {
      bytes: Uint8Array.from({ length: 12 }, (_, i) => i),
      shape: [1, 3, 4],
      dtype: 'uint8',
    };
    const box = { call: 'box', origin: [-9, -9, -9], lengths: [19, 21, 22], pad };
    const actual = ask({ from: 'uint8', shape: array.shape, pad, width: 9 }, array.bytes);
    expectBytes(actual, deriveNaively(array, [box]).bytes);
  });
});
