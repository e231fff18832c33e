// Opens shared memory, reports what it holds, and on request fills it.
const { parentPort, workerData } = require('node:worker_threads');
const { openers } = require('../../support/devices');
const { int32View, readInt32 } = require('./checks');

const memory = openers[workerData.name]().openShared(workerData.token);
const report = async () => {
  parentPort.postMessage({ pointer: memory.pointer, values: await readInt32(memory) });
};

parentPort.on('message', ({ range, value }) => {
  int32View(memory).slice(range).fill(value).then(report);
});
report();
