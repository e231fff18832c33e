const { expectBytes, noise } = require('../../support/bytes');

const KiB = 1 << 10;
const MiB = 1 << 20;

function expectFilled(actual, value, label) {
  expectBytes(actual, Buffer.alloc(actual.length, value), label);
}

module.exports = { expectBytes, expectFilled, KiB, MiB, noise };
