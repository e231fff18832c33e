const { spawnSync } = require('node:child_process');
const { hasGpu } = require('../../support/devices');

/** `test` where there is a GPU and python3 has the module, else `test.skip`. */
function testWithPython(module) {
  const probe = `import importlib.util, sys; sys.exit(not importlib.util.find_spec("${module}"))`;
  return hasGpu && spawnSync('python3', ['-c', probe]).status === 0 ? test : test.skip;
}

module.exports = { testWithPython };
