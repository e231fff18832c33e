// A worker that has an allocation pending until it is terminated.
const { parentPort, workerData } = require('node:worker_threads');
const { openers } = require('../../support/devices');
const { SMALL_ENGINE } = require('../support/isolated');

openers[workerData.deviceName](SMALL_ENGINE).allocPinnedAsync(workerData.byteLength);
parentPort.postMessage('allocating');
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
