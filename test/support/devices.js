const { listDevices, openDevice } = require('cuda-memcpy3d');
const { openSimulatedGpu } = require('../../dist/testing');

const hasGpu = listDevices().length > 0;

/** How to open each device under test, by a name that can be passed to a child process. */
const openers = {
  cpu: (options) => openDevice('cpu', options),
  simulated: (options) => openSimulatedGpu(options),
  cuda: (options) => openDevice('cuda:0', options),
};

/** Declares `suite({ name, open })` once per device; the GPU's is skipped where there is none. */
function describeDevices(title, suite) {
  for (const [name, open] of Object.entries(openers)) {
    const declare = name === 'cuda' && !hasGpu ? describe.skip : describe;
    declare(`${title} [${name}]`, () => suite({ name, open }));
  }
}

module.exports = { describeDevices, hasGpu, openers };
