const { hasGpu } = require('../support/devices');
const { runExample } = require('./support');

(hasGpu ? test : test.skip)('a kernel samples a texture between two copies [cuda]', async () => {
  const { stdout } = await runExample('own-kernel');
  expect(stdout).toBe('0 10 12 14 0 0 16 18 20 0\n');
});
