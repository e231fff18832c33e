// The stages of a copy's life, each reached without relying on a clock.
const assert = require('node:assert/strict');
const { copySync } = require('cuda-memcpy3d');
const { holdStream, stallStream } = require('../../../dist/testing');
const { turn } = require('./async');
const { MiB } = require('./bytes');

async function turns(count) {
  for (let i = 0; i < count; i++) await turn();
}

/** `block(stream)` comes before the call and returns its undoing; `reach(stream)` comes after. */
const stages = {
  'just called': {},
  queued: { block: holdStream, reach: () => turns(2) },
  'issued to a stalled device': { block: stallStream, reach: () => turns(3), only: 'simulated' },
  'mid-way': { reach: () => turns(2), byteLength: 8 * MiB },
  // A synchronous call behind the copy moves all its bytes, and leaves its promise unsettled.
  finishing: {
    reach: (stream) => {
      const byte = () => ({ data: new Uint8Array(1), shape: [1] });
      copySync(byte(), byte(), { stream });
    },
  },
};

function stagesOn(deviceName) {
  return Object.entries(stages).filter(([, { only = deviceName }]) => only === deviceName);
}

/** Repeats `attempt(byteLength)`, larger each time, until it says that it caught the copy pending. */
async function untilCaught(byteLength, attempt) {
  for (let size = byteLength; size <= 512 * MiB; size *= 4) {
    if (await attempt(size)) return;
  }
  assert.fail('every copy ended before it could be interrupted');
}

module.exports = { stagesOn, turns, untilCaught };
