// Usage: prlimit --stack=1073741824 node no-threads.js DEVICE before|after SCENARIO
// Limits its address space so that small allocations succeed, but no thread's stack fits.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const { CudaError, copySync } = require('cuda-memcpy3d');
const { holdStream } = require('../../../dist/testing');
const { openers } = require('../../support/devices');
const { sleep } = require('../support/async');
const { expectBytes, MiB, noise } = require('../support/bytes');
const { mappedBytes } = require('../support/footprint');
const { SMALL_ENGINE } = require('../support/isolated');
const { bytesOn } = require('../support/places');

const [deviceName, when, scenario] = process.argv.slice(2);
const expected = noise(48 * MiB);
const out = new Uint8Array(expected.length);

function limitAddressSpace() {
  execFileSync('prlimit', [`--pid=${process.pid}`, `--as=${mappedBytes() + 256 * MiB}`]);
}

const scenarios = {
  'dispose() after running out of memory'(device) {
    const memories = [];
    assert.throws(() => {
      while (memories.length < 100) memories.push(device.alloc(96 * MiB));
    }, CudaError);
    for (const memory of memories) memory.dispose();
  },
  async 'a long copy'(device) {
    const volume = bytesOn(device, expected.length).flip(0);
    await Promise.all([volume.write(expected), volume.read({ out })]);
    expectBytes(out, expected);
  },
  'a synchronous copy'(device) {
    const volume = bytesOn(device, expected.length);
    copySync(volume, { data: expected, shape: volume.shape });
    copySync({ data: out, shape: volume.shape }, volume);
    expectBytes(out, expected);
  },
  async 'a wait for an event'(device) {
    const release = holdStream(device.stream);
    await Promise.all([device.stream.record().synchronize(), sleep(50).then(release)]);
  },
};

async function main() {
  let device;
  try {
    if (when === 'before') limitAddressSpace();
    device = openers[deviceName](SMALL_ENGINE);
    if (when === 'after') limitAddressSpace();
    await scenarios[scenario](device);
    console.log('done');
  } catch (error) {
    if (!(error instanceof CudaError)) throw error;
    console.log('refused');
  }
  device?.dispose();
}

main();
