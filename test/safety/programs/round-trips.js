// A worker that checks round trips of its own bytes.
const { parentPort, workerData } = require('node:worker_threads');
const { view } = require('cuda-memcpy3d');
const { openers } = require('../../support/devices');
const { expectBytes, MiB, noise } = require('../support/bytes');
const { SMALL_ENGINE } = require('../support/isolated');

async function main({ deviceName, seed }) {
  const device = openers[deviceName](SMALL_ENGINE);
  for (let round = 0; round < 10; round++) {
    const bytes = noise(2 * MiB, seed * 100 + round);
    const data = device.alloc(bytes.length);
    const volume = view({ data, shape: [bytes.length], dtype: 'uint8' });
    volume.write(bytes);
    expectBytes((await volume.read()).data, bytes);
    data.dispose();
  }
  parentPort.postMessage('verified');
}

main(workerData);
