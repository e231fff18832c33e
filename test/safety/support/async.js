const assert = require('node:assert/strict');
const { setImmediate: turn, setTimeout: sleep } = require('node:timers/promises');
const { setFlagsFromString } = require('node:v8');
const { runInNewContext } = require('node:vm');

/** Follows a promise: `.settled` and `.error` at any time, and `.done`, which never rejects. */
function watch(promise) {
  const outcome = { settled: false };
  outcome.done = promise.then(
    (value) => Object.assign(outcome, { settled: true, value }),
    (error) => Object.assign(outcome, { settled: true, error }),
  );
  return outcome;
}

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

/** Node-API finalizers run on the turn after the collection. */
async function collectGarbage() {
  gc();
  await turn();
}

/** For what happens on another thread, or after a finalizer: retries until `check` stops throwing. */
async function eventually(check, attempts = 200) {
  for (let attempt = 0; attempt < attempts; attempt++) {
    try {
      return check();
    } catch {
      await collectGarbage();
      await sleep(5);
    }
  }
  return check();
}

/** `eventually`, for what the allocator's cache does after its idle time of a second. */
const onceIdle = (check) => eventually(check, 1000);

function assertCode(error, ...codes) {
  assert.ok(codes.includes(error?.code), `expected ${codes.join(' or ')}, got ${error?.stack}`);
}

module.exports = { assertCode, collectGarbage, eventually, gc, onceIdle, sleep, turn, watch };
