const { CudaError } = require('cuda-memcpy3d');

const INVALID = 'ERR_INVALID_ARGUMENT';
const OUT_OF_BOUNDS = 'ERR_OUT_OF_BOUNDS';
const DISPOSED = 'ERR_DISPOSED';

/** `code` and `field` are a name or a list of acceptable names; `says` lists message patterns. */
function expectError(error, { code, field, index, says = [] }) {
  const among = (wanted, value) => wanted === undefined || [wanted].flat().includes(value);
  const matches =
    error instanceof CudaError &&
    among(code, error.code) &&
    among(field, error.field) &&
    among(index, error.index) &&
    says.every((pattern) => pattern.test(error.message));
  if (matches) return;
  const got = error
    ? `${error.name} ${error.code}, field ${error.field}, index ${error.index}: ${error.message}`
    : 'no error';
  throw new Error(
    `expected ${[code, field, index, ...says].filter(Boolean).join(' ')}; got ${got}`,
  );
}

function expectThrow(call, expected) {
  let thrown;
  try {
    call();
  } catch (error) {
    thrown = error;
  }
  expectError(thrown, expected);
}

/** Takes the promise itself, so that a call which throws instead of rejecting fails the test. */
async function expectRejection(promise, expected) {
  const reason = await promise.then(
    () => undefined,
    (error) => error,
  );
  expectError(reason, expected);
}

module.exports = { DISPOSED, INVALID, OUT_OF_BOUNDS, expectRejection, expectThrow };
