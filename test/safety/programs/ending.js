// Usage: ending.js DEVICE ENDING. Ends its thread in the given way, as a process or as a worker.
const { subscribe } = require('node:diagnostics_channel');
const { parentPort } = require('node:worker_threads');
const { holdStream } = require('../../../dist/testing');
const { openers } = require('../../support/devices');
const { SMALL_ENGINE } = require('../support/isolated');
const { turns } = require('../support/stages');
const { startTraffic } = require('../support/traffic');

const [deviceName, ending] = process.argv.slice(2);
const device = openers[deviceName](SMALL_ENGINE);

async function midWay() {
  startTraffic(device);
  await turns(2);
}

async function queuedForGood() {
  holdStream(device.stream);
  await midWay();
}

const exit = () => process.exit(7);

function fail() {
  throw new Error('nobody catches this');
}

const endings = {
  idle: () => {
    globalThis.kept = [device, device.allocPinned(4096), device.createStream().record()];
  },
  natural: () => startTraffic(device).then(() => console.log('all copies ended')),
  'exit at once': () => {
    startTraffic(device);
    exit();
  },
  'exit mid-way': () => midWay().then(exit),
  'exit with a held stream': () => queuedForGood().then(exit),
  'exit while promises settle': () => {
    subscribe('cuda-memcpy3d:copy', exit);
    startTraffic(device);
  },
  'copies from an exit listener': () => process.on('exit', () => startTraffic(device)),
  'uncaught exception': () => midWay().then(() => setImmediate(fail)),
  'unhandled rejection': () => midWay().then(fail),
  'busy until terminated': async () => {
    for (;;) {
      const traffic = startTraffic(device);
      parentPort.postMessage('busy');
      await traffic;
    }
  },
  'held until terminated': () => queuedForGood().then(() => parentPort.postMessage('held')),
  'in synchronous calls until terminated': () => {
    const srcHost = new Uint8Array(4 << 20);
    const upload = { srcHost, dstDevice: device.alloc(srcHost.length) };
    startTraffic(device);
    parentPort.postMessage('busy');
    for (;;) device.memcpy3D({ ...upload, WidthInBytes: srcHost.length, Height: 1, Depth: 1 });
  },
};

endings[ending]();
