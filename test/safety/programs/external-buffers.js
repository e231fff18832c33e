// Usage: external-buffers.js ADDON DEVICE DIRECTION ENDING. Ends a thread in mid-copy.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads');
const { copy, view } = require('cuda-memcpy3d');
const { openers } = require('../../support/devices');
const { sleep } = require('../support/async');
const { MiB } = require('../support/bytes');
const { SMALL_ENGINE } = require('../support/isolated');
const { bytesOn } = require('../support/places');

const SIZE = 16 * MiB;
const DELAYS_MS = [0, 2, 10];

const argv = process.argv.slice(2);
const [addonPath, deviceName, direction, ending] = argv;
const addon = require(addonPath);

/** Always has copies pending, each over a buffer that is newer than the copies before it. */
function copyForEver() {
  const volume = bytesOn(openers[deviceName](SMALL_ENGINE), SIZE);
  const external = () => view({ data: addon.create(SIZE), shape: [SIZE] });
  const start = {
    upload: () => copy(volume, external()),
    download: () => copy(external(), volume),
    'host copy': () => copy(external(), external().flip(0)),
  }[direction];
  const repeat = () => {
    start().then(repeat);
  };
  for (let i = 0; i < 3; i++) repeat();
}

async function busyWorker(exitAfterMs) {
  const worker = new Worker(__filename, { argv, workerData: { exitAfterMs } });
  const exited = once(worker, 'exit');
  await once(worker, 'message');
  return { worker, exited };
}

const exit = () => process.exit(7);

const endings = {
  async 'worker.terminate()'() {
    for (const delayMs of DELAYS_MS) {
      const { worker } = await busyWorker();
      await sleep(delayMs);
      assert.equal(await worker.terminate(), 1);
      assert.equal(addon.countMapped(), 0);
    }
  },
  async 'process.exit() in a worker'() {
    for (const delayMs of DELAYS_MS) {
      const { exited } = await busyWorker(delayMs);
      assert.deepEqual(await exited, [7]);
      assert.equal(addon.countMapped(), 0);
    }
  },
  'process.exit() beside a worker': () => busyWorker().then(exit),
  'process.exit()'() {
    copyForEver();
    setTimeout(exit, 2);
  },
};

if (isMainThread) {
  endings[ending]();
} else {
  copyForEver();
  parentPort.postMessage('busy');
  if (workerData.exitAfterMs !== undefined) setTimeout(exit, workerData.exitAfterMs);
}
