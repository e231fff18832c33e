// Answers each path with its scan, for load.test.js: jest cannot import the NIfTI reader.
const { loadScan } = require('../../out/examples/support/load');
const { openers } = require('../support/devices');

const device = openers[process.argv[2]]();

process.on('message', async (path) => {
  try {
    const { volume, ...scan } = await loadScan(device, path);
    process.send({ ...scan, shape: volume.shape, data: (await volume.read()).data });
  } catch (error) {
    process.send({ error: error.message });
  }
});
